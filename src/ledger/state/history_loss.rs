//! A limit whose earlier usage was lost. It may have been full, so it counts as full.

use std::time::Duration;

use crate::ledger::meter::{Amount, Kind, Rule, period_end};
use crate::ledger::time::{Instant, Now, nanos};

#[derive(Clone, Copy, Debug)]
pub(crate) struct AssumedFull {
    /// No grant before this is on record.
    pub since: Now,
    /// When the last of those would have ceased to count.
    pub until: Instant,
}

impl AssumedFull {
    pub(crate) fn new(since: Now, rule: &Rule, amount: Amount) -> Self {
        let length = match rule.kind {
            Kind::Sliding | Kind::InFlight => rule.span_and_margin(),
            Kind::Bucket => {
                let refill = u128::from(nanos(rule.span)) * u128::from(amount.capacity);
                let refill = refill.div_ceil(amount.rate.max(1).into());
                Duration::from_nanos(refill.try_into().unwrap_or(u64::MAX)) + rule.margin
            }
            Kind::Calendar { .. } => {
                period_end(rule, since.wall() + rule.margin).since(since.wall())
            }
        };
        let until = since.at + length;
        Self { since, until }
    }
}
