//! How long grants stop when the owner goes, as a caller of another instance sees it.

use std::time::{Duration, Instant};

use quota_arbiter::wire::v1::quota_service_client::QuotaServiceClient;
use rustix::process::Signal;
use tonic::transport::Channel;

use crate::figures::{self, at_most, percentile};
use crate::load::{Load, grpc};
use crate::servers::Server;

const CONFIG: &str = r#"
providers.plain.limits = ["1000000000/hour"]
providers.users.limits = [{ rate = "1000000000/hour", per = ["user"] }]
"#;
const LOGGED_GRANTS: usize = 100_000;
/// `BENCH_COUNTERS` overrides it.
const COUNTERS: usize = 1_000_000;
const BEFORE: Duration = Duration::from_millis(500);
const AFTER: Duration = Duration::from_secs(3);

/// What the next owner takes over.
#[derive(Clone, Copy)]
enum State {
    LoggedGrants(usize),
    Counters(usize),
}

pub async fn run() {
    let columns = [
        "State",
        "The owner gets",
        "Median gap ms",
        "Longest gap ms",
        "Failed calls",
    ];
    figures::table("Failover", &columns);
    let counters = std::env::var("BENCH_COUNTERS");
    let counters = counters.map_or(COUNTERS, |count| count.parse().expect("BENCH_COUNTERS"));
    let mut targets = Vec::new();
    for state in [
        State::LoggedGrants(LOGGED_GRANTS),
        State::Counters(counters),
    ] {
        for (name, signal, target_ms) in [
            ("SIGTERM", Signal::TERM, 200.0),
            ("SIGKILL", Signal::KILL, 2000.0),
            ("SIGSTOP", Signal::STOP, 3000.0),
        ] {
            let (mut gaps, mut failed) = (Vec::new(), 0);
            for _ in 0..figures::rounds(5) {
                gaps.push(longest_gap(state, signal, &mut failed).await.as_secs_f64() * 1e3);
            }
            let [median, most] = [0.5, 1.0].map(|share| percentile(gaps.clone(), share));
            println!("| {state} | {name} | {median:.0} | {most:.0} | {failed} |");
            targets.push((
                format!("{state}: longest gap after {name}, ms"),
                most,
                target_ms,
            ));
            if signal == Signal::TERM {
                targets.push((
                    format!("{state}: failed calls after {name}"),
                    failed as f64,
                    0.0,
                ));
            }
        }
    }
    figures::targets();
    for (what, measured, target) in targets {
        at_most(&what, measured, target);
    }
}

impl State {
    async fn build(self, owner: &Server) {
        let (mut load, calls) = match self {
            Self::LoggedGrants(count) => {
                let calls = || grpc::unary(|| grpc::call("plain"));
                (Load::new(&owner.addr, (4, 32), calls).await, count)
            }
            Self::Counters(count) => {
                let calls = || {
                    let mut users = 0_u64..;
                    grpc::stream(move || grpc::labelled("users", "user", users.next().unwrap()))
                };
                (Load::new(&owner.addr, (1, 1000), calls).await, count)
            }
        };
        load.for_calls(calls).await;
    }
}

impl std::fmt::Display for State {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::LoggedGrants(count) => write!(f, "{count} logged grants"),
            Self::Counters(count) => write!(f, "{count} counters"),
        }
    }
}

/// The caller asks every 5 ms, and does not wait on the server. The followers get no time to
/// catch up but `BEFORE`.
async fn longest_gap(state: State, signal: Signal, failed: &mut usize) -> Duration {
    let store = Server::valkey();
    let [owner, _second, third] = [(); 3].map(|()| Server::instance(CONFIG, &store));
    state.build(&owner).await;

    let channel = Channel::from_shared(format!("http://{}", third.addr)).unwrap();
    let mut client = QuotaServiceClient::new(channel.connect().await.unwrap());
    let mut granted_at = vec![Instant::now()];
    let ask = async {
        while granted_at[granted_at.len() - 1] < granted_at[0] + BEFORE + AFTER {
            match client.acquire(grpc::call("plain")).await {
                Ok(answer) => {
                    assert!(answer.get_ref().granted(), "a call was denied");
                    granted_at.push(Instant::now());
                }
                Err(_) => *failed += 1,
            }
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    let strike = async {
        tokio::time::sleep(BEFORE).await;
        owner.signal(signal);
    };
    tokio::join!(ask, strike);
    granted_at
        .windows(2)
        .map(|pair| pair[1] - pair[0])
        .max()
        .unwrap()
}
