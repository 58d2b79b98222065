//! One build writes a journal with every kind of record, and the other goes on from it.

use quota_arbiter::wire::v1::{AcquireRequest, AcquireResponse, Reason, ReportRequest};
use rustix::process::Signal;

use super::store::{JOURNAL_KEY, Store};
use super::{Build, THIS_BUILD, format_1, releases};
use crate::support::*;

/// Nothing in it expires or refills while a test runs.
const CONFIG: &str = "
[providers]
bulk.limits = ['1000/hour']
cleared.limits = ['10/hour']
held0.limits = []
held1.limits = []
lost.limits = ['7/hour']
mapped.limits = [{ rate = '100/hour', remaining_header = 'left', reset_header = 'reset' }]

[providers.llm]
pause_per = ['user']
limits = [
  { rate = '5000 tokens/hour', per = ['user'], refund = true },
  { rate = '2000 tokens/31d', kind = 'bucket', refund = true },
  { rate = '90/month', kind = 'calendar', timezone = 'Asia/Tokyo' },
  { in_flight = 9, lease = '1h' },
  '100/hour', # and one more
]

[pools.any]
providers = ['llm']
limits = [{ rate = '20/day', match = { user = 'running1' } }]";

/// Each makes one call in each round.
const USERS: [&str; 5] = ["refunded", "exceeded", "running", "open", "throttled"];

#[tokio::test]
#[ignore = "run by tests/compatibility/check"]
async fn a_released_sqlite_journal_opens_whole() {
    for release in releases() {
        hand_over(Store::Sqlite, &release.build, &THIS_BUILD).await;
    }
}

#[tokio::test]
#[ignore = "run by tests/compatibility/check"]
async fn a_released_redis_journal_opens_whole() {
    for release in releases() {
        hand_over(Store::redis().await, &release.build, &THIS_BUILD).await;
    }
}

#[tokio::test]
#[ignore = "run by tests/compatibility/check"]
async fn a_release_opens_this_build_s_sqlite_journal_whole() {
    for release in releases() {
        hand_over(Store::Sqlite, &THIS_BUILD, &release.build).await;
    }
}

#[tokio::test]
#[ignore = "run by tests/compatibility/check"]
async fn a_release_opens_this_build_s_redis_journal_whole() {
    for release in releases() {
        hand_over(Store::redis().await, &THIS_BUILD, &release.build).await;
    }
}

#[tokio::test]
#[ignore = "run by tests/compatibility/check"]
async fn a_request_id_gets_the_same_grant_from_the_other_build() {
    for release in releases() {
        for (first, second) in [(&release.build, &THIS_BUILD), (&THIS_BUILD, &release.build)] {
            // An id is remembered for 5 s, so an attempt that took longer shows nothing.
            until("a restart within 5 s", async || {
                let setup = Setup::new(CONFIG);
                let ask = async |build: &Build| {
                    let server = build.on(&setup).start();
                    server
                        .caller()
                        .await
                        .granted(request("any", "open", 0))
                        .await
                };
                let (grants, at) = timed(async { [ask(first).await, ask(second).await] }).await;
                let is_in_time = (at.latest - at.earliest).as_secs() < 5;
                assert!(
                    !is_in_time || grants[0].grant_id == grants[1].grant_id,
                    "{grants:?}"
                );
                is_in_time
            })
            .await;
        }
    }
}

/// Each server ends with a `kill -9`.
async fn hand_over(store: Store, writer: &Build, reader: &Build) {
    let setup = store.setup(CONFIG);
    let (server, rounds) = write_history(&store, &writer.on(&setup)).await;
    let written = state(&server).await;
    drop(server);
    let kinds = format_1::kinds(&store.entries(&setup));
    // `Spent` follows a loss of history, which only Redis recovers from.
    let is_redis = matches!(store, Store::Redis(_));
    assert_eq!(
        kinds.len(),
        format_1::KINDS - usize::from(!is_redis),
        "{kinds:?}"
    );

    let server = reader.on(&setup).start_ready().await;
    assert_eq!(state(&server).await, written);
    let caller = server.caller().await;
    assert_eq!(caller.used("llm").await, [150, 980, 10, 4, 10, 10]);
    assert_eq!(caller.used("mapped").await, [90]);
    assert_eq!(caller.used("cleared").await, [1]);
    assert_eq!(caller.ask(call("lost")).await.granted(), !is_redis);
    for round in &rounds {
        round.check_and_settle(&caller).await;
    }
    assert_eq!(caller.used("llm").await, [150, 640, 10, 0, 10, 10]);
    let settled = state(&server).await;
    drop(server);

    // The journal now has the records of both builds.
    assert_eq!(state(&writer.on(&setup).start_ready().await).await, settled);
}

