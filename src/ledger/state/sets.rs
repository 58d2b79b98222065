//! Every set of counters, by id and by provider or pool.

use std::collections::BTreeMap;
use std::ops::Bound;

use super::definition::Definition;
use super::set::CounterSet;
use crate::ledger::format::DELAYS;
use crate::ledger::format::v1::SetId;
use crate::ledger::time::Now;

#[derive(Debug, Default)]
pub(crate) struct Sets {
    by_id: BTreeMap<SetId, CounterSet>,
    /// Each list is sorted.
    by_account: BTreeMap<String, Vec<SetId>>,
    has_had_calendar: bool,
}

impl Sets {
    pub(crate) fn definition(&self, id: SetId) -> Option<&Definition> {
        self.by_id.get(&id).map(|set| &set.definition)
    }

    /// When the set's history was lost, if it was.
    pub(crate) fn assumed_full_since(&self, id: SetId) -> Option<Now> {
        Some(self.by_id.get(&id)?.assumed_full?.since)
    }

    pub(crate) fn of_account(&self, account: &str) -> &[SetId] {
        self.by_account.get(account).map_or(&[], Vec::as_slice)
    }

    /// The next provider or pool by name that has any. No name is empty, so "" gives the first.
    pub(crate) fn account_after(&self, name: &str) -> Option<&str> {
        let mut later =
            (self.by_account).range::<str, _>((Bound::Excluded(name), Bound::Unbounded));
        later.next().map(|(name, _)| name.as_str())
    }

    pub(crate) fn ids_from(&self, first: SetId) -> impl Iterator<Item = SetId> {
        self.by_id.range(first..).map(|(id, _)| *id)
    }

    pub(crate) fn unused_id(&self) -> SetId {
        let after_last = self
            .by_id
            .last_key_value()
            .map_or(0, |(id, _)| id.saturating_add(1));
        let mut ids = (after_last..DELAYS).chain(0..after_last);
        ids.find(|id| !self.by_id.contains_key(id))
            .unwrap_or_default()
    }

    pub(super) fn has_had_calendar(&self) -> bool {
        self.has_had_calendar
    }

    pub(super) fn get_mut(&mut self, id: SetId) -> Option<&mut CounterSet> {
        self.by_id.get_mut(&id)
    }

    pub(super) fn define(&mut self, id: SetId, definition: Definition, now: Now) {
        self.has_had_calendar |= definition.rule.is_calendar();
        if let Some(set) = self.by_id.get_mut(&id)
            && set.definition.account == definition.account
        {
            return set.redefine(definition, now);
        }
        self.remove(id);
        // A history that was lost to an account's other limits is lost to a new one too.
        let mut others = self.of_account(&definition.account).iter();
        let lost_at = others.find_map(|other| self.assumed_full_since(*other));
        let ids = self
            .by_account
            .entry(definition.account.clone())
            .or_default();
        ids.insert(ids.partition_point(|other| *other < id), id);
        let mut set = CounterSet::new(definition);
        if let Some(since) = lost_at {
            set.assume_full(since);
        }
        self.by_id.insert(id, set);
    }

    pub(super) fn remove(&mut self, id: SetId) {
        let Some(set) = self.by_id.remove(&id) else {
            return;
        };
        if let Some(ids) = self.by_account.get_mut(&set.definition.account) {
            ids.retain(|other| *other != id);
            if ids.is_empty() {
                self.by_account.remove(&set.definition.account);
            }
        }
    }
}
