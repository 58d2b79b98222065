//! Who decides calls at this moment, and how long calls are held while nobody does.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::{Cluster, Link, NO_OWNER};
use crate::arbiter::{Arbiter, SHUTTING_DOWN};
use crate::ledger::time::Instant;
use crate::wire::Error;

/// How long any call is held for the next owner. Health stays SERVING for as long.
const HOLD: Duration = Duration::from_secs(1);
/// How long a waiter is held, which outlasts a dead owner's lease.
const HOLD_WAITER: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub(crate) enum Owner {
    Here(Arc<Term>),
    There(Arc<Link>),
}

/// This instance's time as the owner.
pub(crate) struct Term {
    pub arbiter: Arc<Arbiter>,
    pub number: String,
    pub address: String,
    /// Ends the other instances' streams, which is how they learn of a change at once.
    pub ended: CancellationToken,
}

/// Why there is no owner, which decides how long calls are held.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum NoOwnerReason {
    /// An owner should turn up shortly.
    Changing,
    /// The store is failing, for who knows how long.
    Outage,
    /// This instance is shutting down, and will find no other owner.
    Closed,
}

#[derive(Clone)]
pub(super) struct OwnerState {
    owner: Result<Owner, (NoOwnerReason, Error)>,
    /// Counts owners, so that a call is not sent twice to the same one.
    generation: u64,
    no_owner_since: Instant,
    is_closed: bool,
}

impl Default for OwnerState {
    fn default() -> Self {
        Self {
            owner: Err((NoOwnerReason::Changing, NO_OWNER.into())),
            generation: 0,
            no_owner_since: Instant::ZERO,
            is_closed: false,
        }
    }
}

impl Cluster {
    pub(super) fn owner(&self) -> Option<Owner> {
        self.state.lock().owner.as_ref().ok().cloned()
    }

    pub(crate) fn owner_address(&self) -> Option<String> {
        self.owner().map(|owner| match owner {
            Owner::Here(term) => term.address.clone(),
            Owner::There(link) => link.address.clone(),
        })
    }

    pub(crate) fn own_arbiter(&self) -> Option<Arc<Arbiter>> {
        match self.owner()? {
            Owner::Here(term) => Some(term.arbiter.clone()),
            Owner::There(_) => None,
        }
    }

    /// If this instance is the owner in term `number`: its arbiter, and a token for the term's end.
    pub(crate) fn own_term(
        &self,
        number: &[u8],
    ) -> Result<(Arc<Arbiter>, CancellationToken), Error> {
        match &self.state.lock().owner {
            Ok(Owner::Here(term)) if term.number.as_bytes() == number => {
                Ok((term.arbiter.clone(), term.ended.clone()))
            }
            Err((NoOwnerReason::Outage, why)) => Err(why.clone()),
            _ => Err(NO_OWNER.into()),
        }
    }

    /// Whether this instance can answer.
    pub(crate) fn serving(&self) -> watch::Receiver<bool> {
        self.serving.subscribe()
    }

    /// Fails the calls that are still being forwarded, and all later ones.
    pub(crate) fn close(&self) {
        let owner = self.owner();
        self.clear_owner(NoOwnerReason::Closed, SHUTTING_DOWN);
        self.state.lock().is_closed = true;
        if let Some(Owner::There(link)) = owner {
            link.close(&SHUTTING_DOWN.into());
        }
    }

    pub(super) fn set_owner(&self, owner: Owner) {
        self.change_owner(Ok(owner));
    }

    pub(super) fn clear_owner(&self, reason: NoOwnerReason, why: impl Into<Error>) {
        self.change_owner(Err((reason, why.into())));
    }

    fn change_owner(&self, owner: Result<Owner, (NoOwnerReason, Error)>) {
        let mut state = self.state.lock();
        if state.is_closed {
            return;
        }
        let reason =
            |owner: &Result<_, (NoOwnerReason, _)>| owner.as_ref().err().map(|error| error.0);
        let has_changed = owner.is_ok() || reason(&owner) != reason(&state.owner);
        state.generation += u64::from(owner.is_ok());
        if let Ok(last) = std::mem::replace(&mut state.owner, owner) {
            state.no_owner_since = self.clock.steady();
            if let Owner::Here(term) = last {
                term.ended.cancel();
            }
        }
        if has_changed {
            self.owner_changed.notify_waiters();
        }
    }

    /// The owner and its generation, once there is one that the call has not tried. `failed` is the
    /// generation and the error of its last attempt, and `wait_end` is when its `max_wait` runs out.
    pub(crate) async fn next_owner(
        &self,
        failed: Option<(u64, Error)>,
        wait_end: Instant,
    ) -> Result<(u64, Owner), Error> {
        let mut first_failed_at = None;
        loop {
            let changed = self.owner_changed.notified();
            let state = self.state.lock().clone();
            let (reason, why, since) = match (state.owner, &failed) {
                (Ok(_), Some((generation, why))) if *generation == state.generation => {
                    let since = *first_failed_at.get_or_insert_with(|| self.clock.steady());
                    (NoOwnerReason::Changing, why.clone(), since)
                }
                (Ok(owner), _) => return Ok((state.generation, owner)),
                (Err((reason, why)), _) => (reason, why, state.no_owner_since),
            };
            let as_waiter = wait_end.min(since + HOLD_WAITER);
            let until = match reason {
                NoOwnerReason::Changing => as_waiter.max(since + HOLD),
                NoOwnerReason::Outage if failed.is_some() => as_waiter,
                NoOwnerReason::Outage | NoOwnerReason::Closed => Instant::ZERO,
            };
            if until <= self.clock.steady() {
                return Err(why);
            }
            tokio::select! {
                biased;
                () = changed => {}
                () = self.clock.sleep_until(until) => {}
            }
        }
    }

    /// Reports SERVING while a call with no `max_wait` would be taken. It never returns.
    pub(super) async fn publish_health(&self, draining: &CancellationToken) {
        let publish = |is_serving: bool| {
            self.serving
                .send_if_modified(|was| std::mem::replace(was, is_serving) != is_serving);
        };
        let follow = async {
            loop {
                let changed = self.owner_changed.notified();
                tokio::pin!(changed);
                tokio::select! {
                    biased;
                    found = self.next_owner(None, Instant::ZERO) => publish(found.is_ok()),
                    () = &mut changed => continue,
                }
                changed.await;
            }
        };
        draining.run_until_cancelled(follow).await;
        publish(false);
        std::future::pending().await
    }
}
