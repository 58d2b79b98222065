//! Journals with a huge entry, which earlier builds could write, or with very many entries.

use super::proxy::Proxy;
use super::{HEAD, JOURNAL, agreed_owner, append, head_field, huge_entry, start_aside};
use crate::support::*;

const CONFIG: &str = "providers.api.limits = ['5/hour']\nproviders.held.limits = ['1/s']";

/// A namespace with two grants and no owner.
async fn abandoned() -> Valkey {
    let valkey = Valkey::start(&[]).await;
    let server = Setup::new(CONFIG).on(&valkey.url()).start_ready().await;
    assert_eq!(server.caller().await.burst(call("api"), 2).await, 2);
    valkey
}

async fn assert_has_everything(server: &Server) {
    let caller = server.caller().await;
    assert!(caller.status("held").await.paused);
    assert_eq!(caller.burst(call("api"), 9).await, 3);
}

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn a_huge_entry_is_replayed_and_then_trimmed_away() {
    let valkey = abandoned().await;
    append(&valkey, &huge_entry(300));
    let huge = head_field(&valkey, "last");
    let setup = Setup::new(CONFIG).on(&valkey.url());
    let mut servers = vec![setup.start(), setup.start()];
    let owner = agreed_owner(&servers).await;
    until("the trim", async || head_field(&valkey, "first") > huge).await;
    servers.remove(owner);
    agreed_owner(&servers).await;
    assert_has_everything(&servers[0]).await;
}

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn an_entry_is_read_for_as_long_as_its_bytes_keep_coming() {
    let valkey = abandoned().await;
    append(&valkey, &huge_entry(7));
    let path = Proxy::slow(valkey.address(), 1 << 20).await;
    let server = start_aside(Setup::new(CONFIG).on(&format!("redis://{}", path.address))).await;
    assert_has_everything(&server).await;
}

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn a_long_journal_is_trimmed_in_slices() {
    let valkey = abandoned().await;
    let (pause, last) = (huge_entry(0), head_field(&valkey, "last"));
    let mut fill = redis::pipe();
    for position in last + 1..=last + 20_000 {
        let id = format!("{position}-0");
        fill.cmd("XADD").arg((JOURNAL, id, "records", &pause));
    }
    fill.hset(HEAD, "last", last + 20_000);
    let mut redis = redis::Client::open(valkey.url()).unwrap();
    fill.exec(&mut redis).unwrap();

    let server = Setup::new(CONFIG).on(&valkey.url()).start_ready().await;
    let is_trimmed = async || head_field(&valkey, "first") > last + 20_000;
    until("the trim", is_trimmed).await;
    let stats: redis::InfoDict = valkey.try_run("INFO commandstats").unwrap();
    let trims: String = stats.get("cmdstat_xtrim").unwrap();
    assert!(trims.starts_with("calls=201,"), "{trims}");
    assert_has_everything(&server).await;
}

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn a_journal_whose_trim_was_cut_short_opens() {
    let valkey = abandoned().await;
    let old = head_field(&valkey, "last");
    append(&valkey, &huge_entry(5));
    let setup = Setup::new(CONFIG).on(&valkey.url());
    let server = setup.start();
    valkey.run("ACL SETUSER default -xtrim");
    server.logged("old journal entries stay").await;
    drop(server);

    valkey.run("ACL SETUSER default +xtrim");
    valkey.run(&format!("XTRIM {JOURNAL} MINID {old}-0"));
    valkey.run(&format!("HSET {HEAD} first {old}"));
    assert_has_everything(&setup.start_ready().await).await;
}
