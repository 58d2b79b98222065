//! All the counters of one limit.

use std::time::Duration;

use super::counter::{Counter, CurrentCounter};
use super::counters::{Counters, Walk};
use super::definition::Definition;
use super::history_loss::AssumedFull;
use crate::ledger::format::v1::Serial;
use crate::ledger::meter::{Amount, Context, Delays, EarlierRefill, Kind};
use crate::ledger::time::Now;

#[derive(Debug)]
pub(crate) struct CounterSet {
    pub definition: Definition,
    pub assumed_full: Option<AssumedFull>,
    counters: Counters,
    earlier_refills: Vec<EarlierRefill>,
}

/// A set as it stands at one moment.
pub(crate) struct CurrentSet<'a> {
    pub definition: &'a Definition,
    counters: &'a mut Counters,
    context: Context<'a>,
    /// How much longer every counter counts as full.
    full_for: Duration,
}

impl CounterSet {
    pub(crate) fn new(definition: Definition) -> Self {
        Self {
            definition,
            assumed_full: None,
            counters: Counters::default(),
            earlier_refills: Vec::new(),
        }
    }

    /// The one place that says how much a counter allows.
    fn amount(&self) -> Amount {
        self.definition.amount
    }

    pub(crate) fn at_time<'a>(&'a mut self, now: Now, delays: &'a Delays) -> CurrentSet<'a> {
        CurrentSet {
            context: Context {
                rule: &self.definition.rule,
                amount: self.amount(),
                earlier_refills: &self.earlier_refills,
                now,
                delays,
            },
            definition: &self.definition,
            counters: &mut self.counters,
            full_for: self
                .assumed_full
                .map_or(Duration::ZERO, |full| now.until(full.until)),
        }
    }

    pub(crate) fn assume_full(&mut self, since: Now) {
        let full = AssumedFull::new(since, &self.definition.rule, self.amount());
        self.assumed_full = Some(full);
    }

    /// Gives the counters that it had.
    pub(crate) fn clear(&mut self, next_grant: Serial) -> Counters {
        self.assumed_full = None;
        self.definition.first_grant = next_grant;
        std::mem::take(&mut self.counters)
    }

    pub(crate) fn redefine(&mut self, definition: Definition, now: Now) {
        if !definition.shares_history_with(&self.definition) {
            self.counters = Counters::default();
        }
        let (amount, margin) = (self.amount(), self.definition.rule.margin);
        self.definition = definition;
        let rule = &self.definition.rule;
        if self.counters.is_empty() {
            self.earlier_refills = Vec::new();
        } else if rule.kind == Kind::Bucket
            && (amount.rate, margin) != (self.amount().rate, rule.margin)
        {
            self.earlier_refills.push(EarlierRefill {
                until: now,
                amount,
                margin,
            });
        }
        if let Some(full) = self.assumed_full {
            self.assume_full(full.since);
        }
    }
}

impl CurrentSet<'_> {
    pub(crate) fn amount(&self) -> Amount {
        self.context.amount
    }

    pub(crate) fn counter_count(&self) -> usize {
        self.counters.len()
    }

    #[inline(always)]
    pub(crate) fn get(&mut self, key: &str) -> Option<CurrentCounter<'_>> {
        let (_, counter) = self.counters.at(self.counters.index_of(key)?)?;
        Some(counter.current(&self.context))
    }

    /// The walk's next counter, with its key.
    pub(crate) fn next(&mut self, walk: &mut Walk) -> Option<(&str, CurrentCounter<'_>)> {
        let (key, counter) = self.counters.at(walk.next(self.counters)?)?;
        Some((key, counter.current(&self.context)))
    }

    pub(crate) fn used(&mut self, key: &str) -> u64 {
        if !self.full_for.is_zero() {
            return self.amount().capacity;
        }
        self.get(key).map_or(0, |counter| counter.used())
    }

    /// How long until `cost`, which is at most the capacity, fits.
    pub(crate) fn wait(&mut self, key: &str, cost: u64) -> Duration {
        let wait = self.get(key).map(|counter| counter.wait(cost));
        wait.unwrap_or_default().max(self.full_for)
    }

    pub(super) fn get_or_add(&mut self, key: &str) -> CurrentCounter<'_> {
        let counter = self
            .counters
            .get_or_add(key, || Counter::new(&self.context));
        counter.current(&self.context)
    }

    /// Drops the walk's next counter if it is idle, and says whether there was one.
    pub(super) fn sweep_next(&mut self, walk: &mut Walk) -> bool {
        let Some(index) = walk.next(self.counters) else {
            return false;
        };
        let found = self.counters.at(index);
        if found.is_some_and(|(_, counter)| counter.current(&self.context).is_idle()) {
            self.counters.remove(index);
        }
        true
    }

    /// Whether its limit has left the configuration, and nothing in it counts any more.
    pub(super) fn has_expired(&self) -> bool {
        self.definition.retired_at.is_some() && self.counters.is_empty() && self.full_for.is_zero()
    }
}
