//! One Acquire: decided by an arbiter here, or sent to the owner, and again if the owner changes.

use std::pin::pin;
use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use crate::arbiter::{Arbiter, Progress, Wait};
use crate::cluster::{Cluster, Link, Owner};
use crate::ledger::{Call, Decision};
use crate::wire::{Error, ErrorKind};

pub(crate) type Reply = Result<Decision, Error>;

/// Once `withdrawn` is ready, a call that still waits fails with [`ErrorKind::Withdrawn`].
pub(crate) async fn here(
    arbiter: &Arc<Arbiter>,
    call: Call,
    withdrawn: impl Future<Output = ()>,
) -> Reply {
    match arbiter.submit(call)? {
        (Progress::Decided(decision), commit) => Ok(commit.confirm(decision).await?),
        (Progress::Waiting(wait), _) => {
            let ticket = wait.ticket();
            let withdraw = || arbiter.cancel(ticket);
            // Boxed, so that a call which need not wait does not carry its size.
            Box::pin(reply_or_withdraw(after_wait(wait), withdrawn, withdraw)).await
        }
    }
}

pub(crate) async fn after_wait(wait: Wait) -> Reply {
    Ok(wait.answer().await.ok_or_else(Error::withdrawn)??)
}

/// The time spent finding an owner comes out of the call's `max_wait`, and counts as waited.
pub(crate) async fn at_owner(
    cluster: &Cluster,
    mut call: Call,
    withdrawn: Option<CancellationToken>,
) -> Reply {
    let _permit = cluster.call_permit()?;
    let (max_wait, wait_end) = (call.max_wait, cluster.now() + call.max_wait);
    let withdrawn = || async {
        match &withdrawn {
            Some(withdrawn) => withdrawn.cancelled().await,
            None => std::future::pending().await,
        }
    };
    let mut failed = None;
    loop {
        let (generation, owner) = tokio::select! {
            biased;
            found = cluster.next_owner(failed, wait_end) => found?,
            () = withdrawn() => return Err(Error::withdrawn()),
        };
        call.max_wait = wait_end.since(cluster.now());
        let reply = match &owner {
            Owner::Here(term) => here(&term.arbiter, call.clone(), withdrawn()).await,
            Owner::There(link) => forward(link, call.clone(), withdrawn()).await,
        };
        let error = match reply {
            Err(error) if error.is_temporary() => error,
            reply => {
                return reply.map(|it| it.after_waiting(max_wait.saturating_sub(call.max_wait)));
            }
        };
        if error.kind() != ErrorKind::TurnedAway {
            // The id could fetch a grant that was charged seconds ago, far past its margin.
            call.request_id.clear();
        }
        failed = Some((generation, error));
    }
}

async fn forward(link: &Link, call: Call, withdrawn: impl Future<Output = ()>) -> Reply {
    let sent = link.submit(call.into())?;
    let tag = sent.tag();
    let response = reply_or_withdraw(sent.answer(), withdrawn, || link.cancel(tag));
    Ok(response.await?.into())
}

/// A reply that was already on its way when the call was withdrawn still counts.
async fn reply_or_withdraw<T>(
    reply: impl Future<Output = T>,
    withdrawn: impl Future<Output = ()>,
    withdraw: impl FnOnce(),
) -> T {
    let mut reply = pin!(reply);
    tokio::select! {
        biased;
        reply = &mut reply => return reply,
        () = withdrawn => withdraw(),
    }
    reply.await
}
