//! What has happened since the ledger opened. No decision reads it, and the journal does not hold it.

mod late_grants;
mod tally;
mod warnings;

use std::time::Duration;

use self::late_grants::LateGrants;
pub use self::tally::{Durations, Tally, Totals};
pub(crate) use self::warnings::Topic;
pub use self::warnings::Warning;
use self::warnings::Warnings;
use super::accounts::{AccountId, Accounts};
use super::time::{Instant, Now};

#[derive(Default)]
pub(crate) struct Stats {
    pub totals: Totals,
    pub warnings: Warnings,
    /// By account.
    tallies: Vec<Tally>,
    late_grants: LateGrants,
}

impl Stats {
    pub(crate) fn tally(&mut self, account: AccountId) -> &mut Tally {
        if self.tallies.len() <= account {
            self.tallies.resize_with(account + 1, Tally::default);
        }
        &mut self.tallies[account]
    }

    /// `target` is the provider or pool that the call named.
    pub(crate) fn count_grant(
        &mut self,
        accounts: &Accounts,
        target: AccountId,
        provider: AccountId,
        now: Now,
    ) {
        self.tally(target).direct_grants += 1;
        self.tally(provider).grants += 1;
        if target != provider {
            self.tally(target).grants += 1;
        }
        let due_at = |id: AccountId| {
            let margin = accounts[id].smallest_margin;
            margin.map_or(Instant::NEVER, |margin| now.at + margin)
        };
        (self.late_grants).add(provider, due_at(target).min(due_at(provider)));
    }

    pub(crate) fn begin_commit(&mut self) {
        self.late_grants.begin_commit();
    }

    pub(crate) fn count_commit(&mut self, length: Duration, now: Now) {
        self.totals.commits.add(length);
        for (account, grants) in self.late_grants.end_commit(now) {
            self.tallies[account].late_grants += grants;
        }
    }

    /// Revoked grants are never answered, so none of them is late.
    pub(crate) fn count_journal_failure(&mut self) {
        self.totals.journal_failures += 1;
        self.late_grants = LateGrants::default();
    }
}
