//! One backend's connection, for calls that must not fail.

use futures_util::future::join_all;
use quota_arbiter::wire::v1::quota_service_client::QuotaServiceClient;
use quota_arbiter::wire::v1::{
    AcquireRequest, AcquireResponse, GetStatusRequest, LimitStatus, ProviderStatus, ReportRequest,
    ReportResponse,
};
use tokio::task::JoinHandle;
use tonic::transport::Channel;
use tonic::{IntoRequest, Status};

use super::{Server, soon, until};

pub type Waiter = JoinHandle<Result<AcquireResponse, Status>>;

#[derive(Clone)]
pub struct Caller(pub QuotaServiceClient<Channel>);

impl Server {
    pub async fn caller(&self) -> Caller {
        Caller(self.client().await)
    }
}

impl Caller {
    pub async fn try_ask(
        &self,
        request: impl IntoRequest<AcquireRequest>,
    ) -> Result<AcquireResponse, Status> {
        Ok(soon(self.0.clone().acquire(request)).await?.into_inner())
    }

    pub async fn ask(&self, request: AcquireRequest) -> AcquireResponse {
        self.try_ask(request).await.unwrap()
    }

    pub async fn granted(&self, request: AcquireRequest) -> AcquireResponse {
        let answer = self.ask(request.clone()).await;
        assert_eq!(answer.granted, Some(true), "{request:?}: {answer:?}");
        answer
    }

    pub async fn denied(&self, request: AcquireRequest) -> AcquireResponse {
        let answer = self.ask(request.clone()).await;
        assert_eq!(answer.granted, Some(false), "{request:?}: {answer:?}");
        answer
    }

    /// Sends the call `times` times at once, and counts the grants.
    pub async fn burst(&self, request: AcquireRequest, times: usize) -> usize {
        let answers = join_all((0..times).map(|_| self.ask(request.clone()))).await;
        answers.iter().filter(|answer| answer.granted()).count()
    }

    /// Returns once the call is waiting on the server. Aborting the task cancels the call.
    pub async fn enqueue(&self, request: AcquireRequest) -> Waiter {
        let (caller, provider) = (self.clone(), request.provider.clone());
        let before = self.status(&provider).await.waiters;
        let waiter = tokio::spawn(async move { caller.try_ask(request).await });
        self.await_waiters(&provider, before + 1).await;
        waiter
    }

    pub async fn await_waiters(&self, provider: &str, count: u32) {
        let is_so = async || self.status(provider).await.waiters == count;
        until(&format!("{count} waiters for {provider}"), is_so).await;
    }

    pub async fn try_report(&self, report: ReportRequest) -> Result<ReportResponse, Status> {
        Ok(soon(self.0.clone().report(report)).await?.into_inner())
    }

    pub async fn report(&self, report: ReportRequest) -> ReportResponse {
        self.try_report(report).await.unwrap()
    }

    pub async fn statuses(
        &self,
        provider: &str,
        labels: &[(&str, &str)],
    ) -> Result<Vec<ProviderStatus>, Status> {
        let request = GetStatusRequest {
            provider: provider.into(),
            labels: super::texts(labels),
        };
        let response = soon(self.0.clone().get_status(request)).await?;
        Ok(response.into_inner().providers)
    }

    pub async fn status(&self, provider: &str) -> ProviderStatus {
        self.statuses(provider, &[]).await.unwrap().remove(0)
    }

    /// The provider's first limit, for the counter that the labels pick.
    pub async fn limit(&self, provider: &str, labels: &[(&str, &str)]) -> LimitStatus {
        let mut statuses = self.statuses(provider, labels).await.unwrap();
        statuses.remove(0).limits.remove(0)
    }

    /// What counts against each of the provider's limits.
    pub async fn used(&self, provider: &str) -> Vec<u64> {
        let limits = self.status(provider).await.limits;
        limits.iter().map(|limit| limit.used()).collect()
    }
}

pub async fn served(waiter: Waiter) -> AcquireResponse {
    let answer = waiter.await.unwrap().unwrap();
    assert!(answer.granted(), "{answer:?}");
    answer
}
