//! Group commit: all records made while the last commit was being written go into the next.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::SetOnce;
use tokio_util::sync::CancellationToken;

use super::compaction::Compaction;
use super::{Arbiter, JOURNAL_FAILING};
use crate::journal::{FIRST_FORMAT, Journal, Position, WriteError};
use crate::ledger::{Answer, CallError, Decision, Entries};

const RETRY_EVERY: Duration = Duration::from_millis(100);

/// The outcome of one commit, shared by all calls with records in it.
#[derive(Clone, Default)]
pub struct Commit(Arc<SetOnce<Result<(), CallError>>>);

impl Commit {
    pub async fn wait(&self) -> Result<(), CallError> {
        self.0.wait().await.clone()
    }

    /// A denial has no record to wait for.
    pub async fn confirm(&self, decision: Decision) -> Answer {
        if matches!(decision, Decision::Granted(_)) {
            self.wait().await?;
        }
        Ok(decision)
    }

    /// The first outcome stands.
    pub(super) fn finish(&self, outcome: Result<(), CallError>) {
        let _ = self.0.set(outcome);
    }
}

impl Arbiter {
    /// Has the whole state written anew, unless that is under way.
    pub fn request_snapshot(&self) {
        let mut state = self.state.lock();
        state.is_snapshot_wanted = true;
        self.unlock(state, true);
    }

    pub(super) async fn keep_journal(&self, mut journal: impl Journal, stop: &CancellationToken) {
        let mut compaction = Compaction::new(self.replayed_bytes);
        let mut entries = Entries::default();
        let mut stopped = std::pin::pin!(stop.cancelled());
        let mut is_last = false;
        loop {
            let (commit, began) = {
                let (mut state, now) = self.lock();
                if std::mem::take(&mut state.is_snapshot_wanted) {
                    compaction.hurry();
                }
                compaction.step(&mut state.ledger, now);
                state.ledger.take_entries(&mut entries);
                state.is_commit_wanted = false;
                (std::mem::take(&mut state.commit), now)
            };
            let mut has_failed = false;
            for entry in entries.iter() {
                let position = loop {
                    match store(&mut journal, entry, entries.format()).await {
                        Ok(position) => break position,
                        Err(error) if !has_failed => self.fail(&error, &entries, &commit),
                        Err(_) => {}
                    }
                    has_failed = true;
                    if stop
                        .run_until_cancelled(tokio::time::sleep(RETRY_EVERY))
                        .await
                        .is_none()
                    {
                        return;
                    }
                };
                compaction.appended(position, entry.len());
            }
            if has_failed {
                self.recover();
            }
            if !entries.is_empty() {
                self.visit(|ledger, now| ledger.committed(&entries, began, now));
            }
            commit.finish(Ok(()));
            if let Some(first) = compaction.committed() {
                // The answers go out first: their grants count from now.
                tokio::task::yield_now().await;
                if let Err(error) = journal.trim(first).await {
                    tracing::warn!(%error, "old journal entries stay until the next snapshot");
                }
            }
            if is_last {
                return;
            }
            tokio::select! {
                biased;
                () = &mut stopped => is_last = true,
                // Yielding lets calls in between the slices of a snapshot.
                () = tokio::task::yield_now(), if compaction.is_busy() => {}
                () = self.commit_wanted.notified(), if !compaction.is_busy() => {}
                () = compaction.tick() => {}
            }
        }
    }

    fn fail(&self, error: &WriteError, entries: &Entries, commit: &Commit) {
        tracing::error!(%error, "the journal cannot be written; refusing calls until it can");
        let (mut state, now) = self.lock();
        state.ledger.revoke(entries, now);
        self.refuse(state, JOURNAL_FAILING, now);
        commit.finish(Err(JOURNAL_FAILING));
    }

    fn recover(&self) {
        tracing::info!("the journal can be written again");
        let mut state = self.state.lock();
        state.refusal = None;
        self.publish_health(&state);
    }
}

async fn store(
    journal: &mut impl Journal,
    entry: &[u8],
    format: u32,
) -> Result<Position, WriteError> {
    if format > FIRST_FORMAT {
        journal.raise_format(format).await?;
    }
    journal.append(entry).await
}
