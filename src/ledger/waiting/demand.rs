//! What a group's waiters want of each constraint, by priority.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

use super::fair::VirtualTime;
use crate::ledger::admission::{Candidate, Check, Constraint};
use crate::ledger::time::Instant;

/// An estimate reads no more priorities than this.
const MOST_PRIORITIES: usize = 16;

/// A hash that stands for labels. A collision can only put calls in another order.
pub(crate) type Id = u64;

pub(crate) fn id(value: impl Hash) -> Id {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}

#[derive(Default)]
pub(crate) struct Demands(BTreeMap<(Id, Reverse<i32>), Demand>);

#[derive(Default)]
pub(crate) struct Demand {
    /// A pool's waiter counts in equal parts on its members.
    pub calls: f64,
    pub cost: f64,
    pub checks: usize,
    /// For `fair_by`: how far service has come.
    pub clock: VirtualTime,
    /// For `fair_by`: the latest that a waiter has been ranked.
    pub last_finish: VirtualTime,
    /// For `fair_by`: until when it counts as what the waiters are short of.
    pub scarce_until: Instant,
}

/// A waiter that is short on a counter does not hold up one that costs nothing there.
pub(crate) fn paid_checks(candidates: &[Candidate]) -> impl Iterator<Item = &Check> + Clone {
    let checks = candidates.iter().flat_map(|candidate| &candidate.checks);
    checks.filter(|check| !check.is_free())
}

impl Demands {
    pub(crate) fn get(&self, constraint: &Constraint, priority: i32) -> Option<&Demand> {
        self.0.get(&(id(constraint), Reverse(priority)))
    }

    pub(crate) fn get_mut(
        &mut self,
        constraint: &Constraint,
        priority: i32,
    ) -> Option<&mut Demand> {
        self.0.get_mut(&(id(constraint), Reverse(priority)))
    }

    /// The cost that waits at higher priorities.
    pub(crate) fn cost_above(&self, constraint: &Constraint, priority: i32) -> f64 {
        let id = id(constraint);
        let higher = self
            .0
            .range((id, Reverse(i32::MAX))..(id, Reverse(priority)));
        higher.take(MOST_PRIORITIES).map(|(_, it)| it.cost).sum()
    }

    pub(crate) fn add(&mut self, candidates: &[Candidate], priority: i32) {
        let part = 1.0 / candidates.len() as f64;
        for check in paid_checks(candidates) {
            let key = (id(&check.constraint), Reverse(priority));
            let demand = self.0.entry(key).or_default();
            demand.checks += 1;
            demand.calls += part;
            demand.cost += part * check.cost_in_line() as f64;
        }
    }

    pub(crate) fn remove(&mut self, candidates: &[Candidate], priority: i32) {
        let part = 1.0 / candidates.len() as f64;
        for check in paid_checks(candidates) {
            let key = (id(&check.constraint), Reverse(priority));
            match self.0.get_mut(&key) {
                Some(demand) if demand.checks > 1 => {
                    demand.checks -= 1;
                    demand.calls -= part;
                    demand.cost -= part * check.cost_in_line() as f64;
                }
                _ => drop(self.0.remove(&key)),
            }
        }
    }

    pub(crate) fn advance_clocks(
        &mut self,
        candidates: &[Candidate],
        priority: i32,
        to: VirtualTime,
        finish: VirtualTime,
    ) {
        for check in paid_checks(candidates) {
            if let Some(demand) = self.get_mut(&check.constraint, priority) {
                demand.clock = demand.clock.max(to);
                demand.last_finish = demand.last_finish.max(finish);
            }
        }
    }
}
