//! Real Valkey servers on loopback, and instances that share one. With `REDIS_SERVER` set to the
//! path of a `redis-server`, they are Redis servers instead.

use std::io::Write;
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;

use redis::{Client, FromRedisValue, RedisResult};
use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;
use tokio::net::{TcpSocket, TcpStream};
use tonic_health::pb::health_check_response::ServingStatus;

use super::{Server, Setup, until};

/// The server under test. Its version is checked, since Valkey also installs a `redis-server`.
static PROGRAM: LazyLock<String> = LazyLock::new(|| {
    let (program, product) = match std::env::var("REDIS_SERVER") {
        Ok(program) => (program, "Redis server"),
        Err(_) => ("valkey-server".to_owned(), "Valkey server"),
    };
    let output = Command::new(&program).arg("--version").output();
    let output = output.unwrap_or_else(|error| panic!("cannot run {program}: {error}"));
    let version = String::from_utf8(output.stdout).unwrap();
    assert!(version.starts_with(product), "{program} is {version}");
    // Unlike `eprint!`, this is shown for passing tests too.
    let line = format!("the store is {version}");
    std::io::stderr().write_all(line.as_bytes()).unwrap();
    program
});

/// Dropping it is a `kill -9`.
pub struct Valkey {
    pub port: Port,
    program: String,
    folder: TempDir,
    args: Vec<String>,
    process: Child,
}

/// A port that no other test is given. Bound but not listening, it leaves a server free to listen.
pub struct Port(TcpSocket);

impl Port {
    pub fn reserve() -> Self {
        let socket = TcpSocket::new_v4().unwrap();
        socket.set_reuseaddr(true).unwrap();
        socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
        Self(socket)
    }
}

impl std::fmt::Display for Port {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.local_addr().unwrap().port().fmt(f)
    }
}

impl Valkey {
    /// `settings` are lines of its configuration file. It stores nothing unless they say so.
    pub async fn start(settings: &[&str]) -> Self {
        Self::start_with(settings, &[]).await
    }

    pub async fn start_with(settings: &[&str], args: &[&str]) -> Self {
        Self::start_program(&PROGRAM, settings, args).await
    }

    pub async fn start_program(program: &str, settings: &[&str], args: &[&str]) -> Self {
        let (port, folder) = (Port::reserve(), TempDir::new().unwrap());
        let settings = format!(
            "bind 127.0.0.1\nport {port}\nsave ''\n{}\n",
            settings.join("\n")
        );
        std::fs::write(folder.path().join("valkey.conf"), settings).unwrap();
        let args: Vec<_> = args.iter().map(|arg| arg.to_string()).collect();
        let valkey = Self {
            process: spawn(program, &folder, &args),
            port,
            program: program.to_owned(),
            folder,
            args,
        };
        valkey.listening().await;
        valkey
    }

    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    pub fn url(&self) -> String {
        format!("redis://{}", self.address())
    }

    /// A command, with its words apart by spaces.
    pub fn try_run<T: FromRedisValue>(&self, words: &str) -> RedisResult<T> {
        let mut command = redis::Cmd::new();
        command.arg(words.split(' ').collect::<Vec<_>>());
        command.query(&mut Client::open(self.url())?.get_connection()?)
    }

    pub fn run(&self, words: &str) {
        self.try_run::<()>(words).unwrap();
    }

    pub async fn says(&self, command: &str, words: &str) {
        let reply = || self.try_run::<String>(command).unwrap_or_default();
        until(words, async || reply().contains(words)).await;
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.process), signal).unwrap();
    }

    pub fn kill(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }

    pub async fn restart(&mut self) {
        self.kill();
        self.process = spawn(&self.program, &self.folder, &self.args);
        self.listening().await;
    }

    async fn listening(&self) {
        let connects = async || TcpStream::connect(self.address()).await.is_ok();
        until("the store's port", connects).await;
    }
}

fn spawn(program: &str, folder: &TempDir, args: &[String]) -> Child {
    let mut command = Command::new(program);
    command.arg("valkey.conf").args(args).current_dir(folder);
    let process = command.stdout(Stdio::null()).spawn();
    process.unwrap_or_else(|error| panic!("cannot run {program}: {error}"))
}

impl Drop for Valkey {
    fn drop(&mut self) {
        self.kill();
    }
}

impl Setup {
    pub fn on(self, url: &str) -> Self {
        self.args(&["--store", url])
    }

    /// Returns once the instance is the owner, or has found it.
    pub async fn start_ready(&self) -> Server {
        let server = self.start();
        server.becomes(ServingStatus::Serving).await;
        server
    }
}

impl Server {
    pub async fn becomes(&self, status: ServingStatus) {
        let is_so = async || self.check("").await.is_ok_and(|now| now == status);
        until(status.as_str_name(), is_so).await;
    }
}
