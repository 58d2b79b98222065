//! SetLimit and ClearLimit.

use std::time::Duration;

use super::labels::{refuse, within};
use crate::config::{MAX_AMOUNT, MAX_NAME_BYTES};
use crate::ledger::accounts::{Account, AccountId};
use crate::ledger::call::{CallError, Cap, Invalid, Labels, at_most};
use crate::ledger::meter::Amount;
use crate::ledger::quotas::Quotas;
use crate::ledger::state::{CounterKey, OperatorAmount, Recorder, SetId, key};
use crate::ledger::time::Instant;

/// The counter that a command names.
pub(super) struct Counter {
    account: AccountId,
    /// Its limit's.
    position: usize,
    set: SetId,
    key: CounterKey,
}

impl Counter {
    pub(super) fn find(
        account: &Account,
        id: AccountId,
        name: &str,
        labels: &Labels,
    ) -> Result<Self, CallError> {
        at_most("the length of limit", name.len(), MAX_NAME_BYTES)?;
        let (provider, limits) = (&account.name, &account.policy.limits);
        let Some(position) = limits.iter().position(|limit| limit.name == name) else {
            let names = Vec::from_iter(limits.iter().map(|limit| &limit.name));
            return refuse(format!(
                "{provider:?} has no limit {name:?}; its limits are {names:?}"
            ));
        };
        let limit = &limits[position];
        let key = key::of(&limit.per, labels).map_err(|label| Invalid::MissingLabel {
            provider: provider.clone(),
            needed_by: format!("limit {name:?}"),
            label: label.clone(),
        })?;
        if within(&limit.per, &limit.matches, labels).is_none() {
            let (whose, fix) = match &limit.per[..] {
                [] => ("all its calls".to_owned(), "leave the labels out"),
                per => (format!("each {per:?}"), "give just those labels"),
            };
            return refuse(format!(
                "limit {name:?} of {provider:?} has one counter for {whose}, so nothing was done; {fix}"
            ));
        }
        let mut conditions = limit.matches.iter();
        if let Some((label, wanted)) =
            conditions.find(|(label, it)| labels.get(*label).is_some_and(|value| !it.has(value)))
        {
            return refuse(format!(
                "limit {name:?} of {provider:?} counts only calls whose {label:?} is {:?}, so nothing was done",
                wanted.to_string()
            ));
        }
        Ok(Self {
            account: id,
            position,
            set: account.sets[position],
            key,
        })
    }

    pub(super) fn set(
        self,
        quotas: &mut Quotas,
        rate: u64,
        burst: Option<u64>,
        ttl: Option<Duration>,
    ) -> Result<(), CallError> {
        let limit = &quotas.accounts[self.account].policy.limits[self.position];
        let capacity = burst.unwrap_or(limit.capacity_with(rate));
        if burst.is_some() && !limit.is_bucket() {
            return refuse(format!(
                "limit {:?} is no bucket; leave burst out",
                limit.name
            ));
        }
        if rate == 0 || rate.max(capacity) > MAX_AMOUNT {
            return refuse(format!(
                "amount and burst must be from 1 to {MAX_AMOUNT}; to stop a customer's calls, pause them"
            ));
        }
        if let Some(count) = self.count_of_others(&mut quotas.state) {
            quotas.check_cap(Cap::Amounts, count, self.account, Some(self.position))?;
        }
        let amount = OperatorAmount {
            amount: Amount { rate, capacity },
            until: ttl.map_or(Instant::NEVER, |ttl| quotas.state.now().at + ttl),
        };
        quotas
            .state
            .write_v2(&amount.into_record(self.set, &self.key));
        Ok(())
    }

    pub(super) fn clear(self, state: &mut Recorder) {
        if self.count_of_others(state).is_none() {
            state.write_v2(&OperatorAmount::NONE.into_record(self.set, &self.key));
        }
    }

    /// How many of its limit's counters have a set amount, unless it has one itself.
    fn count_of_others(&self, state: &mut Recorder) -> Option<usize> {
        let set = state.set(self.set)?;
        let all = &set.amounts.by_operator;
        all.get(&self.key).is_none().then(|| all.len())
    }
}
