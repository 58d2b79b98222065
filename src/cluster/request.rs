//! The requests other than Acquire, and how an arbiter answers each.

use std::time::Duration;

use tonic::Status;

use crate::arbiter::Arbiter;
use crate::ledger::{Control, Report};
use crate::wire::v1;

pub trait OwnerRequest: prost::Message + Clone + 'static {
    type Reply: prost::Message + Default + 'static;
    /// Its gRPC method, for forwarding.
    const PATH: &'static str;
    /// Whether it may be asked again when its answer was lost.
    const IS_REPEATABLE: bool = true;

    fn execute(self, arbiter: &Arbiter)
    -> impl Future<Output = Result<Self::Reply, Status>> + Send;
}

impl OwnerRequest for v1::ReportRequest {
    type Reply = v1::ReportResponse;
    const PATH: &'static str = "/quota.v1.QuotaService/Report";

    async fn execute(self, arbiter: &Arbiter) -> Result<Self::Reply, Status> {
        let report = Report::from(self);
        let reported = arbiter.change(|ledger, now| ledger.report(&report, now));
        Ok(reported.await?.into())
    }
}

impl OwnerRequest for v1::GetStatusRequest {
    type Reply = v1::GetStatusResponse;
    const PATH: &'static str = "/quota.v1.QuotaService/GetStatus";

    async fn execute(self, arbiter: &Arbiter) -> Result<Self::Reply, Status> {
        let Self { provider, labels } = &self;
        let accounts = arbiter.status(provider, labels).await?;
        Ok(v1::GetStatusResponse {
            providers: accounts.into_iter().map(Into::into).collect(),
            config_error: arbiter.config_error().unwrap_or_default(),
            ..Default::default()
        })
    }
}

impl OwnerRequest for v1::PauseRequest {
    type Reply = v1::PauseResponse;
    const PATH: &'static str = "/quota.v1.AdminService/Pause";

    async fn execute(self, arbiter: &Arbiter) -> Result<Self::Reply, Status> {
        let (provider, duration_ms) = (&self.provider, self.duration_ms);
        let length = (duration_ms > 0).then_some(Duration::from_millis(duration_ms.into()));
        let paused =
            arbiter.change(|ledger, now| ledger.control(provider, Control::Pause(length), now));
        paused.await?;
        tracing::info!(?provider, duration_ms, "paused by an operator");
        Ok(v1::PauseResponse {})
    }
}

impl OwnerRequest for v1::ResumeRequest {
    type Reply = v1::ResumeResponse;
    const PATH: &'static str = "/quota.v1.AdminService/Resume";

    async fn execute(self, arbiter: &Arbiter) -> Result<Self::Reply, Status> {
        let resumed =
            arbiter.change(|ledger, now| ledger.control(&self.provider, Control::Resume, now));
        resumed.await?;
        tracing::info!(provider = ?self.provider, "resumed by an operator");
        Ok(v1::ResumeResponse {})
    }
}

impl OwnerRequest for v1::ResetRequest {
    type Reply = v1::ResetResponse;
    const PATH: &'static str = "/quota.v1.AdminService/Reset";
    /// A second reset would forget the grants made since the first.
    const IS_REPEATABLE: bool = false;

    async fn execute(self, arbiter: &Arbiter) -> Result<Self::Reply, Status> {
        let reset =
            arbiter.change(|ledger, now| ledger.control(&self.provider, Control::Reset, now));
        reset.await?;
        tracing::info!(provider = ?self.provider, "reset by an operator");
        Ok(v1::ResetResponse {})
    }
}
