//! Thousands of providers.

use std::time::Duration;

use tonic::Code;

use super::bystander::assert_no_stall;
use super::{await_capacity, config, cpu, cpu_for, reload};
use crate::support::{Server, Setup, assert_fails, call};

const FEW: usize = 500;
const MANY: usize = 10 * FEW;

/// Each has seven limits of this amount.
fn providers(count: usize, amount: u64) -> String {
    let limits = ["s", "10s", "m", "10m", "h", "d", "w"].map(|window| format!("{amount}/{window}"));
    let provider = |number| format!("api-{number:04}.limits = {limits:?}\n");
    (0..count).map(provider).collect()
}

async fn await_amount(server: &Server, count: usize, amount: u64) {
    let last = format!("api-{:04}", count - 1);
    await_capacity(&server.caller().await, &last, amount).await;
    server.caller().await.granted(call(&last)).await;
}

async fn change_every_limit(server: &Server, count: usize, amount: u64) {
    reload(server, &providers(count, amount));
    await_amount(server, count, amount).await;
}

async fn cpu_to_start_and_reload(count: usize) -> [Duration; 2] {
    let server = Setup::new(&config(&providers(count, 100))).start();
    await_amount(&server, count, 100).await;
    let start = cpu(&server);
    let reload = cpu_for(&server, change_every_limit(&server, count, 101)).await;
    [start, reload]
}

#[tokio::test]
async fn the_cost_of_a_start_and_a_reload_is_linear() {
    let few = cpu_to_start_and_reload(FEW).await;
    let many = cpu_to_start_and_reload(MANY).await;
    println!("{few:?} and {many:?}");
    for (few, many) in few.into_iter().zip(many) {
        assert!(
            many < 25 * few,
            "{few:?}, and {many:?} for ten times as many"
        );
    }
}

#[tokio::test]
async fn others_are_served_during_a_reload_of_every_limit() {
    let server = Setup::new(&config(&providers(MANY, 100))).start();
    await_amount(&server, MANY, 100).await;
    let whole = cpu_for(&server, change_every_limit(&server, MANY, 101)).await;
    let change = async |attempt| change_every_limit(&server, MANY, 101 + attempt).await;
    assert_no_stall(&server, whole / 5, change).await;
}

async fn cpu_for_mistyped_names(count: usize) -> Duration {
    let others = (0..count).map(|number| format!("api-{number:04}.limits = []\n"));
    let providers = others.collect::<String>() + "anthropic.limits = []";
    let server = Setup::new(&config(&providers)).start();
    let caller = server.caller().await;
    caller.granted(call("anthropic")).await;
    let mistype = async {
        // Each differs, so that remembering the last answer would not do.
        for number in 0..100 {
            let answer = caller.try_ask(call(&format!("antropic{number}"))).await;
            assert_fails(answer, Code::NotFound, "\"anthropic\"");
        }
    };
    cpu_for(&server, mistype).await
}

#[tokio::test]
async fn a_near_name_is_suggested_at_a_cost_that_does_not_grow() {
    let few = cpu_for_mistyped_names(900).await;
    let many = cpu_for_mistyped_names(9_000).await;
    println!("{few:?} and {many:?}");
    assert!(
        many < 3 * few,
        "{few:?}, and {many:?} among ten times as many"
    );
}
