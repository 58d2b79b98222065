//! Which waiter to judge next, in logarithmic time however many wait.
//!
//! Each candidate of each waiter is a path in a tree of constraints, the most shared first, so
//! waiters that share constraints share a branch. A branch offers its best waiter to its parent,
//! unless that waiter is held at the branch's own constraint: then all behind it are held too, and
//! none is looked at.
//!
//! A held waiter also stands in the line of each constraint that it blocks, which is how calls on
//! other branches find it. Whenever a line or its constraint changes, all in the line are released,
//! to be judged again.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexMap;
use slab::Slab;

use super::hold::Hold;
use super::waiters::Rank;
use crate::ledger::admission::Constraint;
use crate::ledger::time::Instant;

/// A waiter, and the position of one of its candidates.
pub(crate) type Place = (Rank, usize);

type BranchId = usize;
/// Each with the earliest time that it may stop blocking.
type Line = BTreeMap<Place, Instant>;

struct Branch {
    parent: Option<BranchId>,
    constraint: Constraint,
    /// The offers of its children, and the places whose path ends here.
    ready: BTreeSet<Place>,
    offer: Option<Place>,
    paths: usize,
}

struct Path {
    leaf: BranchId,
    /// With the branch that it closes.
    hold: Option<(Hold, BranchId)>,
}

/// An `IndexMap` keeps its keys' hashes, so it grows far quicker than a `HashMap`.
#[derive(Default)]
pub(crate) struct Queue {
    branches: Slab<Branch>,
    children: IndexMap<(Option<BranchId>, Constraint), BranchId>,
    /// How many paths go through each constraint.
    traffic: IndexMap<Constraint, usize>,
    /// The offers of the top branches.
    ready: BTreeSet<Place>,
    paths: IndexMap<Place, Path>,
    lines: IndexMap<Constraint, Line>,
    /// The held places that each of [`Hold::pauses`] concerns.
    by_pause: IndexMap<Constraint, Line>,
    alarms: BTreeSet<(Instant, Place)>,
    /// Places whose holds are still to be lifted. None is held anew before they all are.
    releasing: Vec<Line>,
    is_releasing_all: bool,
}

impl Queue {
    /// When [`Self::release_next`] or [`Self::next`] has something. It may be long past.
    pub(crate) fn due_at(&self) -> Instant {
        if self.is_releasing_all || !self.releasing.is_empty() || !self.ready.is_empty() {
            return Instant::ZERO;
        }
        self.alarms.first().map_or(Instant::NEVER, |(at, _)| *at)
    }

    /// The best place that is not known to be held, once nothing is left to release.
    pub(crate) fn next(&self) -> Option<Place> {
        self.ready.first().copied()
    }

    /// If a waiter ahead of `rank` blocks the constraint, the earliest time that it may stop.
    pub(crate) fn blocked_until(&self, constraint: &Constraint, rank: Rank) -> Option<Instant> {
        let ((first, _), until) = self.lines.get(constraint)?.first_key_value()?;
        (*first < rank).then_some(*until)
    }

    /// Likewise, for a call that comes after all of its priority.
    pub(crate) fn blocked_for(&self, constraint: &Constraint, priority: i32) -> Option<Instant> {
        let ((first, _), until) = self.lines.get(constraint)?.first_key_value()?;
        (first.priority.0 >= priority).then_some(*until)
    }

    pub(crate) fn insert(&mut self, place: Place, mut path: Vec<Constraint>) {
        // Any order is correct. With the busiest first, few branches are held at each constraint.
        path.sort_by_key(|constraint| match constraint {
            Constraint::Pause(_, key) | Constraint::Counter(_, key) if key.is_empty() => None,
            _ => Some(Reverse(self.traffic.get(constraint).copied())),
        });
        let mut parent = None;
        for constraint in path {
            *self.traffic.entry(constraint.clone()).or_default() += 1;
            let id = *self
                .children
                .entry((parent, constraint.clone()))
                .or_insert_with(|| {
                    self.branches.insert(Branch {
                        parent,
                        constraint,
                        ready: BTreeSet::new(),
                        offer: None,
                        paths: 0,
                    })
                });
            self.branches[id].paths += 1;
            parent = Some(id);
        }
        let Some(leaf) = parent else { return };
        self.paths.insert(place, Path { leaf, hold: None });
        self.branches[leaf].ready.insert(place);
        self.update_offers(leaf);
    }

