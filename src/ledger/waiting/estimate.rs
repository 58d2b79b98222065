//! How long a call has to wait behind others.

use std::time::Duration;

use super::denial::Asking;
use super::fair::Share;
use super::group::Group;
use super::turns::{LineId, Turns};
use crate::ledger::admission::{Check, Constraint};
use crate::ledger::meter::Spacing;
use crate::ledger::quotas::Quotas;
use crate::ledger::time::Instant;

/// Of the waiters that would go before the call if it asked again.
pub(super) fn cost_waiting(
    group: &Group,
    asking: Asking<'_>,
    check: &Check,
    share: Option<Share>,
) -> f64 {
    let (priority, own) = (asking.call.priority, f64::from(u8::from(asking.is_waiting)));
    let above = group.demands.cost_above(&check.constraint, priority);
    let Some(equals) = group.demands.get(&check.constraint, priority) else {
        return above;
    };
    let part = own / asking.candidates.len() as f64;
    let calls = equals.calls - part;
    // Lanes take turns, so each has one call go for each in this one's lane, and one more.
    let most_calls = share.map_or(calls, |share| {
        let length = group.lanes.length(share.lane) as f64;
        (length - own + 1.0) * group.lanes.count() as f64 - length.min(1.0)
    });
    let cost = equals.cost - part * check.cost_in_line() as f64;
    above + cost * (most_calls / calls).min(1.0)
}

/// How long until the call fits, if the cost `ahead` goes first, and none of it before `first_at`.
pub(super) fn wait_behind(
    quotas: &mut Quotas,
    check: &Check,
    ahead: f64,
    first_at: Instant,
    spacing: Spacing,
) -> Duration {
    let Quotas {
        accounts, state, ..
    } = quotas;
    let (ahead, now) = (ahead.round() as u64, state.now());
    let wait = match &check.constraint {
        _ if ahead == 0 || !check.is_rate(accounts) => None,
        Constraint::Counter(set, key) => state.set(*set).map(|mut counters| {
            let terms = check.terms(accounts);
            let projection = counters.projection(key, terms, spacing);
            projection.wait(ahead, check.cost, |cost| {
                counters.wait(key, cost, terms).max(now.until(first_at))
            })
        }),
        Constraint::Pause(id, key) => state.pacer(&accounts[*id].name, key).map(|pacer| {
            let gap = pacer.learned.gap * pacer.learned.usual_weight;
            now.until(pacer.learned.next_at.max(now.at) + spacing.repeat(gap, ahead as f64))
        }),
        Constraint::LabelPause(..) => None,
    };
    wait.unwrap_or_default()
}

/// How long until a new turn in the line, which comes after the cost that is `waiting`.
pub(super) fn wait_for_turn(
    quotas: &mut Quotas,
    check: &Check,
    waiting: f64,
    turns: &Turns,
    (line, weight): (LineId, f64),
    spacing: Spacing,
) -> Duration {
    let (given, now) = (
        turns.cost_ahead(line, weight, check.cost_in_line()),
        quotas.state.now(),
    );
    if given == 0.0 {
        return Duration::ZERO;
    }
    let mut at = now.at + wait_behind(quotas, check, waiting + given, now.at, spacing);
    if let Constraint::Counter(set, key) = &check.constraint
        && let Some(mut counters) = quotas.state.set(*set)
    {
        let projection = counters.projection(key, check.terms(&quotas.accounts), spacing);
        // Tenants' turns overlap, since none is ever moved. So their sum may reach past them all.
        if let Some((last, gap)) = turns.last_shared(line).zip(projection.mean_gap(check.cost)) {
            at = at.min(last + gap);
        }
        // Another limit may have put the line's turns later than this one would have.
        if let Some((cost, length)) = projection.distance(check.cost) {
            at = at.max(
                turns
                    .time_before(line, cost)
                    .map_or(at, |before| before + length),
            );
        }
    }
    now.until(at.max(turns.time_before(line, 0).unwrap_or_default()))
}
