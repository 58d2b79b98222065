//! How CPU a call, memory and restart time grow with the state.

use std::time::Duration;

use quota_arbiter::wire::v1::AcquireRequest;

use crate::figures::{self, at_most, median};
use crate::load::{Load, grpc};
use crate::servers::{SERVER_CORE, Server};

const TURNS: usize = 10;
/// Lets a snapshot end, and the allocator give back what it no longer needs.
pub const SETTLE: Duration = Duration::from_millis(2500);

const CONFIG: &str = r#"
[providers.warm]
limits = ["1000000000/1ms"]
margin = "0s"

[providers.plain]
limits = ["1000000000/hour"]

[providers.weighted]
limits = [{ rate = "1000000000000/hour", unit = "tokens" }]

[providers.users]
limits = [{ rate = "1000000000/hour", per = ["user"] }]

[providers.queue]
limits = ["500/10ms", { rate = "1000/10ms", per = ["user"] }]
margin = "0s"
"#;

#[derive(Clone, Copy, PartialEq)]
enum State {
    Plain,
    Weighted,
    Counters,
    Waiters,
}

#[derive(Clone, Copy)]
struct Sample {
    cpu_us: f64,
    bytes_each: f64,
    restart_ms: f64,
}

pub async fn run() {
    let states = [
        (State::Plain, "plain log entries", 100_000),
        (State::Weighted, "weighted log entries", 100_000),
        (State::Counters, "counters", 100_000),
        (State::Waiters, "waiters", 1_000),
    ];
    figures::table(
        "Growth",
        &["State", "CPU µs a call", "Bytes each", "Restart ms"],
    );
    let mut medians = Vec::new();
    for (state, name, small) in states {
        let mut runs = [(small, Vec::new()), (10 * small, Vec::new())];
        for _ in 0..figures::rounds(3) {
            for ((_, samples), sample) in runs.iter_mut().zip(measure(state, small).await) {
                samples.push(sample);
            }
        }
        medians.push((
            name,
            runs.map(|(size, samples)| {
                let of = |figure: fn(&Sample) -> f64| median(samples.iter().map(figure));
                let (cpu_us, bytes_each, restart_ms) =
                    (of(|s| s.cpu_us), of(|s| s.bytes_each), of(|s| s.restart_ms));
                println!("| {size} {name} | {cpu_us:.2} | {bytes_each:.1} | {restart_ms:.0} |");
                Sample {
                    cpu_us,
                    bytes_each,
                    restart_ms,
                }
            }),
        ));
    }
    figures::targets();
    at_most(
        "Bytes for a plain grant, at a million",
        medians[0].1[1].bytes_each,
        16.0,
    );
    for (name, [small, large]) in medians {
        at_most(
            &format!("Ten times the {name}: CPU a call"),
            large.cpu_us / small.cpu_us,
            1.3,
        );
        at_most(
            &format!("Ten times the {name}: memory"),
            10.0 * large.bytes_each / small.bytes_each,
            10.0,
        );
        at_most(
            &format!("Ten times the {name}: restart time"),
            large.restart_ms / small.restart_ms,
            10.0,
        );
    }
}

fn request(state: State, user: usize) -> AcquireRequest {
    match state {
        State::Plain => grpc::call("plain"),
        State::Weighted => AcquireRequest {
            cost: [("tokens".into(), 1200)].into(),
            ..grpc::call("weighted")
        },
        State::Counters => grpc::labelled("users", "user", format!("user-{user}")),
        State::Waiters => AcquireRequest {
            max_wait_ms: 60_000,
            ..grpc::labelled("queue", "user", format!("user-{user}"))
        },
    }
}

async fn measure(state: State, small: usize) -> [Sample; 2] {
    let mut pair = [fill(state, small).await, fill(state, 10 * small).await];
    // Enough to keep the queue full, or few enough to leave the log near its size.
    let calls = if state == State::Waiters {
        50_000
    } else {
        5_000
    };
    let loads = pair.each_mut().map(|(server, load, _)| (&*server, load));
    let cpu_us = cpu_us_a_call(loads, calls).await;
    [0, 1].map(|size| Sample {
        cpu_us: cpu_us[size],
        bytes_each: pair[size].2,
        restart_ms: pair[size].0.restart().as_secs_f64() * 1e3,
    })
}

/// The two servers take short turns of so many calls, so that both meet the same noise.
pub async fn cpu_us_a_call(mut pair: [(&Server, &mut Load); 2], calls: usize) -> [f64; 2] {
    let mut spent = [Duration::ZERO; 2];
    for _ in 0..TURNS {
        for ((server, load), spent) in pair.iter_mut().zip(&mut spent) {
            let before = server.cpu();
            load.for_calls(calls).await;
            *spent += server.cpu() - before;
        }
    }
    spent.map(|spent| spent.as_secs_f64() * 1e6 / (TURNS * calls) as f64)
}

/// Buffers and caches reach their working size before memory is read.
pub async fn warm_up(server: &Server) {
    let calls = || grpc::stream(|| grpc::call("warm"));
    let mut load = Load::new(&server.addr, (1, 200), calls).await;
    load.for_calls(1_500_000).await;
}

/// A server with this much state, a load that uses it, and the bytes that each item took.
async fn fill(state: State, size: usize) -> (Server, Load, f64) {
    let server = Server::arbiter(CONFIG, SERVER_CORE, &[]);
    warm_up(&server).await;
    tokio::time::sleep(SETTLE).await;
    let empty = server.resident_bytes();

    let anyone = move || request(state, fastrand::usize(..size));
    let (mut load, full) = if state == State::Waiters {
        // Each waiter that is granted is replaced, so the queue keeps its length.
        let mut load = Load::new(&server.addr, (1, size), || grpc::stream(anyone)).await;
        let peak = async {
            tokio::time::sleep(SETTLE / 4).await;
            server.resident_bytes()
        };
        let (_, full) = tokio::join!(load.for_time(SETTLE / 2), peak);
        (load, full)
    } else {
        let each = || {
            let mut users = 0..;
            grpc::stream(move || request(state, users.next().unwrap()))
        };
        Load::new(&server.addr, (1, 200), each)
            .await
            .for_calls(size)
            .await;
        tokio::time::sleep(SETTLE).await;
        let full = server.resident_bytes();
        (
            Load::new(&server.addr, (4, 32), || grpc::unary(anyone)).await,
            full,
        )
    };
    // The server closes connections that have never spoken.
    load.for_calls(128).await;
    (server, load, (full - empty) / size as f64)
}
