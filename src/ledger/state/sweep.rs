//! Drops what has expired, a slice at a time.

use std::ops::Bound;

use super::by_key::Walk;
use super::durable::DurableState;
use super::key::CounterKey;
use super::recorder::Recorder;
use super::scan::Scan;
use crate::ledger::budget::{Budget, Item};
use crate::ledger::format::v1::SetId;
use crate::ledger::time::Now;

#[derive(Debug, Default)]
pub struct Sweep {
    keeps_sets: bool,
    /// The set that is being swept, or the least id that the next can have.
    set: SetId,
    walk: Walk,
    last_amount: Option<CounterKey>,
    operator_amounts: Walk,
    /// The last account whose pauses were swept, and how far the next has come.
    account: String,
    scans: [Scan; 3],
    /// And whose pacers were.
    paced_account: String,
}

impl Recorder {
    /// Says whether the sweep is done.
    pub(crate) fn sweep(&mut self, sweep: &mut Sweep, budget: Budget) -> bool {
        sweep.step(&mut self.state, self.now, budget)
    }
}

impl Sweep {
    pub(super) fn keeping_sets() -> Self {
        Self {
            keeps_sets: true,
            ..Self::default()
        }
    }

    pub(super) fn step(&mut self, state: &mut DurableState, now: Now, mut budget: Budget) -> bool {
        while budget.is_left() {
            budget.spend(Item::Lookup, 1);
            let has_found = state.requests.expire_one(now)
                || state.settled.expire_one(now)
                || self.next_counter(state, now)
                || self.next_pauses(state, now, &mut budget)
                || self.next_pacers(state, now, &mut budget);
            if !has_found {
                state.requests.shrink_if_empty();
                return true;
            }
        }
        false
    }

    fn next_counter(&mut self, state: &mut DurableState, now: Now) -> bool {
        let Some(id) = state
            .sets
            .ids_from(self.set)
            .next()
            .filter(|id| *id < SetId::MAX)
        else {
            return false;
        };
        if let Some(mut set) = state.set_at(id, now)
            && !set.sweep_next(&mut self.walk)
            && !set.sweep_next_amount(&mut self.last_amount)
            && !set.sweep_next_operator_amount(&mut self.operator_amounts)
        {
            if set.has_expired() && !self.keeps_sets {
                state.sets.remove(id);
            }
            (self.set, self.walk, self.last_amount) = (id + 1, Walk::default(), None);
            self.operator_amounts = Walk::default();
        }
        true
    }

    fn next_pauses(&mut self, state: &mut DurableState, now: Now, budget: &mut Budget) -> bool {
        let later = (Bound::Excluded(self.account.as_str()), Bound::Unbounded);
        let Some((account, pauses)) = state.pauses.range_mut::<str, _>(later).next() else {
            return false;
        };
        if pauses.expire(&mut self.scans, now, budget) {
            self.account.clone_from(account);
            self.scans = Default::default();
            if pauses.by_operator <= now.at && pauses.scope_count() == 0 {
                state.pauses.remove(&self.account);
            }
        }
        true
    }

    fn next_pacers(&mut self, state: &mut DurableState, now: Now, budget: &mut Budget) -> bool {
        let later = (
            Bound::Excluded(self.paced_account.as_str()),
            Bound::Unbounded,
        );
        let Some((account, pacers)) = state.pacers.range_mut::<str, _>(later).next() else {
            return false;
        };
        self.paced_account.clone_from(account);
        budget.spend(Item::LogEntry, pacers.len());
        pacers.retain(|_, pacer| pacer.learned.until > now.at);
        if pacers.is_empty() {
            state.pacers.remove(&self.paced_account);
        }
        true
    }
}
