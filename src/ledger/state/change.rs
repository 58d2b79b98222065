//! What a record touches, for the parts that must follow the state.

use super::durable::DurableState;
use super::key::CounterKey;
use crate::ledger::format::Record;
use crate::ledger::format::v1::SetId;
use crate::ledger::time::Instant;

/// A reason to look at waiters again.
pub(crate) enum Change {
    Counter(SetId, CounterKey),
    /// Any counter or pause of this provider or pool.
    Account(String),
    /// A pause's end moved.
    Pause {
        account: String,
        key: CounterKey,
        from: Instant,
        to: Instant,
    },
}

/// What a backfill must add to the history that it is copying.
pub(crate) enum UsageChange {
    Charged {
        key: CounterKey,
        at: Instant,
        amount: u64,
    },
    Cleared,
}

impl Change {
    /// `state` is as it stands before the record.
    pub(super) fn of(record: &Record<'_>, state: &DurableState) -> Option<Self> {
        let pause = |account: &str, key: &str, until| {
            let (from, to) = (state.pause_end(account, key), Instant::from_nanos(until));
            let (account, key) = (account.to_owned(), key.to_owned());
            Self::Pause {
                account,
                key,
                from,
                to,
            }
        };
        match *record {
            Record::Charged { set, key, .. }
            | Record::Refunded { set, key, .. }
            | Record::Reported { set, key, .. }
            | Record::Backfilled { set, key, .. } => Some(Self::Counter(set, key.to_owned())),
            Record::Throttled {
                account,
                key,
                ref throttle,
            } => {
                let is_longer = Instant::from_nanos(throttle.until) > state.pause_end(account, key);
                is_longer.then(|| pause(account, key, throttle.until))
            }
            Record::OperatorPaused { account, until } => Some(pause(account, "", until)),
            Record::Resumed { account } => Some(Self::Account(account.to_owned())),
            Record::Cleared { set } | Record::AssumedFull { set, .. } => {
                Some(Self::Account(state.sets.definition(set)?.account.clone()))
            }
            _ => None,
        }
    }
}

impl UsageChange {
    pub(super) fn of(record: &Record<'_>, at: Instant) -> Option<(SetId, Self)> {
        match *record {
            Record::Charged { set, key, amount }
            | Record::Reported {
                set,
                key,
                amount,
                until: None,
            } => {
                let key = key.to_owned();
                Some((set, Self::Charged { key, at, amount }))
            }
            Record::Cleared { set } => Some((set, Self::Cleared)),
            _ => None,
        }
    }
}
