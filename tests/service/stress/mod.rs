//! Large states, a slow store and a wrong clock. `benches/compare/stalls` has the full sizes.
//!
//! Work is compared in the server's CPU time, and within one run, so a busy machine changes little.
#![cfg(target_os = "linux")]

mod backfill;
mod bystander;
mod clock_jump;
mod counter_cap;
mod entry_size;
mod ports;
mod providers;
mod reads;
mod slow_store;
mod waiters;

use std::time::Duration;

use quota_arbiter::wire::v1::AcquireRequest;
use rustix::process::Signal;
use serde_json::Value;

use crate::support::{Ask, Caller, Server, Stream, call, outcome, tagged, until};

const CALLS_A_MESSAGE: usize = 1_000;

/// `providers` is the body of the `[providers]` table.
fn config(providers: &str) -> String {
    format!("[providers]\nbystander.limits = ['1B/s']\n{providers}")
}

fn user(provider: &str, number: usize) -> AcquireRequest {
    call(provider).label("user", &format!("user-{number}"))
}

/// Has the calls numbered from 0 to `count` granted.
async fn fill(server: &Server, count: usize, request: impl Fn(usize) -> AcquireRequest) {
    let mut stream = Stream::open(&server.caller().await).await;
    for first in (0..count).step_by(CALLS_A_MESSAGE) {
        let numbers = first..count.min(first + CALLS_A_MESSAGE);
        let calls = numbers.clone();
        stream.send(calls.map(|number| tagged(number as u64, request(number))));
        for _ in numbers {
            let answer = stream.try_next().await.unwrap().unwrap();
            assert!(outcome(answer).unwrap().granted());
        }
    }
}

fn reload(server: &Server, providers: &str) {
    let draft = server.setup.path("draft.toml");
    std::fs::write(&draft, config(providers)).unwrap();
    std::fs::rename(draft, server.setup.path("quota.toml")).unwrap();
    server.signal(Signal::HUP);
}

/// Waits until the provider's last limit has this capacity.
async fn await_capacity(caller: &Caller, provider: &str, capacity: u64) {
    until(&format!("a capacity of {capacity}"), async || {
        let limits = caller.status(provider).await.limits;
        limits.last().is_some_and(|last| last.capacity == capacity)
    })
    .await;
}

/// The CPU time of the server's living threads.
fn cpu(server: &Server) -> Duration {
    let threads = std::fs::read_dir(format!("/proc/{}/task", server.pid().as_raw_pid())).unwrap();
    let nanos = threads.filter_map(|thread| {
        let times = std::fs::read_to_string(thread.ok()?.path().join("schedstat")).ok()?;
        times.split(' ').next()?.parse::<u64>().ok()
    });
    Duration::from_nanos(nanos.sum())
}

async fn cpu_for(server: &Server, work: impl Future<Output = ()>) -> Duration {
    let before = cpu(server);
    work.await;
    cpu(server).saturating_sub(before)
}

/// How many WARN lines hold all of the words.
fn warnings(server: &Server, words: &[&str]) -> usize {
    let is_warning =
        |line: &&str| serde_json::from_str::<Value>(line).is_ok_and(|it| it["level"] == "WARN");
    let logs = server.logs();
    let lines = logs.lines().filter(is_warning);
    lines
        .filter(|line| words.iter().all(|word| line.contains(word)))
        .count()
}
