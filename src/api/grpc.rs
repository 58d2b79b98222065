//! The methods of `QuotaService` and `AdminService`: each decodes, calls the [`Service`], and encodes.

use std::convert::Infallible;
use std::future::{Ready, ready};
use std::sync::Arc;

use futures_util::StreamExt;
use futures_util::stream::BoxStream;
use http::HeaderMap;
use hyper::body::Incoming;
use prost::Message;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::sync::CancellationToken;
use tonic::body::Body;
use tonic::codegen::BoxFuture;
use tonic::server::{Grpc, StreamingService};
use tonic::{Status, Streaming};

use super::auth::access_of;
use super::stream::Answers;
use super::{MAX_MESSAGE_BYTES, deadline, unary};
use crate::cluster::handshake;
use crate::service::{Command, Error, ErrorKind, PendingCalls, ProviderAccess, Service};
use crate::wire::{Codec, rpc, v1};

pub type Request = http::Request<Incoming>;
pub type Reply = BoxFuture<http::Response<Body>, Infallible>;

type AnswerStream = BoxStream<'static, Result<v1::AcquireStreamResponse, Status>>;

/// `AcquireStream`s open on one instance.
const MAX_STREAMS: usize = 2_048;

#[derive(Clone)]
pub struct Methods {
    service: Service,
    draining: CancellationToken,
    streams: Arc<Semaphore>,
}

impl Methods {
    pub fn new(service: Service, draining: CancellationToken) -> Self {
        Self {
            service,
            draining,
            streams: Arc::new(Semaphore::new(MAX_STREAMS)),
        }
    }

    /// The request's token must have been checked.
    pub fn call(&self, request: Request) -> Reply {
        match request.uri().path() {
            rpc::ACQUIRE => self.acquire(request),
            rpc::ACQUIRE_STREAM => self.acquire_stream(request),
            rpc::REPORT => self.unary(request, report),
            rpc::GET_STATUS => self.unary(request, status),
            rpc::PAUSE => self.unary(request, control::<v1::PauseRequest>),
            rpc::RESUME => self.unary(request, control::<v1::ResumeRequest>),
            rpc::RESET => self.unary(request, control::<v1::ResetRequest>),
            _ => refuse(Status::unimplemented(
                "no such method; check its name, or upgrade the server",
            )),
        }
    }

    /// Instances forward Acquire only over a stream, so this looks for none of their headers.
    fn acquire(&self, request: Request) -> Reply {
        let (head, body) = request.into_parts();
        let (service, access) = (self.service.clone(), access_of(&head.extensions));
        let max_wait = deadline::max_wait(&head.headers);
        Box::pin(async move {
            let reply = async {
                let mut request: v1::AcquireRequest = unary::read(body).await?;
                deadline::shorten(&mut request.max_wait_ms, max_wait);
                let decision = service.acquire(&access, request.into()).await?;
                Ok(v1::AcquireResponse::from(decision))
            };
            Ok(unary::respond(reply.await))
        })
    }

    fn acquire_stream(&self, request: Request) -> Reply {
        let methods = self.clone();
        Box::pin(async move {
            let mut grpc = Grpc::new(Codec::default()).max_decoding_message_size(MAX_MESSAGE_BYTES);
            Ok(grpc.streaming(methods, request).await)
        })
    }

    fn unary<In, Out, F>(
        &self,
        request: Request,
        handler: impl FnOnce(Service, ProviderAccess, In) -> F + Send + 'static,
    ) -> Reply
    where
        In: Message + Default,
        Out: Message,
        F: Future<Output = Result<Out, Error>> + Send,
    {
        let (head, body) = request.into_parts();
        let (access, codes) = (
            access_of(&head.extensions),
            handshake::error_codes(&head.headers),
        );
        let service = match self.forwarded(&head.headers) {
            Ok(Some((service, _))) => service,
            Ok(None) => self.service.clone(),
            Err(error) => return refuse(error.into_status(codes)),
        };
        Box::pin(async move {
            let reply = async {
                let request = unary::read(body).await?;
                let reply = handler(service, access, request).await;
                reply.map_err(|error| error.into_status(codes))
            };
            Ok(unary::respond(reply.await))
        })
    }

    fn open_stream(
        &self,
        request: tonic::Request<Streaming<v1::AcquireStreamRequest>>,
    ) -> Result<tonic::Response<AnswerStream>, Status> {
        let (metadata, extensions, calls) = request.into_parts();
        let (headers, codes) = (metadata.as_ref(), handshake::error_codes(metadata.as_ref()));
        let forwarded = self.forwarded(headers);
        let forwarded = forwarded.map_err(|error| error.into_status(codes))?;
        let is_forwarded = forwarded.is_some();
        // Other instances' streams need no permit, so that callers cannot crowd them out.
        let permit = (!is_forwarded).then(|| self.stream_permit()).transpose()?;
        let (service, closing) =
            forwarded.unwrap_or_else(|| (self.service.clone(), self.draining.clone()));
        let pending = PendingCalls::new(service, access_of(&extensions));
        let answers = Answers::new(pending, calls, deadline::max_wait(headers), closing, codes);
        let answers = answers.inspect(move |_| {
            let _held = &permit;
        });
        let mut response = tonic::Response::new(answers.boxed());
        if is_forwarded {
            handshake::announce_capabilities(response.metadata_mut());
        }
        Ok(response)
    }

    /// For a call from another instance, its service and the end of this instance's term.
    fn forwarded(
        &self,
        headers: &HeaderMap,
    ) -> Result<Option<(Service, CancellationToken)>, Error> {
        let term = handshake::term(headers);
        term.map(|term| self.service.for_term(term)).transpose()
    }

    fn stream_permit(&self) -> Result<OwnedSemaphorePermit, Error> {
        self.streams.clone().try_acquire_owned().map_err(|_| {
            let message = format!(
                "this instance is at its cap of {MAX_STREAMS} streams; share one between calls"
            );
            Error::new(ErrorKind::AtCap, message)
        })
    }
}

impl StreamingService<v1::AcquireStreamRequest> for Methods {
    type Response = v1::AcquireStreamResponse;
    type ResponseStream = AnswerStream;
    type Future = Ready<Result<tonic::Response<AnswerStream>, Status>>;

    fn call(
        &mut self,
        request: tonic::Request<Streaming<v1::AcquireStreamRequest>>,
    ) -> Self::Future {
        ready(self.open_stream(request))
    }
}

pub fn refuse(status: Status) -> Reply {
    Box::pin(ready(Ok(status.into_http())))
}

async fn report(
    service: Service,
    access: ProviderAccess,
    request: v1::ReportRequest,
) -> Result<v1::ReportResponse, Error> {
    Ok(service.report(&access, request.into()).await?.into())
}

async fn status(
    service: Service,
    access: ProviderAccess,
    request: v1::GetStatusRequest,
) -> Result<v1::GetStatusResponse, Error> {
    Ok(service.status(&access, request.into()).await?.into())
}

/// The response of each is an empty message, which is how `()` is encoded.
async fn control<In: Into<Command>>(
    service: Service,
    access: ProviderAccess,
    request: In,
) -> Result<(), Error> {
    service.control(&access, request.into()).await
}
