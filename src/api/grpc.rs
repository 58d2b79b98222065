//! `QuotaService` and `AdminService`.

use std::sync::Arc;
use std::time::Duration;

use futures_util::stream::BoxStream;
use futures_util::{StreamExt, TryStreamExt};
use http::HeaderMap;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::sync::CancellationToken;
use tonic::{Request, Response, Status, Streaming};

use super::stream::Answers;
use super::{Desk, ProviderAccess, deadline, router, unary};
use crate::wire::v1;
use crate::wire::v1::admin_service_server::AdminService;
use crate::wire::v1::quota_service_server::QuotaService;

type Reply<T> = Result<Response<T>, Status>;

/// `AcquireStream`s open on one instance.
const MAX_STREAMS: usize = 2_048;

pub struct Service {
    desk: Desk,
    draining: CancellationToken,
    streams: Arc<Semaphore>,
}

impl Service {
    pub fn new(desk: Desk, draining: CancellationToken) -> Self {
        let streams = Arc::new(Semaphore::new(MAX_STREAMS));
        Self {
            desk,
            draining,
            streams,
        }
    }

    pub fn serve_acquire(self: &Arc<Self>, request: router::Request) -> router::Reply {
        let (service, (head, body)) = (self.clone(), request.into_parts());
        let (scope, patience) = (
            ProviderAccess::given(&head.extensions),
            deadline::patience(&head.headers),
        );
        Box::pin(async move {
            let reply = async {
                service
                    .decide(&scope, patience, unary::read(body).await?)
                    .await
            };
            Ok(unary::respond(reply.await))
        })
    }

    pub fn serve_report(&self, request: router::Request) -> router::Reply {
        let (head, body) = request.into_parts();
        let (scope, desk) = (
            ProviderAccess::given(&head.extensions),
            self.desk_for(&head.headers),
        );
        Box::pin(async move {
            let reply = async { scope.report(&desk?, unary::read(body).await?).await };
            Ok(unary::respond(reply.await))
        })
    }

    fn decide(
        &self,
        scope: &ProviderAccess,
        patience: Option<Duration>,
        mut request: v1::AcquireRequest,
    ) -> impl Future<Output = Result<v1::AcquireResponse, Status>> {
        deadline::shorten(&mut request.max_wait_ms, patience);
        scope.acquire(&self.desk, request)
    }

    fn desk_for(&self, headers: &HeaderMap) -> Result<Desk, Status> {
        let forwarded = self.desk.for_forwarded(headers)?;
        Ok(forwarded.map_or_else(|| self.desk.clone(), |(desk, _)| desk))
    }

    fn stream_place(&self) -> Result<OwnedSemaphorePermit, Status> {
        self.streams.clone().try_acquire_owned().map_err(|_| {
            Status::resource_exhausted(format!(
                "this instance is at its cap of {MAX_STREAMS} streams; share one between calls"
            ))
        })
    }

    fn open<T>(&self, request: Request<T>) -> Result<(Desk, ProviderAccess, T), Status> {
        let desk = self.desk_for(request.metadata().as_ref())?;
        Ok((
            desk,
            ProviderAccess::given(request.extensions()),
            request.into_inner(),
        ))
    }
}

/// The router takes Acquire and Report to `serve_acquire` and `serve_report`, which cost less.
#[tonic::async_trait]
impl QuotaService for Service {
    type AcquireStreamStream = BoxStream<'static, Result<v1::AcquireStreamResponse, Status>>;

    async fn acquire(&self, request: Request<v1::AcquireRequest>) -> Reply<v1::AcquireResponse> {
        let patience = deadline::patience(request.metadata().as_ref());
        let scope = ProviderAccess::given(request.extensions());
        self.decide(&scope, patience, request.into_inner())
            .await
            .map(Response::new)
    }

    async fn acquire_stream(
        &self,
        request: Request<Streaming<v1::AcquireStreamRequest>>,
    ) -> Reply<Self::AcquireStreamStream> {
        let (metadata, extensions, calls) = request.into_parts();
        let (patience, scope) = (
            deadline::patience(metadata.as_ref()),
            ProviderAccess::given(&extensions),
        );
        // Other instances' streams take no place, so that callers cannot crowd them out.
        let (desk, closing, place) = match self.desk.for_forwarded(metadata.as_ref())? {
            Some((desk, ended)) => (desk, ended, None),
            None => (
                self.desk.clone(),
                self.draining.clone(),
                Some(self.stream_place()?),
            ),
        };
        let answers = Answers::new(desk, calls, patience, closing, scope.clone());
        let answers = answers.map_ok(move |message| {
            let _held = &place;
            scope.redact_answers(message)
        });
        Ok(Response::new(answers.boxed()))
    }

    async fn report(&self, request: Request<v1::ReportRequest>) -> Reply<v1::ReportResponse> {
        let (desk, scope, request) = self.open(request)?;
        scope.report(&desk, request).await.map(Response::new)
    }

    async fn get_status(
        &self,
        request: Request<v1::GetStatusRequest>,
    ) -> Reply<v1::GetStatusResponse> {
        let (desk, scope, request) = self.open(request)?;
        scope.status(&desk, request).await.map(Response::new)
    }
}

#[tonic::async_trait]
impl AdminService for Service {
    async fn pause(&self, request: Request<v1::PauseRequest>) -> Reply<v1::PauseResponse> {
        let (desk, scope, request) = self.open(request)?;
        scope.check(&request.provider)?;
        respond(&scope, desk.ask(request).await)
    }

    async fn resume(&self, request: Request<v1::ResumeRequest>) -> Reply<v1::ResumeResponse> {
        let (desk, scope, request) = self.open(request)?;
        scope.check(&request.provider)?;
        respond(&scope, desk.ask(request).await)
    }

    async fn reset(&self, request: Request<v1::ResetRequest>) -> Reply<v1::ResetResponse> {
        let (desk, scope, request) = self.open(request)?;
        scope.check(&request.provider)?;
        respond(&scope, desk.ask(request).await)
    }
}

fn respond<T>(scope: &ProviderAccess, result: Result<T, Status>) -> Reply<T> {
    result.map(Response::new).map_err(|why| scope.redact(why))
}
