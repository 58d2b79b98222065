//! A reload adds a limit beside much history, and the new limit is filled from it.

use super::bystander::assert_no_stall;
use super::{await_capacity, config, cpu_for, fill, reload, user};
use crate::support::{Server, Setup, call};

const MONTHLY: &str = "api.limits = ['1B/30d']";
const GRANTS: usize = 200_000;
const COUNTERS: usize = 50_000;

/// The monthly limit and `added` more. The last has a capacity of a million times `added`.
fn limits(added: u64, per: &str) -> String {
    let daily = (1..=added).map(|days| format!(", {{ rate = '{days}M/{days}d'{per} }}"));
    let daily: String = daily.collect();
    format!("api.limits = [{{ rate = '1B/30d'{per} }}{daily}]")
}

async fn add_limit(server: &Server, added: u64, per: &str) {
    reload(server, &limits(added, per));
    await_capacity(&server.caller().await, "api", added * 1_000_000).await;
}

#[tokio::test]
async fn others_are_served_while_a_long_log_is_copied() {
    let server = Setup::new(&config(MONTHLY)).start();
    fill(&server, GRANTS, |_| call("api")).await;
    let whole = cpu_for(&server, add_limit(&server, 1, "")).await;
    let add = async |attempt| add_limit(&server, 1 + attempt, "").await;
    assert_no_stall(&server, whole / 3, add).await;
    let used = server.caller().await.used("api").await;
    assert!(used.iter().all(|used| *used == GRANTS as u64), "{used:?}");
}

#[tokio::test]
async fn others_are_served_while_many_counters_are_copied() {
    let per = ", per = ['user']";
    let server = Setup::new(&config(&limits(0, per))).start();
    fill(&server, COUNTERS, |number| user("api", number)).await;
    let whole = cpu_for(&server, add_limit(&server, 1, per)).await;
    let add = async |attempt| add_limit(&server, 1 + attempt, per).await;
    assert_no_stall(&server, whole / 3, add).await;
    for limit in server.caller().await.status("api").await.limits {
        assert_eq!((limit.counters as usize, limit.used()), (COUNTERS, 1));
    }
}

#[tokio::test]
async fn grants_made_meanwhile_count_once_each() {
    let per = ", per = ['user']";
    let server = Setup::new(&config(&limits(0, per))).start();
    fill(&server, COUNTERS, |number| user("api", number)).await;
    let (caller, users) = (server.caller().await, [0, COUNTERS / 2, COUNTERS - 1]);
    reload(&server, &limits(1, per));
    let mut rounds = 0;
    while caller.status("api").await.limits.len() == 1 {
        for number in users.into_iter().chain([COUNTERS + rounds]) {
            caller.granted(user("api", number)).await;
        }
        rounds += 1;
    }
    let old = users.map(|number| (number, 1 + rounds as u64));
    for (number, grants) in (COUNTERS..COUNTERS + rounds).map(|new| (new, 1)).chain(old) {
        let name = format!("user-{number}");
        let status = caller.statuses("api", &[("user", &name)]).await.unwrap();
        let used: Vec<_> = status[0].limits.iter().map(|limit| limit.used()).collect();
        assert_eq!(used, [grants, grants], "{name}");
    }
}

#[tokio::test]
async fn crashes_meanwhile_lose_nothing_and_count_nothing_twice() {
    let mut server = Setup::new(&config(MONTHLY)).start();
    fill(&server, GRANTS, |_| call("api")).await;
    reload(&server, &limits(1, ""));
    server.logged("reloaded the configuration").await;
    let mut grants = GRANTS as u64;
    // Each grant is a commit, so each crash comes further into the copy.
    for calls in [1, 2, 4, 8] {
        let caller = server.caller().await;
        for _ in 0..calls {
            caller.granted(call("api")).await;
        }
        grants += calls;
        server = server.crash_and_restart();
    }
    let caller = server.caller().await;
    await_capacity(&caller, "api", 1_000_000).await;
    assert_eq!(caller.used("api").await, [grants, grants]);
}
