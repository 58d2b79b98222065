//! All the counters of one limit.

use std::ops::Bound;
use std::time::Duration;

use super::amounts::{Amounts, CounterAmount, Stated};
use super::counter::{Counter, CurrentCounter};
use super::counters::{Counters, Walk};
use super::definition::Definition;
use super::history_loss::AssumedFull;
use super::key::CounterKey;
use crate::config::UNKNOWN_AMOUNT;
use crate::ledger::format::v1::Serial;
use crate::ledger::meter::{Amount, Context, Delays, EarlierRefill, Kind};
use crate::ledger::time::Now;

#[derive(Debug)]
pub(crate) struct CounterSet {
    pub definition: Definition,
    pub assumed_full: Option<AssumedFull>,
    counters: Counters,
    amounts: Amounts,
    earlier_refills: Vec<EarlierRefill>,
}

/// A set as it stands at one moment.
pub(crate) struct CurrentSet<'a> {
    pub definition: &'a Definition,
    pub amounts: &'a mut Amounts,
    counters: &'a mut Counters,
    /// Its amount is that of the counter last looked at.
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
            amounts: Amounts::new(),
            earlier_refills: Vec::new(),
        }
    }

    pub(crate) fn at_time<'a>(&'a mut self, now: Now, delays: &'a Delays) -> CurrentSet<'a> {
        CurrentSet {
            context: Context {
                rule: &self.definition.rule,
                amount: self.definition.amount,
                is_own_amount: false,
                earlier_refills: &self.earlier_refills,
                now,
                delays,
            },
            definition: &self.definition,
            amounts: &mut self.amounts,
            counters: &mut self.counters,
            full_for: self
                .assumed_full
                .map_or(Duration::ZERO, |full| now.until(full.until)),
        }
    }

    pub(crate) fn assume_full(&mut self, since: Now) {
        let full = AssumedFull::new(since, &self.definition.rule, self.definition.amount);
        self.assumed_full = Some(full);
    }

    /// Gives the counters and the amounts that it had.
    pub(crate) fn clear(&mut self, next_grant: Serial) -> (Counters, Amounts) {
        self.assumed_full = None;
        self.definition.first_grant = next_grant;
        (
            std::mem::take(&mut self.counters),
            std::mem::take(&mut self.amounts),
        )
    }

    pub(crate) fn redefine(&mut self, definition: Definition, now: Now) {
        if !definition.shares_history_with(&self.definition) {
            (self.counters, self.amounts) = Default::default();
        }
        let (amount, margin) = (self.definition.amount, self.definition.rule.margin);
        self.definition = definition;
        let rule = &self.definition.rule;
        if self.counters.is_empty() {
            self.earlier_refills = Vec::new();
        } else if rule.kind == Kind::Bucket
            && (amount.rate, margin) != (self.definition.amount.rate, rule.margin)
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
    pub(crate) fn amount(&self, key: &str) -> Amount {
        resolve(self.definition, self.amounts, key).0
    }

    /// Whether its calls go one at a time, until a response has had the chance to state its amount.
    #[inline]
    pub(crate) fn awaits_amount(&self, key: &str) -> bool {
        self.definition.has_limit_header
            && self.definition.amount.rate == UNKNOWN_AMOUNT
            && (self.amounts.get(key)).is_none_or(|it| it.stated == Stated::Awaited)
    }

    pub(crate) fn counter_count(&self) -> usize {
        self.counters.len()
    }

    #[inline(always)]
    pub(crate) fn get(&mut self, key: &str) -> Option<CurrentCounter<'_>> {
        let (_, counter) = self.counters.at(self.counters.index_of(key)?)?;
        (self.context.amount, self.context.is_own_amount) =
            resolve(self.definition, self.amounts, key);
        Some(counter.current(&self.context))
    }

    /// The walk's next counter, with its key.
    pub(crate) fn next(&mut self, walk: &mut Walk) -> Option<(&str, CurrentCounter<'_>)> {
        let (key, counter) = self.counters.at(walk.next(self.counters)?)?;
        (self.context.amount, self.context.is_own_amount) =
            resolve(self.definition, self.amounts, key);
        Some((key, counter.current(&self.context)))
    }

    pub(crate) fn used(&mut self, key: &str) -> u64 {
        if !self.full_for.is_zero() {
            return self.amount(key).capacity;
        }
        self.get(key).map_or(0, |counter| counter.used())
    }

    /// How long until `cost`, which is at most the capacity, fits.
    pub(crate) fn wait(&mut self, key: &str, cost: u64) -> Duration {
        let wait = self.get(key).map(|counter| counter.wait(cost));
        let awaited = self
            .awaits_amount(key)
            .then(|| self.amounts.get(key))
            .flatten();
        let awaited = awaited.map_or(Duration::ZERO, |it| self.context.now.until(it.until));
        let held = if cost > 0 {
            self.full_for.max(awaited)
        } else {
            Duration::ZERO
        };
        wait.unwrap_or_default().max(held)
    }

    pub(super) fn get_or_add(&mut self, key: &str) -> CurrentCounter<'_> {
        (self.context.amount, self.context.is_own_amount) =
            resolve(self.definition, self.amounts, key);
        let counter = self
            .counters
            .get_or_add(key, || Counter::new(&self.context));
        counter.current(&self.context)
    }

    pub(super) fn set_amount(&mut self, key: &str, stated: CounterAmount) {
        let amount = stated.amount().unwrap_or(self.definition.amount);
        if amount != self.amount(key)
            && let Some(mut counter) = self.get(key)
        {
            counter.change_amount(amount);
        }
        self.amounts.insert(key.to_owned(), stated);
    }

    /// The first amount after this key. With none, the first of all.
    pub(crate) fn amount_after(&self, key: Option<&str>) -> Option<(&str, CounterAmount)> {
        let later = (
            key.map_or(Bound::Unbounded, Bound::Excluded),
            Bound::Unbounded,
        );
        let (key, amount) = self.amounts.range::<str, _>(later).next()?;
        Some((key, *amount))
    }

    /// Drops the walk's next counter if it is idle, and says whether there was one.
    pub(super) fn sweep_next(&mut self, walk: &mut Walk) -> bool {
        let Some((_, counter)) = self.next(walk) else {
            return false;
        };
        if counter.is_idle() {
            self.counters.remove(walk.last());
        }
        true
    }

    /// Likewise for the amount after `last`, which it moves on.
    pub(super) fn sweep_next_amount(&mut self, last: &mut Option<CounterKey>) -> bool {
        let Some((key, amount)) = self.amount_after(last.as_deref()) else {
            return false;
        };
        let key = last.insert(key.to_owned());
        if amount.until <= self.context.now.at && self.counters.index_of(key).is_none() {
            self.amounts.remove(key);
        }
        true
    }

    /// Whether its limit has left the configuration, and nothing in it counts any more.
    pub(super) fn has_expired(&self) -> bool {
        self.definition.retired_at.is_some()
            && self.counters.is_empty()
            && self.amounts.is_empty()
            && self.full_for.is_zero()
    }
}

/// The one place that says how much a counter allows, and whether that is its own amount.
#[inline]
fn resolve(definition: &Definition, amounts: &Amounts, key: &str) -> (Amount, bool) {
    let stated = definition
        .has_limit_header
        .then(|| amounts.get(key)?.amount());
    stated
        .flatten()
        .map_or((definition.amount, false), |amount| (amount, true))
}
