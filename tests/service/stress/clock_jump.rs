//! The wall clock is a year ahead for a moment, and is then corrected.

use jiff::Timestamp;

use super::warnings;
use crate::support::{HOUR_MS, Server, Setup, call, until};
use crate::wall_clock::{start, step_to, write_offset};

const CONFIG: &str = "
    providers.daily.limits = [{ rate = '3/day', kind = 'calendar' }]
    providers.hourly.limits = ['1/hour']";
const YEAR_HOURS: i64 = 365 * 24;

/// The offset that puts the server in the hour after noon, far from a day's boundary.
fn noon() -> i64 {
    12 - Timestamp::now().as_second() / 3600 % 24
}

fn start_at(setup: &Setup, hours: i64) -> Server {
    write_offset(setup, hours);
    start(setup)
}

async fn daily_grants(server: &Server) -> usize {
    server.caller().await.burst(call("daily"), 5).await
}

/// One call today, and one while the clock is wrong.
async fn after_a_jump(setup: &Setup, today: i64) -> Server {
    let server = start_at(setup, today);
    let caller = server.caller().await;
    caller.granted(call("daily")).await;
    step_to(&server, today + YEAR_HOURS).await;
    caller.ask(call("daily")).await;
    step_to(&server, today).await;
    server
}

async fn assert_spent_until_midnight(server: &Server) {
    assert!(daily_grants(server).await <= 2);
    let denial = server.caller().await.denied(call("daily")).await;
    assert!(denial.retry_after_ms <= 12 * HOUR_MS, "{denial:?}");
}

#[tokio::test]
#[ignore = "needs libfaketime"]
async fn a_calendar_serves_again_from_the_next_true_boundary() {
    let (setup, today) = (Setup::new(CONFIG), noon());
    let server = after_a_jump(&setup, today).await;
    assert_spent_until_midnight(&server).await;
    for day in 1..=2 {
        step_to(&server, today + 24 * day).await;
        assert_eq!(daily_grants(&server).await, 3, "on day {day}");
    }
}

#[tokio::test]
#[ignore = "needs libfaketime"]
async fn a_calendar_does_so_across_restarts_too() {
    for is_restarted_today in [true, false] {
        let (setup, today) = (Setup::new(CONFIG), noon());
        drop(after_a_jump(&setup, today).await);
        if is_restarted_today {
            assert_spent_until_midnight(&start_at(&setup, today)).await;
        }
        for day in 1..=2 {
            let server = start_at(&setup, today + 24 * day);
            assert_eq!(daily_grants(&server).await, 3, "on day {day}");
        }
    }
}

#[tokio::test]
#[ignore = "needs libfaketime"]
async fn a_jump_is_a_warning() {
    let (setup, today) = (Setup::new(CONFIG), noon());
    let server = start_at(&setup, today);
    let caller = server.caller().await;
    caller.granted(call("daily")).await;
    assert_eq!(warnings(&server, &["wall clock"]), 0);
    step_to(&server, today + YEAR_HOURS).await;
    caller.ask(call("daily")).await;
    until("a warning", async || warnings(&server, &["wall clock"]) > 0).await;
}

#[tokio::test]
#[ignore = "needs libfaketime"]
async fn downtime_counts_again_after_one_start_a_year_ahead() {
    let (setup, today) = (Setup::new(CONFIG), noon());
    for hours in [today, today + YEAR_HOURS] {
        let server = start_at(&setup, hours);
        server.caller().await.granted(call("daily")).await;
    }
    for (hours, is_granted) in [(0, true), (0, false), (2, true), (2, false), (4, true)] {
        let server = start_at(&setup, today + hours);
        let answer = server.caller().await.ask(call("hourly")).await;
        assert_eq!(answer.granted(), is_granted, "{hours} h on: {answer:?}");
    }
    assert_eq!(daily_grants(&start_at(&setup, today + 24)).await, 3);
}
