//! The usage of one limit by one combination of labels.

use std::time::Duration;

use super::external::External;
use crate::ledger::format::EXTERNAL;
use crate::ledger::format::v1::{self, Serial};
use crate::ledger::meter::{Amount, Context, History, Meter, Stamp, gap, gap_start};
use crate::ledger::time::{Instant, Now, nanos};

#[derive(Debug)]
pub(crate) struct Counter {
    meter: Meter,
    /// Boxed, to keep a million plain counters small.
    extra: Option<Box<Extra>>,
}

#[derive(Debug, Default)]
struct Extra {
    external: External,
    /// With `pace`, when the next grant is due.
    paced_until: Instant,
    /// The override that its latest call had, and when that was recorded.
    overridden: Option<(Amount, Instant)>,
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
            extra: None,
        }
    }

    #[inline]
    pub(super) fn overridden(&self) -> Option<Amount> {
        Some(self.extra.as_ref()?.overridden?.0)
    }

    /// Says whether its override has ended with its usage.
    #[inline]
    pub(super) fn expire(&mut self, context: &Context<'_>) -> bool {
        self.meter.expire(context);
        self.extra.is_some() && self.expire_extra(context)
    }

    /// It must have been expired.
    #[inline]
    pub(super) fn current<'a>(&'a mut self, context: &'a Context<'a>) -> CurrentCounter<'a> {
        CurrentCounter {
            counter: self,
            context,
        }
    }

    /// Up to the context's time its amount applies, and then `next`. No usage is forgiven, and the
    /// gap that is running is scaled.
    pub(super) fn switch_amount(&mut self, context: &Context<'_>, next: Amount) {
        if let Meter::Bucket(bucket) = &mut self.meter {
            bucket.refill(context);
            bucket.switch_rate(context, next);
        }
        let now = context.now;
        if let Some(extra) = self.extra.as_mut().filter(|it| it.paced_until > now.at) {
            let left =
                u128::from(nanos(now.until(extra.paced_until))) * u128::from(context.amount.rate);
            let left = (left / u128::from(next.rate.max(1))).try_into();
            extra.paced_until = now.at + Duration::from_nanos(left.unwrap_or(u64::MAX));
        }
    }

    #[inline(never)]
    fn expire_extra(&mut self, context: &Context<'_>) -> bool {
        let now = context.now.at;
        let ended = self.extra.take_if(|extra| {
            extra.external.expire(now, &self.meter);
            // Replay need not sweep, and must reach the same total as if this had been dropped.
            extra.external.timed().is_empty()
                && self.meter.entries() == 0
                && extra.paced_until <= now
                && extra.overridden.is_none_or(|(_, since)| since < now)
        });
        let was_overridden = ended.is_some_and(|extra| extra.overridden.is_some());
        if was_overridden {
            // An empty bucket still holds a time that is scaled by its rate.
            self.meter = Meter::new(context);
        }
        was_overridden
    }
}

