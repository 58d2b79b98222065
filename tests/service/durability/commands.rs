//! What an operator did for one customer stands once it is answered.

use quota_arbiter::wire::v1::{AmountSource, SetLimitRequest};

use crate::support::*;

const NAMES: [&str; 5] = ["set", "timed", "cleared", "paused", "reset"];

async fn give_commands(server: &Server) {
    let caller = server.caller().await;
    for name in NAMES {
        caller.granted(tenant(name)).await;
    }
    for (name, ttl_ms) in [
        ("set", 0),
        ("timed", HOUR_MS),
        ("cleared", 0),
        ("idle", 0),
        ("ended", 1),
    ] {
        let request = amount("api", "each", &[("tenant", name)], 5);
        server
            .set_limit(SetLimitRequest { ttl_ms, ..request })
            .await
            .unwrap();
    }
    server
        .clear_limit("api", "each", &[("tenant", "cleared")])
        .await
        .unwrap();
    server
        .pause_for("api", &[("tenant", "paused")], 0)
        .await
        .unwrap();
    server
        .reset_for("api", &[("tenant", "reset")])
        .await
        .unwrap();
}

async fn assert_commands_stand(server: &Server) {
    let caller = server.caller().await;
    for (name, grants) in NAMES.into_iter().zip([4, 4, 1, 0, 2]).chain([("idle", 5)]) {
        assert_eq!(caller.burst(tenant(name), 9).await, grants, "{name}");
    }
    let ended = caller.limit("api", &[("tenant", "ended")]).await;
    assert_eq!(ended.source(), AmountSource::Configuration);
}

#[tokio::test]
async fn they_outlast_kill_9_and_restarts() {
    let server = Setup::new(TENANTS).start();
    give_commands(&server).await;
    assert_commands_stand(&server.crash_and_restart().crash_and_restart()).await;
}

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn they_outlast_kill_9_of_the_owner_to_which_they_were_forwarded() {
    let valkey = Valkey::start(&[]).await;
    let setup = Setup::new(TENANTS).on(&valkey.url());
    let (owner, follower) = (setup.start_ready().await, setup.start_ready().await);
    give_commands(&follower).await;
    drop(owner);
    until("the takeover", async || {
        follower.fetch("GET /v1/status", "").await.json()["owner"] == *follower.grpc
    })
    .await;
    assert_commands_stand(&follower).await;
}
