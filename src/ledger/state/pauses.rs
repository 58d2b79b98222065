//! The pauses of one provider or pool.

use std::collections::BTreeMap;
use std::time::Duration;

use super::key::{self, CounterKey};
use crate::ledger::format::v1::{self, Serial};
use crate::ledger::format::v2;
use crate::ledger::time::{DAY, Instant, MINUTE, Now, nanos};

/// How long after its end a pause still tells old calls from new ones.
const THROTTLE_MEMORY: Duration = MINUTE.saturating_mul(10);
const PROBE_EVERY: Duration = MINUTE;

#[derive(Debug, Default)]
pub(crate) struct Pauses {
    /// The end of an operator's pause.
    pub by_operator: Instant,
    /// By the values of `pause_per`. The empty key pauses every call.
    pub throttles: BTreeMap<CounterKey, Throttle>,
    /// By [`credit_key`].
    pub out_of_credit: BTreeMap<CounterKey, OutOfCredit>,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct OutOfCredit {
    pub next_probe: Instant,
    /// The success of an earlier call says nothing.
    pub first_later_grant: Serial,
}

/// Credit belongs to an account or a customer, never to a model. So its scope is the pause's
/// `scope` without that label.
pub(crate) fn credit_key(pause_per: &[String], scope: &str) -> CounterKey {
    let names: Vec<_> = pause_per
        .iter()
        .filter(|name| *name != "model")
        .cloned()
        .collect();
    key::of(&names, &key::labels(pause_per, scope)).unwrap_or_default()
}

impl OutOfCredit {
    pub(crate) fn new(last_probe: Instant, first_later_grant: Serial) -> Self {
        let next_probe = last_probe + PROBE_EVERY;
        Self {
            next_probe,
            first_later_grant,
        }
    }

    pub(crate) fn into_record(self, account: &str, key: &str) -> v2::Record {
        v2::Record::OutOfCredit(v2::OutOfCredit {
            account: account.to_owned(),
            key: key.to_owned(),
            next_probe: self.next_probe.as_nanos(),
            first_later_grant: self.first_later_grant,
        })
    }
}

impl From<&v2::OutOfCredit> for OutOfCredit {
    fn from(stored: &v2::OutOfCredit) -> Self {
        Self {
            next_probe: Instant::from_nanos(stored.next_probe),
            first_later_grant: stored.first_later_grant,
        }
    }
}

/// A pause that the provider's responses asked for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Throttle {
    pub until: Instant,
    /// The first grant made after the pause began.
    pub first_later_grant: Serial,
    /// The last back-off, or zero once a later call has succeeded.
    pub backoff: Duration,
}

impl Pauses {
    pub(super) fn end(&self, key: &str) -> Instant {
        let until = |key| {
            self.throttles
                .get(key)
                .map_or(Instant::ZERO, |throttle| throttle.until)
        };
        self.by_operator.max(until("")).max(until(key))
    }

    /// Says whether anything is left.
    pub(super) fn expire(&mut self, now: Now) -> bool {
        (self.throttles).retain(|_, throttle| throttle.until + THROTTLE_MEMORY > now.at);
        // Nobody has called for a day, so the next call will tell anew.
        (self.out_of_credit).retain(|_, it| it.next_probe + DAY > now.at);
        self.by_operator > now.at || !self.throttles.is_empty() || !self.out_of_credit.is_empty()
    }
}

impl From<v1::Throttle> for Throttle {
    fn from(stored: v1::Throttle) -> Self {
        Self {
            until: Instant::from_nanos(stored.until),
            first_later_grant: stored.first_later_grant,
            backoff: Duration::from_nanos(stored.backoff),
        }
    }
}

impl From<Throttle> for v1::Throttle {
    fn from(throttle: Throttle) -> Self {
        Self {
            until: throttle.until.as_nanos(),
            first_later_grant: throttle.first_later_grant,
            backoff: nanos(throttle.backoff),
        }
    }
}
