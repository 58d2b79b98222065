//! What each record of format 2 does to the state.

use super::amounts::CounterAmount;
use super::definition::Definition;
use super::durable::DurableState;
use super::pauses::OutOfCredit;
use crate::ledger::format::v2::Record;
use crate::ledger::meter::Amount;
use crate::ledger::pacer::{LearnedPace, Pacer};
use crate::ledger::time::Instant;

impl DurableState {
    pub(super) fn apply_v2(&mut self, record: &Record) -> postcard::Result<()> {
        let now = self.written_at;
        match record {
            Record::Defined(stored) => {
                let definition = Definition::restore(postcard::from_bytes(&stored.base)?, stored);
                self.sets.define(stored.set, definition, now);
            }
            Record::CounterAmount(stored) => {
                if let Some(mut set) = self.set_at(stored.set, now) {
                    set.set_header_amount(&stored.key, CounterAmount::from(stored));
                }
            }
            Record::OperatorAmount(stored) => {
                if let Some(mut set) = self.set_at(stored.set, now) {
                    set.set_operator_amount(&stored.key, stored.into());
                }
            }
            Record::Overridden(stored) => {
                self.has_had_overrides = true;
                if let Some(mut set) = self.set_at(stored.set, now) {
                    set.set_override(&stored.key, Amount::restore(stored.rate, stored.capacity));
                }
            }
            Record::CounterCleared(stored) => {
                if let Some(mut set) = self.set_at(stored.set, now) {
                    set.clear_counter(&stored.key);
                }
            }
            Record::LabelsPaused(stored) => {
                let until = Some(Instant::from_nanos(stored.until)).filter(|until| *until > now.at);
                let pauses = self.pauses.entry(stored.account.clone()).or_default();
                pauses.pause_labels(&stored.key, until);
            }
            Record::ScopeResumed(stored) => {
                if let Some(pauses) = self.pauses.get_mut(&stored.account) {
                    pauses.throttles.remove(&stored.key);
                }
                let pacers = self.pacers.get_mut(&stored.account);
                if let Some(pacer) = pacers.and_then(|all| all.get_mut(&stored.key)) {
                    pacer.resume(now.at);
                }
            }
            Record::PacedUntil(stored) => self.change(stored.set, &stored.key, |counter| {
                counter.set_paced_until(Instant::from_nanos(stored.until));
            }),
            Record::LearnedPace(stored) => {
                let (pacers, pace) = (
                    self.pacers.entry(stored.account.clone()).or_default(),
                    LearnedPace::from(stored),
                );
                match pacers.get_mut(&stored.key) {
                    Some(pacer) if pacer.learned.until > now.at && pace.until > now.at => {
                        pacer.learned = pace
                    }
                    _ => drop(pacers.insert(stored.key.clone(), Pacer::new(pace))),
                }
            }
            Record::PacesCleared(stored) => drop(self.pacers.remove(&stored.account)),
            Record::OutOfCredit(stored) => {
                let all = &mut self
                    .pauses
                    .entry(stored.account.clone())
                    .or_default()
                    .out_of_credit;
                match stored.next_probe {
                    0 => all.remove(&stored.key),
                    _ => all.insert(stored.key.clone(), OutOfCredit::from(stored)),
                };
            }
        }
        Ok(())
    }
}
