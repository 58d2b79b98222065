//! A bucket as a log of unpaid charges. Refill pays the oldest first, starting a margin after its
//! grant was answered.
//!
//! Time is scaled by the rate, so that refilling one unit takes exactly `span` ticks and nothing
//! is rounded.

use std::time::Duration;

use super::context::Context;
use super::log::Log;
use super::rule::{Amount, Rule};
use crate::ledger::time::{Instant, NANOSECOND, nanos};

type Ticks = u128;

/// After paying off this many charges one by one, refill looks for a run to pay off at once.
const SKIP_EVERY: usize = 16;

#[derive(Clone, Debug)]
pub(crate) struct Bucket {
    pub unpaid: Log,
    /// When refill finished the last charge that it paid off.
    pub paid_until: Ticks,
    /// How many of the context's earlier refills it has caught up with.
    refills_seen: usize,
}

fn ticks(context: &Context<'_>, at: Instant) -> Ticks {
    Ticks::from(at.as_nanos()) * Ticks::from(context.amount.rate)
}

fn instant(context: &Context<'_>, ticks: Ticks) -> Instant {
    let nanos = ticks.div_ceil(context.amount.rate.max(1).into());
    Instant::from_nanos(nanos.try_into().unwrap_or(u64::MAX))
}

fn ticks_to_pay(context: &Context<'_>, amount: u64) -> Ticks {
    Ticks::from(amount) * Ticks::from(nanos(context.rule.span))
}

fn units_paid_in(context: &Context<'_>, ticks: Ticks) -> u64 {
    let units = ticks / ticks_to_pay(context, 1).max(1);
    units.try_into().unwrap_or(u64::MAX)
}

impl Bucket {
    pub(crate) fn new(context: &Context<'_>) -> Self {
        Self {
            unpaid: Log::default(),
            paid_until: 0,
            refills_seen: context.earlier_refills.len(),
        }
    }

    pub(crate) fn refill(&mut self, context: &Context<'_>) {
        if context.is_own_amount {
            let earlier = context.earlier_refills;
            self.refills_seen = earlier.partition_point(|it| it.until.at <= context.now.at);
            return self.pay_off(context);
        }
        while let Some(earlier) = context.earlier_refills.get(self.refills_seen) {
            self.refills_seen += 1;
            let rule = Rule {
                margin: earlier.margin,
                ..context.rule.clone()
            };
            let then = Context {
                rule: &rule,
                amount: earlier.amount,
                now: earlier.until,
                ..*context
            };
            self.pay_off(&then);
            let next = context.earlier_refills.get(self.refills_seen);
            self.change_rate(&then, next.map_or(context.amount, |next| next.amount));
        }
        self.pay_off(context);
    }

    /// A bucket that the provider has made smaller holds no more than its new size.
    pub(crate) fn change_amount(&mut self, context: &Context<'_>, amount: Amount) {
        self.change_rate(context, amount);
        let excess =
            (self.unpaid.total().min(context.amount.capacity)).saturating_sub(amount.capacity);
        if excess > 0 {
            let last = self.unpaid.index_reaching(excess);
            let rest = excess - self.unpaid.sum_of_first(last);
            self.unpaid.drop_first(last);
            if let Some(first) = self.unpaid.first_time() {
                self.unpaid.refund(first, rest);
            }
        }
    }

    /// Usage stays, and so does the unit that is partly refilled, so that calls whose rates
    /// alternate cannot stop the refill.
    pub(crate) fn switch_rate(&mut self, context: &Context<'_>, amount: Amount) {
        let partly_paid = self.progress(context) % ticks_to_pay(context, 1).max(1);
        self.change_rate(context, amount);
        self.paid_until = self.paid_until.saturating_sub(partly_paid);
    }

    /// Refill restarts at the new rate, keeping the whole units that it has paid.
    fn change_rate(&mut self, context: &Context<'_>, amount: Amount) {
        if let Some(first) = self.unpaid.first_time() {
            self.unpaid.refund(first, self.paid_of_first(context));
        }
        self.paid_until = ticks(&Context { amount, ..*context }, context.now.at);
    }

