//! Reading the history of one set as another would have counted it.

use crate::ledger::budget::{Budget, Item};
use crate::ledger::meter::{Charge, History};
use crate::ledger::state::{CounterKey, Definition, Recorder, SetId, Walk, key};
use crate::ledger::time::Instant;

pub(crate) struct Source {
    pub set: SetId,
    walk: Walk,
    /// The counter whose log is partly read, and where its next part starts.
    partial: Option<(CounterKey, Instant)>,
}

/// Whether `old` knows every label that `new` needs, and may have calls that `new` counts. Where a
/// list or a pattern leaves that open, they all count, which can only be too many.
pub(crate) fn has_labels_for(old: &Definition, new: &Definition) -> bool {
    let knows = |name| {
        old.per.contains(name) || old.matches.get(name).is_some_and(|it| it.only().is_some())
    };
    let may_match = |(name, wanted)| {
        old.per.contains(name) || old.matches.get(name).is_some_and(|it| it.overlaps(wanted))
    };
    new.per.iter().all(knows) && new.matches.iter().all(may_match)
}

/// The key in `new` of the calls that `old` has under `old_key`, if it counts them.
/// [`has_labels_for`] must hold.
pub(crate) fn translate(old: &Definition, old_key: &str, new: &Definition) -> Option<CounterKey> {
    if old.per == new.per && new.matches.keys().all(|name| !old.per.contains(name)) {
        return Some(old_key.to_owned());
    }
    let mut labels = key::labels(&old.per, old_key);
    let fixed = old.matches.iter();
    labels.extend(fixed.filter_map(|(name, it)| Some((name.clone(), it.only()?.to_owned()))));
    let mut conditions = new.matches.iter();
    let applies = conditions.all(|(name, wanted)| labels.get(name).is_none_or(|it| wanted.has(it)));
    key::of(&new.per, &labels).ok().filter(|_| applies)
}

impl Source {
    pub(crate) fn new(set: SetId) -> Self {
        Self {
            set,
            walk: Walk::default(),
            partial: None,
        }
    }

    /// How much of what `new` counts the next counter has from `since` on. `None` after the last.
    pub(crate) fn measure_next(
        &mut self,
        state: &mut Recorder,
        new: &Definition,
        since: Instant,
    ) -> Option<u64> {
        let mut set = state.set(self.set)?;
        let old = set.definition;
        let (key, counter) = set.next(&mut self.walk)?;
        Some(match counter.history() {
            _ if translate(old, key, new).is_none() => 0,
            History::Each(log) => log.total() - log.sum_of_first(log.index_at(since)),
            History::Total((at, amount)) => amount * u64::from(at >= since),
        })
    }

    /// Whether the charges last read were the last that this source has for their key in `new`.
    pub(crate) fn has_read_whole_counter(&self, state: &Recorder, new: &Definition) -> bool {
        let old = state.sets.definition(self.set);
        self.partial.is_none() && old.is_some_and(|old| old.per == new.per)
    }

    /// The next charges from `since` to `until`, with their key in `new`. `None` after the last.
    pub(crate) fn read_next(
        &mut self,
        state: &mut Recorder,
        new: &Definition,
        (since, until): (Instant, Instant),
        budget: &mut Budget,
    ) -> Option<(CounterKey, Vec<Charge>)> {
        let mut set = state.set(self.set)?;
        let (old, partial) = (set.definition, self.partial.take());
        let (old_key, counter, from) = match &partial {
            Some((key, from)) => (key.as_str(), set.get(key)?, *from),
            None => set
                .next(&mut self.walk)
                .map(|(key, counter)| (key, counter, since))?,
        };
        budget.spend(Item::Lookup, 2);
        let Some(key) = translate(old, old_key, new) else {
            return Some(Default::default());
        };
        let mut charges = match counter.history() {
            History::Each(log) => {
                let (part, next) = log.part_from(from, budget);
                self.partial = next
                    .filter(|at| *at <= until)
                    .map(|at| (old_key.to_owned(), at));
                part.take_while(|(at, _)| *at <= until).collect()
            }
            // A calendar's total includes grants made after `until`, which then count twice.
            History::Total(total) => vec![total],
        };
        charges.retain(|(at, amount)| *at >= since && *amount > 0);
        Some((key, charges))
    }
}
