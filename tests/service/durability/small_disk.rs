//! The journal itself fills a real, small file system.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use tonic::Code::Unavailable;
use tonic_health::pb::health_check_response::ServingStatus::{NotServing, Serving};

use crate::support::{Ask, Server, Setup, Stream, call, outcome, tagged, until};

const BATCH: u64 = 32;

/// A tmpfs on the data folder, in a mount namespace that lasts as long as this value.
struct Disk {
    setup: Setup,
    holder: Child,
}

impl Disk {
    /// Each user's usage lasts for `window`, and takes 2 KiB.
    fn new(size: &str, window: &str) -> Self {
        let setup = Setup::new(&config(window));
        let script = format!(
            "mkdir quota-data && mount -t tmpfs -o size={size} disk quota-data && echo ok && cat"
        );
        let mut command = setup.tool("unshare");
        command.args(["--map-root-user", "--mount", "sh", "-c", &script]);
        command.stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut holder = command.spawn().unwrap();
        let mut lines = BufReader::new(holder.stdout.take().unwrap()).lines();
        assert_eq!(lines.next().expect("no mount").unwrap(), "ok");
        Self { setup, holder }
    }

    fn command(&self, program: &str) -> Command {
        let mut command = self.setup.tool("nsenter");
        command.args(["--target", &self.holder.id().to_string()]);
        command.args([
            "--user",
            "--preserve-credentials",
            "--mount",
            "--wd",
            program,
        ]);
        command
    }

    fn start(&self, flags: &[&str]) -> Server {
        let mut command = self.command("quota-arbiter");
        command.args(flags);
        self.setup.start_with(command)
    }

    fn shell(&self, script: &str) {
        let output = self.command("sh").args(["-c", script]).output().unwrap();
        assert!(output.status.success(), "{output:?}");
    }
}

impl Drop for Disk {
    fn drop(&mut self) {
        // Waiting closes its input, which ends it.
        self.holder.wait().unwrap();
    }
}

fn config(window: &str) -> String {
    let per_user =
        format!("{{ rate = '9/{window}', per = ['a', 'b', 'c', 'd', 'e', 'f', 'g', 'h'] }}");
    format!("providers.api.limits = ['1M/day', {per_user}]")
}

/// Calls as new users until the journal fails, and gives the number of grants.
async fn fill(server: &Server) -> u64 {
    let mut stream = Stream::open(&server.caller().await).await;
    let (mut granted, mut is_full) = (0, false);
    while !is_full {
        stream.send((0..BATCH).map(|tag| {
            let user = format!("{:0>256}", fastrand::u64(..));
            let names = ["a", "b", "c", "d", "e", "f", "g", "h"].iter();
            tagged(
                tag,
                names.fold(call("api"), |call, name| call.label(name, &user)),
            )
        }));
        for _ in 0..BATCH {
            match outcome(stream.try_next().await.unwrap().unwrap()) {
                Ok(answer) => granted += u64::from(answer.granted()),
                Err(status) if status.code() == Unavailable => is_full = true,
                Err(status) => panic!("{status}"),
            }
        }
    }
    granted
}

async fn await_serving(server: &Server) {
    let is_serving = async || server.check("").await.unwrap() == Serving;
    until("SERVING", is_serving).await;
}

async fn used(server: &Server) -> u64 {
    server.caller().await.used("api").await[0]
}

#[tokio::test]
#[ignore = "needs unshare, nsenter and user namespaces"]
async fn it_recovers_alone_once_usage_expires_with_or_without_a_restart() {
    let recover_twice = async |size, flags: &[&str]| {
        let disk = Disk::new(size, "4s");
        let server = disk.start(flags);
        let mut granted = fill(&server).await;
        await_serving(&server).await;
        assert_eq!(used(&server).await, granted);
        granted += fill(&server).await;
        drop(server);
        let server = disk.start(flags);
        await_serving(&server).await;
        assert_eq!(used(&server).await, granted);
        drop(server);
        assert_eq!(used(&disk.start(flags)).await, granted);
    };
    tokio::join!(
        recover_twice("1m", &[]),
        recover_twice("6m", &["--sync"]),
        recover_twice("12m", &[]),
    );
}

#[tokio::test]
#[ignore = "needs unshare, nsenter and user namespaces"]
async fn a_restart_is_not_serving_until_there_is_room() {
    let disk = Disk::new("16m", "hour");
    let mut server = disk.start(&[]);
    let granted = fill(&server).await;
    for _ in 0..3 {
        drop(server);
        server = disk.start(&[]);
        assert_eq!(server.check("").await.unwrap(), NotServing);
        server.logged("the journal cannot be written").await;
        assert_eq!(server.check("").await.unwrap(), NotServing);
        assert_eq!(used(&server).await, granted);
    }

    disk.shell("mount -o remount,size=64m quota-data");
    await_serving(&server).await;
    drop(server);
    assert_eq!(used(&disk.start(&[])).await, granted);
}

#[tokio::test]
#[ignore = "needs unshare, nsenter and user namespaces"]
async fn a_start_with_room_for_one_commit_and_little_more_is_not_serving() {
    let disk = Disk::new("16m", "hour");
    disk.shell("head -c 16200000 /dev/zero > quota-data/other");
    let server = disk.start(&[]);
    assert_eq!(server.check("").await.unwrap(), NotServing);
    server.logged("No space left on device").await;
    disk.shell("rm quota-data/other");
    await_serving(&server).await;
}
