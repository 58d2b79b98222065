//! A term as the owner: replaying the journal, deciding calls while the lease holds, and letting go.

use std::sync::Arc;

use anyhow::Context;
use tokio_util::sync::CancellationToken;

use super::member::{Member, RENEW_EVERY, outage};
use super::{NO_OWNER, NoOwnerReason, Owner, Term};
use crate::arbiter::{Arbiter, Clock, JOURNAL_FAILING};
use crate::journal::redis::{Claim, Lease, Reader, RedisFault};
use crate::ledger::time::Instant;
use crate::ledger::{Ledger, Replay, ReplayError};
use crate::wire::Error;

/// Why a journal was not replayed.
#[derive(Debug, thiserror::Error)]
enum Unread {
    #[error(transparent)]
    Redis(#[from] RedisFault),
    #[error(transparent)]
    Damaged(#[from] ReplayError),
}

impl Member {
    /// Gives the lease back once it has ended.
    pub(super) async fn lead(&self, mut claim: Claim) -> anyhow::Result<Lease> {
        self.cluster.clear_owner(NoOwnerReason::Changing, NO_OWNER);
        let led = match self.open_arbiter(&mut claim).await {
            Ok(arbiter) => {
                self.serve_term(&mut claim.lease, &arbiter).await;
                Ok(())
            }
            Err(Unread::Redis(error)) => {
                tracing::warn!(%error, "cannot read the journal");
                self.cluster
                    .clear_owner(NoOwnerReason::Outage, outage(&error));
                tokio::time::sleep(RENEW_EVERY).await;
                Ok(())
            }
            Err(Unread::Damaged(error)) => Err(error),
        };
        if let Err(error) = claim.lease.release().await {
            tracing::warn!(%error, "the next owner must wait for the lease to run out");
        }
        led.context("the journal in Redis is damaged; it is untouched, so restore it or use another --namespace")?;
        Ok(claim.lease)
    }

    async fn open_arbiter(&self, claim: &mut Claim) -> Result<Arc<Arbiter>, Unread> {
        let clock = Clock::start_at(Instant::from_nanos(claim.time));
        let renew = async {
            loop {
                tokio::time::sleep(RENEW_EVERY).await;
                if let Err(fault) = claim.lease.renew(clock.steady().as_nanos()).await {
                    return fault;
                }
            }
        };
        let arbiter = tokio::select! {
            replayed = self.replay(&mut claim.reader, clock) => replayed?,
            fault = renew => return Err(fault.into()),
        };
        if claim.is_lost {
            tracing::error!(
                "Redis has lost the history, and no owner wrote it back; every limit counts as \
                 spent until its window has passed or it is reset"
            );
            arbiter.visit(Ledger::assume_all_full);
        }
        Ok(arbiter)
    }

    async fn replay(&self, reader: &mut Reader, clock: Clock) -> Result<Arc<Arbiter>, Unread> {
        let mut replay = Replay::default();
        while let Some(entries) = reader.read().await? {
            let feed = move || {
                entries
                    .iter()
                    .try_for_each(|entry| replay.feed(entry))
                    .map(|()| replay)
            };
            replay = aside(feed).await?;
        }
        let settings = self.settings.clone();
        aside(move || Ok(Arbiter::new(replay.finish()?, settings, clock))).await
    }

    async fn serve_term(&self, lease: &mut Lease, arbiter: &Arc<Arbiter>) {
        tracing::info!(address = self.address, "this instance is the owner");
        let (stop, journal) = (CancellationToken::new(), lease.writer());
        let hold = async {
            let keep_lease = self.keep_lease(lease, arbiter);
            self.draining.run_until_cancelled(keep_lease).await;
            self.cluster.clear_owner(NoOwnerReason::Changing, NO_OWNER);
            stop.cancel();
        };
        tokio::join!(arbiter.run(journal, &stop), hold);
        tracing::info!("this instance is no longer the owner");
    }

    /// Returns when another instance has taken over. Until then the arbiter is kept, even out of
    /// service, since it has all that Redis may come back without.
    async fn keep_lease(&self, lease: &mut Lease, arbiter: &Arc<Arbiter>) {
        let mut can_commit = arbiter.serving();
        loop {
            let trouble: Option<Error> =
                match lease.renew(arbiter.clock().steady().as_nanos()).await {
                    Err(RedisFault::Deposed) => return,
                    Err(fault) => Some(outage(&fault)),
                    Ok(needs_snapshot) => {
                        if needs_snapshot {
                            arbiter.request_snapshot();
                        }
                        (!*can_commit.borrow_and_update()).then(|| JOURNAL_FAILING.into())
                    }
                };
            match (trouble, self.cluster.owner()) {
                (Some(why), owner) => {
                    if owner.is_some() {
                        tracing::warn!(cause = why.message(), "calls are refused");
                    }
                    self.cluster.clear_owner(NoOwnerReason::Outage, why);
                    // The relay holds them for the next owner, but not for good.
                    arbiter.visit(|ledger, now| ledger.dismiss_waiters(&NO_OWNER, now));
                }
                (None, None) => self.cluster.set_owner(Owner::Here(Arc::new(Term {
                    arbiter: arbiter.clone(),
                    number: lease.term().to_string(),
                    address: self.address.clone(),
                    ended: CancellationToken::new(),
                }))),
                (None, Some(_)) => {}
            }
            tokio::select! {
                () = tokio::time::sleep(RENEW_EVERY) => {}
                () = lease.renewal_wanted() => {}
                _ = can_commit.changed() => {}
            }
        }
    }
}

/// On another thread, so that a large journal holds up no renewal.
async fn aside<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, ReplayError> + Send + 'static,
) -> Result<T, Unread> {
    let done = tokio::task::spawn_blocking(work).await;
    Ok(done.map_err(|error| RedisFault::Other(error.to_string()))??)
}
