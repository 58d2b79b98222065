//! The journal's records. They state effects, not calls, so replay runs no rule of admission
//! and needs no configuration.

use serde::{Deserialize, Serialize};

use super::Extension;
use super::v1::{Charge, Definition, Nanos, Request, Saved, Serial, SetId, Stamp, Throttle, Time};

/// No set has this id. [`Record::Backfilled`] with it lists slow commits, each as the two pairs
/// `(first decision, delay)` and `(answer, 0)`. Builds that predate this ignore an unknown set, so
/// it needs no newer format.
pub(crate) const DELAYS: SetId = SetId::MAX;

/// No grant has this number. [`Record::Refunded`] with it takes back others' use of the account.
/// Builds that predate this find no such grant, and keep the charge.
pub(crate) const EXTERNAL: Serial = Serial::MAX;

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Record<'a> {
    /// The time of the records that follow.
    Clock(Time),
    /// The next grant was made. Its charges follow.
    Granted,
    Charged {
        set: SetId,
        key: &'a str,
        amount: u64,
    },
    /// The latest grant had a `request_id`.
    Remembered(Box<Request>),
    /// The grant's call was sent, so its `request_id` no longer repeats it.
    Started(Serial),
    Settled(Serial),
    /// For an in-flight limit, the slot is released.
    Refunded {
        set: SetId,
        key: &'a str,
        grant: Stamp,
        amount: u64,
    },
    /// Usage learned from a report: excess over an estimate or, with `until`, others' use.
    Reported {
        set: SetId,
        key: &'a str,
        amount: u64,
        until: Option<Nanos>,
    },
    Renewed {
        set: SetId,
        key: &'a str,
        grant: Serial,
    },
    Throttled {
        account: &'a str,
        key: &'a str,
        throttle: Throttle,
    },
    OperatorPaused {
        account: &'a str,
        until: Nanos,
    },
    Resumed {
        account: &'a str,
    },
    Defined {
        set: SetId,
        definition: Box<Definition>,
    },
    /// Charges for grants that were made earlier.
    Backfilled {
        set: SetId,
        key: &'a str,
        charges: Vec<Charge>,
    },
    Cleared {
        set: SetId,
    },
    SnapshotBegan {
        now: Time,
        next_grant: Serial,
        settle_floor: Serial,
    },
    Saved(Box<Saved>),
    SnapshotEnded,
    /// What the set counted before `since` was lost.
    AssumedFull {
        set: SetId,
        since: Time,
    },
    /// Format 2. It is the last variant for good.
    Extension(Extension<'a>),
}

impl Record<'_> {
    /// The oldest format that has it.
    pub(super) fn format(&self) -> u32 {
        match self {
            Self::Extension(_) => 2,
            _ => 1,
        }
    }
}

/// The records of one journal entry. It ends after the first that cannot be read.
pub(crate) fn decode(mut entry: &[u8]) -> impl Iterator<Item = postcard::Result<Record<'_>>> {
    std::iter::from_fn(move || {
        let bytes = Some(std::mem::take(&mut entry)).filter(|bytes| !bytes.is_empty())?;
        Some(postcard::take_from_bytes(bytes).map(|(record, rest)| {
            entry = rest;
            record
        }))
    })
}
