//! What a `limit_header` has said of each counter's amount. It outlives an idle counter.

use std::collections::BTreeMap;

use super::key::CounterKey;
use crate::ledger::format::v1::{Serial, SetId};
use crate::ledger::format::v2;
use crate::ledger::meter::Amount;
use crate::ledger::time::Instant;

pub(crate) type Amounts = BTreeMap<CounterKey, CounterAmount>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct CounterAmount {
    pub stated: Stated,
    /// The call whose response said so, or is awaited.
    pub grant: Serial,
    /// When it may be forgotten, or when the next call may go instead of the awaited one.
    pub until: Instant,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Stated {
    /// The limit has no amount of its own, so calls go one at a time until a response has come.
    Awaited,
    /// The response had no such header.
    Nothing,
    Amount(Amount),
}

impl CounterAmount {
    pub(crate) fn amount(&self) -> Option<Amount> {
        match self.stated {
            Stated::Amount(amount) => Some(amount),
            Stated::Awaited | Stated::Nothing => None,
        }
    }

    pub(crate) fn into_record(self, set: SetId, key: &str) -> v2::Record {
        v2::Record::CounterAmount(v2::CounterAmount {
            set,
            key: key.to_owned(),
            rate: self.amount().map_or(0, |amount| amount.rate),
            capacity: self.amount().map_or(0, |amount| amount.capacity),
            is_awaited: self.stated == Stated::Awaited,
            grant: self.grant,
            until: self.until.as_nanos(),
        })
    }
}

impl From<&v2::CounterAmount> for CounterAmount {
    fn from(stored: &v2::CounterAmount) -> Self {
        let stated = match (stored.rate, stored.capacity) {
            _ if stored.is_awaited => Stated::Awaited,
            (0, _) | (_, 0) => Stated::Nothing,
            (rate, capacity) => Stated::Amount(Amount { rate, capacity }),
        };
        Self {
            stated,
            grant: stored.grant,
            until: Instant::from_nanos(stored.until),
        }
    }
}
