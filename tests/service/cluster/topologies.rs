//! Replicas, Sentinel and Redis Cluster.

use tonic::Code;
use tonic_health::pb::health_check_response::ServingStatus::Serving;

use super::load::{CONFIG, Load};
use super::{HOURLY, JOURNAL, agreed_owner, documented_user, trio};
use rustix::process::Signal;

use crate::support::*;

async fn primary_and_replica() -> (Valkey, Valkey) {
    let primary = Valkey::start(&["repl-diskless-sync-delay 0"]).await;
    let replica = Valkey::start(&[&format!("replicaof 127.0.0.1 {}", primary.port)]).await;
    replica
        .says("INFO replication", "master_link_status:up")
        .await;
    (primary, replica)
}

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn a_sentinel_failover_to_a_lagging_replica_loses_no_grant() {
    let (mut primary, replica) = primary_and_replica().await;
    let monitor = format!("sentinel monitor quotas 127.0.0.1 {} 1", primary.port);
    let settings = [&monitor, "sentinel down-after-milliseconds quotas 1000"];
    let sentinel = Valkey::start_with(&settings, &["--sentinel"]).await;
    sentinel.says("INFO sentinel", "slaves=1").await;
    let url = format!("redis+sentinel://{}/quotas", sentinel.address());
    let mut servers = trio(&Setup::new(CONFIG).on(&url)).await;
    let load = Load::on(&servers).await;

    // With a password that the primary does not want, the replica falls behind.
    replica.run("CONFIG SET masteruser nobody masterauth wrong");
    primary.run("CLIENT KILL TYPE replica");
    load.more_grants().await;
    primary.kill();
    replica.says("INFO replication", "role:master").await;
    load.more_grants().await;
    load.more_grants().await;
    servers.remove(agreed_owner(&servers).await);
    load.finish(2).await;
}

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn waiting_for_a_replica_covers_the_loss_of_owner_and_primary_together() {
    let (mut primary, mut replica) = primary_and_replica().await;
    let setup = Setup::new(HOURLY).on(&primary.url());
    let owner = setup.args(&["--wait-replicas", "1"]).start_ready().await;
    let caller = owner.caller().await;
    assert_eq!(caller.burst(call("api"), 2).await, 2);
    replica.kill();
    let refused = caller.try_ask(call("api")).await;
    assert_eq!(refused.unwrap_err().code(), Code::Unavailable);
    owner.logged("0 of the 1 replicas").await;
    primary.signal(Signal::STOP);
    owner.logged("now with another cause").await;
    primary.signal(Signal::CONT);
    replica.restart().await;
    owner.becomes(Serving).await;
    assert_eq!(caller.burst(call("api"), 2).await, 2);

    drop(owner);
    primary.kill();
    replica.run("REPLICAOF NO ONE");
    let heir = Setup::new(HOURLY).on(&replica.url()).start_ready().await;
    assert_eq!(heir.caller().await.burst(call("api"), 9).await, 1);
}

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn on_redis_cluster_the_slot_may_move_and_the_owner_die() {
    let buses = [(); 3].map(|()| Port::reserve());
    let mut nodes = Vec::new();
    for (bus, slots) in buses.iter().zip(["0 5000", "5001 10000", "10001 16383"]) {
        let bus = format!("cluster-port {bus}");
        let node = Valkey::start(&["cluster-enabled yes", &bus, documented_user("quota")]).await;
        node.run(&format!("CLUSTER ADDSLOTSRANGE {slots}"));
        node.run(&format!("CLUSTER SET-CONFIG-EPOCH {}", nodes.len() + 1));
        nodes.push(node);
    }
    for node in &nodes[1..] {
        node.run(&format!(
            "CLUSTER MEET 127.0.0.1 {} {}",
            nodes[0].port, buses[0]
        ));
    }
    for node in &nodes {
        node.says("CLUSTER INFO", "cluster_state:ok").await;
    }
    let url = format!(
        "redis+cluster://quota:PASSWORD@{},{}",
        nodes[0].address(),
        nodes[1].address()
    );
    let mut servers = trio(&Setup::new(CONFIG).on(&url)).await;
    let load = Load::on(&servers).await;

    let holds_journal = |node: &&Valkey| node.try_run(&format!("EXISTS {JOURNAL}")) == Ok(1);
    let from = nodes.iter().find(holds_journal).unwrap();
    let to = nodes.iter().find(|node| !holds_journal(node)).unwrap();
    move_slot(from, to);
    load.more_grants().await;
    assert!(holds_journal(&to));
    servers.remove(agreed_owner(&servers).await);
    load.finish(2).await;
}

fn move_slot(from: &Valkey, to: &Valkey) {
    let slot: u16 = from.try_run(&format!("CLUSTER KEYSLOT {JOURNAL}")).unwrap();
    let [from_id, to_id] = [from, to].map(|node| node.try_run::<String>("CLUSTER MYID").unwrap());
    to.run(&format!("CLUSTER SETSLOT {slot} IMPORTING {from_id}"));
    from.run(&format!("CLUSTER SETSLOT {slot} MIGRATING {to_id}"));
    // The two spaces hold MIGRATE's empty key.
    let keys = format!("KEYS {JOURNAL} quota:{{default}}:head");
    from.run(&format!("MIGRATE 127.0.0.1 {}  0 5000 {keys}", to.port));
    for node in [to, from] {
        node.run(&format!("CLUSTER SETSLOT {slot} NODE {to_id}"));
    }
}
