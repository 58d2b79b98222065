//! A `--store` that does not fit its server gets a message with the cause.

use super::HOURLY;
use crate::support::*;

async fn assert_refused(url: &str, words: &str) {
    let ended = run(&mut Setup::new(HOURLY).on(url).serve()).await;
    ended.assert_complains(1, words);
    assert!(!ended.stderr.contains("s3cret"), "{ended:?}");
}

/// For what a failover or an operator may yet mend, the instance stays up.
async fn assert_waits(url: &str, words: &str) {
    let server = Setup::new(HOURLY).on(url).start();
    server.logged(words).await;
    let refused = server.caller().await.try_ask(call("api")).await;
    assert_fails(refused, tonic::Code::Unavailable, words);
}

#[tokio::test]
#[ignore = "needs redis-server-6.2"]
async fn redis_6_is_too_old() {
    let old = Valkey::start_program("redis-server-6.2", &[], &[]).await;
    assert_refused(&old.url(), "run Redis 7.0 or later").await;
}

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn a_plain_url_at_a_cluster_is_told_the_right_scheme() {
    let buses = [(); 2].map(|()| Port::reserve());
    let mut nodes = Vec::new();
    for bus in &buses {
        nodes.push(Valkey::start(&["cluster-enabled yes", &format!("cluster-port {bus}")]).await);
    }
    nodes[0].run("CLUSTER ADDSLOTSRANGE 0 16383");
    let (port, bus) = (&nodes[0].port, &buses[0]);
    nodes[1].run(&format!("CLUSTER MEET 127.0.0.1 {port} {bus}"));
    nodes[1].says("CLUSTER INFO", "cluster_state:ok").await;
    assert_refused(&nodes[1].url(), "start --store with redis+cluster://").await;
}

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn a_plain_server_is_no_cluster_and_no_sentinel() {
    let plain = Valkey::start(&[]).await;
    let address = plain.address();
    let cluster = format!("redis+cluster://{address}");
    assert_refused(&cluster, "not part of a Redis Cluster").await;
    let sentinel = format!("redis+sentinel://{address}/quotas");
    assert_refused(&sentinel, "is not a sentinel").await;
    assert_refused(&format!("{}/99", plain.url()), "no database").await;
}

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn a_sentinel_needs_its_scheme_login_permissions_and_a_known_name() {
    let users = ["user idle on >s3cret +ping"];
    let sentinel = Valkey::start_with(&users, &["--sentinel"]).await;
    assert_refused(&sentinel.url(), "redis+sentinel://").await;
    let url = format!("redis+sentinel://{}/quotas", sentinel.address());
    let as_idle = |password| format!("{url}?sentinel_user=idle&sentinel_password={password}");
    assert_refused(&as_idle("s3cret-guess"), "check sentinel_user").await;
    assert_refused(&as_idle("s3cret"), "must allow sentinel|master").await;
    assert_waits(&url, "monitors no primary named").await;
}

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn a_replica_is_named_as_one() {
    let nowhere = Port::reserve();
    let replica = Valkey::start(&[&format!("replicaof 127.0.0.1 {nowhere}")]).await;
    assert_waits(&replica.url(), "must lead to the primary").await;
}

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn a_missing_permission_is_named_at_the_start() {
    let valkey = Valkey::start(&[]).await;
    let url = format!("redis://quota:s3cret@{}", valkey.address());
    for (rules, words) in [
        ("~* +@all -xtrim -unlink", "permission: UNLINK, XTRIM"),
        ("~* +@all -evalsha", "evalsha"),
        ("~* +@all -hmget", "lacks a permission"),
        ("~other:* +@all", "lacks a permission"),
    ] {
        valkey.run(&format!("ACL SETUSER quota reset on >s3cret {rules}"));
        assert_refused(&url, words).await;
    }
}
