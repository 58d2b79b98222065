//! The owner is lost under load.

use rustix::process::Signal;
use tonic::Code;
use tonic_health::pb::health_check_response::ServingStatus::{NotServing, Serving};

use super::load::{CONFIG, Load};
use super::proxy::Proxy;
use super::{HOURLY, PER_USER, agreed_owner, counters, grant_to_users, start_aside, trio};
use crate::support::*;

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn owners_killed_one_after_another_pass_on_every_grant() {
    let valkey = Valkey::start(&[]).await;
    let mut servers = trio(&Setup::new(CONFIG).on(&valkey.url())).await;
    let load = Load::on(&servers).await;
    for _ in 0..2 {
        servers.remove(agreed_owner(&servers).await);
        load.more_grants().await;
    }
    load.finish(2).await;
}

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn an_owner_frozen_past_its_lease_wakes_as_a_follower() {
    let valkey = Valkey::start(&[]).await;
    let servers = trio(&Setup::new(CONFIG).on(&valkey.url())).await;
    let load = Load::on(&servers).await;
    servers[0].signal(Signal::STOP);
    load.more_grants().await;
    let successor = 1 + agreed_owner(&servers[1..]).await;
    servers[0].signal(Signal::CONT);
    assert_eq!(agreed_owner(&servers).await, successor);
    load.finish(1).await;
}

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn an_owner_cut_off_from_redis_stops_answering_and_is_replaced() {
    let valkey = Valkey::start(&[]).await;
    let path = Proxy::to(valkey.address()).await;
    let exposed = Setup::new(CONFIG).on(&format!("redis://{}", path.address));
    let mut servers = vec![start_aside(exposed).await];
    let setup = Setup::new(CONFIG).on(&valkey.url());
    servers.extend([setup.start_ready().await, setup.start_ready().await]);
    let load = Load::on(&servers).await;

    path.cut(true);
    servers[0].becomes(NotServing).await;
    let refused = servers[0].caller().await.try_ask(call("api")).await;
    assert_eq!(refused.unwrap_err().code(), Code::Unavailable);
    let successor = 1 + agreed_owner(&servers[1..]).await;
    load.more_grants().await;
    path.cut(false);
    assert_eq!(agreed_owner(&servers).await, successor);
    load.finish(1).await;
}

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn leases_pauses_request_ids_and_waiters_outlast_a_crash() {
    let valkey = Valkey::start(&[]).await;
    let config = format!("{ONE_SLOT}\nproviders.other.limits = ['9/hour']");
    let mut servers = trio(&Setup::new(&config).on(&valkey.url())).await;
    let caller = servers[2].caller().await;
    let holder = caller.granted(call("api")).await;
    let waiter = caller.enqueue(call("api").patient()).await;
    let (once, at) = timed(caller.granted(call("other").id("once"))).await;
    servers[1].pause("other", 0).await.unwrap();

    servers.remove(0);
    agreed_owner(&servers).await;
    let (again, then) = timed(caller.ask(call("other").id("once"))).await;
    let is_remembered = (then.latest - at.earliest).as_secs() < 5;
    assert!(again == once || !is_remembered, "{again:?}");
    assert!(caller.status("other").await.paused);
    caller.await_waiters("api", 1).await;
    caller.report(done(&holder)).await;
    served(waiter).await;
}

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn the_owner_s_configuration_decides() {
    let valkey = Valkey::start(&[]).await;
    let owner = Setup::new(HOURLY).on(&valkey.url()).start_ready().await;
    let raised = Setup::new("providers.api.limits = ['7/hour']").on(&valkey.url());
    let other = raised.start_ready().await;
    let caller = other.caller().await;
    assert_eq!(caller.burst(call("api"), 9).await, 5);
    let named = format!("The owner is {}.", owner.grpc);
    run(other.subcommand().arg("status"))
        .await
        .assert_prints(0, &named);

    drop(owner);
    agreed_owner(std::slice::from_ref(&other)).await;
    assert_eq!(caller.burst(call("api"), 9).await, 2);
}

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn namespaces_share_nothing() {
    let valkey = Valkey::start(&[]).await;
    let setup = Setup::new(HOURLY).on(&valkey.url());
    let servers = ["a", "b"].map(|name| setup.clone().args(&["--namespace", name]).start());
    for server in &servers {
        server.becomes(Serving).await;
        assert_eq!(server.caller().await.burst(call("api"), 9).await, 5);
    }
}

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn a_replaced_owner_grants_nothing_though_redis_has_forgotten_its_successor() {
    let valkey = Valkey::start(&[]).await;
    let setup = Setup::new(HOURLY).on(&valkey.url());
    let servers = [setup.start_ready().await, setup.start_ready().await];
    let stale = servers[0].caller().await;
    servers[0].signal(Signal::STOP);
    agreed_owner(&servers[1..]).await;
    assert_eq!(servers[1].caller().await.burst(call("api"), 9).await, 5);

    servers[1].signal(Signal::STOP);
    valkey.run("FLUSHALL");
    servers[0].signal(Signal::CONT);
    let answer = stale.try_ask(call("api")).await;
    servers[1].signal(Signal::CONT);
    assert_eq!(answer.unwrap_err().code(), Code::Unavailable);
    assert_eq!(agreed_owner(&servers).await, 1);
    stale.denied(call("api")).await;
}

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn a_new_instance_does_not_trust_a_release_that_it_did_not_see() {
    let mut valkey = Valkey::start(&[]).await;
    let setup = Setup::new(HOURLY).on(&valkey.url());
    let mut first = setup.start_ready().await;
    first.signal(Signal::TERM);
    first.ended().await;
    valkey.run("SAVE");
    let owner = setup.start_ready().await;
    assert_eq!(owner.caller().await.burst(call("api"), 9).await, 5);

    valkey.kill();
    let servers = [owner, setup.start()];
    valkey.restart().await;
    assert_eq!(agreed_owner(&servers).await, 0);
    servers[1].caller().await.denied(call("api")).await;
}

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn a_journal_that_takes_longer_than_a_lease_to_replay_is_taken_over() {
    let valkey = Valkey::start(&[]).await;
    let setup = Setup::new(PER_USER).on(&valkey.url());
    let owner = setup.start_ready().await;
    grant_to_users(&owner, 0..200_000).await;
    drop(owner);
    let servers = [setup.start(), setup.start()];
    agreed_owner(&servers).await;
    assert_eq!(counters(&servers[0]).await, 200_000);
}
