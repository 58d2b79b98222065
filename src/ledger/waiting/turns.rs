//! The turns that `defer` has given out. They are advice: they hold no call back, and a restart
//! forgets them. A call cannot say which turn was its own, so it takes the first that is due.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::demand::{Id, id, paid_checks};
use super::fair::Tenant;
use crate::ledger::admission::{Candidate, Check};
use crate::ledger::budget::{Budget, Item};
use crate::ledger::time::{Instant, SECOND};

/// A turn that nobody has come for is dropped this long after it was due.
const KEPT_FOR: Duration = SECOND.saturating_mul(2);
/// Past this many, a turn is still given, and is not remembered.
const MOST_TURNS: usize = 1_000_000;

/// A constraint and a tenant.
type LineId = (Id, Id);

#[derive(Default)]
pub(crate) struct Turns {
    /// The cost of each, by its line, the time that it is due, and its number.
    costs: BTreeMap<(LineId, Instant, u64), u64>,
    by_time: BTreeSet<(Instant, LineId, u64)>,
    lines: BTreeMap<LineId, Total>,
    /// Of all lines of a constraint.
    totals: BTreeMap<Id, Total>,
    last_number: u64,
}

#[derive(Clone, Copy, Default)]
struct Total {
    cost: u128,
    weight: f64,
}

/// Where a call that defers stands among those that have turns.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Claim {
    NoTurns,
    HasTurn,
    OthersHaveTurns,
}

fn line_of(check: &Check, tenant: Tenant<'_>) -> LineId {
    (id(&check.constraint), id(tenant.name))
}

impl Turns {
    /// Takes a turn that is due, in each line of the first candidate that has one.
    pub(crate) fn claim(
        &mut self,
        candidates: &[Candidate],
        tenant: Tenant<'_>,
        now: Instant,
    ) -> Claim {
        self.expire(now, Budget::of(Item::Lookup, 16));
        let mut claim = Claim::NoTurns;
        for candidate in candidates.chunks(1) {
            for line in paid_checks(candidate).map(|check| line_of(check, tenant)) {
                let first = self.turns_in(line).next();
                match first {
                    Some((due, number)) if due <= now => {
                        self.remove(line, due, number);
                        claim = Claim::HasTurn;
                    }
                    Some(_) if claim == Claim::NoTurns => claim = Claim::OthersHaveTurns,
                    _ => {}
                }
            }
            if claim == Claim::HasTurn {
                break;
            }
        }
        claim
    }

    /// The cost that goes before a new turn: the tenant's own, and the others' share beside it.
    pub(crate) fn cost_ahead(&self, check: &Check, tenant: Tenant<'_>) -> f64 {
        let line = line_of(check, tenant);
        let own = self.lines.get(&line).copied().unwrap_or_default();
        let all = self.totals.get(&line.0).copied().unwrap_or_default();
        let share = (own.cost + u128::from(check.cost_in_line())) as f64 / tenant.weight;
        let others = ((all.cost - own.cost) as f64).min(share * (all.weight - own.weight));
        own.cost as f64 + others
    }

    pub(crate) fn last_due(&self, check: &Check, tenant: Tenant<'_>) -> Option<Instant> {
        let last = self.turns_in(line_of(check, tenant)).next_back();
        last.map(|(due, _)| due)
    }

    pub(crate) fn give(&mut self, check: &Check, tenant: Tenant<'_>, due: Instant) {
        if self.costs.len() >= MOST_TURNS {
            return;
        }
        let (line, cost) = (line_of(check, tenant), check.cost_in_line());
        self.last_number += 1;
        self.costs.insert((line, due, self.last_number), cost);
        self.by_time.insert((due, line, self.last_number));
        let (own, all) = (
            self.lines.entry(line).or_default(),
            self.totals.entry(line.0).or_default(),
        );
        all.weight += tenant.weight - own.weight;
        own.weight = tenant.weight;
        all.cost += u128::from(cost);
        own.cost += u128::from(cost);
    }

    /// Says whether all that have lapsed are gone.
    pub(crate) fn expire(&mut self, now: Instant, mut budget: Budget) -> bool {
        while let Some(&(due, line, number)) = self
            .by_time
            .first()
            .filter(|(due, ..)| *due + KEPT_FOR <= now)
        {
            if !budget.is_left() {
                return false;
            }
            budget.spend(Item::Lookup, 1);
            self.remove(line, due, number);
        }
        true
    }

    fn turns_in(&self, line: LineId) -> impl DoubleEndedIterator<Item = (Instant, u64)> {
        let all = (self.costs).range((line, Instant::ZERO, 0)..=(line, Instant::NEVER, u64::MAX));
        all.map(|(&(_, due, number), _)| (due, number))
    }

    fn remove(&mut self, line: LineId, due: Instant, number: u64) {
        self.by_time.remove(&(due, line, number));
        let (Some(cost), Some(own), Some(all)) = (
            self.costs.remove(&(line, due, number)),
            self.lines.get_mut(&line),
            self.totals.get_mut(&line.0),
        ) else {
            return;
        };
        own.cost -= u128::from(cost);
        all.cost -= u128::from(cost);
        if own.cost == 0 {
            all.weight -= own.weight;
            self.lines.remove(&line);
        }
        if all.cost == 0 {
            self.totals.remove(&line.0);
        }
    }
}
