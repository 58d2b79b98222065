//! Usage by calendar period, on the wall clock.
//!
//! Every period that has not ended counts, and is charged. That is the margin's rule before a
//! boundary, and it keeps a step back of the clock from reopening a full period.

use std::time::Duration;

use super::context::Context;
use super::log::Charge;
use super::period::period_end;
use super::rule::Rule;
use crate::ledger::time::{HOUR, Instant, MILLISECOND, Now, nanos};

#[derive(Clone, Debug, Default)]
pub(crate) struct Calendar {
    pub periods: Vec<PeriodUsage>,
    pub last_charged_at: Instant,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct PeriodUsage {
    /// When it was first charged. Earlier grants have no part in it.
    pub opened: Now,
    /// On the wall clock as it stood then.
    pub end: Instant,
    pub used: u64,
    /// The clock's skew when it was first seen to have gone back by more than a period.
    pub corrected_skew: Option<i64>,
}

fn has_gone_back(rule: &Rule, skew: i64, now: Now) -> bool {
    skew > now.skew.saturating_add_unsigned(nanos(rule.span))
}

impl PeriodUsage {
    /// If the wall clock has since gone back by more than a period, one of the two readings was
    /// wrong. The period then ends where it would have on the corrected clock.
    fn end(&self, rule: &Rule, now: Now) -> Instant {
        self.correction(rule, now).map_or(self.end, |skew| {
            period_end(
                rule,
                Now {
                    skew,
                    ..self.opened
                }
                .wall()
                    + rule.margin,
            )
        })
    }

    fn correction(&self, rule: &Rule, now: Now) -> Option<i64> {
        has_gone_back(rule, self.opened.skew, now).then(|| {
            let seen = self.corrected_skew;
            seen.filter(|skew| !has_gone_back(rule, *skew, now))
                .unwrap_or(now.skew)
        })
    }

    fn is_open(&self, rule: &Rule, now: Now) -> bool {
        self.end(rule, now) > now.wall()
    }

    /// A step of the clock may yet be undone, so the period stays up to date until it has ended
    /// both with the step and without it.
    fn may_be_open(&self, rule: &Rule, now: Now) -> bool {
        let skew = self.opened.skew;
        self.is_open(rule, now) || self.is_open(rule, Now { skew, ..now })
    }
}

impl Calendar {
    /// An ended period is kept for a while, in case the clock steps back into it.
    pub(crate) fn expire(&mut self, &Context { rule, now, .. }: &Context<'_>) {
        let at = now.at - rule.span.min(HOUR);
        self.periods.retain_mut(|period| {
            period.corrected_skew = period.correction(rule, now);
            period.may_be_open(rule, Now { at, ..now })
        });
    }

    pub(crate) fn used(&self, context: &Context<'_>) -> u64 {
        let used = self.counted(context).map(|period| period.used);
        used.max().unwrap_or(0)
    }

    pub(crate) fn wait(&self, context: &Context<'_>, allowed: u64) -> Duration {
        let Context { rule, now, .. } = *context;
        let full = self.counted(context).filter(|period| period.used > allowed);
        let waits = full.map(|period| match period.end(rule, now).since(now.wall()) {
            // Only an unanswered grant keeps it open.
            Duration::ZERO => MILLISECOND,
            wait => wait,
        });
        waits.max().unwrap_or_default()
    }

    pub(crate) fn charge(&mut self, context: &Context<'_>, time: Now, amount: u64) {
        let rule = context.rule;
        for wall in [time.wall(), time.wall() + rule.margin] {
            if (self.periods.iter()).all(|period| period.end(rule, time) <= wall) {
                self.periods.push(PeriodUsage {
                    opened: time,
                    end: period_end(rule, wall),
                    used: 0,
                    corrected_skew: None,
                });
            }
        }
        let counted_at = self.counted_at(context, time);
        for period in &mut self.periods {
            if period.may_be_open(rule, counted_at) {
                period.used = period.used.saturating_add(amount);
            }
        }
        self.last_charged_at = time.at;
    }

    pub(crate) fn refund(&mut self, rule: &Rule, granted: Now, amount: u64) {
        for period in &mut self.periods {
            if period.opened.at <= granted.at && period.may_be_open(rule, granted) {
                period.used = period.used.saturating_sub(amount);
            }
        }
    }

    /// Single grants are not kept, so the total is dated with the last of them.
    pub(crate) fn as_charge(&self, context: &Context<'_>) -> Charge {
        (self.last_charged_at, self.used(context))
    }

    fn counted(&self, context: &Context<'_>) -> impl Iterator<Item = &PeriodUsage> {
        let counted_at = self.counted_at(context, context.now);
        let periods = self.periods.iter();
        periods.filter(move |period| period.is_open(context.rule, counted_at))
    }

    /// A grant that still waits for the journal may land in the next period, which is charged for
    /// it only once it is answered. Until then, the period that has it stays open.
    fn counted_at(&self, context: &Context<'_>, time: Now) -> Now {
        let at = match context.delays.unanswered_since {
            Some(since) if since <= self.last_charged_at => {
                time.at.min(since + context.rule.margin)
            }
            _ => time.at,
        };
        Now { at, ..time }
    }
}
