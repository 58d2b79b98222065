//! Callers that acquire and report on every instance, and the checks on what they saw.

use std::collections::{BTreeMap, HashSet};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use crate::support::{Ask, Caller, Moment, Server, call, spent, timed, until};

/// The first limit is always full. The others count each grant and each report for the whole run.
pub const CONFIG: &str = "
[providers.api]
margin = '0s'
limits = ['25/500ms', '1M/hour', { rate = '1M tokens/hour', refund = true }]";
const PACE: (usize, Duration) = (25, Duration::from_millis(500));
const MAX_GAP: Duration = Duration::from_secs(3);
const CALLERS_AN_INSTANCE: u32 = 4;
const ESTIMATE: u64 = 10;

#[derive(Default)]
pub struct Load {
    seen: Arc<Mutex<Seen>>,
    /// By the instance's address.
    callers: BTreeMap<String, (CancellationToken, JoinSet<()>)>,
}

#[derive(Default)]
struct Seen {
    grants: Vec<Grant>,
    /// Each may have taken effect or not.
    failed_reports: u64,
}

struct Grant {
    id: String,
    instance: String,
    at: Moment,
}

impl Load {
    /// Half of the callers wait on the server. Returns once every instance has granted again.
    pub async fn add(&mut self, server: &Server) {
        let (stop, callers) = self.callers.entry(server.grpc.clone()).or_default();
        for index in 0..CALLERS_AN_INSTANCE {
            let (caller, wait_ms) = (server.caller().await, index % 2 * 2_000);
            let (instance, seen, stop) = (server.grpc.clone(), self.seen.clone(), stop.clone());
            callers.spawn(async move {
                while !stop.is_cancelled() {
                    call_once(&caller, wait_ms, &instance, &seen).await;
                    tokio::time::sleep(Duration::from_millis(20)).await;
                }
            });
        }
        let now = Instant::now();
        until("grants from every instance", async || {
            let grants = &self.seen.lock().unwrap().grants;
            let count = |instance: &String| {
                let is_new =
                    |grant: &&Grant| grant.instance == *instance && grant.at.earliest > now;
                grants.iter().filter(is_new).count()
            };
            self.callers.keys().all(|instance| count(instance) >= 10)
        })
        .await;
    }

    /// Lets the instance's callers finish the calls that they have begun.
    pub async fn remove(&mut self, server: &Server) {
        let (stop, callers) = self.callers.remove(&server.grpc).unwrap();
        stop.cancel();
        callers.join_all().await;
    }

    pub async fn finish(mut self, servers: &[Server]) {
        for server in servers {
            self.remove(server).await;
        }
        let used = servers[0].caller().await.used("api").await;
        let seen = self.seen.lock().unwrap();
        let granted = seen.grants.len() as u64;
        let ids: HashSet<_> = seen.grants.iter().map(|grant| &grant.id).collect();
        assert_eq!(ids.len() as u64, granted, "a grant was given twice");

        // At a change of owner, a call under way may be charged twice.
        assert!(used[1] >= granted, "{granted} grants, but {used:?} counted");
        let unsettled = used[1] - granted + seen.failed_reports;
        let tokens = used[1]..=used[1] + unsettled * (ESTIMATE - 1);
        assert!(tokens.contains(&used[2]), "{used:?}, not {tokens:?} tokens");
        assert!(
            unsettled < granted / 5,
            "{unsettled} of {granted} unsettled"
        );

        for first in &seen.grants {
            let window = first.at.earliest..first.at.earliest + PACE.1;
            let is_within = |grant: &&Grant| {
                window.contains(&grant.at.earliest) && grant.at.latest < window.end
            };
            let within = seen.grants.iter().filter(is_within).count();
            assert!(within <= PACE.0, "{within} grants in one window");
        }
        let mut last_answers = BTreeMap::new();
        for grant in &seen.grants {
            let last = last_answers.insert(&grant.instance, grant.at.latest);
            let gap = grant.at.latest - last.unwrap_or(grant.at.earliest);
            assert!(
                gap <= MAX_GAP,
                "{} granted nothing for {gap:?}",
                grant.instance
            );
        }
    }
}

/// A grant is settled at a cost of 1.
async fn call_once(caller: &Caller, wait_ms: u32, instance: &str, seen: &Mutex<Seen>) {
    let request = call("api").cost("tokens", ESTIMATE).wait_ms(wait_ms);
    match timed(caller.try_ask(request)).await {
        (Ok(answer), at) if answer.granted() => {
            let (id, instance) = (answer.grant_id.clone(), instance.to_owned());
            seen.lock().unwrap().grants.push(Grant { id, instance, at });
            if let Err(why) = caller.try_report(spent(&answer, 1)).await {
                assert_retryable(&why);
                seen.lock().unwrap().failed_reports += 1;
            }
        }
        (Ok(_denial), _) => {}
        (Err(why), _) => assert_retryable(&why),
    }
}

fn assert_retryable(why: &tonic::Status) {
    let is_transport = std::error::Error::source(why).is_some();
    assert!(
        is_transport || why.code() == tonic::Code::Unavailable,
        "{why:?}"
    );
}