    pub(crate) fn used(&self, context: &Context<'_>) -> u64 {
        self.unpaid.total() - self.paid_of_first(context)
    }

    pub(crate) fn wait(&self, context: &Context<'_>, allowed: u64) -> Duration {
        if self.used(context) <= allowed {
            return Duration::ZERO;
        }
        let mut owed = self.unpaid.total() - allowed;
        let paid_by =
            |at, owed| (self.start(context, at)).saturating_add(ticks_to_pay(context, owed));
        let mut end = self.unpaid.first_time().map_or(0, |at| paid_by(at, owed));
        // Refill can only stand idle before a charge that is still within its margin.
        let young = (self.unpaid).index_at(context.last_older_than(context.rule.margin));
        owed = owed.saturating_sub(self.unpaid.sum_of_first(young));
        for (at, amount) in self.unpaid.iter_from(young) {
            // This ends the walk within what a margin refills, however long the log is.
            if owed == 0 || paid_by(context.now.at, owed) <= end {
                break;
            }
            end = end.max(paid_by(at, owed));
            owed = owed.saturating_sub(amount);
        }
        context.now.until(instant(context, end))
    }

    /// Only the part that refill has not paid yet comes back.
    pub(crate) fn refund(&mut self, context: &Context<'_>, at: Instant, mut amount: u64) {
        if self.unpaid.first_time() == Some(at) {
            let charged = (self.unpaid).sum_of_first(self.unpaid.index_at(at + NANOSECOND));
            let begun = (self.progress(context)).div_ceil(ticks_to_pay(context, 1).max(1));
            amount = amount.min(charged.saturating_sub(begun.try_into().unwrap_or(u64::MAX)));
        }
        self.unpaid.refund(at, amount);
    }

    fn pay_off(&mut self, context: &Context<'_>) {
        let (now, mut paid_off, mut steps) = (ticks(context, context.now.at), 0, 0);
        while let Some((at, amount)) = self.unpaid.get(paid_off) {
            let end = (self.start(context, at)).saturating_add(ticks_to_pay(context, amount));
            if end > now {
                break;
            }
            // A charge that was refunded whole must not hold up the next.
            if amount > 0 {
                self.paid_until = end;
            }
            (paid_off, steps) = (paid_off + 1, steps + 1);
            if steps % SKIP_EVERY == 0 {
                paid_off = self.pay_off_run(context, paid_off);
            }
        }
        self.unpaid.drop_first(paid_off);
    }

    /// Pays the charges from `first` on that refill takes back to back, and gives the next index.
    fn pay_off_run(&mut self, context: &Context<'_>, first: usize) -> usize {
        let paid_until = instant(context, self.paid_until) - NANOSECOND;
        let age = context.now.at.since(paid_until - context.rule.margin);
        let ready = self.unpaid.index_at(context.last_older_than(age));
        let before = self.unpaid.sum_of_first(first);
        let time_left = ticks(context, context.now.at).saturating_sub(self.paid_until);
        let payable = before.saturating_add(units_paid_in(context, time_left));
        let end = ready.min(self.unpaid.index_reaching(payable.saturating_add(1)));
        let end = end.max(first);
        let paid = ticks_to_pay(context, self.unpaid.sum_of_first(end) - before);
        self.paid_until = self.paid_until.saturating_add(paid);
        end
    }

    fn start(&self, context: &Context<'_>, charged_at: Instant) -> Ticks {
        let due = context.answered_at(charged_at) + context.rule.margin;
        self.paid_until.max(ticks(context, due))
    }

    /// How long refill has worked on the oldest charge.
    fn progress(&self, context: &Context<'_>) -> Ticks {
        self.unpaid.first_time().map_or(0, |at| {
            ticks(context, context.now.at).saturating_sub(self.start(context, at))
        })
    }

    fn paid_of_first(&self, context: &Context<'_>) -> u64 {
        let amount = self.unpaid.get(0).map_or(0, |(_, amount)| amount);
        units_paid_in(context, self.progress(context)).min(amount)
    }
}
