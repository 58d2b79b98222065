//! Keeping a token to its providers. It is checked where a call arrives, since instances forward
//! calls under a token of their own.

use std::collections::BTreeSet;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use http::Extensions;
use ring::digest::{SHA256, digest};
use tonic::{Code, Status};

use crate::api::Desk;
use crate::config::MAX_NAME_BYTES;
use crate::ledger::{MAX_REQUEST_ID_BYTES, grant_id};
use crate::wire::v1;

const NOT_CONFIGURED: &str =
    "the token names this provider or pool, but the configuration does not";
const CONFIG_ERROR: &str = "the configuration cannot be loaded; the server's log says why";

/// The providers and pools that a call may use. By default, all.
#[derive(Clone, Debug, Default)]
pub struct ProviderAccess(Option<Arc<BTreeSet<String>>>);

impl ProviderAccess {
    pub fn of<'a>(names: impl IntoIterator<Item = &'a str>) -> Self {
        Self(Some(Arc::new(names.into_iter().map(Into::into).collect())))
    }

    /// What [`super::Tokens::admit`] gave the request.
    pub fn given(extensions: &Extensions) -> Self {
        extensions.get().cloned().unwrap_or_default()
    }

    pub fn is_limited(&self) -> bool {
        self.0.is_some()
    }

    pub fn allows(&self, name: &str) -> bool {
        self.0.as_ref().is_none_or(|names| names.contains(name))
    }

    /// The refusal is the same whether or not the name exists.
    pub fn check(&self, name: &str) -> Result<(), Status> {
        if self.allows(name) {
            return Ok(());
        }
        let name: String = name.chars().take(MAX_NAME_BYTES).collect();
        Err(Status::permission_denied(format!(
            "this token may not use {name:?}; add that name to its providers"
        )))
    }

    /// All providers share one table of `request_id`s, so a limited token's are made its
    /// provider's own: it can neither take nor probe the id of another provider's call.
    pub fn admit(&self, request: &mut v1::AcquireRequest) -> Result<(), Status> {
        self.check(&request.provider)?;
        let id = &request.request_id;
        if self.is_limited() && (1..=MAX_REQUEST_ID_BYTES).contains(&id.len()) {
            let pair = format!("{:?}{id}", request.provider);
            let digest = URL_SAFE_NO_PAD.encode(digest(&SHA256, pair.as_bytes()));
            request.request_id = format!("{id:.20}~{digest}");
        }
        Ok(())
    }

    /// NOT_FOUND suggests the nearest name, which may be another's.
    pub fn redact(&self, status: Status) -> Status {
        match self.is_limited() && status.code() == Code::NotFound {
            true => Status::not_found(NOT_CONFIGURED),
            false => status,
        }
    }

    pub fn redact_answers(
        &self,
        mut message: v1::AcquireStreamResponse,
    ) -> v1::AcquireStreamResponse {
        if self.is_limited() {
            for answer in &mut message.answers {
                if let Some(v1::answer::Result::Error(error)) = &mut answer.result
                    && error.code == Code::NotFound as i32
                {
                    error.message = NOT_CONFIGURED.to_owned();
                }
            }
        }
        message
    }

    pub async fn acquire(
        &self,
        desk: &Desk,
        mut request: v1::AcquireRequest,
    ) -> Result<v1::AcquireResponse, Status> {
        self.admit(&mut request)?;
        desk.acquire(request).await.map_err(|why| self.redact(why))
    }

    pub async fn report(
        &self,
        desk: &Desk,
        request: v1::ReportRequest,
    ) -> Result<v1::ReportResponse, Status> {
        if self.is_limited() {
            self.check_report(desk, &request).await?;
        }
        desk.ask(request).await.map_err(|why| self.redact(why))
    }

    pub async fn status(
        &self,
        desk: &Desk,
        request: v1::GetStatusRequest,
    ) -> Result<v1::GetStatusResponse, Status> {
        if !request.provider.is_empty() {
            self.check(&request.provider)?;
        }
        let mut status = desk.status(request).await.map_err(|why| self.redact(why))?;
        status.providers.retain(|shown| self.allows(&shown.name));
        if self.is_limited() && !status.config_error.is_empty() {
            status.config_error = CONFIG_ERROR.to_owned();
        }
        Ok(status)
    }

    /// A report acts on the provider and the pool in its `grant_id`, whichever it names. Anyone
    /// can write such an id, so its word that a provider is in the pool is checked.
    async fn check_report(&self, desk: &Desk, request: &v1::ReportRequest) -> Result<(), Status> {
        let Ok(receipt) = grant_id::decode(&request.grant_id) else {
            return self.check(&request.provider);
        };
        let Some(pool) = receipt.pool else {
            return self.check(&receipt.provider);
        };
        self.check(&pool)?;
        if self.allows(&receipt.provider) {
            return Ok(());
        }
        let question = v1::GetStatusRequest {
            provider: pool.into_owned(),
            // With them, the answer needs no search for the fullest counter.
            labels: receipt.labels.into_owned(),
        };
        let pools = self.status(desk, question).await?.providers;
        let mut members = pools.iter().flat_map(|pool| &pool.members);
        match members.any(|member| *member == receipt.provider) {
            true => Ok(()),
            false => self.check(&receipt.provider),
        }
    }
}
