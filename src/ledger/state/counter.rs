//! The usage of one limit by one combination of labels.

use std::time::Duration;

use crate::ledger::format::v1::{self, Serial};
use crate::ledger::meter::{Context, History, Meter, Stamp};
use crate::ledger::time::Instant;

/// Past this many, an external charge joins the one that ends last.
const MAX_EXTERNAL_CHARGES: usize = 64;

#[derive(Debug)]
pub(crate) struct Counter {
    meter: Meter,
    reported: Option<Box<ReportedUsage>>,
}

/// Usage that was learned from reports.
#[derive(Debug, Default)]
struct ReportedUsage {
    /// All of it so far. Two readings tell how much was learned between them.
    total: u64,
    /// Others' use of the account that ends at a stated time: when, and how much. Soonest first.
    external: Vec<(Instant, u64)>,
}

/// A counter from which all that has expired is gone.
pub(crate) struct CurrentCounter<'a> {
    counter: &'a mut Counter,
    context: &'a Context<'a>,
}

impl Counter {
    pub(crate) fn new(context: &Context<'_>) -> Self {
        Self {
            meter: Meter::new(context),
            reported: None,
        }
    }

    #[inline]
    pub(crate) fn current<'a>(&'a mut self, context: &'a Context<'a>) -> CurrentCounter<'a> {
        self.meter.expire(context);
        if self.reported.is_some() {
            self.expire_reported(context.now.at);
        }
        CurrentCounter {
            counter: self,
            context,
        }
    }

    #[inline(never)]
    fn expire_reported(&mut self, now: Instant) {
        self.reported.take_if(|reported| {
            reported.external.retain(|(end, _)| *end > now);
            // Replay need not sweep, and must reach the same total as if this had been dropped.
            reported.external.is_empty() && self.meter.entries() == 0
        });
    }
}

impl CurrentCounter<'_> {
    pub(crate) fn is_idle(&self) -> bool {
        self.entries() == 0 && self.external().is_empty()
    }

    pub(crate) fn entries(&self) -> usize {
        self.counter.meter.entries()
    }

    pub(crate) fn used(&self) -> u64 {
        let own = self.counter.meter.used(self.context);
        own.saturating_add(sum(self.external()))
    }

    pub(crate) fn reported_total(&self) -> u64 {
        let reported = self.counter.reported.as_ref();
        reported.map_or(0, |reported| reported.total)
    }

    pub(crate) fn holds_slot(&self, grant: Serial) -> bool {
        self.counter.meter.holds_slot(grant)
    }

    pub(crate) fn history(&self) -> History<'_> {
        self.counter.meter.history(self.context)
    }

    /// How long until `cost`, which is at most the capacity, fits.
    pub(super) fn wait(&self, cost: u64) -> Duration {
        let (context, external) = (self.context, self.external());
        let allowed = context.amount.capacity.saturating_sub(cost);
        if external.is_empty() {
            return self.counter.meter.wait(context, allowed);
        }
        let wait_after = |ended: usize| {
            let allowed = allowed.checked_sub(sum(&external[ended..]))?;
            let own = self.counter.meter.wait(context, allowed);
            let last = external[..ended].last();
            Some(last.map_or(own, |(end, _)| own.max(context.now.until(*end))))
        };
        let waits = (0..=external.len()).filter_map(wait_after);
        waits.min().unwrap_or_default()
    }

    pub(super) fn charge(&mut self, grant: Stamp, amount: u64) {
        self.counter.meter.charge(self.context, grant, amount);
    }

    pub(super) fn refund(&mut self, grant: Stamp, amount: u64) {
        self.counter.meter.refund(self.context, grant, amount);
    }

    /// Without an `end`, it counts for as long as a grant made now.
    pub(super) fn add_reported(&mut self, latest: Stamp, amount: u64, end: Option<Instant>) {
        let reported = self.counter.reported.get_or_insert_default();
        reported.total = reported.total.saturating_add(amount);
        let Some(end) = end else {
            return self.charge(latest, amount);
        };
        let is_full = reported.external.len() >= MAX_EXTERNAL_CHARGES;
        match reported.external.last_mut() {
            Some(last) if is_full => *last = (last.0.max(end), last.1.saturating_add(amount)),
            _ => reported.external.push((end, amount)),
        }
        reported.external.sort_unstable();
    }

    pub(super) fn meter(&self) -> &Meter {
        &self.counter.meter
    }

    pub(super) fn save_reported(&self) -> Option<v1::ReportedUsage> {
        let total = self.counter.reported.as_ref()?.total;
        let external = self
            .external()
            .iter()
            .map(|&(end, amount)| (end.as_nanos(), amount));
        Some(v1::ReportedUsage {
            total,
            external: external.collect(),
        })
    }

    pub(super) fn restore(&mut self, meter: v1::Meter, reported: Option<v1::ReportedUsage>) {
        self.counter.meter.restore(meter);
        self.counter.reported = reported.map(|v1::ReportedUsage { total, external }| {
            let external = external
                .into_iter()
                .map(|(end, amount)| (Instant::from_nanos(end), amount));
            Box::new(ReportedUsage {
                total,
                external: external.collect(),
            })
        });
    }

    fn external(&self) -> &[(Instant, u64)] {
        let reported = self.counter.reported.as_ref();
        reported.map_or(&[], |reported| &reported.external)
    }
}

fn sum(charges: &[(Instant, u64)]) -> u64 {
    let amounts = charges.iter().map(|(_, amount)| *amount);
    amounts.fold(0, u64::saturating_add)
}
