//! The history that a limit with a new window starts from: the grants that other limits still hold.
//!
//! Calls go on meanwhile. What was granted before collecting began is read from the source, and
//! what is granted later comes through [`Backfill::follow`].

use std::collections::BTreeMap;

use super::charges::Charges;
use super::source::{Source, has_labels_for, translate};
use crate::ledger::budget::{Budget, Item};
use crate::ledger::format::Record;
use crate::ledger::meter::{Charge, Kind};
use crate::ledger::state::{CounterKey, Definition, Recorder, SetId, UsageChange};
use crate::ledger::time::{HOUR, Instant};

const CHARGES_A_RECORD: usize = 1_024;

pub(crate) struct Backfill {
    set: SetId,
    definition: Definition,
    /// The oldest charge that it needs.
    since: Instant,
    stage: Stage,
    /// The source whose new grants it takes.
    followed: Option<SetId>,
    /// Several of a source's counters may make one of the new, which is written once it has them all.
    collected: BTreeMap<CounterKey, Charges>,
}

enum Stage {
    /// Finding the source that holds the most. Each has its total so far.
    Measuring {
        sources: Vec<(Source, u128)>,
        done: usize,
    },
    Collecting {
        /// Each with the time from which it is read. The last is read first.
        sources: Vec<(Source, Instant)>,
        until: Instant,
    },
    Writing,
}

impl Backfill {
    /// `others` are the account's sets, each with whether its limit is leaving the configuration.
    /// Gives `None` if none of them can tell anything.
    pub(crate) fn new(
        state: &mut Recorder,
        set: SetId,
        definition: Definition,
        since: Instant,
        others: impl Iterator<Item = (SetId, bool)>,
    ) -> Option<Self> {
        let (new, now) = (&definition.rule, state.now().at);
        // Older charges would expire at once. Daylight saving can stretch a calendar period.
        let oldest = match new.kind {
            Kind::Sliding => now - new.span_and_margin(),
            Kind::Calendar { .. } => now - new.span_and_margin() - HOUR,
            Kind::Bucket => Instant::ZERO,
            Kind::InFlight => return None,
        };
        let is_usable = |&(other, is_leaving): &(SetId, bool)| {
            state.sets.definition(other).is_some_and(|old| {
                // A calendar keeps only a total, which would swamp a shorter window beside it.
                let is_coarse = old.rule.is_calendar() && old.rule.span > new.span && !is_leaving;
                old.unit == definition.unit
                    && has_labels_for(old, &definition)
                    && !is_coarse
                    && !old.rule.is_in_flight()
            })
        };
        let sources: Vec<_> = others
            .filter(is_usable)
            .map(|(set, _)| (Source::new(set), 0))
            .collect();
        // A single source need not be measured.
        let done = usize::from(sources.len() == 1);
        (!sources.is_empty()).then(|| Self {
            set,
            definition,
            since: since.max(oldest),
            stage: Stage::Measuring { sources, done },
            followed: None,
            collected: BTreeMap::new(),
        })
    }

    /// Says whether the new set has all that its source has. It must still follow the source.
    pub(crate) fn step(&mut self, state: &mut Recorder, budget: &mut Budget) -> bool {
        let (new, now) = (&self.definition, state.now().at);
        while budget.is_left() {
            match &mut self.stage {
                Stage::Measuring { sources, done } => match sources.get_mut(*done) {
                    Some((source, total)) => {
                        budget.spend(Item::Lookup, 1);
                        match source.measure_next(state, new, self.since) {
                            Some(amount) => *total += u128::from(amount),
                            None => *done += 1,
                        }
                    }
                    None => {
                        let sources = choose(state, sources, self.since);
                        self.followed = sources.first().map(|(source, _)| source.set);
                        self.stage = Stage::Collecting {
                            sources,
                            until: now,
                        };
                    }
                },
                Stage::Collecting { sources, until } => {
                    let is_last = sources.len() == 1;
                    let Some((source, since)) = sources.last_mut() else {
                        self.stage = Stage::Writing;
                        continue;
                    };
                    let Some((key, charges)) =
                        source.read_next(state, new, (*since, *until), budget)
                    else {
                        sources.pop();
                        continue;
                    };
                    if !charges.is_empty() {
                        let is_whole = is_last && source.has_read_whole_counter(state, new);
                        let mut all = self.collected.remove(&key).unwrap_or_default();
                        charges.into_iter().for_each(|charge| all.push(charge, now));
                        match is_whole {
                            true => self.write_all(state, &key, all, budget),
                            false => drop(self.collected.insert(key, all)),
                        }
                    }
                }
                Stage::Writing => {
                    let Some((key, charges)) = self.collected.pop_first() else {
                        break;
                    };
                    self.write_all(state, &key, charges, budget);
                }
            }
        }
        matches!(self.stage, Stage::Writing) && self.collected.is_empty()
    }

    pub(crate) fn follow(&mut self, state: &mut Recorder, set: SetId, change: &UsageChange) {
        if self.followed != Some(set) {
            return;
        }
        let UsageChange::Charged { key, at, amount } = change else {
            // A reset has cleared the new set too.
            state.discard(self.collected.len(), std::mem::take(&mut self.collected));
            self.stage = Stage::Writing;
            return;
        };
        let old = state.sets.definition(set);
        let Some(key) = old.and_then(|old| translate(old, key, &self.definition)) else {
            return;
        };
        if !matches!(self.stage, Stage::Writing) || self.collected.contains_key(&key) {
            self.collected
                .entry(key)
                .or_default()
                .push((*at, *amount), state.now().at);
        } else {
            self.write(state, &key, &[(*at, *amount)]);
        }
    }

    fn write_all(&self, state: &mut Recorder, key: &str, charges: Charges, budget: &mut Budget) {
        let charges = charges.into_sorted();
        budget.spend(Item::Lookup, 2);
        budget.spend(Item::LogEntry, charges.len());
        // A backfill that a restart cut short has written the earlier ones.
        let written_until = (state.set(self.set))
            .and_then(|mut set| set.get(key)?.history().last_time())
            .unwrap_or_default();
        let written = charges.partition_point(|(at, _)| *at < written_until);
        self.write(state, key, &charges[written..]);
    }

    fn write(&self, state: &mut Recorder, key: &str, charges: &[Charge]) {
        for part in charges.chunks(CHARGES_A_RECORD) {
            let charges = part
                .iter()
                .map(|(at, amount)| (at.as_nanos(), *amount))
                .collect();
            state.write(Record::Backfilled {
                set: self.set,
                key,
                charges,
            });
            state.end_operation();
        }
    }
}

/// The source that holds the most. If that has been retired, the best in force has what came after.
fn choose(state: &Recorder, totals: &[(Source, u128)], since: Instant) -> Vec<(Source, Instant)> {
    let retired_at = |set| state.sets.definition(set).and_then(|it| it.retired_at);
    let ranked = totals.iter().map(|(source, total)| {
        let is_in_force = retired_at(source.set).is_none();
        (*total, is_in_force, source.set)
    });
    let rank = |&(total, is_in_force, _): &(u128, bool, SetId)| (total, is_in_force);
    let Some((.., best)) = ranked.clone().max_by_key(rank) else {
        return Vec::new();
    };
    let in_force = ranked.filter(|(_, is_in_force, _)| *is_in_force);
    let later = retired_at(best).zip(in_force.max_by_key(rank));
    let later = later.map(|(from, (.., set))| (Source::new(set), from.max(since)));
    let best = (Source::new(best), since);
    later.into_iter().chain([best]).collect()
}
