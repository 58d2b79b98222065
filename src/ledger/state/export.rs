//! A replayed state as a new journal, with no configuration applied to it.

use super::durable::DurableState;
use super::recorder::Recorder;
use crate::ledger::budget::Budget;
use crate::ledger::format::Entries;

impl DurableState {
    /// The entries of one snapshot, a slice at a time.
    pub fn export(self) -> impl Iterator<Item = Entries> {
        let now = self.written_at;
        let mut recorder = Recorder::new(Some(self), now);
        let mut snapshot = Some(recorder.begin_snapshot());
        std::iter::from_fn(move || {
            if recorder.continue_snapshot(snapshot.as_mut()?, Budget::SLICE) {
                snapshot = None;
            }
            let mut entries = Entries::default();
            recorder.take_entries(&mut entries);
            Some(entries)
        })
    }
}
