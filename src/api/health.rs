//! `grpc.health.v1`. When a shutdown starts, a Watch says NOT_SERVING and ends, since it would
//! otherwise hold the shutdown open.

use futures_util::StreamExt;
use futures_util::stream::{self, BoxStream};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tonic::{Request, Response, Status};
use tonic_health::pb::health_check_response::ServingStatus;
use tonic_health::pb::{HealthCheckRequest, HealthCheckResponse, health_server};

use crate::wire::rpc;

const SERVICES: [&str; 3] = ["", rpc::QUOTA_SERVICE, rpc::ADMIN_SERVICE];

#[derive(Clone)]
pub(crate) struct Health {
    pub serving: watch::Receiver<bool>,
    pub draining: CancellationToken,
}

impl Health {
    fn status(&mut self, service: &str) -> ServingStatus {
        match *self.serving.borrow_and_update() && !self.draining.is_cancelled() {
            _ if !SERVICES.contains(&service) => ServingStatus::ServiceUnknown,
            true => ServingStatus::Serving,
            false => ServingStatus::NotServing,
        }
    }

    /// The first status that differs from `last`, unless the server stops first.
    async fn next_status(
        &mut self,
        service: &str,
        last: Option<ServingStatus>,
    ) -> Option<ServingStatus> {
        loop {
            let status = self.status(service);
            if last != Some(status) {
                return Some(status);
            }
            if self.draining.is_cancelled() {
                return None;
            }
            self.draining
                .run_until_cancelled(self.serving.changed())
                .await
                .transpose()
                .ok()?;
        }
    }
}

#[tonic::async_trait]
impl health_server::Health for Health {
    type WatchStream = BoxStream<'static, Result<HealthCheckResponse, Status>>;

    async fn check(
        &self,
        request: Request<HealthCheckRequest>,
    ) -> Result<Response<HealthCheckResponse>, Status> {
        match self.clone().status(&request.get_ref().service) {
            ServingStatus::ServiceUnknown => {
                Err(Status::not_found(format!("the services are {SERVICES:?}")))
            }
            status => Ok(Response::new(HealthCheckResponse {
                status: status.into(),
            })),
        }
    }

    async fn watch(
        &self,
        request: Request<HealthCheckRequest>,
    ) -> Result<Response<Self::WatchStream>, Status> {
        let start = (self.clone(), request.into_inner().service, None);
        let statuses = stream::unfold(start, |(mut health, service, last)| async move {
            let status = health.next_status(&service, last).await?;
            Some((
                Ok(HealthCheckResponse {
                    status: status.into(),
                }),
                (health, service, Some(status)),
            ))
        });
        Ok(Response::new(statuses.boxed()))
    }
}
