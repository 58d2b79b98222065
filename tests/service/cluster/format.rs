//! A journal keeps its format until a writer raises it, and never gets an older one.

use quota_arbiter::journal::redis::{Namespace, Redis, Watcher};
use quota_arbiter::journal::{Journal, Sqlite};

use super::{HOURLY, agreed_owner, trio};
use crate::support::*;

fn format(valkey: &Valkey) -> Option<u32> {
    valkey.try_run("HGET quota:{default}:head format").unwrap()
}

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn a_migration_a_new_owner_and_a_history_written_back_keep_the_format() {
    for kept in [1, 2] {
        let (valkey, setup) = (Valkey::start(&[]).await, Setup::new(HOURLY));
        let server = setup.start();
        server.caller().await.granted(call("api")).await;
        drop(server);
        let stored = Sqlite::read(&setup.path("quota-data"), |_| Ok(())).unwrap();
        let mut journal = stored.open(false).unwrap();
        journal.raise_format(kept).await.unwrap();
        drop(journal);
        let migrated = run(setup.binary().args(["migrate", "--store", &valkey.url()])).await;
        migrated.assert_prints(0, "copied the history");
        assert_eq!(format(&valkey), Some(kept));

        let mut servers = trio(&setup.on(&valkey.url())).await;
        servers.remove(agreed_owner(&servers).await);
        agreed_owner(&servers).await;
        servers[0].caller().await.granted(call("api")).await;
        assert_eq!(format(&valkey), Some(kept));

        valkey.run("FLUSHALL");
        until("a new head", async || format(&valkey).is_some()).await;
        assert_eq!(format(&valkey), Some(kept));
    }
}

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn no_entry_is_stored_without_the_raised_format() {
    let valkey = Valkey::start(&[]).await;
    let redis = Redis::new(&valkey.url().parse().unwrap(), &Namespace::default(), 0).unwrap();
    let mut watcher = Watcher::new(&redis);
    let head = watcher.look().await.unwrap();
    let claim = watcher.claim(&head, "here").await.unwrap().unwrap();
    let mut writer = claim.lease.writer();
    writer.append(b"old").await.unwrap();
    assert_eq!(format(&valkey), Some(1));

    for asked in [2, 1] {
        writer.raise_format(asked).await.unwrap();
        // As on a promoted replica that had not seen the format rise.
        valkey.run("HSET quota:{default}:head format 1");
        writer.append(b"new").await.unwrap();
        assert_eq!(format(&valkey), Some(2));
    }
}
