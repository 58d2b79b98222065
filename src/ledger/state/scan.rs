//! A pass over a map of scopes, a slice at a time.

use std::collections::BTreeMap;
use std::ops::Bound;

use super::key::CounterKey;
use crate::ledger::budget::{Budget, Item};

#[derive(Debug, Default)]
pub(crate) struct Scan {
    after: Option<CounterKey>,
    pub is_done: bool,
}

impl Scan {
    /// The next entries, as far as the budget goes.
    pub(crate) fn next<'a, T>(
        &mut self,
        map: Option<&'a BTreeMap<CounterKey, T>>,
        budget: &mut Budget,
    ) -> Vec<(&'a CounterKey, &'a T)> {
        let first = self
            .after
            .as_deref()
            .map_or(Bound::Unbounded, Bound::Excluded);
        let map = map.filter(|_| !self.is_done).into_iter();
        let mut rest = map.flat_map(|map| map.range::<str, _>((first, Bound::Unbounded)));
        let found: Vec<_> = rest.by_ref().take(budget.fits(Item::Lookup)).collect();
        self.is_done = rest.next().is_none();
        self.after = found.last().map(|(key, _)| (*key).clone());
        budget.spend(Item::Lookup, found.len());
        found
    }

    /// The keys of those that are `wanted`.
    pub(crate) fn next_keys<T>(
        &mut self,
        map: Option<&BTreeMap<CounterKey, T>>,
        budget: &mut Budget,
        wanted: impl Fn(&str, &T) -> bool,
    ) -> Vec<CounterKey> {
        let found = self.next(map, budget).into_iter();
        let found = found.filter(|(key, item)| wanted(key, item));
        found.map(|(key, _)| key.clone()).collect()
    }
}
