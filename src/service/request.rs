//! The requests other than Acquire: how an arbiter executes each, and how each is forwarded.

use crate::arbiter::Arbiter;
use crate::cluster::{Cluster, Link, Owner};
use crate::ledger::time::Instant;
use crate::ledger::{Control, Report, Reported};
use crate::wire::{Error, ErrorKind, Overview, StatusQuery, exact_millis, from_millis, rpc, v1};

pub(crate) trait OwnerRequest {
    type Reply;

    /// Whether it may be sent again when its reply was lost.
    fn is_repeatable(&self) -> bool {
        true
    }

    async fn execute(&self, arbiter: &Arbiter) -> Result<Self::Reply, Error>;

    async fn forward(&self, link: &Link) -> Result<Self::Reply, Error>;
}

/// Sends the request to the owner, and again to the next one if the first goes away.
pub(crate) async fn at_owner<R: OwnerRequest>(
    cluster: &Cluster,
    request: &R,
) -> Result<R::Reply, Error> {
    let may_retry = |error: &Error| {
        error.kind() == ErrorKind::TurnedAway || error.is_temporary() && request.is_repeatable()
    };
    let mut failed = None;
    loop {
        let (generation, owner) = cluster.next_owner(failed, Instant::ZERO).await?;
        let reply = match &owner {
            Owner::Here(term) => request.execute(&term.arbiter).await,
            Owner::There(link) => request.forward(link).await,
        };
        failed = match reply {
            Err(error) if may_retry(&error) => Some((generation, error)),
            reply => return reply,
        };
    }
}

impl OwnerRequest for Report {
    type Reply = Reported;

    async fn execute(&self, arbiter: &Arbiter) -> Result<Reported, Error> {
        let reported = arbiter.change(|ledger, now| ledger.report(self, now));
        Ok(reported.await?)
    }

    async fn forward(&self, link: &Link) -> Result<Reported, Error> {
        let request = v1::ReportRequest::from(self.clone());
        let response: v1::ReportResponse = link.call(rpc::REPORT, request).await?;
        Ok(response.into())
    }
}

impl OwnerRequest for StatusQuery {
    type Reply = Overview;

    async fn execute(&self, arbiter: &Arbiter) -> Result<Overview, Error> {
        let accounts = arbiter.status(&self.provider, &self.labels).await?;
        Ok(Overview {
            providers: accounts.into_iter().map(Into::into).collect(),
            config_error: arbiter.config_error(),
            owner: None,
        })
    }

    async fn forward(&self, link: &Link) -> Result<Overview, Error> {
        let request = v1::GetStatusRequest::from(self.clone());
        let response: v1::GetStatusResponse = link.call(rpc::GET_STATUS, request).await?;
        Ok(response.into())
    }
}

/// An operator's Pause, Resume or Reset.
#[derive(Clone, Debug)]
pub(crate) struct Command {
    pub provider: String,
    pub control: Control,
}

impl OwnerRequest for Command {
    type Reply = ();

    /// A second reset would forget the grants made since the first.
    fn is_repeatable(&self) -> bool {
        self.control != Control::Reset
    }

    async fn execute(&self, arbiter: &Arbiter) -> Result<(), Error> {
        let Self { provider, control } = self;
        let changed = arbiter.change(|ledger, now| ledger.control(provider, *control, now));
        changed.await?;
        match control {
            Control::Pause(length) => {
                let duration_ms = length.map_or(0, exact_millis);
                tracing::info!(?provider, duration_ms, "paused by an operator");
            }
            Control::Resume => tracing::info!(?provider, "resumed by an operator"),
            Control::Reset => tracing::info!(?provider, "reset by an operator"),
        }
        Ok(())
    }

    async fn forward(&self, link: &Link) -> Result<(), Error> {
        let Self { provider, control } = self.clone();
        match control {
            Control::Pause(length) => {
                let request = v1::PauseRequest {
                    provider,
                    duration_ms: length.map_or(0, exact_millis),
                };
                link.call(rpc::PAUSE, request).await
            }
            Control::Resume => link.call(rpc::RESUME, v1::ResumeRequest { provider }).await,
            Control::Reset => link.call(rpc::RESET, v1::ResetRequest { provider }).await,
        }
    }
}

impl From<v1::PauseRequest> for Command {
    fn from(request: v1::PauseRequest) -> Self {
        let length = (request.duration_ms > 0).then(|| from_millis(request.duration_ms));
        Self {
            provider: request.provider,
            control: Control::Pause(length),
        }
    }
}

impl From<v1::ResumeRequest> for Command {
    fn from(v1::ResumeRequest { provider }: v1::ResumeRequest) -> Self {
        let control = Control::Resume;
        Self { provider, control }
    }
}

impl From<v1::ResetRequest> for Command {
    fn from(v1::ResetRequest { provider }: v1::ResetRequest) -> Self {
        let control = Control::Reset;
        Self { provider, control }
    }
}
