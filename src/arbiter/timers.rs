//! What time alone sets off: a waiter's turn, and the end of idle state.

use std::time::Duration;

use super::Arbiter;
use crate::ledger::time::Instant;
use crate::ledger::{Budget, Sweep};

/// A sweep is in no hurry, so it rests between its slices.
const BETWEEN_SLICES: Duration = Duration::from_millis(5);
const BETWEEN_SWEEPS: Duration = Duration::from_secs(1);

impl Arbiter {
    pub(super) async fn wake_waiters(&self) {
        loop {
            let (is_done, at) = {
                let (mut state, now) = self.lock();
                let is_done = state.ledger.advance(Budget::SLICE, now);
                let at = state.ledger.next_wake().unwrap_or(Instant::NEVER);
                state.timer_at = at;
                self.unlock(state, false);
                (is_done, at)
            };
            tokio::select! {
                () = tokio::task::yield_now(), if !is_done => {}
                () = self.clock.sleep_until(at), if is_done => {}
                () = self.timer_moved.notified(), if is_done => {}
            }
        }
    }

    pub(super) async fn sweep_idle(&self) {
        loop {
            tokio::time::sleep(BETWEEN_SWEEPS).await;
            let mut sweep = Sweep::default();
            while !self.visit(|ledger, now| ledger.sweep(&mut sweep, Budget::SLICE, now)) {
                tokio::time::sleep(BETWEEN_SLICES).await;
            }
            if self.waiters.is_empty() {
                self.waiters.shrink_to_fit();
            }
        }
    }
}
