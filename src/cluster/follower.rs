//! While another instance is the owner: keeping a link to it, and watching its lease.

use std::sync::Arc;
use std::time::Duration;

use tokio_util::task::AbortOnDropHandle;

use super::member::{Member, outage};
use super::{Link, NoOwnerReason, Owner};
use crate::arbiter::SHUTTING_DOWN;
use crate::journal::redis::{Claim, Head, LEASE, RedisFault, Watcher};
use crate::ledger::time::Instant;
use crate::wire::Error;

const LOOK_EVERY: Duration = Duration::from_millis(100);
/// Without a link, calls are being held.
const LOOK_EAGERLY_EVERY: Duration = Duration::from_millis(10);
/// A draining instance that sees nobody take the lease in this time was the last.
const SUCCESSION: Duration = Duration::from_millis(500);

#[derive(Default)]
struct Following {
    /// The head, and since when it has been so.
    head: Option<(Head, Instant)>,
    /// The last term seen with an owner, since Redis last failed.
    held_term: Option<u64>,
    forwarding: Option<Forwarding>,
    /// What the log last said was wrong.
    complaint: String,
}

/// Dropping it sends the calls under way to the next owner.
struct Forwarding {
    term: u64,
    link: Arc<Link>,
    delivery: AbortOnDropHandle<Error>,
}

impl Member {
    /// Returns once this instance has the lease.
    pub(super) async fn follow(&self, watcher: &mut Watcher) -> Claim {
        let mut following = Following::default();
        loop {
            let mut rest = LOOK_EAGERLY_EVERY;
            match self.look(watcher, &mut following).await {
                Ok(Some(claim)) => return claim,
                Ok(None) => {}
                Err(fault) => {
                    // The owner gets a whole lease period once Redis is back.
                    (following.head, following.held_term, rest) = (None, None, LOOK_EVERY);
                    following.complain(&outage(&fault));
                    if following.forwarding.is_none() {
                        self.cluster
                            .clear_owner(NoOwnerReason::Outage, outage(&fault));
                    }
                }
            }
            let Some(forwarding) = &mut following.forwarding else {
                tokio::time::sleep(rest).await;
                continue;
            };
            if let Ok(why) = tokio::time::timeout(LOOK_EVERY, &mut forwarding.delivery).await {
                let why = why.unwrap_or_else(|error| forwarding.link.lost(error));
                self.cluster.clear_owner(NoOwnerReason::Changing, why);
                following.forwarding = None;
            }
        }
    }

    async fn look(
        &self,
        watcher: &mut Watcher,
        following: &mut Following,
    ) -> Result<Option<Claim>, RedisFault> {
        let head = watcher.look().await?;
        let still_for = following.note(&head, self.cluster.clock.steady());
        let has_lapsed = still_for >= LEASE;
        // Unless the release was witnessed, Redis may have lost a live owner's claim since.
        let is_free = has_lapsed || head.is_released() && following.held_term == Some(head.term);
        let is_over = |old: &mut Forwarding| old.term < head.term || has_lapsed;
        if let Some(old) = following.forwarding.take_if(is_over) {
            let why = old.link.lost("its lease has ended");
            self.cluster.clear_owner(NoOwnerReason::Changing, why);
        }
        if following.forwarding.is_some() {
            return Ok(None);
        }
        if is_free && !self.draining.is_cancelled() {
            return watcher.claim(&head, &self.address).await;
        }
        if self.draining.is_cancelled()
            && (has_lapsed || head.is_released() && still_for >= SUCCESSION)
        {
            self.cluster
                .clear_owner(NoOwnerReason::Closed, SHUTTING_DOWN);
        } else if head.address.is_empty() {
            self.cluster
                .clear_owner(NoOwnerReason::Changing, super::NO_OWNER);
        } else {
            self.link_to(&head, following).await;
        }
        Ok(None)
    }

    async fn link_to(&self, head: &Head, following: &mut Following) {
        match Link::open(&self.dialer, &head.address, head.term).await {
            Ok((link, delivery)) => {
                tracing::info!(owner = head.address, "forwarding calls to the owner");
                self.cluster.set_owner(Owner::There(link.clone()));
                following.complaint.clear();
                following.forwarding = Some(Forwarding {
                    term: head.term,
                    link,
                    delivery,
                });
            }
            Err(why) => {
                // A new owner is busy with the journal for a moment, which is no news.
                if !*self.cluster.serving.borrow() {
                    following.complain(&why);
                }
                self.cluster.clear_owner(NoOwnerReason::Changing, why);
            }
        }
    }
}

impl Following {
    /// Gives how long the head has stood still.
    fn note(&mut self, head: &Head, now: Instant) -> Duration {
        if !head.address.is_empty() {
            self.held_term = Some(head.term);
        }
        self.head.take_if(|(known, _)| known != head);
        now.since(self.head.get_or_insert_with(|| (head.clone(), now)).1)
    }

    fn complain(&mut self, why: &Error) {
        if self.complaint != why.message() {
            self.complaint = why.message().to_owned();
            tracing::warn!(cause = self.complaint, "calls may be refused");
        }
    }
}

impl Drop for Forwarding {
    fn drop(&mut self) {
        self.link.close(&self.link.lost("its lease has ended"));
    }
}
