//! The groups that have waiters, in the order in which their work is due.

use std::collections::{BTreeMap, BTreeSet};

use super::group::Group;
use crate::ledger::accounts::GroupId;
use crate::ledger::time::Instant;

#[derive(Default)]
pub(crate) struct Schedule {
    groups: BTreeMap<GroupId, Box<Scheduled>>,
    due: BTreeSet<(Instant, GroupId)>,
}

#[derive(Default)]
struct Scheduled {
    group: Group,
    due_at: Instant,
    /// When it last used up a slice. Others' work that was due before then goes first.
    served_at: Instant,
}

impl Schedule {
    pub(crate) fn is_empty(&self) -> bool {
        self.groups.is_empty()
    }

    pub(crate) fn get(&self, id: GroupId) -> Option<&Group> {
        self.groups.get(&id).map(|scheduled| &scheduled.group)
    }

    pub(crate) fn first_due(&self) -> Option<(Instant, GroupId)> {
        self.due.first().copied()
    }

    pub(crate) fn ids_with_calendar(&self) -> Vec<GroupId> {
        let found = self.groups.iter().filter(|(_, it)| it.group.has_calendar);
        found.map(|(id, _)| *id).collect()
    }

    /// A group exists only while it has waiters, so the memory of a crowd is given back.
    pub(crate) fn change<T>(&mut self, id: GroupId, change: impl FnOnce(&mut Group) -> T) -> T {
        let scheduled = self.groups.entry(id).or_default();
        let result = change(&mut scheduled.group);
        self.due.remove(&(scheduled.due_at, id));
        if scheduled.group.is_empty() {
            self.groups.remove(&id);
        } else {
            scheduled.due_at = scheduled.group.due_at().max(scheduled.served_at);
            self.due.insert((scheduled.due_at, id));
        }
        result
    }

    pub(crate) fn end_turn(&mut self, id: GroupId, now: Instant) {
        if let Some(scheduled) = self.groups.get_mut(&id) {
            scheduled.served_at = now;
            self.change(id, |_| ());
        }
    }

    pub(crate) fn take(&mut self, id: GroupId) -> Option<Group> {
        let scheduled = self.groups.remove(&id)?;
        self.due.remove(&(scheduled.due_at, id));
        Some(scheduled.group)
    }
}
