//! What a record touches, for the parts that must follow the state.

use super::durable::DurableState;
use super::key::CounterKey;
use crate::ledger::format::v1::SetId;
use crate::ledger::format::{Record, v2};
use crate::ledger::time::{Instant, NANOSECOND};

/// A reason to look at waiters again.
pub(crate) enum Change {
    Counter(SetId, CounterKey),
    /// Any counter or pause of this provider or pool.
    Account(String),
    /// This provider's pause scope may let calls go sooner.
    Scope(String, CounterKey),
    /// A pause's end moved.
    Pause {
        account: String,
        key: CounterKey,
        from: Instant,
        to: Instant,
    },
    /// An operator's pause for some labels now has this end.
    LabelPause(String, CounterKey, Instant),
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

    pub(super) fn of_v2(record: &v2::Record, state: &DurableState) -> Option<Self> {
        match record {
            v2::Record::CounterAmount(it) => Some(Self::Counter(it.set, it.key.clone())),
            v2::Record::OperatorAmount(it) => Some(Self::Counter(it.set, it.key.clone())),
            v2::Record::Overridden(it) => Some(Self::Counter(it.set, it.key.clone())),
            v2::Record::CounterCleared(it) => Some(Self::Counter(it.set, it.key.clone())),
            v2::Record::LabelsPaused(it) => Some(Self::LabelPause(
                it.account.clone(),
                it.key.clone(),
                Instant::from_nanos(it.until),
            )),
            v2::Record::ScopeResumed(it) => Some(Self::Scope(it.account.clone(), it.key.clone())),
            v2::Record::LearnedPace(it) => Some(Self::Scope(it.account.clone(), it.key.clone())),
            v2::Record::PacesCleared(it) => Some(Self::Account(it.account.clone())),
            v2::Record::OutOfCredit(it) if it.next_probe == 0 => {
                Some(Self::Account(it.account.clone()))
            }
            // No waiter has a chance any more, however long it would wait.
            v2::Record::OutOfCredit(it) => state
                .out_of_credit(&it.account, &it.key)
                .is_none()
                .then(|| Self::Pause {
                    account: it.account.clone(),
                    key: CounterKey::new(),
                    from: Instant::ZERO,
                    to: Instant::NEVER - NANOSECOND,
                }),
            v2::Record::Defined(_) | v2::Record::PacedUntil(_) => None,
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
