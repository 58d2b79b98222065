//! The pauses of one provider or pool.

use std::collections::BTreeMap;
use std::time::Duration;

use super::key::{self, CounterKey};
use super::scan::Scan;
use crate::ledger::budget::Budget;
use crate::ledger::call::Labels;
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
    /// The ends of an operator's pauses for some labels, by [`key::with_names`].
    pub by_labels: BTreeMap<CounterKey, Instant>,
    /// The names in those keys, each with how many have them.
    pub label_names: BTreeMap<Vec<String>, usize>,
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
    key::of(&credit_labels(pause_per), &key::labels(pause_per, scope)).unwrap_or_default()
}

pub(crate) fn credit_labels(pause_per: &[String]) -> Vec<String> {
    let names = pause_per.iter().filter(|name| *name != "model");
    names.cloned().collect()
}

/// An end of zero ends the pause.
pub(crate) fn label_pause_record(account: &str, key: &str, until: Instant) -> v2::Record {
    v2::Record::LabelsPaused(v2::LabelsPaused {
        account: account.to_owned(),
        key: key.to_owned(),
        until: until.as_nanos(),
    })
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

    /// The keys in `by_labels` that could pause a call with these labels.
    pub(crate) fn label_keys(&self, labels: &Labels) -> impl Iterator<Item = CounterKey> {
        (self.label_names.keys()).filter_map(|names| key::with_names(names, labels))
    }

    /// `None` ends it.
    pub(super) fn pause_labels(&mut self, key: &str, until: Option<Instant>) {
        let before = match until {
            Some(until) => self.by_labels.insert(key.to_owned(), until),
            None => self.by_labels.remove(key),
        };
        let names: Vec<_> = key::pairs(key).map(|(name, _)| name.to_owned()).collect();
        let others = self.label_names.remove(&names).unwrap_or(0) - usize::from(before.is_some());
        let count = others + usize::from(until.is_some());
        self.label_names
            .extend((count > 0).then_some((names, count)));
    }

    /// Ends all but an operator's pauses with labels, and gives those that it ended.
    pub(super) fn resume(&mut self) -> Self {
        let kept = Self {
            by_labels: std::mem::take(&mut self.by_labels),
            label_names: std::mem::take(&mut self.label_names),
            ..Self::default()
        };
        std::mem::replace(self, kept)
    }

    pub(super) fn scope_count(&self) -> usize {
        self.by_labels.len() + self.throttles.len() + self.out_of_credit.len()
    }

    /// Does one slice, and says whether it is done.
    pub(super) fn expire(&mut self, scans: &mut [Scan; 3], now: Now, budget: &mut Budget) -> bool {
        let [labels, throttles, credit] = scans;
        let is_over = |_: &str, until: &Instant| *until <= now.at;
        for key in labels.next_keys(Some(&self.by_labels), budget, is_over) {
            self.pause_labels(&key, None);
        }
        let is_over = |_: &str, it: &Throttle| it.until + THROTTLE_MEMORY <= now.at;
        for key in throttles.next_keys(Some(&self.throttles), budget, is_over) {
            self.throttles.remove(&key);
        }
        // Nobody has called for a day, so the next call will tell anew.
        let is_over = |_: &str, it: &OutOfCredit| it.next_probe + DAY <= now.at;
        for key in credit.next_keys(Some(&self.out_of_credit), budget, is_over) {
            self.out_of_credit.remove(&key);
        }
        scans.iter().all(|scan| scan.is_done)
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
