//! Putting a call to the owner, and again to the next one if the first goes away.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use tokio_util::sync::CancellationToken;
use tonic::{Code, Status};

use super::{Cluster, MAX_CALLS, NO_OWNER, Owner, OwnerRequest};
use crate::arbiter::{Arbiter, Progress, SHUTTING_DOWN};
use crate::ledger::time::Instant;
use crate::wire::{millis, v1};

pub(super) type Reply = Result<v1::AcquireResponse, Status>;

impl Cluster {
    pub async fn ask<Q: OwnerRequest>(&self, question: Q) -> Result<Q::Reply, Status> {
        let mut failed = None;
        loop {
            let (generation, owner) = self.next_owner(failed, Instant::ZERO).await?;
            let reply = match &owner {
                Owner::Here(term) => question.clone().execute(&term.arbiter).await,
                Owner::There(link) => link.ask(question.clone()).await,
            };
            failed = match reply {
                Err(why) if why.code() != Code::Unavailable => return Err(why),
                Err(why) if Q::IS_REPEATABLE || had_no_effect(&why) => Some((generation, why)),
                reply => return reply,
            };
        }
    }

    /// Once `withdrawn`, a call that still waits gets CANCELLED. Dropping it withdraws it too.
    pub async fn acquire(
        &self,
        mut request: v1::AcquireRequest,
        withdrawn: Option<CancellationToken>,
    ) -> Reply {
        let _permit = self.permits.try_acquire().map_err(|_| {
            Status::resource_exhausted(format!(
                "this instance is at its cap of {MAX_CALLS} calls under way; try again later"
            ))
        })?;
        let wait_end = self.clock.steady() + Duration::from_millis(request.max_wait_ms.into());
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
                found = self.next_owner(failed, wait_end) => found?,
                () = withdrawn() => return Err(withdrawal()),
            };
            request.max_wait_ms = millis(wait_end.since(self.clock.steady()));
            let reply = match &owner {
                Owner::Here(term) => acquire_at(&term.arbiter, request.clone(), withdrawn()).await,
                Owner::There(link) => link.acquire(request.clone(), withdrawn()).await,
            };
            let why = match reply {
                Err(why) if why.code() == Code::Unavailable => why,
                reply => return reply,
            };
            if !had_no_effect(&why) {
                // The id could fetch a grant that was charged seconds ago, far past its margin.
                request.request_id.clear();
            }
            failed = Some((generation, why));
        }
    }
}

pub fn withdrawal() -> Status {
    Status::cancelled("the call was withdrawn")
}

/// Whether the owner turned the call away, as against losing its answer or its record.
fn had_no_effect(why: &Status) -> bool {
    [SHUTTING_DOWN, NO_OWNER]
        .iter()
        .any(|refusal| why.message() == refusal.to_string())
}

async fn acquire_at(
    arbiter: &Arc<Arbiter>,
    request: v1::AcquireRequest,
    withdrawn: impl Future<Output = ()>,
) -> Reply {
    let decision = match arbiter.submit(request.into())? {
        (Progress::Decided(decision), commit) => commit.confirm(decision).await,
        (Progress::Waiting(wait), _) => {
            let ticket = wait.ticket();
            let answer = answer_or_withdraw(wait.answer(), withdrawn, || arbiter.cancel(ticket));
            answer.await.ok_or_else(withdrawal)?
        }
    };
    Ok(decision?.into())
}

/// An answer may cross the withdrawal, and then it stands.
pub(super) async fn answer_or_withdraw<T>(
    answer: impl Future<Output = T>,
    withdrawn: impl Future<Output = ()>,
    withdraw: impl FnOnce(),
) -> T {
    let mut answer = pin!(answer);
    tokio::select! {
        biased;
        answer = &mut answer => return answer,
        () = withdrawn => withdraw(),
    }
    answer.await
}
