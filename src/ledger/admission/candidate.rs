//! The ways in which a call could be granted, and the constraints on each.

use smallvec::SmallVec;

use crate::config::{Kind, Limit, REQUESTS};
use crate::ledger::accounts::{Account, AccountId, Accounts};
use crate::ledger::call::{Call, CallError, Cost, Invalid, Labels};
use crate::ledger::quotas::Quotas;
use crate::ledger::state::{CounterKey, Recorder, SetId, key};

/// One for a provider; for a pool, one for each member that the cost can fit.
pub(crate) type Candidates = SmallVec<[Candidate; 1]>;

#[derive(Debug)]
pub(crate) struct Candidate {
    pub provider: AccountId,
    pub checks: SmallVec<[Check; 3]>,
}

/// A constraint, as it applies to one call.
#[derive(Debug)]
pub(crate) struct Check {
    pub constraint: Constraint,
    pub account: AccountId,
    /// The limit's position and the call's cost in its unit. Both are 0 for a pause.
    pub position: usize,
    pub cost: u64,
}

/// Something that can hold a call back.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Constraint {
    Pause(AccountId, CounterKey),
    Counter(SetId, CounterKey),
}

impl Candidate {
    /// The counters that a grant charges.
    pub(crate) fn counters(&self) -> impl Iterator<Item = (SetId, &str, &Check)> {
        self.checks
            .iter()
            .filter_map(|check| match &check.constraint {
                Constraint::Counter(set, key) if check.cost > 0 => {
                    Some((*set, key.as_str(), check))
                }
                _ => None,
            })
    }

    fn add_checks(&mut self, id: AccountId, account: &Account, call: &Call) -> Result<(), Invalid> {
        let missing_label = |needed_by: String, label: &str| Invalid::MissingLabel {
            provider: account.name.clone(),
            needed_by,
            label: label.to_owned(),
        };
        let mut add = |constraint, position, cost| {
            self.checks.push(Check {
                constraint,
                account: id,
                position,
                cost,
            });
        };
        let key = key::of(&account.policy.pause_per, &call.labels)
            .map_err(|label| missing_label("pause_per".to_owned(), label))?;
        add(Constraint::Pause(id, key), 0, 0);
        for (position, (limit, set)) in account.limits().enumerate() {
            let key = key_in(limit, &call.labels)
                .map_err(|label| missing_label(format!("limit {:?}", limit.name), label))?;
            let Some(key) = key else { continue };
            let cost = cost_in(limit, &call.cost).ok_or_else(|| Invalid::MissingUnit {
                provider: account.name.clone(),
                limit: limit.name.clone(),
                unit: limit.unit.clone(),
            })?;
            add(Constraint::Counter(set, key), position, cost);
        }
        Ok(())
    }

    fn check_fit(&self, accounts: &Accounts, state: &mut Recorder) -> Result<(), CallError> {
        for (set, key, check) in self.counters().filter(|(.., check)| check.cost > 1) {
            let capacity = state
                .set(set)
                .map_or(u64::MAX, |set| set.amount(key).capacity);
            if check.cost > capacity {
                return Err(CallError::NeverFits {
                    provider: accounts[check.account].name.clone(),
                    limit: check.limit_name(accounts),
                    cost: check.cost,
                    capacity,
                });
            }
        }
        Ok(())
    }
}

impl Check {
    /// A counter on which the call costs nothing. Only a debt holds it back.
    pub(crate) fn is_free(&self) -> bool {
        self.cost == 0 && matches!(self.constraint, Constraint::Counter(..))
    }

    pub(crate) fn limit<'a>(&self, accounts: &'a Accounts) -> Option<&'a Limit> {
        match self.constraint {
            Constraint::Counter(..) => accounts[self.account].policy.limits.get(self.position),
            Constraint::Pause(..) => None,
        }
    }

    /// Empty for a pause.
    pub(crate) fn limit_name(&self, accounts: &Accounts) -> String {
        self.limit(accounts)
            .map(|limit| limit.name.clone())
            .unwrap_or_default()
    }
}

/// Fills `found`, which is too large to move for every call.
pub(crate) fn find_candidates(
    Quotas {
        accounts, state, ..
    }: &mut Quotas,
    target: AccountId,
    call: &Call,
    found: &mut Candidates,
) -> Result<(), CallError> {
    let (pool, providers) = match accounts[target].members.as_slice() {
        [] => (None, std::slice::from_ref(&target)),
        members => (Some(target), members),
    };
    let mut too_small = None;
    for &provider in providers {
        let (position, checks) = (found.len(), SmallVec::new());
        found.push(Candidate { provider, checks });
        let candidate = &mut found[position];
        for id in pool.into_iter().chain([provider]) {
            candidate.add_checks(id, &accounts[id], call)?;
        }
        if let Err(error) = candidate.check_fit(accounts, state) {
            too_small.get_or_insert(error);
            found.pop();
        }
    }
    match too_small {
        Some(error) if found.is_empty() => Err(error),
        _ => Ok(()),
    }
}

/// Which of the limit's counters the labels pick: none if it does not apply to them.
/// Fails with a label that is needed to tell.
#[inline(always)]
pub(crate) fn key_in<'a>(
    limit: &'a Limit,
    labels: &Labels,
) -> Result<Option<CounterKey>, &'a String> {
    let mut applies = true;
    for (name, wanted) in &limit.matches {
        applies &= key::value(name, labels).ok_or(name)? == wanted;
    }
    applies.then(|| key::of(&limit.per, labels)).transpose()
}

pub(crate) fn cost_in(limit: &Limit, cost: &Cost) -> Option<u64> {
    match limit.kind {
        Kind::InFlight { .. } => Some(1),
        _ => cost
            .get(&limit.unit)
            .copied()
            .or((limit.unit == REQUESTS).then_some(1)),
    }
}
