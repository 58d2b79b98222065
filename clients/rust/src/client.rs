//! Asking for grants, and sending their reports.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use tokio::runtime::Handle;
use tokio::task::JoinHandle;
use tokio_util::task::TaskTracker;

use crate::connection::Connection;
use crate::headers::HeaderFilter;
use crate::retry::retry;
use crate::{Builder, Call, Denial, Error, Grant, wire};

/// Asks one arbiter for leave to call providers. Clones are cheap, and share one connection.
#[derive(Clone)]
pub struct Client(Arc<Shared>);

struct Shared {
    connection: Connection,
    headers: HeaderFilter,
    timeout: Duration,
    fail_open: bool,
    /// Kept so that a grant can be dropped on any thread.
    runtime: Handle,
    reports: TaskTracker,
}

impl Client {
    /// A client with the settings in the `QUOTA_*` variables. See [`Builder`].
    pub fn from_env() -> Result<Self, Error> {
        Self::builder().build()
    }

    /// Starts a client with options set in code.
    pub fn builder() -> Builder {
        Builder::default()
    }

    /// Asks for one provider call, without waiting. With no room it fails with [`Error::Denied`].
    pub async fn try_acquire(&self, call: impl Into<Call>) -> Result<Grant, Error> {
        self.acquire(call.into().max_wait(Duration::ZERO)).await
    }

    /// Waits on the server for room, and fails with [`Error::Denied`] if there is none within
    /// [`Call::max_wait`]. Dropping the future gives up its place in the queue.
    pub async fn acquire(&self, call: impl Into<Call>) -> Result<Grant, Error> {
        let call = call.into();
        match self.decide(&call).await {
            Ok(response) if response.granted() => Ok(Grant::new(self.clone(), response)),
            Ok(response) => Err(Error::Denied(Denial::from_wire(response))),
            Err(error @ Error::Unavailable(_)) if self.0.fail_open => {
                let provider = call.provider;
                tracing::warn!(provider, %error, "failing open, so this call is not counted");
                Ok(Grant::uncounted(self.clone(), provider))
            }
            Err(error) => Err(error),
        }
    }

    /// Waits until no report is under way, such as those of dropped grants. Call it before the
    /// process exits, or their slots stay taken until their leases run out.
    pub async fn flush(&self) {
        self.0.reports.wait().await;
    }

    pub(crate) fn new(
        connection: Connection,
        headers: HeaderFilter,
        timeout: Duration,
        fail_open: bool,
        runtime: Handle,
    ) -> Self {
        let reports = TaskTracker::new();
        // A closed tracker still takes tasks, and can be waited for whenever it is empty.
        reports.close();
        Self(Arc::new(Shared {
            connection,
            headers,
            timeout,
            fail_open,
            runtime,
            reports,
        }))
    }

    pub(crate) fn headers(&self) -> &HeaderFilter {
        &self.0.headers
    }

    pub(crate) fn runtime(&self) -> &Handle {
        &self.0.runtime
    }

    /// Sends a report from a task of its own, so that it outlives a caller who is cancelled.
    pub(crate) fn report(
        &self,
        request: wire::ReportRequest,
    ) -> JoinHandle<Result<wire::ReportResponse, Error>> {
        let shared = self.0.clone();
        let report = async move {
            let attempt = |_, left| shared.connection.report(request.clone(), left);
            let answer = retry(Duration::ZERO, shared.timeout, attempt, |_| false).await;
            if let Err(error) = &answer {
                tracing::warn!(provider = request.provider, %error, "a report failed");
            }
            answer
        };
        self.0.reports.spawn_on(report, &self.0.runtime)
    }

    async fn decide(&self, call: &Call) -> Result<wire::AcquireResponse, Error> {
        // The same in every attempt, so that a lost answer is charged once.
        let request_id = uuid::Uuid::new_v4();
        let attempt = |wait, left| {
            let request = wire::AcquireRequest {
                provider: call.provider.clone(),
                cost: call.cost.clone(),
                labels: call.labels.clone(),
                max_wait_ms: wire::millis(wait),
                priority: call.priority,
                request_id: request_id.to_string(),
                defer: false,
            };
            self.0.connection.acquire(request, left)
        };
        let is_denial = |response: &wire::AcquireResponse| !response.granted();
        retry(call.max_wait, self.0.timeout, attempt, is_denial).await
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client")
            .field("timeout", &self.0.timeout)
            .field("fail_open", &self.0.fail_open)
            .finish_non_exhaustive()
    }
}
