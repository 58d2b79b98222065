//! Even spacing: each cost is followed by its share of the window.

use std::time::Duration;

use super::context::Context;
use super::period::window_at;
use crate::ledger::time::{Instant, nanos};

/// A grant that comes this little after its time does not put off the next, or timers that wake
/// late would cost a part of the rate.
const CATCH_UP: Duration = Duration::from_millis(10);

/// Where the gap of a grant made `now` starts, if it was `due` then.
pub(crate) fn gap_start(due: Instant, now: Instant) -> Instant {
    if now <= due + CATCH_UP { due } else { now }
}

/// A reported cost can be above the capacity. That debt is the meter's to hold.
pub(crate) fn gap(context: &Context<'_>, cost: u64) -> Duration {
    let cost = cost.min(context.amount.capacity);
    let window = nanos(window_at(context.rule, context.now.wall()));
    let gap = (u128::from(cost) * u128::from(window)).div_ceil(context.amount.rate.max(1).into());
    Duration::from_nanos(gap.try_into().unwrap_or(u64::MAX))
}
