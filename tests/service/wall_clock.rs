//! The server's wall clock steps, by libfaketime, while its monotonic clock runs on.
#![cfg(target_os = "linux")]

use std::cell::RefCell;
use std::time::Duration;

use futures_util::future::join_all;
use jiff::Timestamp;
use serde_json::Value;

use crate::support::{Moment, Server, Setup, call, timed, until};

const CONFIG: &str = "
    providers.api = { margin = '0s', limits = ['100/s'] }
    providers.hourly.limits = ['1/hour']";

pub fn start(setup: &Setup) -> Server {
    let mut command = setup.serve();
    command.envs([
        // The loader fills in `$LIB`.
        ("LD_PRELOAD", "/usr/$LIB/faketime/libfaketimeMT.so.1"),
        ("FAKETIME_TIMESTAMP_FILE", "offset"),
        ("FAKETIME_NO_CACHE", "1"),
        ("FAKETIME_DONT_FAKE_MONOTONIC", "1"),
    ]);
    setup.start_with(command)
}

pub fn write_offset(setup: &Setup, hours: i64) {
    std::fs::write(setup.path("offset.new"), format!("{hours:+}h")).unwrap();
    std::fs::rename(setup.path("offset.new"), setup.path("offset")).unwrap();
}

/// A log line's time shows that the step took.
pub async fn step_to(server: &Server, hours: i64) {
    write_offset(&server.setup, hours);
    let has_stepped = async || {
        server.resume("hourly").await.unwrap();
        let logs = server.logs();
        let line: Value = serde_json::from_str(logs.lines().last().unwrap()).unwrap();
        let logged: Timestamp = line["timestamp"].as_str().unwrap().parse().unwrap();
        (logged.as_second() - Timestamp::now().as_second() - hours * 3600).abs() < 600
    };
    until("a step of the clock; is libfaketime there?", has_stepped).await;
}

#[tokio::test]
#[ignore = "needs libfaketime"]
async fn steps_of_an_hour_each_way_neither_open_nor_stall_a_window() {
    let setup = Setup::new(CONFIG);
    write_offset(&setup, 0);
    let server = start(&setup);
    let (caller, grants) = (server.caller().await, RefCell::new(Vec::<Moment>::new()));
    let callers = join_all((0..200).map(async |_| {
        loop {
            let (answer, moment) = timed(caller.ask(call("api"))).await;
            assert!(answer.retry_after_ms <= 1000, "{answer:?}");
            grants
                .borrow_mut()
                .extend(answer.granted().then_some(moment));
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    }));
    let steps = async {
        for hours in [1, 0, -1, 0, 0] {
            let goal = grants.borrow().len() + 100;
            until("a full window", async || grants.borrow().len() >= goal).await;
            step_to(&server, hours).await;
        }
    };
    tokio::select! { _ = callers => {}, () = steps => {} }

    let grants = grants.take();
    for first in &grants {
        let end = first.earliest + Duration::from_secs(1);
        let is_within = |grant: &&Moment| first.earliest <= grant.earliest && grant.latest < end;
        assert!(grants.iter().filter(is_within).count() <= 100);
    }
}

#[tokio::test]
#[ignore = "needs libfaketime"]
async fn a_step_before_a_crash_is_not_taken_for_downtime() {
    for hours in [2, -2] {
        let setup = Setup::new(CONFIG);
        write_offset(&setup, 0);
        let server = start(&setup);
        let caller = server.caller().await;
        caller.granted(call("hourly")).await;
        step_to(&server, hours).await;
        caller.granted(call("api")).await;
        drop(server);

        let server = start(&setup);
        let denial = server.caller().await.denied(call("hourly")).await;
        assert!((3_000_000..=3_601_000).contains(&denial.retry_after_ms));
    }
}
