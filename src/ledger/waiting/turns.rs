//! The turns that `defer` has given out. They are advice: they hold no call back, and a restart
//! forgets them. A call cannot say which turn was its own, so it takes the first that is due.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use super::demand::Id;
use crate::ledger::budget::{Budget, Item};
use crate::ledger::meter::slack;
use crate::ledger::time::{Instant, SECOND};

/// A turn that nobody has come for is dropped this long after its time.
const KEPT_FOR: Duration = SECOND.saturating_mul(2);
/// Past this many, a turn is still given, and is not remembered. A line may have no more than
/// are left for the others.
const MOST_TURNS: usize = 1_000_000;

/// What the turns are for, and whose they are.
pub(crate) type LineId = (Id, Id);

#[derive(Default)]
pub(crate) struct Turns {
    lines: BTreeMap<LineId, Line>,
    /// With the time of each line's first turn.
    by_time: BTreeSet<(Instant, LineId)>,
    /// Of all tenants' lines.
    totals: BTreeMap<Id, Total>,
    count: usize,
}

#[derive(Default)]
struct Line {
    turns: VecDeque<Turn>,
    weight: f64,
}

#[derive(Clone, Copy)]
struct Turn {
    at: Instant,
    /// A little before `at`, since timers may also fire early.
    due: Instant,
    /// It covers this part of its line's running total of cost.
    start: i128,
    end: i128,
}

#[derive(Clone, Copy, Default)]
struct Total {
    cost: i128,
    weight: f64,
    /// The latest turn, and its tenant.
    last: (Instant, Id),
}

impl Line {
    fn cost(&self) -> i128 {
        (self.turns.front().zip(self.turns.back()))
            .map_or(0, |(first, last)| last.end - first.start)
    }
}

impl Turns {
    pub(crate) fn has(&self, id: LineId) -> bool {
        self.lines.contains_key(&id)
    }

    /// Says whether the line had a turn that is due.
    pub(crate) fn take_due(&mut self, id: LineId, now: Instant) -> bool {
        self.expire(now, Budget::of(Item::Lookup, 4));
        let first = self.lines.get(&id).and_then(|line| line.turns.front());
        let is_due = first.is_some_and(|first| first.due <= now);
        if is_due {
            self.change(id, |line| _ = line.turns.pop_front());
        }
        is_due
    }

    /// The cost that goes before a new turn: the tenant's own, and the others' share beside it.
    pub(crate) fn cost_ahead(&self, id: LineId, weight: f64, cost: u64) -> f64 {
        let (own, own_weight) = self
            .lines
            .get(&id)
            .map_or((0, 0.0), |it| (it.cost(), it.weight));
        // Once the others' turns are over, it has the limit to itself.
        let all = self
            .totals
            .get(&id.0)
            .filter(|all| own == 0 || all.last.1 != id.1);
        let share = (own + i128::from(cost)) as f64 / weight;
        let others =
            all.map(|all| ((all.cost - own) as f64).min(share * (all.weight - own_weight)));
        own as f64 + others.unwrap_or(0.0)
    }

    /// The last turn of all, if other tenants have turns too.
    pub(crate) fn last_shared(&self, id: LineId) -> Option<Instant> {
        let own = self.lines.get(&id).map_or(0, Line::cost);
        let all = self.totals.get(&id.0).filter(|all| all.cost > own)?;
        Some(all.last.0)
    }

    /// The time of the line's latest turn that, with those after it, costs more than `cost`.
    pub(crate) fn time_before(&self, id: LineId, cost: u64) -> Option<Instant> {
        let turns = &self.lines.get(&id)?.turns;
        let start = turns.back()?.end - i128::from(cost);
        let count = turns.partition_point(|turn| turn.start < start);
        Some(turns.get(count.checked_sub(1)?)?.at)
    }

    /// A turn before the line's last is that of a call which keeps its place.
    pub(crate) fn give(
        &mut self,
        (id, weight): (LineId, f64),
        cost: u64,
        now: Instant,
        wait: Duration,
    ) {
        let (at, cost) = (now + wait, i128::from(cost));
        let turn = |start| Turn {
            at,
            due: at - slack(wait),
            start,
            end: start + cost,
        };
        let own = self.lines.get(&id).map_or(0, |line| line.turns.len());
        if self.count + own < MOST_TURNS {
            self.change(id, |line| {
                line.weight = weight;
                match line.turns.front().zip(line.turns.back()) {
                    Some((first, last)) if at < last.at => {
                        line.turns.push_front(turn(first.start - cost))
                    }
                    ends => line
                        .turns
                        .push_back(turn(ends.map_or(0, |(_, last)| last.end))),
                }
            });
        }
    }

    /// Says whether all that have lapsed are gone.
    pub(crate) fn expire(&mut self, now: Instant, mut budget: Budget) -> bool {
        while let Some(&(_, id)) = self.by_time.first().filter(|(at, _)| *at + KEPT_FOR <= now) {
            if !budget.is_left() {
                return false;
            }
            budget.spend(Item::Lookup, 1);
            self.change(id, |line| _ = line.turns.pop_front());
        }
        true
    }

    fn change(&mut self, id: LineId, change: impl FnOnce(&mut Line)) {
        let (line, all) = (
            self.lines.entry(id).or_default(),
            self.totals.entry(id.0).or_default(),
        );
        let (cost, weight, count) = (line.cost(), line.weight, line.turns.len());
        if let Some(first) = line.turns.front() {
            self.by_time.remove(&(first.at, id));
        }
        change(line);
        self.count = self.count + line.turns.len() - count;
        all.cost += line.cost() - cost;
        all.weight -= weight;
        if let Some((first, last)) = line.turns.front().zip(line.turns.back()) {
            self.by_time.insert((first.at, id));
            all.weight += line.weight;
            all.last = all.last.max((last.at, id.1));
        } else {
            self.lines.remove(&id);
        }
        if all.cost == 0 {
            self.totals.remove(&id.0);
        }
    }
}
