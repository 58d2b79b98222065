//! A planned Sentinel failover, which the two builds learn of at different times.

use super::{THIS_BUILD, releases};
use crate::cluster::sentinel::{Deployment, OWNING, asking};
use crate::support::*;

#[tokio::test]
#[ignore = "needs valkey-server and the released binaries"]
async fn a_planned_failover_leaves_a_mixed_cluster_one_owner() {
    for release in releases() {
        for builds in [[&release.build, &THIS_BUILD], [&THIS_BUILD, &release.build]] {
            let redis = Deployment::start().await;
            redis.allow_earlier_builds();
            let setup = asking(&[redis.sentinels[0].address()]);
            let owner = builds[0].on(&setup).start_ready().await;
            let follower = builds[1].on(&setup).start_ready().await;
            redis.keep_old_primary();
            redis.fail_over().await;
            let renewals_end = redis.two_lease_periods();
            let has_rival = until("a rival", async || follower.logs().contains(OWNING));
            tokio::select! {
                () = renewals_end => {}
                () = has_rival => panic!("{}", follower.logs()),
            }
            for server in [&owner, &follower] {
                until("a grant", async || {
                    let answer = server.caller().await.try_ask(call("api")).await;
                    answer.is_ok_and(|answer| answer.granted())
                })
                .await;
            }
        }
    }
}
