//! Journal entries back into the state.

use super::durable::DurableState;
use super::sweep::Sweep;
use crate::ledger::budget::Budget;
use crate::ledger::format::{Extension, Record, decode, v2};

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum ReplayError {
    #[error("a record cannot be read ({0})")]
    Unreadable(postcard::Error),
    #[error("it does not start with a complete snapshot")]
    Incomplete,
    /// The journal is sound, and a later build can read it.
    #[error("it is in a newer format (a record of kind {0}); run the newer build that wrote it")]
    Newer(u32),
}

/// A journal starts with the commit in which a snapshot began. That snapshot and the records
/// around it give the whole state, so later snapshots, which a crash may have cut short, are
/// passed over.
#[derive(Debug, Default)]
pub struct Replay {
    state: DurableState,
    stage: Stage,
    sweep: Option<Sweep>,
    /// An entry has come since the last sweep began. Time moves only with entries, so nothing
    /// expires without one.
    has_new_entry: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Stage {
    #[default]
    Empty,
    BeforeSnapshot,
    InSnapshot,
    AfterSnapshot,
}

impl Replay {
    pub fn feed(&mut self, entry: &[u8]) -> Result<(), ReplayError> {
        self.state.replayed_bytes += entry.len();
        self.has_new_entry = true;
        for record in decode(entry) {
            match (self.stage, record.map_err(ReplayError::Unreadable)?) {
                (_, Record::Extension(extension)) => self.feed_extension(&extension)?,
                (Stage::Empty | Stage::BeforeSnapshot, began @ Record::SnapshotBegan { .. }) => {
                    self.stage = Stage::InSnapshot;
                    self.state.apply(began);
                }
                (Stage::Empty | Stage::BeforeSnapshot, _) => self.stage = Stage::BeforeSnapshot,
                (Stage::InSnapshot, Record::SnapshotEnded) => self.stage = Stage::AfterSnapshot,
                (Stage::AfterSnapshot, Record::Saved(_)) => {}
                (_, record) => self.state.apply(record),
            }
        }
        self.state.garbage.clear();
        Ok(())
    }

    fn feed_extension(&mut self, extension: &Extension<'_>) -> Result<(), ReplayError> {
        let record = match v2::Record::decode(extension) {
            None if extension.is_required => return Err(ReplayError::Newer(extension.kind)),
            None => return Ok(()),
            Some(record) => record.or(Err(ReplayError::Unreadable(
                postcard::Error::DeserializeBadEncoding,
            )))?,
        };
        if matches!(self.stage, Stage::Empty | Stage::BeforeSnapshot) {
            self.stage = Stage::BeforeSnapshot;
            return Ok(());
        }
        self.state
            .apply_v2(&record)
            .map_err(ReplayError::Unreadable)
    }

    pub fn is_sweep_due(&self) -> bool {
        self.stage == Stage::AfterSnapshot && (self.has_new_entry || self.sweep.is_some())
    }

    /// Drops idle counters and requests, which a replay that follows a live journal would otherwise
    /// keep for good. The owner may still write to a set that looks expired, so sets stay.
    ///
    /// Each call does one slice, and says whether nothing is left to drop until the next entry.
    pub fn sweep(&mut self) -> bool {
        if self.is_sweep_due() {
            let now = self.state.written_at;
            let sweep = self.sweep.get_or_insert_with(|| {
                self.has_new_entry = false;
                Sweep::keeping_sets()
            });
            if sweep.step(&mut self.state, now, Budget::SLICE) {
                self.sweep = None;
            }
        }
        !self.is_sweep_due()
    }

    /// Gives `None` for a journal that holds nothing.
    pub fn finish(self) -> Result<Option<DurableState>, ReplayError> {
        match self.stage {
            Stage::Empty => Ok(None),
            Stage::AfterSnapshot => Ok(Some(self.state)),
            Stage::BeforeSnapshot | Stage::InSnapshot => Err(ReplayError::Incomplete),
        }
    }
}
