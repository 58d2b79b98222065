//! Server CPU a grant, as a ratio to the latest release's. The two builds take turns.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use crate::figures::{self, at_most, median, percentile};
use crate::load::{Load, grpc};
use crate::servers::{SERVER_CORE, Server};

/// The part that measures the one build that `BENCH_SERVER` names.
pub const SAMPLE_PART: &str = "release-sample";

const RELEASES: &str = include_str!("../../tests/compatibility/releases");
const CONFIG: &str = "providers.plain.limits = ['1000000000/s']";
/// Long enough to fill the window, so that each measured grant also expires one.
const WARM_UP: Duration = Duration::from_millis(1100);
const MEASURE: Duration = Duration::from_secs(2);
const WORKS: [&str; 2] = ["Acquire, 4 x 32", "AcquireStream, 4 x 200"];
const MAX_RATIO: f64 = 1.05;

pub fn run() {
    let builds = [
        env!("CARGO_BIN_EXE_quota-arbiter").into(),
        released_binary(),
    ];
    let mut samples = [Vec::new(), Vec::new()];
    for round in 0..figures::rounds(15) {
        // Each goes first in every other round, so that a drift in the machine's speed cancels.
        for build in [round % 2, 1 - round % 2] {
            samples[build].push(sample_in_child(&builds[build]));
        }
    }
    let [ours, released] = &samples;
    let ratios = |work: usize| {
        ours.iter()
            .zip(released)
            .map(move |(a, b)| a[work] / b[work])
    };
    figures::table(
        "Median CPU µs a grant",
        &[
            "Work",
            "This build",
            "The release",
            "Middle half of the rounds' ratios",
        ],
    );
    for (work, name) in WORKS.iter().enumerate() {
        let [ours, released] = [ours, released].map(|all| median(all.iter().map(|one| one[work])));
        let [low, high] = [0.25, 0.75].map(|share| percentile(ratios(work), share));
        println!("| {name} | {ours:.2} | {released:.2} | {low:.2} to {high:.2} |");
    }
    figures::targets();
    for (work, name) in WORKS.iter().enumerate() {
        at_most(
            &format!("CPU to the release's: {name}"),
            median(ratios(work)),
            MAX_RATIO,
        );
    }
}

fn released_binary() -> PathBuf {
    let (commit, _) = RELEASES.lines().last().unwrap().split_once(' ').unwrap();
    let profile = if cfg!(debug_assertions) {
        "debug"
    } else {
        "release"
    };
    let built = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join(format!("target/released/{commit}/{profile}/quota-arbiter"));
    let binary = std::env::var_os("BENCH_RELEASED").map_or(built, PathBuf::from);
    assert!(
        binary.is_file(),
        "there is no {binary:?}; run tests/compatibility/build --release, or set BENCH_RELEASED"
    );
    binary
}

fn sample_in_child(binary: &Path) -> [f64; 2] {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.arg(SAMPLE_PART).env("BENCH_SERVER", binary);
    let output = command.stderr(Stdio::inherit()).output().unwrap();
    assert!(output.status.success(), "cannot measure {binary:?}");
    serde_json::from_slice(&output.stdout).unwrap()
}

/// Prints the CPU µs a grant of each of [`WORKS`], each on a fresh server.
pub async fn sample() {
    let mut cpu_us = Vec::new();
    for is_streamed in [false, true] {
        let server = Server::arbiter(CONFIG, SERVER_CORE, &[]);
        let call = || grpc::call("plain");
        let mut load = match is_streamed {
            false => Load::new(&server.addr, (4, 32), || grpc::unary(call)).await,
            true => Load::new(&server.addr, (4, 200), || grpc::stream(call)).await,
        };
        load.for_time(WARM_UP).await;
        let before = server.cpu();
        let grants = load.for_time(MEASURE).await;
        cpu_us.push((server.cpu() - before).as_secs_f64() * 1e6 / grants as f64);
    }
    println!("{cpu_us:?}");
}
