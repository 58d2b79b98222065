//! What a process has used, read from `/proc`.

use std::fs;
use std::time::Duration;

use super::Server;

impl Server {
    /// User and system time of all its threads, and of the children that it has reaped. A thread
    /// that has ended counts for what it had used at the last reading.
    pub fn cpu(&self) -> Duration {
        let number =
            |text: &str, field| text.split(' ').nth(field).unwrap().parse::<u64>().unwrap();
        let mut threads = self.threads.borrow_mut();
        for thread in fs::read_dir(self.proc("task")).unwrap().flatten() {
            if let Ok(times) = fs::read_to_string(thread.path().join("schedstat")) {
                threads.insert(thread.file_name(), Duration::from_nanos(number(&times, 0)));
            }
        }
        let stat = fs::read_to_string(self.proc("stat")).unwrap();
        let after_name = stat.rsplit_once(") ").unwrap().1;
        let child_ticks = number(after_name, 13) + number(after_name, 14);
        threads.values().sum::<Duration>()
            + Duration::from_millis(child_ticks * 1000 / rustix::param::clock_ticks_per_second())
    }

    pub fn resident_bytes(&self) -> f64 {
        self.field("status", "VmRSS:") * 1024.0
    }

    /// The most that was resident since the start, or since [`Self::reset_peak`].
    pub fn peak_bytes(&self) -> f64 {
        self.field("status", "VmHWM:") * 1024.0
    }

    pub fn reset_peak(&self) {
        fs::write(self.proc("clear_refs"), "5").unwrap();
    }

    /// What it has written to files.
    pub fn written_bytes(&self) -> f64 {
        self.field("io", "write_bytes:")
    }

    fn field(&self, file: &str, name: &str) -> f64 {
        let text = fs::read_to_string(self.proc(file)).unwrap();
        let mut words = text.split_whitespace().skip_while(|word| *word != name);
        words.nth(1).unwrap().parse().unwrap()
    }

    fn proc(&self, name: &str) -> String {
        format!("/proc/{}/{name}", self.process.id())
    }
}
