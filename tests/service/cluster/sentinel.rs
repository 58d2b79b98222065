//! A planned failover, after which the old primary still takes writes for several seconds.

use rustix::process::Signal;

use super::load::{CONFIG, Load};
use super::proxy::Proxy;
use super::{JOURNAL, agreed_owner, documented_user, head_field, start_aside, stat};
use crate::support::*;

pub const OWNING: &str = "this instance is the owner";

/// Instances log in with no more than the documented permissions.
pub struct Deployment {
    primary: Valkey,
    promoted: Valkey,
    slow: Valkey,
    pub sentinels: Vec<Valkey>,
}

impl Deployment {
    pub async fn start() -> Self {
        let user = documented_user("quota");
        let primary = Valkey::start(&[user, "repl-diskless-sync-delay 0"]).await;
        let follow = format!("replicaof 127.0.0.1 {}", primary.port);
        let promoted = Valkey::start(&[user, &follow]).await;
        let slow = Valkey::start(&[user, &follow, "replica-priority 0"]).await;
        for replica in [&promoted, &slow] {
            let linked = replica.says("INFO replication", "master_link_status:up");
            linked.await;
        }
        let monitor = format!("sentinel monitor quotas 127.0.0.1 {} 2", primary.port);
        let settings = [&monitor, documented_user("quota-sentinel")];
        let mut sentinels = Vec::new();
        for _ in 0..2 {
            sentinels.push(Valkey::start_with(&settings, &["--sentinel"]).await);
        }
        for sentinel in &sentinels {
            sentinel.says("INFO sentinel", "slaves=2,sentinels=2").await;
        }
        Self {
            primary,
            promoted,
            slow,
            sentinels,
        }
    }

    pub fn allow_earlier_builds(&self) {
        for server in [&self.primary, &self.promoted] {
            server.run("ACL SETUSER quota +role");
        }
        for sentinel in &self.sentinels {
            sentinel.run("ACL SETUSER quota-sentinel +sentinel|masters +role");
        }
    }

    /// Keeps the sentinels from demoting it.
    pub fn keep_old_primary(&self) {
        self.primary.run("ACL SETUSER default -slaveof -replicaof");
    }

    /// Waits for as many renewals on the old primary as take more than two lease periods.
    pub async fn two_lease_periods(&self) {
        let renewals = || head_field(&self.primary, "beat");
        let wanted = renewals() + 16;
        until("renewals", async || renewals() >= wanted).await;
    }

    /// The first sentinel leads it. The slow replica keeps it from ending.
    pub async fn fail_over(&self) {
        self.slow
            .run("CONFIG SET masteruser nobody masterauth wrong");
        let leader = &self.sentinels[0];
        let begins = async || leader.try_run::<()>("SENTINEL FAILOVER quotas").is_ok();
        until("the failover", begins).await;
        let new = format!("127.0.0.1:{}", self.promoted.port);
        self.sentinels[1].says("INFO sentinel", &new).await;
    }
}

pub fn asking(sentinels: &[String]) -> Setup {
    let login = "sentinel_user=quota-sentinel&sentinel_password=PASSWORD";
    let hosts = sentinels.join(",");
    Setup::new(CONFIG).on(&format!(
        "redis+sentinel://quota:PASSWORD@{hosts}/quotas?{login}"
    ))
}

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn instances_that_ask_different_sentinels_keep_one_owner() {
    let redis = Deployment::start().await;
    let mut servers = Vec::new();
    for sentinel in &redis.sentinels {
        servers.push(asking(&[sentinel.address()]).start_ready().await);
    }
    let load = Load::on(&servers).await;
    redis.fail_over().await;
    load.finish(1).await;
    assert!(!servers[1].logs().contains(OWNING), "{}", servers[1].logs());

    // The new primary has the whole history.
    redis.primary.signal(Signal::KILL);
    servers.remove(0);
    agreed_owner(&servers).await;
    let denial = servers[0].caller().await.denied(call("api")).await;
    assert_eq!(denial.limit, "total");
    assert!(!servers[0].logs().contains("lost the history"));
}

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn an_owner_that_hears_of_no_failover_gets_no_rival() {
    let redis = Deployment::start().await;
    let path = Proxy::to(redis.sentinels[0].address()).await;
    let owner = start_aside(asking(std::slice::from_ref(&path.address))).await;
    let informed = asking(&[redis.sentinels[1].address()]);
    let servers = [owner, informed.start_ready().await];
    path.cut(true);
    redis.keep_old_primary();
    redis.fail_over().await;
    redis.two_lease_periods().await;
    assert!(!servers[1].logs().contains(OWNING), "{}", servers[1].logs());
    servers[1].caller().await.granted(call("api")).await;

    let stale = head_field(&redis.promoted, "beat");
    path.cut(false);
    let moved = async || head_field(&redis.promoted, "beat") > stale;
    until("the owner on the new primary", moved).await;
    assert_eq!(agreed_owner(&servers).await, 0);
}

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn a_sentinel_that_is_behind_or_silent_is_outvoted_wherever_it_is_listed() {
    let redis = Deployment::start().await;
    // It watches a server of its own under the same name, and so never learns of the failover.
    let other = Valkey::start(&[documented_user("quota")]).await;
    let monitor = format!("sentinel monitor quotas 127.0.0.1 {} 2", other.port);
    let settings = [&monitor, documented_user("quota-sentinel")];
    let behind = Valkey::start_with(&settings, &["--sentinel"]).await;
    redis.fail_over().await;
    redis.sentinels[1].signal(Signal::STOP);

    let listed = [&redis.sentinels[1], &behind, &redis.sentinels[0]].map(Valkey::address);
    let server = asking(&listed).start_ready().await;
    server.caller().await.granted(call("api")).await;
    let has_journal = |server: &Valkey| server.try_run(&format!("EXISTS {JOURNAL}")) == Ok(1);
    assert!(has_journal(&redis.promoted) && !has_journal(&other));
}

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn following_the_primary_opens_no_new_connections() {
    let primary = Valkey::start(&[documented_user("quota")]).await;
    let monitor = format!("sentinel monitor quotas 127.0.0.1 {} 1", primary.port);
    let settings = [&monitor, documented_user("quota-sentinel")];
    let sentinel = Valkey::start_with(&settings, &["--sentinel"]).await;
    let servers = [asking(&[sentinel.address()]).start_ready().await];
    let load = Load::on(&servers).await;
    let connections = || [&primary, &sentinel].map(|one| stat(one, "total_connections_received"));
    let before = connections();
    for _ in 0..4 {
        load.more_grants().await;
    }
    // Counting takes a connection too.
    assert_eq!(connections(), before.map(|count| count + 1));
}
