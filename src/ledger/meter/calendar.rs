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
}

impl PeriodUsage {
    /// Whether the wall clock has since gone back by more than a period. One of the two readings
    /// was then wrong, and the period does not count unless the step is undone.
    fn is_far_ahead(&self, rule: &Rule, now: Now) -> bool {
        self.opened.skew > now.skew.saturating_add_unsigned(nanos(rule.span))
    }

    fn is_open(&self, rule: &Rule, now: Now) -> bool {
        self.end > now.wall() && !self.is_far_ahead(rule, now)
    }

    fn is_open_without_steps(&self, at: Instant) -> bool {
        self.end > Now { at, ..self.opened }.wall()
    }

    /// A step of the clock may yet be undone, so the period stays up to date until it has ended
    /// both with the step and without it.
    fn may_be_open(&self, rule: &Rule, now: Now) -> bool {
        self.is_open(rule, now) || self.is_open_without_steps(now.at)
    }
}

impl Calendar {
    /// An ended period is kept for a while, in case the clock steps back into it.
    pub(crate) fn expire(&mut self, &Context { rule, now, .. }: &Context<'_>) {
        self.follow_correction(rule, now);
        let at = now.at - rule.span.min(HOUR);
        (self.periods).retain(|period| period.may_be_open(rule, Now { at, ..now }));
    }

    /// What was granted while the clock was far ahead counts in the true period of the last such
    /// grant. That does not depend on when the step is first seen, so a replay agrees.
    fn follow_correction(&mut self, rule: &Rule, now: Now) {
        let ahead = self.periods.iter().filter(|it| it.is_far_ahead(rule, now));
        let Some(first_at) = ahead.clone().map(|period| period.opened.at).min() else {
            return;
        };
        let last_at = self.last_charged_at;
        let has_last_grant = |period: &PeriodUsage| {
            !period.is_far_ahead(rule, now) && period.is_open_without_steps(last_at)
        };
        if !self.periods.iter().any(has_last_grant) {
            let [opened, last] = [first_at, last_at].map(|at| Now { at, ..now });
            let used = ahead.map(|period| period.used).fold(0, u64::saturating_add);
            let end = period_end(rule, last.wall() + rule.margin);
            self.periods.push(PeriodUsage { opened, end, used });
        }
    }

    pub(crate) fn used(&self, context: &Context<'_>) -> u64 {
        let used = self.counted(context).map(|period| period.used);
        used.max().unwrap_or(0)
    }

    pub(crate) fn wait(&self, context: &Context<'_>, allowed: u64) -> Duration {
        let now = context.now;
        let full = self.counted(context).filter(|period| period.used > allowed);
        let waits = full.map(|period| match period.end.since(now.wall()) {
            // Only an unanswered grant keeps it open.
            Duration::ZERO => MILLISECOND,
            wait => wait,
        });
        waits.max().unwrap_or_default()
    }

    pub(crate) fn charge(&mut self, context: &Context<'_>, time: Now, amount: u64) {
        let rule = context.rule;
        for wall in [time.wall(), time.wall() + rule.margin] {
            let is_past = |it: &PeriodUsage| it.end <= wall || it.is_far_ahead(rule, time);
            if self.periods.iter().all(is_past) {
                self.periods.push(PeriodUsage {
                    opened: time,
                    end: period_end(rule, wall),
                    used: 0,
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
