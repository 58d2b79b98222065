//! A stored journal of each format, which every later build must open. Never write one anew.
//!
//! Format 1's has every kind of record, in a snapshot and after it. Format 2's is the same journal
//! with one more entry: an extension that may be skipped, and then a grant of `plain`. Between
//! them, `learned` and `customers` have each kind of extension.

use quota_arbiter::journal::Sqlite;

use crate::rig::*;

const FORMAT_1: &[u8] = include_bytes!("format-1/journal.db");
const FORMAT_2: &[u8] = include_bytes!("format-2/journal.db");
const CONFIG: &str = include_str!("format-1/quota.toml");
/// A grant of 500 tokens to ada through the pool, still in flight.
const GRANT_ID: &str =
    "i8CJh4S4wsUYgNDox864wsUYAANsbG0BA2FueQEGdG9rZW5z9AMBBHVzZXIDYWRhAQMyLBcfwEQ";

fn open(journal: &[u8]) -> Rig {
    open_under(CONFIG, journal)
}

fn open_under(config: &str, journal: &[u8]) -> Rig {
    let (folder, mut rig) = (tempfile::tempdir().unwrap(), Rig::new(config));
    std::fs::write(folder.path().join("journal.db"), journal).unwrap();
    rig.journal.clear();
    let stored = Sqlite::read(folder.path(), |entry| {
        rig.journal.push(entry.to_vec());
        Ok(())
    });
    stored.unwrap().open(false).unwrap();
    rig.at(22_000).crash();
    rig
}

#[test]
fn format_1_opens_with_all_its_usage_and_pauses() {
    let mut rig = open(FORMAT_1);
    assert_eq!(rig.used("plain"), [6]);
    assert_eq!(rig.used("llm"), [50, 1000, 1778, 6, 2]);
    assert_eq!(rig.used("any"), [2]);
    assert_eq!(rig.denied(to("held")).reason, Reason::Paused);
    assert_eq!(rig.denied_ms(to("lost")), 3_579_000);
    assert_eq!(rig.denied_ms(to("llm").tokens(1).user("cy")), 298_000);
}

#[test]
fn a_grant_of_format_1_is_still_repeated_and_settled() {
    let mut rig = open(FORMAT_1);
    let grant = rig.granted(to("any").tokens(500).user("ada").id("last"));
    assert_eq!(grant.id, GRANT_ID);
    rig.report(spent(&grant, 100));
    assert_eq!(rig.used("llm"), [50, 600, 1378, 6, 1]);
}

#[test]
fn format_2_opens_with_the_records_on_both_sides_of_an_extension() {
    let mut rig = open(FORMAT_2);
    assert_eq!(rig.used("plain"), [7]);
    assert_eq!(rig.used("llm"), [50, 1000, 1778, 6, 2]);
}

#[test]
fn format_2_opens_with_all_that_was_learned() {
    let config = include_str!("format-2/learned/quota.toml");
    let mut rig = open_under(config, include_bytes!("format-2/learned/journal.db"));
    let mut status = |user| rig.status("api", &call().user(user).labels).remove(0);
    let [cleared, throttled, unpaid] = ["cleared", "throttled", "unpaid"].map(&mut status);
    assert_eq!(
        (
            cleared.adapted_rate,
            (throttled.adapted_rate * 86_400.0).round()
        ),
        (0.0, 4_800.0)
    );
    assert_eq!(
        (throttled.limits[0].capacity, unpaid.is_out_of_credit),
        (200, true)
    );
    assert_eq!(rig.denied_ms(call().user("paced")), 8_640_000 - 22_000);
}

#[test]
fn format_2_opens_with_what_each_customer_has_of_its_own() {
    let config = include_str!("format-2/customers/quota.toml");
    let mut rig = open_under(config, include_bytes!("format-2/customers/journal.db"));
    // Each is in the journal twice: in a snapshot, and after it.
    for round in ["1", "2"] {
        let ask = |name: &str| call().user(&format!("{name}{round}"));
        assert_eq!(rig.denied_ms(ask("paused")), 3_578_000);
        assert_eq!(
            ["set", "reset", "resumed"].map(|name| rig.burst(ask(name), 99)),
            [25, 10, 9]
        );
        assert_eq!(rig.burst(ask("pro").label("plan", "pro"), 99), 22);
    }
}
