//! When a cost will fit that has others ahead of it, each granted as soon as it fits.

use std::time::Duration;

use super::period::{period_end, window_at};
use super::rule::{Amount, Kind, Rule};
use crate::ledger::time::Now;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Spacing {
    Exact,
    /// Callers that come back by their own timers are a little late, and each delays the next.
    Slack,
}

pub(crate) fn slack(length: Duration) -> Duration {
    (length / 50).min(Duration::from_millis(50))
}

fn duration(seconds: f64) -> Duration {
    Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX)
}

impl Spacing {
    pub(crate) fn repeat(self, seconds: f64, times: u64) -> Duration {
        let slack = match self {
            Self::Exact => 0.0,
            Self::Slack => slack(duration(seconds)).as_secs_f64(),
        };
        duration((seconds + slack) * times as f64)
    }
}

/// One counter, as a call sees it.
pub(crate) struct Projection<'a> {
    pub rule: &'a Rule,
    /// The capacity is what the call may fill.
    pub amount: Amount,
    pub used: u64,
    pub now: Now,
    pub spacing: Spacing,
}

impl Projection<'_> {
    /// `wait` tells when a cost within the capacity fits. It is exact when all costs are equal.
    pub(crate) fn wait(
        &self,
        ahead: u64,
        cost: u64,
        mut wait: impl FnMut(u64) -> Duration,
    ) -> Duration {
        let Self {
            rule, spacing, now, ..
        } = *self;
        let (total, capacity) = (ahead.saturating_add(cost), self.amount.capacity.max(1));
        let window = window_at(rule, now.wall()).as_secs_f64();
        let gap = window * cost as f64 / self.amount.rate.max(1) as f64;
        // In calls of this one's cost, for which the slack is meant.
        let gaps = |gap: f64, units: u64| {
            spacing.repeat(gap, 1).as_secs_f64() * units as f64 / cost as f64
        };
        // Room that is too small for a call goes unused.
        let filled = (capacity - capacity % cost).max(1);
        let (first, rest) = match rule.kind {
            Kind::InFlight => return Duration::ZERO,
            Kind::Sliding => {
                let (rounds, round) = ((total - 1) / filled, rule.span_and_margin().as_secs_f64());
                (wait(total - rounds * filled), spacing.repeat(round, rounds))
            }
            Kind::Bucket if total <= capacity => (wait(total), Duration::ZERO),
            Kind::Bucket => {
                // A charge is refilled a margin after its grant, which slows a small bucket.
                let gap = gap.max((gap + rule.margin.as_secs_f64()) * cost as f64 / filled as f64);
                (wait(capacity), duration(gaps(gap, total - capacity)))
            }
            Kind::Calendar(_) => match total.saturating_sub(capacity.saturating_sub(self.used)) {
                0 => (Duration::ZERO, Duration::ZERO),
                later => (
                    period_end(rule, now.wall()).since(now.wall()),
                    Spacing::Exact.repeat(window, (later - 1) / filled),
                ),
            },
        };
        let paced = rule
            .is_paced
            .then(|| wait(1).saturating_add(duration(gaps(gap, ahead))));
        first.saturating_add(rest).max(paced.unwrap_or_default())
    }
}
