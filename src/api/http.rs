//! The same decisions as JSON over HTTP, for callers without gRPC.

use axum::body::Bytes;
use axum::extract::rejection::{BytesRejection, QueryRejection};
use axum::extract::{DefaultBodyLimit, Query, State};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use http::{StatusCode, header};
use serde::de::DeserializeOwned;
use tokio::sync::watch;
use tonic::{Code, Status};

use super::{MAX_MESSAGE_BYTES, json, metrics, page};
use crate::arbiter::Settings;
use crate::service::{Error, ProviderAccess, Service, StatusQuery};
use crate::wire::v1;

const ROUTES: &str = "the routes are POST /v1/acquire, POST /v1/report, GET /v1/status, GET /healthz, GET /metrics and GET /";

type Body = Result<Bytes, BytesRejection>;

pub fn routes(service: Service, settings: watch::Receiver<Settings>) -> Router {
    Router::new()
        .route("/v1/acquire", post(acquire))
        .route("/v1/report", post(report))
        .route("/v1/status", get(status))
        .route("/healthz", get(health))
        .merge(metrics::routes(service.clone(), settings.clone()))
        .merge(page::routes(service.clone(), settings))
        .fallback(async || Failure::from(Status::not_found(ROUTES)))
        .method_not_allowed_fallback(async || {
            Failure(
                StatusCode::METHOD_NOT_ALLOWED,
                Status::unimplemented(ROUTES),
            )
        })
        .layer(DefaultBodyLimit::max(MAX_MESSAGE_BYTES))
        .with_state(service)
}

async fn acquire(
    State(service): State<Service>,
    access: ProviderAccess,
    body: Body,
) -> Result<Response, Failure> {
    let request: v1::AcquireRequest = parse(body)?;
    let response = v1::AcquireResponse::from(service.acquire(&access, request.into()).await?);
    if response.granted() {
        return Ok(Json(response).into_response());
    }
    let retry_after = [(header::RETRY_AFTER, response.retry_after_ms.div_ceil(1000))];
    Ok((StatusCode::TOO_MANY_REQUESTS, retry_after, Json(response)).into_response())
}

async fn report(
    State(service): State<Service>,
    access: ProviderAccess,
    body: Body,
) -> Result<Json<v1::ReportResponse>, Failure> {
    let request: v1::ReportRequest = parse(body)?;
    Ok(Json(service.report(&access, request.into()).await?.into()))
}

async fn status(
    State(service): State<Service>,
    access: ProviderAccess,
    query: Result<Query<Vec<(String, String)>>, QueryRejection>,
) -> Result<Json<v1::GetStatusResponse>, Failure> {
    let mut request = StatusQuery::default();
    for (name, value) in query
        .map_err(|error| Status::invalid_argument(error.body_text()))?
        .0
    {
        match name.strip_prefix("labels.") {
            Some(label) => drop(request.labels.insert(label.to_owned(), value)),
            None if name == "provider" => request.provider = value,
            None => Err(Status::invalid_argument(format!(
                "unknown parameter {name:?}; use provider and labels.NAME"
            )))?,
        }
    }
    Ok(Json(service.status(&access, request).await?.into()))
}

async fn health(State(service): State<Service>) -> (StatusCode, &'static str) {
    match *service.serving().borrow() {
        true => (StatusCode::OK, "SERVING\n"),
        false => (StatusCode::SERVICE_UNAVAILABLE, "NOT_SERVING\n"),
    }
}

/// Any content type will do, since `curl -d` sends the wrong one.
fn parse<T: DeserializeOwned>(body: Body) -> Result<T, Failure> {
    let body = body.map_err(|error| match error.status() {
        status @ StatusCode::PAYLOAD_TOO_LARGE => Failure(
            status,
            Status::resource_exhausted(format!("the body is over {MAX_MESSAGE_BYTES} bytes")),
        ),
        status => Failure(status, Status::invalid_argument(error.body_text())),
    })?;
    let request = json::parse(&body);
    request.map_err(|error| {
        Status::invalid_argument(format!("the body is not this route's JSON: {error}")).into()
    })
}

pub(super) struct Failure(StatusCode, Status);

/// 429 is kept for denials, so a cap of the service is a 503.
fn describe(code: Code) -> (StatusCode, &'static str) {
    match code {
        Code::InvalidArgument => (StatusCode::BAD_REQUEST, "INVALID_ARGUMENT"),
        Code::OutOfRange => (StatusCode::BAD_REQUEST, "OUT_OF_RANGE"),
        Code::Unauthenticated => (StatusCode::UNAUTHORIZED, "UNAUTHENTICATED"),
        Code::PermissionDenied => (StatusCode::FORBIDDEN, "PERMISSION_DENIED"),
        Code::NotFound => (StatusCode::NOT_FOUND, "NOT_FOUND"),
        Code::Unimplemented => (StatusCode::NOT_IMPLEMENTED, "UNIMPLEMENTED"),
        Code::ResourceExhausted => (StatusCode::SERVICE_UNAVAILABLE, "RESOURCE_EXHAUSTED"),
        _ => (StatusCode::SERVICE_UNAVAILABLE, "UNAVAILABLE"),
    }
}

impl From<Status> for Failure {
    fn from(status: Status) -> Self {
        Self(describe(status.code()).0, status)
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Status::from(error).into()
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let error =
            serde_json::json!({ "code": describe(self.1.code()).1, "message": self.1.message() });
        (self.0, Json(serde_json::json!({ "error": error }))).into_response()
    }
}
