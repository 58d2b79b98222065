//! A counter's amount, as the provider's `limit_header` states it.

use std::time::Duration;

use super::received::Received;
use super::response::Signal;
use crate::config::MAX_AMOUNT;
use crate::ledger::adapt;
use crate::ledger::call::Caps;
use crate::ledger::meter::Amount;
use crate::ledger::state::{CounterAmount, Recorder, SetId, Stated};
use crate::ledger::time::{DAY, Instant};

/// How long an idle counter's amount is kept, at least.
const KEPT_FOR: Duration = DAY.saturating_mul(7);

/// Says whether a response that should have stated the amount has left it unknown.
pub(super) fn follow(
    state: &mut Recorder,
    caps: &Caps,
    report: &Received<'_>,
    (set, key): (SetId, &str),
    header: Option<u64>,
) -> bool {
    let (now, grant) = (state.now().at, report.serial().unwrap_or(state.next_grant));
    let Some(counters) = state.set(set) else {
        return false;
    };
    let (before, configured) = (
        counters.amounts.by_header.get(key).copied(),
        counters.definition.amount,
    );
    let is_awaited = before.is_some_and(|it| it.stated == Stated::Awaited);
    let is_success = report.meaning.signal == Signal::Success;
    let (stated, until) = match (header, before) {
        (_, None) if counters.amounts.by_header.len() >= caps.counters => return false,
        // Responses arrive out of order.
        (_, Some(it)) if it.amount().is_some() && grant < it.grant => return false,
        (Some(capacity), _) => (
            Stated::Amount(scale(configured, capacity)),
            now + 2 * KEPT_FOR,
        ),
        (None, _) if is_awaited && is_success => (Stated::Nothing, now + 2 * KEPT_FOR),
        // The awaited call has failed, so the next may go.
        (None, Some(it)) if is_awaited && it.grant == grant && report.is_final => {
            (it.stated, Instant::ZERO)
        }
        (None, _) => return false,
    };
    let is_same = before.is_some_and(|it| it.stated == stated);
    if !is_same || before.is_some_and(|it| it.until < now + KEPT_FOR) {
        state.write_v2(
            &CounterAmount {
                stated,
                grant,
                until,
            }
            .into_record(set, key),
        );
    }
    if !is_same
        && header.is_some()
        && let Some(scope) = report.scope
    {
        adapt::forget(state, &report.account.name, scope);
    }
    stated == Stated::Nothing
}

/// A bucket's header gives its size, and its rate keeps the configured ratio to that.
fn scale(configured: Amount, capacity: u64) -> Amount {
    let capacity = capacity.min(MAX_AMOUNT);
    let rate =
        u128::from(configured.rate) * u128::from(capacity) / u128::from(configured.capacity.max(1));
    Amount {
        rate: rate.clamp(1, MAX_AMOUNT.into()) as u64,
        capacity,
    }
}