/// One round is in a snapshot, and the other is in the records after it.
async fn write_history(store: &Store, setup: &Setup) -> (Server, [Round; 2]) {
    let mut server = setup.start_ready().await;
    if let Store::Redis(valkey) = store {
        server.caller().await.granted(call("lost")).await;
        drop(server);
        valkey.run(&format!("UNLINK {JOURNAL_KEY}"));
        server = setup.start_ready().await;
        for account in ["any", "bulk", "cleared", "llm", "mapped"] {
            server.reset(account).await.unwrap();
        }
    }
    let first = Round::run(&server, 0).await;

    // A server that starts on a journal of over 64 KiB writes a snapshot.
    let caller = server.caller().await;
    for index in 0..600 {
        caller
            .granted(call("bulk").id(&format!("{index:0100}")))
            .await;
    }
    drop(server);
    let server = setup.start_ready().await;
    let second = Round::run(&server, 1).await;

    // A new limit is filled from the history of the others.
    let config = CONFIG.replace("# and one more", "'500/day'");
    std::fs::write(setup.path("quota.toml"), config).unwrap();
    server.signal(Signal::HUP);
    let caller = server.caller().await;
    until("the reload", async || caller.used("llm").await.len() == 6).await;
    // Its answer shows that the reload is in the journal.
    caller.granted(call("bulk")).await;
    (server, [first, second])
}

/// Grants in each stage of their life, pauses, and a reset.
struct Round {
    number: usize,
    refunded: AcquireResponse,
    running: AcquireResponse,
    open: AcquireResponse,
}

fn request(provider: &str, user: &str, round: usize) -> AcquireRequest {
    let user = format!("{user}{round}");
    call(provider)
        .cost("tokens", 100)
        .label("user", &user)
        .id(&user)
}

impl Round {
    async fn run(server: &Server, number: usize) -> Self {
        let caller = server.caller().await;
        let grant = async |provider, user| caller.granted(request(provider, user, number)).await;
        let refunded = grant("llm", "refunded").await;
        caller.report(spent(&refunded, 40)).await;
        caller
            .report(spent(&grant("llm", "exceeded").await, 150))
            .await;
        let running = grant("any", "running").await;
        let renewal = ReportRequest {
            in_progress: true,
            ..done(&running)
        };
        caller.report(renewal).await;
        let open = grant("llm", "open").await;
        let throttled = grant("llm", "throttled").await;
        caller
            .report(responded(&throttled, 429, &[("retry-after", "600")]))
            .await;

        let mapped = caller.granted(call("mapped")).await;
        let headers = [("left", ["30", "10"][number]), ("reset", "3000")];
        caller.report(responded(&mapped, 200, &headers)).await;

        server
            .pause(&format!("held{number}"), HOUR_MS)
            .await
            .unwrap();
        server.pause("cleared", 0).await.unwrap();
        server.resume("cleared").await.unwrap();
        caller.granted(call("cleared")).await;
        server.reset("cleared").await.unwrap();
        caller.granted(call("cleared")).await;
        Self {
            number,
            refunded,
            running,
            open,
        }
    }

    async fn check_and_settle(&self, caller: &Caller) {
        let held = call(&format!("held{}", self.number));
        for paused in [held, request("llm", "throttled", self.number).id("")] {
            assert_eq!(caller.denied(paused).await.reason(), Reason::Paused);
        }
        // This one is settled already, so it refunds nothing.
        caller.report(spent(&self.refunded, 0)).await;
        caller.report(spent(&self.running, 10)).await;
        caller.report(spent(&self.open, 20)).await;
    }
}

/// What a restart keeps of the status, for each user and for none.
async fn state(server: &Server) -> Vec<String> {
    let caller = server.caller().await;
    let users = USERS.map(|user| [format!("{user}0"), format!("{user}1")]);
    let labels = users
        .as_flattened()
        .iter()
        .map(|user| vec![("user", &**user)]);
    let mut lines = Vec::new();
    for labels in labels.chain([Vec::new()]) {
        for status in caller.statuses("", &labels).await.unwrap() {
            let pauses = (status.paused, status.paused_scopes);
            let limits = status.limits.iter();
            let used: Vec<_> = limits.map(|limit| (&limit.name, limit.used)).collect();
            lines.push(format!("{labels:?} {} {pauses:?} {used:?}", status.name));
        }
    }
    lines
}
