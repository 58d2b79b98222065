//! Handing records to the journal, and what follows when it is slow or fails.

use super::recorder::Recorder;
use crate::ledger::format::{DELAYS, Entries, Record};
use crate::ledger::meter::{Delay, Stamp, lands_in_later_period};

impl Recorder {
    pub(crate) fn is_commit_due(&self) -> bool {
        self.is_commit_due
    }

    pub(crate) fn has_full_entry(&self) -> bool {
        self.entries.has_full_entry()
    }

    /// Makes a commit due for records that were left to go with the next one.
    pub(crate) fn flush(&mut self) {
        self.is_commit_due |= !self.entries.is_empty();
    }

    pub(crate) fn take_entries(&mut self, entries: &mut Entries) {
        entries.clear();
        std::mem::swap(entries, &mut self.entries);
        self.is_commit_due = false;
        self.first_committing = self.first_committing.or(self.first_decision.take());
    }

    /// The grants in `entries` are answered now, so they count from now.
    pub(crate) fn committed(&mut self, entries: &Entries) {
        self.state.delays.unanswered_since = self.first_decision;
        let first = self.first_committing.take();
        let Some(delay) = first.and_then(|first| Delay::of_commit(first, self.now.at)) else {
            return;
        };
        // A commit for this alone would make the next grant wait for two.
        let was_due = self.is_commit_due;
        let charges = delay.save().to_vec();
        self.write(Record::Backfilled {
            set: DELAYS,
            key: "",
            charges,
        });
        self.is_commit_due = was_due;
        if self.state.sets.has_had_calendar() {
            self.charge_later_periods(entries);
        }
    }

    /// Takes back the grants in `entries` and all made since, so that a failure drains no quota.
    pub(crate) fn revoke(&mut self, entries: &Entries) {
        (self.first_decision, self.first_committing) = (None, None);
        self.state.delays.unanswered_since = None;
        let later = self.entries.clone();
        let records = || entries.records().chain(later.records());
        let count = records()
            .filter(|record| matches!(record, Record::Granted))
            .count();
        let mut grant = Stamp {
            serial: self.state.next_grant.wrapping_sub(count as u64 + 1),
            time: self.now,
        };
        let mut is_open = false;
        for record in records() {
            match record {
                Record::Clock(time) => grant.time = time.into(),
                Record::Granted => {
                    self.end_operation();
                    grant.serial = grant.serial.wrapping_add(1);
                    // An earlier failure has revoked those that were made while it was written.
                    is_open = self.state.settled.is_open(grant, self.now);
                    if is_open {
                        self.write(Record::Settled(grant.serial));
                    }
                }
                Record::Charged { set, key, amount } if is_open => {
                    let grant = grant.into();
                    self.write(Record::Refunded {
                        set,
                        key,
                        grant,
                        amount,
                    });
                }
                _ => {}
            }
        }
    }

    /// A calendar keeps no single grants, so one whose answer crossed a boundary is charged again.
    fn charge_later_periods(&mut self, entries: &Entries) {
        let mut decided = self.now;
        for record in entries.records() {
            match record {
                Record::Clock(time) => decided = time.into(),
                Record::Charged { set, key, amount } => {
                    let definition = self.state.sets.definition(set);
                    if definition
                        .is_some_and(|it| lands_in_later_period(&it.rule, decided, self.now))
                    {
                        let charges = vec![(self.now.at.as_nanos(), amount)];
                        self.write(Record::Backfilled { set, key, charges });
                        self.end_operation();
                    }
                }
                _ => {}
            }
        }
    }
}
