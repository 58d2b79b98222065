//! Running a read or a reload of any size: a slice under the lock, then a turn for calls. The
//! timers and the journal take their slices in their own loops, with the same `Budget`.

use super::Arbiter;
use crate::ledger::time::Now;
use crate::ledger::{AccountStatus, Budget, CallError, Labels, Ledger, StatusRead};

impl Arbiter {
    /// An empty `provider` stands for all. It works even while the journal fails.
    pub async fn status(
        &self,
        provider: &str,
        labels: &Labels,
    ) -> Result<Vec<AccountStatus>, CallError> {
        let mut read = StatusRead::new(provider, labels);
        self.in_slices(|ledger, budget, now| ledger.read_status(&mut read, budget, now))
            .await;
        read.finish()
    }

    /// Runs `slice` until it says that it is done.
    pub(super) async fn in_slices(&self, mut slice: impl FnMut(&mut Ledger, Budget, Now) -> bool) {
        loop {
            // However many of these run, a call waits for one slice of one of them.
            let turn = self.slice_turn.lock().await;
            let (is_done, full_commit) = {
                let (mut state, now) = self.lock();
                let is_done = slice(&mut state.ledger, Budget::SLICE, now);
                let is_full = state.ledger.has_full_entry() && state.refusal.is_none();
                let commit = self.unlock(state, false);
                (is_done, is_full.then_some(commit))
            };
            if is_done {
                return;
            }
            tokio::task::yield_now().await;
            drop(turn);
            if let Some(commit) = full_commit {
                // A failure is told to the calls in that commit.
                let _ = commit.wait().await;
            }
        }
    }
}
