//! A follower's copy of the state is ready when it takes over, and never differs from the journal.

use std::time::Duration;

use rustix::process::Signal;

use super::proxy::Proxy;
use super::{
    HEAD, HOURLY, PER_USER, agreed_owner, append, counters, grant_to_users, head_field,
    start_aside, stat, user,
};
use crate::support::*;

/// Returns once its copy has all that the journal had when it started.
async fn warm_follower(setup: &Setup) -> Server {
    let follower = setup.start_ready().await;
    follower.logged("ready to take over").await;
    follower
}

async fn takes_over(server: &Server) {
    agreed_owner(std::slice::from_ref(server)).await;
}

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn taking_over_reads_only_the_latest_entries() {
    for signal in [Signal::TERM, Signal::KILL] {
        let valkey = Valkey::start(&[]).await;
        let setup = Setup::new(PER_USER).on(&valkey.url());
        let owner = setup.start_ready().await;
        // Nearly 3 MB, which is too little for a snapshot to be due.
        grant_to_users(&owner, 0..10_000).await;
        owner.caller().await.granted(user(10_000)).await;
        let follower = warm_follower(&setup).await;

        let sent_before = stat(&valkey, "total_net_output_bytes");
        owner.caller().await.granted(user(10_001)).await;
        owner.signal(signal);
        takes_over(&follower).await;
        let sent = stat(&valkey, "total_net_output_bytes") - sent_before;
        assert!(sent < 1 << 20, "{sent} bytes");
        assert_eq!(counters(&follower).await, 10_002);
        follower.caller().await.denied(user(10_001)).await;
    }
}

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn a_new_instance_is_healthy_only_once_a_handover_to_it_fails_no_call() {
    let valkey = Valkey::start(&[]).await;
    let owner = Setup::new(PER_USER).on(&valkey.url()).start_ready().await;
    grant_to_users(&owner, 0..5000).await;
    // Its last entry is small, since a takeover reads that again.
    owner.caller().await.granted(user(5000)).await;
    // The journal takes about three seconds to read, and a call is held for one.
    let path = Proxy::slow(valkey.address(), 500_000).await;
    let follower = start_aside(Setup::new(PER_USER).on(&format!("redis://{}", path.address))).await;
    owner.signal(Signal::TERM);
    owner.logged("no longer the owner").await;
    follower.caller().await.granted(user(5001)).await;
    assert_eq!(counters(&follower).await, 5002);
}

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn a_copy_goes_on_through_trims_whether_or_not_it_keeps_up() {
    let valkey = Valkey::start(&[]).await;
    let setup = Setup::new(PER_USER).on(&valkey.url());
    let owner = setup.start_ready().await;
    grant_to_users(&owner, 0..1000).await;
    let mut servers = vec![warm_follower(&setup).await, warm_follower(&setup).await];
    servers[1].signal(Signal::STOP);
    let read = head_field(&valkey, "last");
    grant_to_users(&owner, 1000..30_000).await;
    until("a trim", async || head_field(&valkey, "first") > read).await;
    servers[1].signal(Signal::CONT);

    drop(owner);
    while !servers.is_empty() {
        let owner = agreed_owner(&servers).await;
        assert_eq!(counters(&servers[owner]).await, 30_000);
        servers.remove(owner);
    }
}

