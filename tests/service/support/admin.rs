//! An operator's calls.

use quota_arbiter::wire::v1::{
    ClearLimitRequest, PauseRequest, ResetRequest, ResumeRequest, SetLimitRequest,
};
use tonic::Status;

use super::{Server, texts};

type Labels<'a> = &'a [(&'a str, &'a str)];

pub fn amount(provider: &str, limit: &str, labels: Labels<'_>, amount: u64) -> SetLimitRequest {
    SetLimitRequest {
        provider: provider.into(),
        limit: limit.into(),
        labels: texts(labels),
        amount,
        ..Default::default()
    }
}

impl Server {
    pub async fn pause(&self, provider: &str, duration_ms: u32) -> Result<(), Status> {
        self.pause_for(provider, &[], duration_ms).await
    }

    pub async fn resume(&self, provider: &str) -> Result<(), Status> {
        self.resume_for(provider, &[]).await
    }

    pub async fn reset(&self, provider: &str) -> Result<(), Status> {
        self.reset_for(provider, &[]).await
    }

    pub async fn pause_for(
        &self,
        provider: &str,
        labels: Labels<'_>,
        duration_ms: u32,
    ) -> Result<(), Status> {
        let request = PauseRequest {
            provider: provider.into(),
            labels: texts(labels),
            duration_ms,
        };
        self.admin().await.pause(request).await.map(drop)
    }

    pub async fn resume_for(&self, provider: &str, labels: Labels<'_>) -> Result<(), Status> {
        let (provider, labels) = (provider.into(), texts(labels));
        let request = ResumeRequest { provider, labels };
        self.admin().await.resume(request).await.map(drop)
    }

    pub async fn reset_for(&self, provider: &str, labels: Labels<'_>) -> Result<(), Status> {
        let (provider, labels) = (provider.into(), texts(labels));
        let request = ResetRequest { provider, labels };
        self.admin().await.reset(request).await.map(drop)
    }

    pub async fn set_limit(&self, request: SetLimitRequest) -> Result<(), Status> {
        self.admin().await.set_limit(request).await.map(drop)
    }

    pub async fn clear_limit(
        &self,
        provider: &str,
        limit: &str,
        labels: Labels<'_>,
    ) -> Result<(), Status> {
        let request = ClearLimitRequest {
            provider: provider.into(),
            limit: limit.into(),
            labels: texts(labels),
        };
        self.admin().await.clear_limit(request).await.map(drop)
    }
}
