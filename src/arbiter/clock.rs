//! The one clock that decisions read.
#![allow(clippy::disallowed_methods)]

use std::time::SystemTime;

use crate::ledger::time::{Instant, MILLISECOND, Now};

#[derive(Clone, Copy, Debug)]
pub struct Clock {
    started: tokio::time::Instant,
    started_at: Instant,
}

impl Clock {
    /// Goes on from `last`, the time of the journal's last record.
    pub fn start(last: Now) -> Self {
        Self::start_at(anchor(last, wall()))
    }

    pub fn start_at(started_at: Instant) -> Self {
        let started = tokio::time::Instant::now();
        Self {
            started,
            started_at,
        }
    }

    pub(super) fn not_before(self, at: Instant) -> Self {
        Self::start_at(self.steady().max(at))
    }

    pub fn steady(&self) -> Instant {
        self.started_at + self.started.elapsed()
    }

    pub fn now(&self) -> Now {
        let (before, wall, at) = (self.steady(), wall(), self.steady());
        // Had this thread been held up between the two clocks, it would look like a step.
        let wall = match at.since(before) < MILLISECOND / 2 {
            true => wall,
            false => self::wall(),
        };
        let skew = wall.as_nanos().wrapping_sub(at.as_nanos()).cast_signed();
        Now { at, skew }
    }

    /// [`Self::now`] for a busy caller, which reads the wall clock only once a millisecond. `last`
    /// is its last full reading.
    pub(super) fn now_after(&self, last: &mut Now) -> Now {
        let at = self.steady();
        if at < last.at + MILLISECOND {
            return Now { at, ..*last };
        }
        *last = self.now();
        *last
    }

    pub async fn sleep_until(&self, at: Instant) {
        match self.started.checked_add(at.since(self.started_at)) {
            Some(instant) => tokio::time::sleep_until(instant).await,
            None => std::future::pending().await,
        }
    }
}

/// For measuring lengths of time only.
impl Default for Clock {
    fn default() -> Self {
        Self::start_at(Instant::ZERO)
    }
}

fn wall() -> Instant {
    let since_epoch = SystemTime::now().duration_since(SystemTime::UNIX_EPOCH);
    Instant::ZERO + since_epoch.unwrap_or_default()
}

/// Only the wall clock tells how long the server was down. A step that it took before the last
/// record is not downtime, and time never goes back.
fn anchor(last: Now, wall: Instant) -> Instant {
    // A clock that was behind may have been put right since. Its nearer reading tells.
    let has_caught_up = last.skew < 0 && last.at.since(wall) < wall.since(last.wall());
    match has_caught_up {
        true => wall.max(last.at),
        false => last.at + wall.since(last.wall()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn anchor(at: u64, skew: i64, wall: u64) -> u64 {
        let at = Instant::from_nanos(at);
        super::anchor(Now { at, skew }, Instant::from_nanos(wall)).as_nanos()
    }

    #[test]
    fn a_restart_counts_the_downtime_and_no_step_of_the_clock() {
        assert_eq!(anchor(1000, 0, 1005), 1005);
        assert_eq!(anchor(1000, 3600, 4605), 1005);
        assert_eq!(anchor(1000, 0, 400), 1000);
        assert_eq!(anchor(1000, -600, 405), 1005);
    }

    #[test]
    fn a_clock_that_was_put_right_while_the_server_was_down_adds_no_downtime() {
        assert_eq!(anchor(1000, -600, 1005), 1005);
        assert_eq!(anchor(1000, -600, 990), 1000);
        assert_eq!(anchor(1000, 3600, 1005), 1000);
    }
}