impl CurrentCounter<'_> {
    pub(crate) fn is_idle(&self) -> bool {
        self.entries() == 0 && self.counter.extra.is_none()
    }

    pub(crate) fn entries(&self) -> usize {
        self.counter.meter.entries()
    }

    pub(crate) fn capacity(&self) -> u64 {
        self.context.amount.capacity
    }

    pub(crate) fn used(&self) -> u64 {
        let own = self.counter.meter.used(self.context);
        own.saturating_add(sum(self.timed_external()))
    }

    /// Two readings tell how much of others' use was learned between them.
    pub(crate) fn external_total(&self) -> u64 {
        self.counter
            .extra
            .as_ref()
            .map_or(0, |it| it.external.total)
    }

    /// What is still held of the charges made from `time` on. A calendar cannot tell.
    pub(crate) fn logged_since(&self, time: Instant) -> Option<u64> {
        match self.history() {
            History::Each(log) => Some(log.total() - log.sum_of_first(log.index_at(time))),
            History::Total(_) => None,
        }
    }

    /// The most that a bucket has refilled since `time`.
    pub(crate) fn refill_since(&self, time: Instant) -> Option<u64> {
        let Context {
            rule, amount, now, ..
        } = self.context;
        let refill = u128::from(nanos(now.at.since(time))) * u128::from(amount.rate)
            / u128::from(nanos(rule.span).max(1));
        matches!(self.counter.meter, Meter::Bucket(_))
            .then(|| refill.try_into().unwrap_or(u64::MAX))
    }

    /// The refunds that take back up to `amount` of others' use, on the word of this grant's response.
    pub(crate) fn lifts(&self, amount: u64, grant: Serial) -> Vec<(v1::Stamp, u64)> {
        let extra = self.counter.extra.iter();
        let lifts = extra.flat_map(|extra| extra.external.lifts(amount, grant));
        let stamp = |at| Stamp {
            serial: EXTERNAL,
            time: Now { at, skew: 0 },
        };
        lifts
            .map(|(at, amount)| (stamp(at).into(), amount))
            .collect()
    }

    pub(crate) fn holds_slot(&self, grant: Serial) -> bool {
        self.counter.meter.holds_slot(grant)
    }

    pub(crate) fn history(&self) -> History<'_> {
        self.counter.meter.history(self.context)
    }

    /// How long until `cost` fits in `capacity`. A cost of 0 waits only for a debt.
    pub(super) fn wait(&self, cost: u64, capacity: u64) -> Duration {
        let (context, meter) = (self.context, &self.counter.meter);
        let allowed = capacity.saturating_sub(cost);
        if self.counter.extra.is_none() {
            return meter.wait(context, allowed);
        }
        let external = self.timed_external();
        let wait_after = |ended: usize| {
            let own = meter.wait(context, allowed.checked_sub(sum(&external[ended..]))?);
            let last = external[..ended].last();
            Some(last.map_or(own, |(end, _)| own.max(context.now.until(*end))))
        };
        let wait = (0..=external.len()).filter_map(wait_after).min();
        let paced_until = self.paced_until().filter(|_| cost > 0).unwrap_or_default();
        wait.unwrap_or_default().max(context.now.until(paced_until))
    }

    /// A charge of our own that is made now, and so is followed by its gap.
    pub(super) fn grant(&mut self, grant: Stamp, amount: u64) {
        self.charge(grant, amount);
        if self.context.rule.is_paced {
            let due = self.paced_until().unwrap_or_default();
            self.set_paced_until(gap_start(due, self.context.now.at) + gap(self.context, amount));
        }
    }

    pub(super) fn charge(&mut self, grant: Stamp, amount: u64) {
        self.counter.meter.charge(self.context, grant, amount);
    }

    pub(super) fn refund(&mut self, grant: Stamp, amount: u64) {
        let before = (self.context.rule.is_paced).then(|| self.counter.meter.used(self.context));
        self.counter.meter.refund(self.context, grant, amount);
        // The running gap is another grant's, if this one has expired or was reset.
        let is_refunded =
            before.is_some_and(|before| self.counter.meter.used(self.context) < before);
        match &mut self.counter.extra {
            Some(extra) if grant.serial == EXTERNAL => extra.external.lift(grant.time.at, amount),
            Some(extra) if is_refunded => {
                extra.paced_until = extra.paced_until - gap(self.context, amount);
            }
            _ => {}
        }
    }

    /// With an `end` it is others' use, and without, our own excess over an estimate.
    pub(super) fn add_reported(&mut self, latest: Stamp, amount: u64, end: Option<Instant>) {
        match end {
            Some(end) => self
                .extra()
                .external
                .add(end, amount, latest.serial.wrapping_add(1)),
            None => self.grant(latest, amount),
        }
    }

    /// Marks the charge that a bucket has just got as others' use.
    pub(super) fn note_external(&mut self, amount: u64, next_grant: Serial) {
        let now = self.context.now.at;
        self.extra()
            .external
            .note_in_bucket(now, amount, next_grant);
    }

    /// A bucket that the provider has made smaller holds no more than its new size.
    pub(super) fn follow_header_amount(&mut self, amount: Amount) {
        self.counter.meter.change_amount(self.context, amount);
    }

    pub(super) fn switch_amount(&mut self, amount: Amount) {
        if amount.rate != self.context.amount.rate {
            self.counter.switch_amount(self.context, amount);
        }
    }

    pub(crate) fn overridden(&self) -> Option<Amount> {
        self.counter.overridden()
    }

    pub(super) fn set_overridden(&mut self, amount: Option<Amount>) {
        self.extra().overridden = amount.zip(Some(self.context.now.at));
    }

    pub(super) fn paced_until(&self) -> Option<Instant> {
        let extra = self
            .counter
            .extra
            .as_ref()
            .filter(|_| self.context.rule.is_paced);
        extra.map(|extra| extra.paced_until)
    }

    pub(super) fn set_paced_until(&mut self, until: Instant) {
        self.extra().paced_until = until;
    }

    pub(super) fn meter(&self) -> &Meter {
        &self.counter.meter
    }

    pub(super) fn save_reported(&self) -> Option<v1::ReportedUsage> {
        self.counter.extra.as_ref()?.external.save()
    }

    pub(super) fn restore(&mut self, meter: v1::Meter, reported: Option<v1::ReportedUsage>) {
        self.counter.meter.restore(meter);
        if reported.is_some() || self.counter.extra.is_some() {
            self.extra().external = reported.map(External::from).unwrap_or_default();
            // A record of its own follows, if a gap is running.
            self.extra().paced_until = Instant::ZERO;
        }
    }

    fn extra(&mut self) -> &mut Extra {
        self.counter.extra.get_or_insert_default()
    }

    fn timed_external(&self) -> &[(Instant, u64)] {
        self.counter
            .extra
            .as_ref()
            .map_or(&[], |it| it.external.timed())
    }
}

fn sum(charges: &[(Instant, u64)]) -> u64 {
    let amounts = charges.iter().map(|(_, amount)| *amount);
    amounts.fold(0, u64::saturating_add)
}
