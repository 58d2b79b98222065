//! The entries that a failing journal has yet to store, and the two ways to end the failure: the
//! journal takes them after all, or a snapshot replaces the journal and makes them needless.

use std::collections::VecDeque;
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use super::Arbiter;
use super::compaction::Compaction;
use crate::journal::{Journal, WriteError};
use crate::ledger::{Budget, Entries};

const RETRY_EVERY: Duration = Duration::from_millis(100);
/// A snapshot costs more than a retry, and only time makes it smaller.
const RETRIES_FOR_EACH_SNAPSHOT: usize = 10;
/// A larger snapshot would not fit on a full disk, so it is not finished.
const MAX_SNAPSHOT_BYTES: usize = 4 << 20;

#[derive(Default)]
pub(crate) struct Backlog {
    entries: VecDeque<Vec<u8>>,
    format: u32,
}

pub(crate) enum Retried {
    Stored,
    Replaced,
    Stopped,
}

impl Backlog {
    pub(crate) fn new(entries: &Entries, already_stored: usize) -> Self {
        let mut backlog = Self::default();
        backlog.add(entries);
        backlog.entries.drain(..already_stored);
        backlog
    }

    /// `logged` is the failure that began it.
    pub(crate) async fn retry(
        mut self,
        mut logged: WriteError,
        arbiter: &Arbiter,
        journal: &mut impl Journal,
        compaction: &mut Compaction,
        stop: &CancellationToken,
    ) -> Retried {
        loop {
            for retry in 1..=RETRIES_FOR_EACH_SNAPSHOT {
                let pause = tokio::time::sleep(RETRY_EVERY);
                if stop.run_until_cancelled(pause).await.is_none() {
                    return Retried::Stopped;
                }
                match self.store(journal, compaction).await {
                    Ok(()) => return Retried::Stored,
                    Err(error) if retry == RETRIES_FOR_EACH_SNAPSHOT && error.0 != logged.0 => {
                        tracing::error!(%error, "the journal still fails, now with another cause");
                        logged = error;
                    }
                    Err(_) => {}
                }
            }
            if journal.may_be_full()
                && let Some(Self { entries, format }) = self.snapshot(arbiter).await
                && journal.replace(entries.into(), format).await.is_ok()
            {
                tracing::info!("replaced the journal with a snapshot, to make room");
                return Retried::Replaced;
            }
        }
    }

    fn add(&mut self, entries: &Entries) {
        self.entries.extend(entries.iter().map(<[u8]>::to_vec));
        self.format = self.format.max(entries.format());
    }

    async fn store(
        &mut self,
        journal: &mut impl Journal,
        compaction: &mut Compaction,
    ) -> Result<(), WriteError> {
        while let Some(entry) = self.entries.front() {
            compaction.store(journal, entry, self.format).await?;
            self.entries.pop_front();
        }
        Ok(())
    }

    /// A journal of today's state, unless that is too large. The ledger's other records join this
    /// backlog as well, so that nothing is lost if the snapshot is dropped.
    async fn snapshot(&mut self, arbiter: &Arbiter) -> Option<Self> {
        let (mut written, mut snapshot, mut taken) = (Self::default(), None, Entries::default());
        while written.entries.iter().map(Vec::len).sum::<usize>() <= MAX_SNAPSHOT_BYTES {
            let has_ended = arbiter.visit(|ledger, now| {
                ledger.take_entries(&mut taken);
                self.add(&taken);
                written.add(&taken);
                let snapshot = snapshot.get_or_insert_with(|| ledger.begin_snapshot(now));
                let has_ended = ledger.continue_snapshot(snapshot, Budget::SLICE, now);
                ledger.take_entries(&mut taken);
                has_ended
            });
            written.add(&taken);
            if has_ended {
                return Some(written);
            }
            tokio::task::yield_now().await;
        }
        None
    }
}
