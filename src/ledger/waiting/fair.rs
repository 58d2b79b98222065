//! `fair_by`, as self-clocked fair queueing.
//!
//! A call takes up some seconds of the limit that tenants are short of. Divided by its tenant's
//! weight, that is its length. It starts at the limit's clock, or after its tenant's other calls,
//! and calls are served in the order in which they finish. A grant moves the clock to its finish,
//! so a tenant that was idle has saved nothing up.

use std::cmp::Reverse;
use std::time::Duration;

use super::demand::{Demands, Id, id, paid_checks};
use super::group::Group;
use super::waiters::Waiter;
use crate::ledger::accounts::{AccountId, Accounts};
use crate::ledger::adapt;
use crate::ledger::admission::{Candidate, Check, Constraint, Held};
use crate::ledger::call::{Call, Reason};
use crate::ledger::quotas::Quotas;
use crate::ledger::state::key;
use crate::ledger::time::{MILLISECOND, SECOND};

/// How long a limit counts as scarce after the last wait for it has ended.
const SCARCE_FOR: Duration = SECOND.saturating_mul(10);

/// Seconds of service for a weight of 1. The bits of a float that is not negative sort as it does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct VirtualTime(u64);

impl VirtualTime {
    pub(crate) const NEVER: Self = Self(f64::INFINITY.to_bits());

    fn after(self, seconds: f64) -> Self {
        Self((f64::from_bits(self.0) + seconds).to_bits())
    }
}

/// Whose call it is. All calls without `fair_by` have one tenant.
#[derive(Clone, Copy)]
pub(crate) struct Tenant<'a> {
    label: &'a str,
    pub name: &'a str,
    pub weight: f64,
}

impl<'a> Tenant<'a> {
    pub(crate) fn of(accounts: &'a Accounts, target: AccountId, call: &'a Call) -> Self {
        let mut policies = accounts.with_members(target).map(|it| &it.policy);
        let found = policies.find_map(|policy| Some((policy.fair_by.as_deref()?, policy)));
        let label = found.map_or("", |(label, _)| label);
        let name = found
            .and_then(|_| key::value(label, &call.labels))
            .unwrap_or_default();
        let weight = found.and_then(|(_, policy)| policy.weights.get(name));
        Self {
            label,
            name,
            weight: weight.copied().unwrap_or(1.0),
        }
    }

    /// Whether other tenants' calls can meet the same constraint.
    fn shares(&self, check: &Check, accounts: &Accounts) -> bool {
        !matches!(check.constraint, Constraint::LabelPause(..))
            && !check.per(accounts).iter().any(|it| it == self.label)
    }
}

/// A call's place among the tenants.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Share {
    /// One tenant's calls of one priority that meet the same constraints.
    pub lane: Id,
    /// One tenant's calls of one priority that are short of the same limit. They follow each other.
    pub series: Id,
    /// A limit of its own holds it, so it takes no place in its series until that ends.
    pub is_set_aside: bool,
    pub clock: VirtualTime,
    pub start: VirtualTime,
    length: f64,
}

impl Share {
    pub(crate) fn new(
        quotas: &mut Quotas,
        group: &Group,
        call: &Call,
        target: AccountId,
        candidates: &[Candidate],
    ) -> Self {
        let Quotas {
            accounts, state, ..
        } = quotas;
        let (tenant, now) = (Tenant::of(accounts, target, call), state.now().at);
        let demand = |check: &Check| group.demands.get(&check.constraint, call.priority);
        // The tenants compete for the scarce limits that the most calls wait for.
        let importance = |check: &Check| {
            let scarce = demand(check).filter(|it| it.scarce_until > now)?;
            let matched = check.limit(accounts).map_or(0, |it| it.matches.len());
            Some((scarce.checks, Reverse(check.per(accounts).len() + matched)))
        };
        let shared = paid_checks(candidates).filter(|check| tenant.shares(check, accounts));
        let most = shared.clone().filter_map(importance).max();
        let checks = Vec::from_iter(shared.filter(|check| importance(check) == most));

        let lengths = checks.iter().filter_map(|check| match &check.constraint {
            Constraint::Counter(set, key) => Some(state.set(*set)?.seconds_taken(
                key,
                check.cost,
                check.terms(accounts),
            )),
            Constraint::Pause(id, key) => adapt::gap_after(&accounts[*id], state, key, call),
            Constraint::LabelPause(..) => None,
        });
        // A daily limit with room to spare must not outweigh the one that will hold the call.
        let seconds = lengths.reduce(if most.is_some() { f64::max } else { f64::min });
        let clocks = checks.iter().filter_map(|check| Some(demand(check)?.clock));
        let clock = clocks.max().unwrap_or_default();
        let series = id((
            call.priority,
            tenant.name,
            checks.first().map(|check| &check.constraint),
        ));
        let lane = paid_checks(candidates).fold(id((call.priority, tenant.name)), |lane, check| {
            id((lane, &check.constraint))
        });
        let last = group.lanes.last_head(series).map(|(finish, _)| finish);
        let mut is_held_by_own = |check: &Check| match &check.constraint {
            Constraint::Counter(set, key) if !key.is_empty() => {
                !checks.iter().any(|it| it.constraint == check.constraint)
                    && (state.set(*set)).is_some_and(|mut it| {
                        !it.wait(key, check.cost, check.terms(accounts)).is_zero()
                    })
            }
            _ => false,
        };
        // A tenant's only call keeps its place, or it would wait for the two limits in turn.
        let is_set_aside = last.is_some()
            && (candidates.iter()).all(|it| it.checks.iter().any(&mut is_held_by_own));
        Self {
            lane,
            series,
            is_set_aside,
            clock,
            start: last.unwrap_or_default().max(clock),
            length: seconds.unwrap_or(MILLISECOND.as_secs_f64()) / tenant.weight,
        }
    }

    /// One that is set aside goes first, so that it is looked at as soon as it is free.
    pub(crate) fn finish(&self) -> VirtualTime {
        match self.is_set_aside {
            true => self.clock,
            false => self.start.after(self.length),
        }
    }
}

/// Notes the limit that holds one of the waiter's candidates the longest.
pub(crate) fn note_scarce(
    demands: &mut Demands,
    quotas: &Quotas,
    waiter: &Waiter,
    candidate: usize,
    held: &Held,
) {
    let of_limits = held.0[candidate]
        .iter()
        .filter(|it| matches!(it.reason, Reason::RateLimit | Reason::InFlight));
    let Some(longest) = of_limits.max_by_key(|it| it.retry_after()) else {
        return;
    };
    let constraint = &waiter.candidates[candidate].checks[longest.check].constraint;
    if let Some(demand) = demands.get_mut(constraint, waiter.call.priority) {
        let now = quotas.state.now().at;
        if demand.scarce_until <= now {
            // Those who wait were ranked by other limits, whose seconds may be far longer.
            demand.clock = demand.clock.max(demand.last_finish);
        }
        demand.scarce_until = demand.scarce_until.max(now + longest.wait + SCARCE_FOR);
    }
}
