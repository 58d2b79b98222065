//! The shapes of format 1's records, written apart from the server's types, to list what a journal
//! holds. Postcard stores no field names, so tuples do.
#![allow(dead_code, reason = "the fields are only skipped over")]

use std::collections::BTreeSet;

use serde::Deserialize;

/// `Saved` counts once for each thing that it can save: two, and four kinds of counter.
pub const KINDS: usize = 18 + 2 + 4;

type Time = (u64, i64);
type Pairs = Vec<(u64, u64)>;
type Request = (String, u32, String, String, Option<u64>, u64);
type Rule = (Kind, u64, u64, u64, u64);
type Matches = Vec<(String, String)>;
type Definition = (String, String, Vec<String>, Matches, Rule, u64, Option<u64>);

#[derive(Debug, Deserialize)]
enum Record {
    Clock(Time),
    Granted,
    Charged(u32, String, u64),
    Remembered(Request),
    Started(u64),
    Settled(u64),
    Refunded(u32, String, (u64, Time), u64),
    Learned(u32, String, u64, Option<u64>),
    Renewed(u32, String, u64),
    Throttled(String, String, (u64, u64, u64)),
    Held(String, u64),
    Resumed(String),
    Defined(u32, Definition),
    Seeded(u32, String, Pairs),
    Cleared(u32),
    SnapshotBegan(Time, u64, u64),
    Saved(Saved),
    SnapshotEnded,
    Spent(u32, Time),
}

#[derive(Debug, Deserialize)]
enum Kind {
    Sliding,
    Bucket,
    Calendar(u32, String),
    InFlight,
}

#[derive(Debug, Deserialize)]
enum Saved {
    Settled(u64, [u64; 8], u64),
    Request(u64, Request),
    Counter(u32, String, Meter, Option<(u64, Pairs)>),
}

#[derive(Debug, Deserialize)]
enum Meter {
    Sliding(u64, Pairs),
    Bucket(u64, Pairs, u128),
    Calendar(Vec<(Time, u64, u64)>, u64),
    InFlight(Pairs),
}

/// Panics on anything that is not format 1.
pub fn kinds(entries: &[Vec<u8>]) -> BTreeSet<String> {
    let mut kinds = BTreeSet::new();
    for entry in entries {
        let mut rest = &entry[..];
        while !rest.is_empty() {
            let record: Record;
            (record, rest) = postcard::take_from_bytes(rest).expect("a record of format 1");
            kinds.insert(match record {
                Record::Saved(Saved::Counter(_, _, meter, _)) => format!("Saved{}", variant(meter)),
                Record::Saved(saved) => format!("Saved{}", variant(saved)),
                record => variant(record),
            });
        }
    }
    kinds
}

fn variant(value: impl std::fmt::Debug) -> String {
    let text = format!("{value:?}");
    text.split('(').next().unwrap().to_owned()
}
