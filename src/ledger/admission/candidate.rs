//! The ways in which a call could be granted, and the constraints on each.

use smallvec::SmallVec;

use super::check::{Check, Constraint, missing_label};
use crate::config::Reserve;
use crate::ledger::accounts::{Account, AccountId, Accounts};
use crate::ledger::call::{Call, CallError, Invalid, Labels};
use crate::ledger::quotas::Quotas;
use crate::ledger::state::{CounterKey, Recorder, SetId, key};

/// One for a provider; for a pool, one for each member that can take the call.
pub(crate) type Candidates = SmallVec<[Candidate; 1]>;

#[derive(Debug)]
pub(crate) struct Candidate {
    pub provider: AccountId,
    pub checks: SmallVec<[Check; 3]>,
}

impl Candidate {
    /// The counters that a grant charges.
    pub(crate) fn counters(&self) -> impl Iterator<Item = (SetId, &str, &Check)> {
        self.checks.iter().filter_map(Check::charged_counter)
    }

    fn add_checks(
        &mut self,
        id: AccountId,
        account: &Account,
        state: &Recorder,
        call: &Call,
    ) -> Result<(), Invalid> {
        let scope = match scope_of(account, &call.labels) {
            Err(_) if !account.policy.enforce => CounterKey::new(),
            scope => scope?,
        };
        self.checks
            .push(Check::of_pause(id, Constraint::Pause(id, scope)));
        if let Some(pauses) = state.pauses.get(&account.name) {
            let keys = pauses.label_keys(&call.labels);
            self.checks
                .extend(keys.map(|key| Check::of_pause(id, Constraint::LabelPause(id, key))));
        }
        for (position, limit) in account.policy.limits.iter().enumerate() {
            if limit.enforce
                && let Some(check) = Check::of_limit(id, account, position, call)?
            {
                self.checks.push(check);
            }
        }
        Ok(())
    }

    /// Whether each counter is large enough for the call, when it is empty.
    pub(crate) fn check_fit(
        &self,
        accounts: &Accounts,
        state: &mut Recorder,
    ) -> Result<(), CallError> {
        for (set, key, check) in self.counters().filter(|(.., check)| check.cost > 1) {
            let terms = check.terms(accounts);
            let capacity = state
                .set(set)
                .map_or(u64::MAX, |set| set.capacity(key, terms));
            if check.cost > capacity {
                return Err(CallError::NeverFits {
                    provider: accounts[check.account].name.clone(),
                    limit: check.limit_name(accounts),
                    cost: check.cost,
                    capacity,
                    has_reserve: terms.reserve != Reserve::NONE,
                });
            }
        }
        Ok(())
    }

    /// A bucket refills at the rate of its latest call, granted or not. So a customer whose plan
    /// has changed does not wait at the old rate.
    #[inline(never)]
    fn follow_overrides(&self, accounts: &Accounts, state: &mut Recorder) {
        for (set, key, check) in self.counters() {
            let overridden = check.terms(accounts).overridden;
            if check
                .limit(accounts)
                .is_some_and(|it| it.is_bucket() || it.pace)
                && state.set(set).is_some_and(|mut set| set.get(key).is_some())
            {
                state.follow_override(set, key, overridden);
            }
        }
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
    let mut passed_over = None;
    for &provider in providers {
        let (position, checks) = (found.len(), SmallVec::new());
        found.push(Candidate { provider, checks });
        let candidate = &mut found[position];
        let added = (pool.into_iter().chain([provider]))
            .try_for_each(|id| candidate.add_checks(id, &accounts[id], state, call));
        let fit = match added {
            Ok(()) => candidate.check_fit(accounts, state),
            // Another member may have that value.
            Err(error @ Invalid::UndeclaredValue { .. }) => Err(error.into()),
            Err(error) => return Err(error.into()),
        };
        if let Err(error) = fit {
            passed_over.get_or_insert(error);
            found.pop();
        }
    }
    for candidate in found.iter() {
        if candidate
            .checks
            .iter()
            .any(|check| check.may_change_override(state))
        {
            candidate.follow_overrides(accounts, state);
        }
    }
    match passed_over {
        Some(error) if found.is_empty() => Err(error),
        _ => Ok(()),
    }
}

/// The key of the call's pause scope. Fails unless its labels are what the account itself asks for.
#[inline(always)]
pub(super) fn scope_of(account: &Account, labels: &Labels) -> Result<CounterKey, Invalid> {
    account.check_values(labels)?;
    if let Some(label) = &account.policy.fair_by
        && key::value(label, labels).is_none()
    {
        return Err(missing_label(account, "fair_by".to_owned(), label));
    }
    key::of(&account.policy.pause_per, labels)
        .map_err(|label| missing_label(account, "pause_per".to_owned(), label))
}
