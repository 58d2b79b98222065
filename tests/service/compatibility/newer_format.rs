//! A release meets a journal whose format was raised. It must say so, and never call it damaged.

use quota_arbiter::journal::redis::{Namespace, Redis, Watcher};
use quota_arbiter::journal::{Journal, NEWEST_FORMAT, Sqlite};
use rustix::process::Signal;
use tonic::Code;
use tonic_health::pb::health_check_response::ServingStatus;

use super::store::Store;
use super::{Release, releases};
use crate::support::*;

const CONFIG: &str = "providers.api.limits = ['5/hour']";
/// No release has a record of this variant.
const UNKNOWN_RECORD: &[u8] = &[0x7f, 0];

impl Release {
    fn next_format(&self) -> u32 {
        self.format + 1
    }

    fn redis_refusal(&self) -> String {
        let (next, own) = (self.next_format(), self.format);
        format!("has format {next}, and this build reads up to {own}; run a newer build")
    }

    async fn refuses_to_start(&self, setup: &Setup, words: &str) {
        let ended = run(&mut self.build.on(setup).serve()).await;
        ended.assert_complains(1, words);
        assert!(!ended.stderr.contains("damaged"), "{ended:?}");
    }

    async fn refuses_calls(&self, server: &Server) {
        let (caller, words) = (server.caller().await, self.redis_refusal());
        server.becomes(ServingStatus::NotServing).await;
        server.logged("run a newer build").await;
        until(&words, async || {
            let why = caller.try_ask(call("api")).await.unwrap_err();
            assert_eq!(why.code(), Code::Unavailable, "{why:?}");
            why.message().contains(&words)
        })
        .await;
        assert!(!server.logs().contains("damaged"), "{}", server.logs());
    }
}

#[tokio::test]
#[ignore = "run by tests/compatibility/check"]
async fn a_release_refuses_a_raised_sqlite_journal() {
    for release in releases() {
        let setup = Setup::new(CONFIG);
        let server = setup.start();
        server.caller().await.granted(call("api")).await;
        drop(server);
        let open = || {
            let stored = Sqlite::read(&setup.path("quota-data"), |_| Ok(()));
            stored.unwrap().open(false).unwrap()
        };

        // Without the raise, the record does look like damage.
        open().append(UNKNOWN_RECORD).await.unwrap();
        let ended = run(&mut release.build.on(&setup).serve()).await;
        ended.assert_complains(1, "damaged");

        let mut journal = open();
        journal.raise_format(release.next_format()).await.unwrap();
        journal.append(UNKNOWN_RECORD).await.unwrap();
        drop(journal);
        let entries = Store::Sqlite.entries(&setup);
        let words = format!("the newer format {}", release.next_format());
        release.refuses_to_start(&setup, &words).await;
        assert_eq!(Store::Sqlite.entries(&setup), entries);
    }
}

#[tokio::test]
#[ignore = "run by tests/compatibility/check"]
async fn running_and_starting_releases_refuse_a_raised_redis_journal() {
    for release in releases() {
        let valkey = Valkey::start(&[]).await;
        let url = valkey.url();
        let store = Store::Redis(valkey);
        let setup = release.build.on(&store.setup(CONFIG));
        let servers = [setup.start_ready().await, setup.start_ready().await];
        servers[1].caller().await.granted(call("api")).await;

        // The test takes over as a newer owner would.
        let redis = Redis::new(&url.parse().unwrap(), &Namespace::default(), 0).unwrap();
        let (mut watcher, port) = (Watcher::new(&redis), Port::reserve());
        let mut lease = loop {
            let head = watcher.look().await.unwrap();
            let claim = watcher.claim(&head, &format!("127.0.0.1:{port}")).await;
            if let Some(claim) = claim.unwrap() {
                break claim.lease;
            }
        };
        let mut journal = lease.writer();
        journal.raise_format(release.next_format()).await.unwrap();
        journal.append(UNKNOWN_RECORD).await.unwrap();
        lease.release().await.unwrap();

        let entries = store.entries(&setup);
        for server in &servers {
            release.refuses_calls(server).await;
        }
        release
            .refuses_to_start(&setup, &release.redis_refusal())
            .await;
        assert_eq!(store.entries(&setup), entries);
    }
}

#[tokio::test]
#[ignore = "run by tests/compatibility/check"]
async fn a_released_follower_forwards_to_a_newer_owner_but_never_succeeds_it() {
    let older = releases().into_iter();
    for release in older.filter(|release| release.format < NEWEST_FORMAT) {
        let valkey = Valkey::start(&[]).await;
        let setup = Setup::new(CONFIG).on(&valkey.url());
        let mut owner = setup.start_ready().await;
        let follower = release.build.on(&setup).start_ready().await;
        let format = release.next_format();
        valkey.run(&format!("HSET quota:{{default}}:head format {format}"));
        follower.logged("run a newer build").await;
        follower.caller().await.granted(call("api")).await;

        owner.signal(Signal::TERM);
        assert!(owner.ended().await.success());
        release.refuses_calls(&follower).await;
        let successor = setup.start_ready().await;
        assert_eq!(successor.caller().await.used("api").await, [1]);
    }
}
