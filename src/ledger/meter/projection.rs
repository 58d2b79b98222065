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
    pub(crate) fn repeat(self, seconds: f64, times: f64) -> Duration {
        let slack = match self {
            Self::Exact => 0.0,
            Self::Slack => slack(duration(seconds)).as_secs_f64(),
        };
        duration((seconds + slack) * times)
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
        let Self { rule, now, .. } = *self;
        let (total, capacity, filled) = (
            ahead.saturating_add(cost),
            self.amount.capacity,
            self.filled(cost),
        );
        let (first, rest) = match rule.kind {
            Kind::InFlight => return Duration::ZERO,
            Kind::Sliding => {
                let rounds = (total - 1) / filled;
                (wait(total - rounds * filled), self.windows(rounds))
            }
            Kind::Bucket if total <= capacity => (wait(total), Duration::ZERO),
            Kind::Bucket => (wait(capacity), self.refill(total - capacity, cost)),
            Kind::Calendar(_) => match total.saturating_sub(capacity.saturating_sub(self.used)) {
                0 => (Duration::ZERO, Duration::ZERO),
                later => (
                    period_end(rule, now.wall()).since(now.wall()),
                    Spacing::Exact.repeat(self.window(), ((later - 1) / filled) as f64),
                ),
            },
        };
        let paced = rule
            .is_paced
            .then(|| wait(1).saturating_add(self.gaps(ahead, cost)));
        first.saturating_add(rest).max(paced.unwrap_or_default())
    }

    /// A call must come this long after any grant which, with the later ones, costs more than this.
    pub(crate) fn distance(&self, cost: u64) -> Option<(u64, Duration)> {
        let rest = self.amount.capacity.saturating_sub(cost);
        match self.rule.kind {
            _ if self.rule.is_paced => Some((0, self.gaps(cost, cost))),
            Kind::Sliding => Some((rest, self.windows(1))),
            Kind::Bucket => Some((rest, self.refill(self.filled(cost), cost))),
            Kind::Calendar(_) | Kind::InFlight => None,
        }
    }

    /// Between calls of this cost that go evenly, at the full rate.
    pub(crate) fn mean_gap(&self, cost: u64) -> Option<Duration> {
        let calls = self.filled(cost) as f64 / cost.max(1) as f64;
        match self.rule.kind {
            Kind::Sliding => Some(duration(self.windows(1).as_secs_f64() / calls)),
            Kind::Bucket => Some(self.refill(cost, cost)),
            Kind::Calendar(_) | Kind::InFlight => None,
        }
    }

    /// Room that is too small for a call of this cost goes unused.
    fn filled(&self, cost: u64) -> u64 {
        (self.amount.capacity - self.amount.capacity % cost.max(1)).max(1)
    }

    fn window(&self) -> f64 {
        window_at(self.rule, self.now.wall()).as_secs_f64()
    }

    fn gap(&self, cost: u64) -> f64 {
        self.window() * cost as f64 / self.amount.rate.max(1) as f64
    }

    fn windows(&self, count: u64) -> Duration {
        (self.spacing).repeat(self.rule.span_and_margin().as_secs_f64(), count as f64)
    }

    /// For so many units, in calls of this cost.
    fn gaps(&self, units: u64, cost: u64) -> Duration {
        self.spacing
            .repeat(self.gap(cost), units as f64 / cost as f64)
    }

    /// A charge is refilled a margin after its grant, which slows a small bucket.
    fn refill(&self, units: u64, cost: u64) -> Duration {
        let (gap, calls) = (self.gap(cost), self.filled(cost) as f64 / cost as f64);
        let gap = gap.max((gap + self.rule.margin.as_secs_f64()) / calls);
        self.spacing.repeat(gap, units as f64 / cost as f64)
    }
}
