//! How long a denied call is told to wait: behind the waiters, and with `defer` behind the turns.

use std::time::Duration;

use super::fair::{Share, Tenant};
use super::group::Group;
use super::schedule::Schedule;
use super::turns::{Claim, Turns};
use crate::ledger::accounts::AccountId;
use crate::ledger::admission::{Candidate, Check, Constraint, Held};
use crate::ledger::call::{Call, Denial, Reason};
use crate::ledger::meter::{Spacing, slack};
use crate::ledger::quotas::Quotas;

/// A call that came for its turn, and has no longer than this to wait, keeps its place.
const SHORT_WAIT: Duration = Duration::from_millis(250);

/// A call that is being denied.
#[derive(Clone, Copy)]
pub(crate) struct Denied<'a> {
    pub call: &'a Call,
    pub target: AccountId,
    pub candidates: &'a [Candidate],
    pub claim: Claim,
    /// Whether it is still counted among the waiters.
    pub is_waiting: bool,
}

#[inline]
pub(super) fn denial(
    quotas: &mut Quotas,
    groups: &Schedule,
    turns: &mut Turns,
    denied: Denied<'_>,
    mut held: Held,
) -> Denial {
    if denied.call.defer || !groups.is_empty() {
        lengthen(quotas, groups, turns, denied, &mut held);
    }
    if denied.call.defer {
        give_turn(quotas, turns, denied, &held);
    }
    held.denial(&quotas.accounts, denied.candidates)
}

#[inline(never)]
fn lengthen(
    quotas: &mut Quotas,
    groups: &Schedule,
    turns: &Turns,
    denied: Denied<'_>,
    held: &mut Held,
) {
    let Denied {
        call,
        target,
        candidates,
        ..
    } = denied;
    let keeps_place =
        denied.claim == Claim::HasTurn && held.binding().1.retry_after() <= SHORT_WAIT;
    let (group_id, now) = (quotas.accounts.group(target), quotas.state.now());
    let group = groups.get(group_id);
    let fair_group = group.filter(|_| quotas.accounts.is_fair(group_id));
    let share = fair_group.map(|group| Share::new(quotas, group, call, target, candidates));
    for (position, candidate) in candidates.iter().enumerate() {
        for (at, check) in candidate
            .checks
            .iter()
            .enumerate()
            .filter(|(_, it)| !it.is_free())
        {
            let mut ahead = 0.0;
            if let Some(group) = group
                && let Some(first_at) = group
                    .queue
                    .blocked_for_priority(&check.constraint, call.priority)
            {
                ahead = cost_waiting(group, denied, check, share);
                let wait = wait_behind(quotas, check, ahead, now.until(first_at), Spacing::Exact);
                // By then they have all gone, with a grant or without.
                held.lengthen(position, at, wait.min(now.until(group.last_deadline())));
            }
            if call.defer && !keeps_place {
                let tenant = Tenant::of(&quotas.accounts, target, call);
                let (given, last) = (
                    turns.cost_ahead(check, tenant),
                    turns.last_due(check, tenant),
                );
                if given > 0.0 {
                    let wait =
                        wait_behind(quotas, check, ahead + given, Duration::ZERO, Spacing::Slack);
                    held.lengthen(
                        position,
                        at,
                        wait.max(last.map_or(Duration::ZERO, |last| now.until(last))),
                    );
                }
            }
        }
    }
}

/// A call that waits for its own counter takes no turn on one that others share.
fn give_turn(
    Quotas {
        accounts, state, ..
    }: &Quotas,
    turns: &mut Turns,
    denied: Denied<'_>,
    held: &Held,
) {
    let (position, obstacle) = held.binding();
    let checks = &denied.candidates[position].checks;
    let binding = &checks[obstacle.check];
    if !matches!(obstacle.reason, Reason::RateLimit | Reason::Queued) {
        return;
    }
    // Timers may also fire a little early.
    let due = state.now().at + obstacle.wait - slack(obstacle.wait);
    let tenant = Tenant::of(accounts, denied.target, denied.call);
    for check in checks
        .iter()
        .filter(|check| check.is_rate(accounts) && !check.is_free())
    {
        if (binding.per(accounts).iter()).all(|label| check.per(accounts).contains(label)) {
            turns.give(check, tenant, due);
        }
    }
}

/// Of the waiters that would go before the call if it asked again.
fn cost_waiting(group: &Group, denied: Denied<'_>, check: &Check, share: Option<Share>) -> f64 {
    let priority = denied.call.priority;
    let equals = group
        .demands
        .get(&check.constraint, priority)
        .map_or(0.0, |demand| {
            let own = usize::from(denied.is_waiting);
            let part = own as f64 / denied.candidates.len() as f64;
            let (calls, cost) = (
                demand.calls - part,
                demand.cost - part * check.cost_in_line() as f64,
            );
            // Lanes take turns, so each has as many calls go as this one's own lane has, and one more.
            let most_calls = share.map_or(calls, |share| {
                let length = group.lanes.length(share.lane);
                ((length + 1).saturating_sub(own) * group.lanes.count() - usize::from(length > 0))
                    as f64
            });
            if most_calls < calls {
                cost * most_calls / calls
            } else {
                cost
            }
        });
    equals + group.demands.cost_above(&check.constraint, priority)
}

/// How long until the call fits, if `ahead` goes first, and none of it within `first_wait`.
fn wait_behind(
    Quotas {
        accounts, state, ..
    }: &mut Quotas,
    check: &Check,
    ahead: f64,
    first_wait: Duration,
    spacing: Spacing,
) -> Duration {
    let (ahead, now) = (ahead.round() as u64, state.now());
    let wait = match &check.constraint {
        _ if ahead == 0 || !check.is_rate(accounts) => None,
        Constraint::Counter(set, key) => state.set(*set).map(|mut counters| {
            counters.wait_behind(
                key,
                (ahead, first_wait),
                check.cost,
                check.terms(accounts),
                spacing,
            )
        }),
        Constraint::Pause(id, key) => state.pacer(&accounts[*id].name, key).map(|pacer| {
            let gap = pacer.learned.gap * pacer.learned.usual_weight;
            now.until(pacer.learned.next_at)
                .saturating_add(spacing.repeat(gap, ahead))
        }),
        Constraint::LabelPause(..) => None,
    };
    wait.unwrap_or_default()
}
