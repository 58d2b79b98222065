//! Moving from SQLite to Redis.

use quota_arbiter::journal::{Journal, Sqlite};

use super::proxy::Proxy;
use super::{HOURLY, JOURNAL, PER_USER, counters, grant_to_users, huge_entry, user};
use crate::support::*;

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn history_moves_once_and_only_from_a_stopped_server() {
    let valkey = Valkey::start(&[]).await;
    let setup = Setup::new(HOURLY);
    let migrate = async || run(setup.binary().args(["migrate", "--store", &valkey.url()])).await;
    migrate().await.assert_complains(1, "there is no history");

    let server = setup.start();
    let caller = server.caller().await;
    let (first, began) = timed(caller.granted(call("api"))).await;
    caller.burst(call("api"), 4).await;
    migrate().await.assert_complains(1, "is in use");
    drop(server);
    migrate().await.assert_prints(0, "copied the history");
    migrate().await.assert_complains(1, "holds a history");

    let server = setup.clone().on(&valkey.url()).start_ready().await;
    let caller = server.caller().await;
    let (denial, then) = timed(caller.denied(call("api"))).await;
    let passed_ms = (then.latest - began.earliest).as_millis() as u32;
    assert!(denial.retry_after_ms + passed_ms >= HOUR_MS, "{denial:?}");
    let mut unused = done(&first);
    unused.unused = true;
    caller.report(unused).await;
    assert_eq!(caller.burst(call("api"), 4).await, 1);
}

/// A stopped server's folder, with this many counters.
async fn folder_with_users(count: u64) -> Setup {
    let setup = Setup::new(&format!("{PER_USER}\nproviders.held.limits = ['1/s']"));
    grant_to_users(&setup.start(), 0..count).await;
    setup
}

fn migration(setup: &Setup, address: &str) -> Job {
    let url = format!("redis://{address}");
    Job::spawn(setup.binary().args(["migrate", "--store", &url]))
}

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn only_small_entries_are_written_even_from_a_huge_one() {
    let setup = folder_with_users(20_000).await;
    let stored = Sqlite::read(&setup.path("quota-data"), |_| Ok(())).unwrap();
    let mut journal = stored.open(false).unwrap();
    journal.append(&huge_entry(20)).await.unwrap();
    drop(journal);

    let valkey = Valkey::start(&[]).await;
    let ended = migration(&setup, &valkey.address()).end().await;
    ended.assert_prints(0, "copied the history");
    let entries: Vec<redis::Value> = valkey.try_run(&format!("XRANGE {JOURNAL} - +")).unwrap();
    for entry in entries {
        let (_, (_, records)): (String, (String, Vec<u8>)) =
            redis::from_redis_value(entry).unwrap();
        assert!(records.len() <= 1 << 20, "{} bytes", records.len());
    }
    let server = setup.on(&valkey.url()).start_ready().await;
    assert_eq!(counters(&server).await, 20_000);
    assert!(server.caller().await.status("held").await.paused);
}

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn an_entry_that_takes_seconds_to_send_gets_through() {
    let (setup, valkey) = (folder_with_users(1000).await, Valkey::start(&[]).await);
    let path = Proxy::slow(valkey.address(), 150_000).await;
    let ended = migration(&setup, &path.address).end().await;
    ended.assert_prints(0, "copied the history");
    let server = setup.on(&valkey.url()).start_ready().await;
    assert_eq!(counters(&server).await, 1000);
}

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn a_migration_that_is_cut_short_can_be_repeated_and_never_passes_for_the_history() {
    let setup = folder_with_users(20_000).await;
    let cut_short = async || {
        let valkey = Valkey::start(&[]).await;
        let path = Proxy::slow(valkey.address(), 500_000).await;
        let _job = migration(&setup, &path.address);
        let has_begun = async || valkey.try_run(&format!("EXISTS {JOURNAL}")) == Ok(1);
        until("the first entry", has_begun).await;
        valkey
    };

    let valkey = cut_short().await;
    let server = setup.clone().on(&valkey.url()).start_ready().await;
    server.logged("Redis has lost the history").await;
    server.caller().await.denied(user(19_999)).await;

    let valkey = cut_short().await;
    let ended = migration(&setup, &valkey.address()).end().await;
    ended.assert_prints(0, "copied the history");
    let server = setup.on(&valkey.url()).start_ready().await;
    assert_eq!(counters(&server).await, 20_000);
    server.caller().await.granted(user(20_000)).await;
}

/// The layout is spelt out here, so that a change to the scripts cannot change it unnoticed.
#[tokio::test]
#[ignore = "needs valkey-server"]
async fn a_namespace_of_format_1_opens() {
    let sample = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/ledger/format-1");
    let read = |name| std::fs::read(format!("{sample}/{name}")).unwrap();
    let setup = Setup::new(&String::from_utf8(read("quota.toml")).unwrap());
    std::fs::write(setup.path("journal.db"), read("journal.db")).unwrap();
    let valkey = Valkey::start(&[]).await;
    let (mut redis, mut last) = (redis::Client::open(valkey.url()).unwrap(), 0);
    let copied = Sqlite::read(&setup.path(""), |entry| {
        last += 1;
        let mut add = redis::cmd("XADD");
        add.arg((JOURNAL, format!("{last}-0"), "records", entry));
        add.exec(&mut redis).map_err(|error| error.to_string())
    });
    copied.unwrap();
    // This much skew puts the ledger's time back at the sample's last record.
    let (seconds, _): (u64, u64) = valkey.try_run("TIME").unwrap();
    let fields = format!("format 1 term 7 beat 3 first 1 last {last} skew {seconds}000000");
    valkey.run(&format!("HSET quota:{{default}}:head {fields}"));

    let server = setup.on(&valkey.url()).start_ready().await;
    let caller = server.caller().await;
    assert_eq!(caller.used("plain").await, [6]);
    assert!(caller.status("held").await.paused);
}
