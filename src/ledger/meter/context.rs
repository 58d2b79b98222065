//! What a meter is read against.

use std::time::Duration;

use super::delays::Delays;
use super::rule::{Amount, Rule};
use crate::ledger::time::{Instant, Now};

#[derive(Clone, Copy)]
pub(crate) struct Context<'a> {
    pub rule: &'a Rule,
    pub amount: Amount,
    /// Whether the amount is this counter's own, which no reload has changed.
    pub is_own_amount: bool,
    /// Oldest first.
    pub earlier_refills: &'a [EarlierRefill],
    pub now: Now,
    pub delays: &'a Delays,
}

/// How a bucket refilled before a reload. Each counter catches up when it is next used, so that
/// the reload need not visit them all.
#[derive(Clone, Copy, Debug)]
pub(crate) struct EarlierRefill {
    pub until: Now,
    pub amount: Amount,
    pub margin: Duration,
}

impl Context<'_> {
    /// When a grant decided at `decided` got its answer. Its window and margin start then.
    pub(super) fn answered_at(&self, decided: Instant) -> Instant {
        self.delays.answered_at(decided, self.now.at)
    }

    /// The latest decision whose answer is at least `age` old.
    pub(super) fn last_older_than(&self, age: Duration) -> Instant {
        self.delays.last_answered_by(self.now.at - age, self.now.at)
    }
}
