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
    /// Several of the source's counters may make one of the new, so all are read before any is written.
    collected: BTreeMap<CounterKey, Charges>,
}

enum Stage {
    /// Finding the source that holds the most. Each has its total so far.
    Measuring {
        sources: Vec<(Source, u128)>,
        done: usize,
    },
    Collecting {
        source: Source,
        until: Instant,
    },
    Writing {
        source: SetId,
    },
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
                        // Of equals, one that is in force has the grants that are still to come.
                        let is_in_force = |set| {
                            state
                                .sets
                                .definition(set)
                                .is_some_and(|it| it.retired_at.is_none())
                        };
                        let best = sources
                            .iter()
                            .max_by_key(|(source, total)| (*total, is_in_force(source.set)));
                        let source = Source::new(best.map_or(self.set, |(source, _)| source.set));
                        self.stage = Stage::Collecting { source, until: now };
                    }
                },
                Stage::Collecting { source, until } => {
                    match source.read_next(state, new, (self.since, *until), budget) {
                        Some((_, charges)) if charges.is_empty() => {}
                        Some((key, charges)) => {
                            let collected = self.collected.entry(key).or_default();
                            charges
                                .into_iter()
                                .for_each(|charge| collected.push(charge, now));
                        }
                        None => self.stage = Stage::Writing { source: source.set },
                    }
                }
                Stage::Writing { .. } => {
                    let Some((key, charges)) = self.collected.pop_first() else {
                        break;
                    };
                    let charges = charges.into_sorted();
                    budget.spend(Item::Lookup, 2);
                    budget.spend(Item::LogEntry, charges.len());
                    self.write(state, &key, &charges);
                }
            }
        }
        matches!(self.stage, Stage::Writing { .. }) && self.collected.is_empty()
    }

    pub(crate) fn follow(&mut self, state: &mut Recorder, set: SetId, change: &UsageChange) {
        let is_collecting = match &self.stage {
            Stage::Collecting { source, .. } if source.set == set => true,
            Stage::Writing { source } if *source == set => false,
            _ => return,
        };
        let UsageChange::Charged { key, at, amount } = change else {
            // A reset has cleared the new set too.
            state.discard(self.collected.len(), std::mem::take(&mut self.collected));
            self.stage = Stage::Writing { source: set };
            return;
        };
        let old = state.sets.definition(set);
        let Some(key) = old.and_then(|old| translate(old, key, &self.definition)) else {
            return;
        };
        if is_collecting || self.collected.contains_key(&key) {
            self.collected
                .entry(key)
                .or_default()
                .push((*at, *amount), state.now().at);
        } else {
            self.write(state, &key, &[(*at, *amount)]);
        }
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
