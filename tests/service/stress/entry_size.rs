//! No journal entry is over 1 MiB. The judge is a Valkey that refuses any longer value.

use super::{await_capacity, config, fill, reload, user};
use crate::support::{Ask, Server, Setup, Valkey, call};

async fn start(providers: &str) -> (Valkey, Server) {
    let valkey = Valkey::start(&["proto-max-bulk-len 1mb"]).await;
    let setup = Setup::new(&config(providers)).on(&valkey.url());
    (valkey, setup.start_ready().await)
}

/// Gives what a new owner finds used, which is what the journal has.
async fn stored_use(server: Server, provider: &str) -> Vec<u64> {
    server.caller().await.granted(call("bystander")).await;
    let setup = server.setup.clone();
    drop(server);
    let server = setup.start_ready().await;
    server.caller().await.used(provider).await
}

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn when_a_limit_is_added_beside_a_long_log() {
    let (_valkey, server) = start("api.limits = ['1B/30d']").await;
    fill(&server, 150_000, |_| call("api")).await;
    reload(&server, "api.limits = ['1B/30d', '1M/day']");
    await_capacity(&server.caller().await, "api", 1_000_000).await;
    assert_eq!(stored_use(server, "api").await, [150_000; 2]);
}

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn when_a_limit_is_added_beside_many_counters() {
    let per_user = |rate: &str| format!("{{ rate = '{rate}', per = ['user'] }}");
    let (monthly, daily) = (per_user("9/30d"), per_user("5/day"));
    let (_valkey, server) = start(&format!("api.limits = [{monthly}]")).await;
    fill(&server, 60_000, |number| user("api", number)).await;
    reload(&server, &format!("api.limits = [{monthly}, {daily}]"));
    await_capacity(&server.caller().await, "api", 5).await;
    assert_eq!(stored_use(server, "api").await, [1, 1]);
}

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn when_many_limits_are_defined_at_once() {
    let (_valkey, server) = start("api.limits = ['1/day']").await;
    server.caller().await.granted(call("api")).await;
    let limits: Vec<_> = (1..=32).map(|hours| format!("9/{hours}h")).collect();
    let provider = |number: usize| format!("{number:0>120}.limits = {limits:?}\n");
    let providers: String = (0..300).map(provider).collect();
    reload(&server, &(providers + "api.limits = ['2/day']"));
    await_capacity(&server.caller().await, "api", 2).await;
    assert_eq!(stored_use(server, "api").await, [1]);
}

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn when_one_message_of_calls_makes_many_long_records() {
    let limit = |hours: u32| format!("{{ rate = '1M/{hours}h', per = ['user'] }},");
    let limits: String = (1..=16).map(limit).collect();
    let (_valkey, server) = start(&format!("api.limits = [{limits}]")).await;
    let long = call("api").label("user", &"x".repeat(256));
    fill(&server, 1_000, |_| long.clone()).await;
    assert_eq!(stored_use(server, "api").await, [1_000; 16]);
}
