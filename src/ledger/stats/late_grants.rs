//! Grants that waited longer for the journal than their margin.
//!
//! It is judged once a commit: a provider's most urgent grant stands for all of its grants there.

use crate::ledger::accounts::AccountId;
use crate::ledger::time::{Instant, Now};

#[derive(Default)]
pub(crate) struct LateGrants {
    /// Each account's grants in the next commit.
    next: Vec<Batch>,
    /// The accounts that have any.
    granting: Vec<AccountId>,
    committing: Vec<(AccountId, Batch)>,
}

#[derive(Clone, Copy)]
struct Batch {
    grants: u64,
    due_at: Instant,
}

const EMPTY: Batch = Batch {
    grants: 0,
    due_at: Instant::NEVER,
};

impl LateGrants {
    pub(crate) fn add(&mut self, provider: AccountId, due_at: Instant) {
        if self.next.len() <= provider {
            self.next.resize(provider + 1, EMPTY);
        }
        let batch = &mut self.next[provider];
        if batch.grants == 0 {
            self.granting.push(provider);
        }
        batch.grants += 1;
        batch.due_at = batch.due_at.min(due_at);
    }

    pub(crate) fn begin_commit(&mut self) {
        let batches = self.granting.drain(..);
        let batches = batches.map(|id| (id, std::mem::replace(&mut self.next[id], EMPTY)));
        self.committing.clear();
        self.committing.extend(batches);
    }

    /// The accounts with late grants, and how many.
    pub(crate) fn end_commit(&mut self, now: Now) -> impl Iterator<Item = (AccountId, u64)> {
        let late = self
            .committing
            .drain(..)
            .filter(move |(_, batch)| now.at > batch.due_at);
        late.map(|(account, batch)| (account, batch.grants))
    }
}
