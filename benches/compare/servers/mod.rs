//! The processes under test, each on a free loopback port and pinned away from the load.

pub mod floor;
mod usage;

use std::cell::RefCell;
use std::collections::HashMap;
use std::ffi::OsString;
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use rustix::thread::{CpuSet, sched_setaffinity};
use tempfile::TempDir;

pub const SERVER_CORE: &str = "0";
const LOAD_CORE: usize = 1;

pub fn pin_to_load_core() {
    let mut cores = CpuSet::new();
    cores.set(LOAD_CORE);
    sched_setaffinity(None, &cores).expect("the benchmark needs two cores");
}

/// The server under test. `BENCH_SERVER` names another build of it.
fn binary() -> PathBuf {
    let built = env!("CARGO_BIN_EXE_quota-arbiter");
    std::path::absolute(std::env::var_os("BENCH_SERVER").unwrap_or(built.into())).unwrap()
}

pub fn free_address() -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.local_addr().unwrap()
}

/// Dropping it is a `kill -9`.
pub struct Server {
    pub addr: String,
    command: Command,
    process: Child,
    folder: TempDir,
    /// The CPU time of each thread when last seen, by its id.
    threads: RefCell<HashMap<OsString, Duration>>,
}

impl Server {
    pub fn arbiter(config: &str, cores: &str, flags: &[&str]) -> Self {
        Self::start(binary(), cores, |command, folder, port| {
            std::fs::write(folder.path().join("quota.toml"), config).unwrap();
            command
                .args(["--listen", &format!("127.0.0.1:{port}")])
                .args(flags)
                .env("QUOTA_HTTP_LISTEN", "127.0.0.1:0")
                .env("RUST_LOG", "warn");
        })
    }

    /// Returns once it is the owner, or forwards to it.
    pub fn instance(config: &str, store: &Self) -> Self {
        let url = format!("redis://{}", store.addr);
        let server = Self::arbiter(config, SERVER_CORE, &["--store", &url]);
        let mut health = Command::new(binary());
        health.args(["health", "--addr", &server.addr]);
        while !health.output().unwrap().status.success() {
            std::thread::sleep(Duration::from_millis(20));
        }
        server
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.process), signal).unwrap();
    }

    /// Replaces the configuration, and has the server read it at once.
    pub fn reload(&self, config: &str) {
        let path = |name: &str| self.folder.path().join(name);
        std::fs::write(path("draft.toml"), config).unwrap();
        std::fs::rename(path("draft.toml"), path("quota.toml")).unwrap();
        self.signal(Signal::HUP);
    }

    pub fn floor() -> Self {
        Self::start(
            std::env::current_exe().unwrap(),
            SERVER_CORE,
            |command, _, port| {
                command.args([floor::ARGUMENT, &format!("127.0.0.1:{port}")]);
            },
        )
    }

    /// Its append-only file is synced each second, as our journal is.
    pub fn valkey() -> Self {
        Self::start("valkey-server", SERVER_CORE, |command, _, port| {
            command.args([
                "--bind",
                "127.0.0.1",
                "--port",
                port,
                "--save",
                "",
                "--appendonly",
                "yes",
            ]);
        })
    }

    pub fn throttlecrab() -> Self {
        Self::start("throttlecrab-server", SERVER_CORE, |command, _, port| {
            command.args(["--grpc", "--grpc-host", "127.0.0.1", "--grpc-port", port]);
        })
    }

    /// `prepare` is given the command, its working folder and the port to listen on.
    pub fn start(
        program: impl Into<PathBuf>,
        cores: &str,
        prepare: impl FnOnce(&mut Command, &TempDir, &str),
    ) -> Self {
        // Beside the build, since /tmp may be in memory.
        let folder = TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let addr = free_address();
        let mut command = Command::new("taskset");
        command
            .args(["-c", cores])
            .arg(program.into())
            .current_dir(&folder)
            .stdout(Stdio::null());
        prepare(&mut command, &folder, &addr.port().to_string());
        let process = command.spawn().expect("the benchmark needs taskset");
        let mut server = Self {
            addr: addr.to_string(),
            command,
            process,
            folder,
            threads: RefCell::default(),
        };
        server.await_port();
        server
    }

    fn await_port(&mut self) {
        while TcpStream::connect(&self.addr).is_err() {
            assert!(
                self.process.try_wait().unwrap().is_none(),
                "{:?} did not start; is it on PATH?",
                self.command
            );
            std::thread::sleep(Duration::from_millis(1));
        }
    }

    /// How long it takes from a `kill -9` to listening again.
    pub fn restart(&mut self) -> Duration {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
        self.threads.take();
        let start = Instant::now();
        self.process = self.command.spawn().unwrap();
        self.await_port();
        start.elapsed()
    }

    pub fn journal_bytes(&self) -> f64 {
        let files = std::fs::read_dir(self.folder.path().join("quota-data")).unwrap();
        files
            .map(|file| file.unwrap().metadata().unwrap().len() as f64)
            .sum()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