    pub(crate) fn remove(&mut self, place: Place) {
        self.lift_hold(place);
        let Some(Path { leaf, .. }) = self.paths.swap_remove(&place) else {
            return;
        };
        self.branches[leaf].ready.remove(&place);
        self.update_offers(leaf);
        for id in self.path_up(leaf).collect::<Vec<_>>() {
            let constraint = &self.branches[id].constraint;
            match self.traffic.get_mut(constraint) {
                Some(paths) if *paths > 1 => *paths -= 1,
                _ => drop(self.traffic.swap_remove(constraint)),
            }
            self.branches[id].paths -= 1;
            if self.branches[id].paths == 0 {
                let branch = self.branches.remove(id);
                self.children
                    .swap_remove(&(branch.parent, branch.constraint));
            }
        }
    }

    /// `place` is the one that [`Self::next`] gave.
    pub(crate) fn hold(&mut self, place: Place, hold: Hold) {
        let Some(leaf) = self.paths.get(&place).map(|path| path.leaf) else {
            return;
        };
        let is_blocked = |id: &BranchId| {
            hold.blocks
                .iter()
                .any(|(it, _)| *it == self.branches[*id].constraint)
        };
        let widest = self.path_up(leaf).filter(is_blocked).last().unwrap_or(leaf);
        for (constraint, until) in &hold.blocks {
            self.lines
                .entry(constraint.clone())
                .or_default()
                .insert(place, *until);
        }
        for pause in &hold.pauses {
            self.by_pause
                .entry(pause.clone())
                .or_default()
                .insert(place, Instant::ZERO);
        }
        self.alarms.extend(hold.wake_at.map(|at| (at, place)));
        self.paths.insert(
            place,
            Path {
                leaf,
                hold: Some((hold, widest)),
            },
        );
        self.update_offers(widest);
    }

    /// Call it when usage or a pause has changed.
    pub(crate) fn release(&mut self, constraint: &Constraint) {
        self.releasing.extend(self.lines.swap_remove(constraint));
        self.releasing.extend(self.by_pause.swap_remove(constraint));
    }

    pub(crate) fn release_all(&mut self) {
        self.is_releasing_all = !self.lines.is_empty();
    }

    /// Lifts one hold that is released or has run out, and says whether there was any.
    pub(crate) fn release_next(&mut self, now: Instant) -> bool {
        if self.is_releasing_all && self.releasing.is_empty() {
            self.releasing
                .extend(self.lines.pop().map(|(_, line)| line));
            self.is_releasing_all = !self.lines.is_empty();
        }
        let released = self.releasing.last_mut().and_then(Line::pop_first);
        self.releasing.pop_if(|line| line.is_empty());
        let due = || {
            self.alarms
                .first()
                .filter(|(at, _)| *at <= now)
                .map(|(_, place)| *place)
        };
        let place = released.map(|(place, _)| place).or_else(due);
        place.map(|place| self.lift_hold(place)).is_some()
    }

    /// Everyone who shares a line with it is released too.
    fn lift_hold(&mut self, place: Place) {
        let Some((hold, closed)) = self.paths.get_mut(&place).and_then(|path| path.hold.take())
        else {
            return;
        };
        if let Some(at) = hold.wake_at {
            self.alarms.remove(&(at, place));
        }
        for (constraint, _) in &hold.blocks {
            self.releasing.extend(self.lines.swap_remove(constraint));
        }
        for pause in &hold.pauses {
            if let Some(places) = self.by_pause.get_mut(pause) {
                places.remove(&place);
                if places.is_empty() {
                    self.by_pause.swap_remove(pause);
                }
            }
        }
        self.update_offers(closed);
    }

    fn update_offers(&mut self, from: BranchId) {
        let mut next = Some(from);
        while let Some(id) = next {
            let branch = &mut self.branches[id];
            let is_held_here = |place: &Place| {
                let hold = self.paths.get(place).and_then(|path| path.hold.as_ref());
                hold.is_some_and(|(_, closed)| *closed == id)
            };
            let offer = branch
                .ready
                .first()
                .copied()
                .filter(|best| !is_held_here(best));
            let withdrawn = std::mem::replace(&mut branch.offer, offer);
            if withdrawn == offer {
                return;
            }
            next = branch.parent;
            let above = next.map_or(&mut self.ready, |parent| &mut self.branches[parent].ready);
            if let Some(withdrawn) = withdrawn {
                above.remove(&withdrawn);
            }
            above.extend(offer);
        }
    }

    fn path_up(&self, leaf: BranchId) -> impl Iterator<Item = BranchId> {
        std::iter::successors(Some(leaf), |id| self.branches[*id].parent)
    }
}
