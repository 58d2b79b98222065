//! The part of a pacer that is journaled.

use crate::ledger::format::v2;
use crate::ledger::time::Instant;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct LearnedPace {
    /// For a weight of 1. It is 0 until a rate is known.
    pub gap: f64,
    /// The gap at which only the limits hold calls back, or 0 if they have no amounts.
    pub least_gap: f64,
    /// An average of recent calls.
    pub usual_weight: f64,
    /// The provider's window, as configured or as seen.
    pub window: f64,
    /// The gaps of all grants since the pace last changed. Idle time is no test of a pace.
    pub clean: f64,
    pub periods_before_rise: f64,
    /// By what share the pace has just risen, while that is on trial.
    pub rise: f64,
    /// When the next call may go.
    pub next_at: Instant,
    /// When it is forgotten.
    pub until: Instant,
}

impl LearnedPace {
    /// Of the usual weight. 0 until a rate is known.
    pub(crate) fn calls_a_second(&self) -> f64 {
        Some(1.0 / (self.gap * self.usual_weight))
            .filter(|rate| rate.is_finite())
            .unwrap_or(0.0)
    }

    pub(crate) fn into_record(self, account: &str, key: &str) -> v2::Record {
        v2::Record::LearnedPace(v2::LearnedPace {
            account: account.to_owned(),
            key: key.to_owned(),
            gap: self.gap,
            least_gap: self.least_gap,
            usual_weight: self.usual_weight,
            window: self.window,
            clean: self.clean,
            periods_before_rise: self.periods_before_rise,
            rise: self.rise,
            next_at: self.next_at.as_nanos(),
            until: self.until.as_nanos(),
        })
    }
}

impl From<&v2::LearnedPace> for LearnedPace {
    fn from(stored: &v2::LearnedPace) -> Self {
        Self {
            gap: stored.gap,
            least_gap: stored.least_gap,
            usual_weight: stored.usual_weight,
            window: stored.window,
            clean: stored.clean,
            periods_before_rise: stored.periods_before_rise,
            rise: stored.rise,
            next_at: Instant::from_nanos(stored.next_at),
            until: Instant::from_nanos(stored.until),
        }
    }
}