/// The follower has read entries that Redis then loses unseen, and others take their positions.
#[tokio::test]
#[ignore = "needs valkey-server"]
async fn a_copy_of_a_tail_that_redis_lost_is_not_served() {
    let mut valkey = Valkey::start(&[]).await;
    let setup = Setup::new(PER_USER).on(&valkey.url());
    let grant_each = async |server: &Server, users: std::ops::Range<u64>| {
        let caller = server.caller().await;
        for number in users {
            caller.granted(user(number)).await;
        }
    };
    let owner = setup.start_ready().await;
    grant_each(&owner, 0..2).await;
    valkey.run("SAVE");
    grant_each(&owner, 10..15).await;
    let follower = warm_follower(&setup).await;
    follower.signal(Signal::STOP);
    drop(owner);
    valkey.restart().await;

    let successor = setup.start_ready().await;
    grant_each(&successor, 20..30).await;
    drop(successor);
    follower.signal(Signal::CONT);
    takes_over(&follower).await;
    assert_eq!(counters(&follower).await, 12);
    let caller = follower.caller().await;
    for number in (0..2).chain(20..30) {
        caller.denied(user(number)).await;
    }
}

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn a_copy_is_built_again_from_a_history_that_was_written_back() {
    let valkey = Valkey::start(&[]).await;
    let setup = Setup::new(PER_USER).on(&valkey.url());
    let owner = setup.start_ready().await;
    let follower = warm_follower(&setup).await;
    grant_to_users(&owner, 0..3000).await;
    valkey.run("FLUSHALL");
    valkey
        .says(&format!("HGET {HEAD} address"), &owner.grpc)
        .await;
    until("the history back", async || {
        head_field(&valkey, "lost") == 0
    })
    .await;
    agreed_owner(std::slice::from_ref(&owner)).await;
    grant_to_users(&owner, 3000..4000).await;
    drop(owner);
    takes_over(&follower).await;
    assert_eq!(counters(&follower).await, 4000);
}

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn a_copy_is_not_served_past_an_entry_that_it_cannot_read() {
    let valkey = Valkey::start(&[]).await;
    let setup = Setup::new(HOURLY).on(&valkey.url());
    let owner = setup.start_ready().await;
    let mut follower = warm_follower(&setup).await;
    drop(owner);
    append(&valkey, b"garbage");
    assert_eq!(follower.ended().await.code(), Some(1));
    follower.logged("is damaged").await;
}

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn a_record_from_a_newer_build_is_not_called_damage() {
    let valkey = Valkey::start(&[]).await;
    let setup = Setup::new(HOURLY).on(&valkey.url());
    let owner = setup.start_ready().await;
    let follower = warm_follower(&setup).await;
    drop(owner);
    valkey.run(&format!("HSET {HEAD} format 2"));
    // An extension of kind 99 that may not be skipped.
    append(&valkey, &[19, 99, 1, 0]);
    let last = head_field(&valkey, "last");
    for mut server in [follower, setup.start()] {
        assert_eq!(server.ended().await.code(), Some(1));
        server.logged("Redis: it is in a newer format").await;
        assert!(!server.logs().contains("damaged"), "{}", server.logs());
    }
    assert_eq!(head_field(&valkey, "last"), last);
}

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn a_copy_drops_idle_counters_and_keeps_the_others() {
    let valkey = Valkey::start(&[]).await;
    let config = "[providers.api]\nmargin = '0s'\nlimits = [
        { rate = '1/1ms', per = ['user'] }, { rate = '1/hour', per = ['user'] }]";
    let setup = Setup::new(config).on(&valkey.url());
    let owner = setup.start_ready().await;
    grant_to_users(&owner, 0..3000).await;
    // The copy's time is that of the last entry.
    tokio::time::sleep(Duration::from_millis(50)).await;
    owner.caller().await.granted(user(3000)).await;
    let follower = warm_follower(&setup).await;
    drop(owner);
    takes_over(&follower).await;
    // A new owner's own first sweep is a second away.
    let limits = follower.caller().await.status("api").await.limits;
    assert!(limits[0].counters <= 1, "{limits:?}");
    assert_eq!(limits[1].counters, 3001);
}

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn a_format_that_is_raised_past_this_build_is_not_read() {
    let valkey = Valkey::start(&[]).await;
    let setup = Setup::new(HOURLY).on(&valkey.url());
    let owner = setup.start_ready().await;
    let follower = warm_follower(&setup).await;
    drop(owner);
    valkey.run(&format!("HSET {HEAD} format 99"));
    append(&valkey, b"a newer record");
    follower.logged("run a newer build").await;
    let refused = follower.caller().await.try_ask(call("api")).await;
    assert_fails(refused, tonic::Code::Unavailable, "has format 99");
    assert!(!follower.logs().contains("cannot keep a copy"));
}
