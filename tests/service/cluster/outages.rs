//! Redis fails, or loses what it held.

use rustix::process::Signal;
use tonic::Code;
use tonic_health::pb::health_check_response::ServingStatus::{NotServing, Serving};

use super::load::{CONFIG, Load};
use super::{HOURLY, JOURNAL, agreed_owner, trio};
use crate::support::*;

const WRITTEN_BACK: (&str, &str) = ("HGET quota:{default}:head lost", "0");

async fn assert_all_refuse(servers: &[Server]) {
    for server in servers {
        server.becomes(NotServing).await;
        let refused = server.caller().await.try_ask(call("api").patient()).await;
        assert_eq!(refused.unwrap_err().code(), Code::Unavailable);
    }
}

async fn written_back(valkey: &Valkey) {
    let (command, reply) = WRITTEN_BACK;
    let is_whole = async || valkey.try_run(command) == Ok(reply.to_owned());
    until("the history back in Redis", is_whole).await;
}

async fn restart_under_load(settings: &[&str]) {
    let mut valkey = Valkey::start(settings).await;
    let mut servers = trio(&Setup::new(CONFIG).on(&valkey.url())).await;
    let load = Load::on(&servers).await;
    valkey.kill();
    assert_all_refuse(&servers).await;
    valkey.restart().await;
    load.more_grants().await;
    written_back(&valkey).await;
    servers.remove(agreed_owner(&servers).await);
    load.finish(2).await;
}

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn a_restart_from_its_file_needs_no_other() {
    restart_under_load(&["appendonly yes"]).await;
}

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn a_restart_with_nothing_gets_the_history_back_from_the_owner() {
    restart_under_load(&[]).await;
}

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn a_frozen_redis_gets_refusals_and_then_service_again() {
    let valkey = Valkey::start(&[]).await;
    let servers = trio(&Setup::new(CONFIG).on(&valkey.url())).await;
    let load = Load::on(&servers).await;
    valkey.signal(Signal::STOP);
    assert_all_refuse(&servers).await;
    valkey.signal(Signal::CONT);
    load.finish(1).await;
}

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn flushed_keys_and_scripts_are_written_back() {
    let valkey = Valkey::start(&[]).await;
    let setup = Setup::new(CONFIG).on(&valkey.url());
    let mut servers = trio(&setup).await;
    let mut load = Load::on(&servers).await;
    for loss in ["SCRIPT FLUSH", &format!("DEL {JOURNAL}"), "FLUSHALL"] {
        valkey.run(loss);
        load.more_grants().await;
    }
    // One that starts on the empty namespace must not take it for a new one.
    valkey.run("FLUSHALL");
    servers[2] = setup.start_ready().await;
    load.add(&servers[2]);
    written_back(&valkey).await;
    servers.remove(agreed_owner(&servers).await);
    load.finish(5).await;
}

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn history_lost_with_its_owner_counts_as_spent_until_a_reset() {
    let valkey = Valkey::start(&[]).await;
    let mut servers = trio(&Setup::new(HOURLY).on(&valkey.url())).await;
    let caller = servers[2].caller().await;
    caller.granted(call("api")).await;
    servers.remove(0);
    valkey.run("FLUSHALL");

    let owner = agreed_owner(&servers).await;
    servers[owner].logged("Redis has lost the history").await;
    let denial = caller.denied(call("api")).await;
    assert!(denial.retry_after_ms > HOUR_MS - 100_000, "{denial:?}");
    written_back(&valkey).await;
    servers.remove(owner);
    agreed_owner(&servers).await;
    let caller = servers[0].caller().await;
    caller.denied(call("api")).await;
    servers[0].reset("api").await.unwrap();
    assert_eq!(caller.burst(call("api"), 9).await, 5);
}

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn a_full_or_read_only_redis_refuses_calls_and_drains_no_quota() {
    let valkey = Valkey::start(&[]).await;
    let setup = Setup::new("providers.api.limits = ['100000/hour']");
    let server = setup.on(&valkey.url()).start_ready().await;
    let (caller, nowhere) = (server.caller().await, Port::reserve());
    let mut granted = 0;
    for (fault, repair) in [
        ("CONFIG SET maxmemory 1", "CONFIG SET maxmemory 0"),
        (
            &format!("REPLICAOF 127.0.0.1 {nowhere}"),
            "REPLICAOF NO ONE",
        ),
    ] {
        valkey.run(fault);
        until("a refusal", async || {
            let answer = caller.try_ask(call("api")).await;
            granted += u64::from(answer.is_ok());
            answer.is_err_and(|why| why.code() == Code::Unavailable)
        })
        .await;
        server.becomes(NotServing).await;
        valkey.run(repair);
        server.becomes(Serving).await;
        assert_eq!(caller.used("api").await, [granted]);
    }
    assert!(server.logs().contains("maxmemory"), "{}", server.logs());
}

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn waiters_do_not_sit_out_a_long_outage() {
    let mut valkey = Valkey::start(&[]).await;
    let servers = trio(&Setup::new(ONE_SLOT).on(&valkey.url())).await;
    servers[0].caller().await.granted(call("api")).await;
    let mut waiters = Vec::new();
    for server in &servers {
        waiters.push(server.caller().await.enqueue(call("api").patient()).await);
    }
    valkey.kill();
    for waiter in waiters {
        assert_fails(waiter.await.unwrap(), Code::Unavailable, "Redis");
    }
}

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn an_instance_may_start_before_redis_does() {
    let mut valkey = Valkey::start(&[]).await;
    valkey.kill();
    let server = Setup::new(HOURLY).on(&valkey.url()).start();
    assert_all_refuse(std::slice::from_ref(&server)).await;
    valkey.restart().await;
    server.becomes(Serving).await;
    server.caller().await.granted(call("api")).await;
}

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn the_journal_follows_live_state_and_not_uptime() {
    let valkey = Valkey::start(&[]).await;
    let config = "providers.api = { margin = '0s', limits = [{ rate = '9999/1ms', per = ['k'] }] }";
    let server = Setup::new(config).on(&valkey.url()).start_ready().await;
    let mut stream = Stream::open(&server.caller().await).await;
    // Over 12 MB of records.
    let request = call("api").label("k", &"x".repeat(250));
    for _ in 0..50 {
        stream.send((0..1000).map(|tag| tagged(tag, request.clone())));
        for tag in 0..1000 {
            assert!(stream.answer(tag).await.unwrap().granted());
        }
    }
    let bytes: u64 = valkey
        .try_run(&format!("MEMORY USAGE {JOURNAL} SAMPLES 0"))
        .unwrap();
    assert!(bytes < 6 << 20, "{bytes}");
}

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn a_damaged_or_newer_journal_is_refused_and_left_as_it_is() {
    let valkey = Valkey::start(&[]).await;
    let setup = Setup::new(HOURLY).on(&valkey.url());
    valkey.run(&format!("XADD {JOURNAL} 1-0 records garbage"));
    valkey.run("HSET quota:{default}:head format 1 term 1 first 1 last 1");
    run(&mut setup.serve())
        .await
        .assert_complains(1, "is damaged");
    let newer = quota_arbiter::journal::NEWEST_FORMAT + 1;
    valkey.run(&format!("HSET quota:{{default}}:head format {newer}"));
    run(&mut setup.serve())
        .await
        .assert_complains(1, "run a newer build");
    assert_eq!(valkey.try_run(&format!("XLEN {JOURNAL}")), Ok(1));
}
