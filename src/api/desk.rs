//! Where calls are taken, for gRPC and HTTP alike.

use std::sync::Arc;

use http::HeaderMap;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tonic::Status;

use crate::arbiter::Arbiter;
use crate::cluster::{Cluster, OwnerRequest, TERM_HEADER};
use crate::wire::v1;

#[derive(Clone)]
pub enum Desk {
    /// This arbiter answers, or nobody does.
    Direct(Arc<Arbiter>),
    /// Whichever instance is the owner answers.
    Relayed(Arc<Cluster>),
}

impl Desk {
    /// Another instance's call is never forwarded again. It gets this instance's own arbiter, and
    /// word of when that ceases to be the owner.
    pub(super) fn for_forwarded(
        &self,
        headers: &HeaderMap,
    ) -> Result<Option<(Self, CancellationToken)>, Status> {
        let Some(term) = headers.get(TERM_HEADER) else {
            return Ok(None);
        };
        let Self::Relayed(cluster) = self else {
            return Err(Status::unavailable(
                "that server is not on Redis; check the owner's --advertise",
            ));
        };
        let (arbiter, ended) = cluster.own_term(term.as_bytes())?;
        Ok(Some((Self::Direct(arbiter), ended)))
    }

    /// The arbiter, if it is on this instance.
    pub(super) fn arbiter(&self) -> Option<Arc<Arbiter>> {
        match self {
            Self::Direct(arbiter) => Some(arbiter.clone()),
            Self::Relayed(cluster) => cluster.own_arbiter(),
        }
    }

    pub(super) fn serving(&self) -> watch::Receiver<bool> {
        match self {
            Self::Direct(arbiter) => arbiter.serving(),
            Self::Relayed(cluster) => cluster.serving(),
        }
    }

    pub(super) async fn acquire(
        &self,
        request: v1::AcquireRequest,
    ) -> Result<v1::AcquireResponse, Status> {
        match self {
            Self::Direct(arbiter) => Ok(arbiter.acquire(request.into()).await?.into()),
            // Boxed, so that a direct call does not carry its size.
            Self::Relayed(cluster) => Box::pin(cluster.acquire(request, None)).await,
        }
    }

    pub(super) async fn ask<Q: OwnerRequest>(&self, question: Q) -> Result<Q::Reply, Status> {
        match self {
            Self::Direct(arbiter) => question.execute(arbiter).await,
            Self::Relayed(cluster) => Box::pin(cluster.ask(question)).await,
        }
    }

    pub(super) async fn status(
        &self,
        request: v1::GetStatusRequest,
    ) -> Result<v1::GetStatusResponse, Status> {
        let mut status = self.ask(request).await?;
        if let Self::Relayed(cluster) = self {
            status.owner = cluster.owner_address().unwrap_or(status.owner);
        }
        Ok(status)
    }
}
