//! Keeping the ledger on the newest good configuration.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::Arbiter;
use super::commit::CATCH_UP_PAUSE;
use crate::config::Policy;
use crate::ledger::time::SECOND;
use crate::ledger::{Caps, Reload};

/// The configuration, as of its last reading.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// The last good one.
    pub policy: Arc<Policy>,
    /// From the flags, so they never change.
    pub caps: Caps,
    /// Why the file, as it is now, is not in force.
    pub error: Option<String>,
    pub reloads: u64,
    pub failed_reloads: u64,
}

impl Arbiter {
    /// Puts each new policy in force. It never returns.
    pub(super) async fn follow_settings(&self) {
        let mut settings = self.settings.clone();
        while settings.changed().await.is_ok() {
            let Settings { policy, error, .. } = settings.borrow_and_update().clone();
            if !Arc::ptr_eq(&policy, &self.state.lock().policy) {
                let began = self.clock.steady();
                self.reload(Reload::new(policy.clone())).await;
                let took = self.clock.steady().since(began);
                if took >= SECOND {
                    tracing::info!(?took, "the reloaded limits are all in force");
                }
            }
            let mut state = self.state.lock();
            state.config_error = error;
            let replaced = std::mem::replace(&mut state.policy, policy);
            // A large policy is slow to free.
            tokio::task::spawn_blocking(move || drop(replaced));
        }
        std::future::pending().await
    }

    /// A backfill writes faster than a disk, so it rests while the journal is behind.
    async fn reload(&self, mut reload: Reload) {
        let mut is_done = false;
        loop {
            self.in_slices(|ledger, budget, now| {
                self.is_journal_behind.load(Relaxed) || {
                    is_done = ledger.reload(&mut reload, budget, now);
                    is_done
                }
            })
            .await;
            if is_done {
                return;
            }
            tokio::time::sleep(CATCH_UP_PAUSE).await;
        }
    }

    pub fn config_error(&self) -> Option<String> {
        self.state.lock().config_error.clone()
    }
}
