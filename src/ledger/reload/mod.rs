//! Putting a policy in force over the history that the state holds, a slice at a time.
//!
//! Accounts change one by one. Each keeps its old limits until its new ones are `backfill`ed.

mod backfill;
mod binding;
mod charges;
mod source;

use std::ops::Bound;
use std::sync::Arc;

use self::binding::{Binding, retire};
use super::accounts::AccountId;
use super::budget::{Budget, Item};
use super::quotas::Quotas;
use crate::config::Policy;

pub struct Reload {
    policy: Arc<Policy>,
    stage: Stage,
    /// The last name that this stage has come to.
    name: String,
    binding: Option<Binding>,
}

/// In this order, a pool's members are providers at every moment.
#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Providers,
    /// New, changed and removed ones.
    Pools,
    /// Those that are removed, or become pools.
    FormerProviders,
    /// Counters from a journal whose account is not in the policy.
    UnusedHistory,
    Done,
}

impl Reload {
    pub fn new(policy: Arc<Policy>) -> Self {
        Self {
            policy,
            stage: Stage::Providers,
            name: String::new(),
            binding: None,
        }
    }

    /// Says whether the policy is wholly in force.
    pub(super) fn step(&mut self, quotas: &mut Quotas, mut budget: Budget) -> bool {
        while budget.is_left() && self.stage != Stage::Done {
            self.binding = match self.binding.take() {
                Some(binding) => binding.step(quotas, &mut budget),
                None => self.next_account(quotas, &mut budget),
            };
            budget.spend(Item::Lookup, 1);
        }
        self.stage == Stage::Done
    }

    fn next_account(&mut self, quotas: &mut Quotas, budget: &mut Budget) -> Option<Binding> {
        let later = (Bound::Excluded(self.name.as_str()), Bound::Unbounded);
        let next = match self.stage {
            Stage::Providers => self
                .policy
                .accounts
                .range::<str, _>(later)
                .next()
                .map(|(name, _)| name.as_str()),
            Stage::UnusedHistory => quotas.state.sets.account_after(&self.name),
            _ => quotas
                .accounts
                .after(&self.name)
                .map(|id| quotas.accounts[id].name.as_str()),
        };
        let Some(name) = next else {
            self.next_stage();
            return None;
        };
        self.name = name.to_owned();
        let wanted = self.policy.accounts.get(&self.name);
        if self.stage == Stage::UnusedHistory {
            if wanted.is_none() {
                let sets = quotas.state.sets.of_account(&self.name).to_vec();
                budget.spend(Item::Decision, sets.len());
                retire(&mut quotas.state, &sets);
            }
            return None;
        }
        let id = quotas.accounts.id(&self.name);
        if self.stage_of(quotas, id) != self.stage {
            return None;
        }
        let account = &quotas.accounts[id];
        match wanted {
            Some(wanted) if !account.is_in_force || account.policy != *wanted => {
                budget.spend(Item::Decision, 1 + wanted.limits.len());
                return Some(Binding::new(quotas, id, wanted.clone()));
            }
            None if account.is_in_force => {
                quotas.accounts.remove(id);
                *quotas.stats.tally(id) = Default::default();
            }
            _ => {}
        }
        None
    }

    fn stage_of(&self, quotas: &Quotas, id: AccountId) -> Stage {
        let account = &quotas.accounts[id];
        match self.policy.accounts.get(&account.name) {
            Some(wanted) if !wanted.is_pool() => Stage::Providers,
            _ if account.is_in_force && !account.policy.is_pool() => Stage::FormerProviders,
            _ => Stage::Pools,
        }
    }

    fn next_stage(&mut self) {
        self.name.clear();
        self.stage = match self.stage {
            Stage::Providers => Stage::Pools,
            Stage::Pools => Stage::FormerProviders,
            Stage::FormerProviders => Stage::UnusedHistory,
            Stage::UnusedHistory | Stage::Done => Stage::Done,
        };
    }
}
