//! Requests into the ledger's types, and its answers into responses.

use std::time::Duration;

use tonic::{Code, Status};

use super::v1;
use crate::ledger::{
    AccountStatus, Call, CallError, Decision, LimitStatus, Reason, Report, Reported, Response,
};

/// The most that Java's `int` and JavaScript's timers hold.
pub const MAX_MS: u32 = i32::MAX as u32;

/// Rounds up, so that a retry is never early.
pub fn millis(length: Duration) -> u32 {
    saturate(length.as_nanos().div_ceil(1_000_000))
}

fn saturate(number: impl TryInto<u32>) -> u32 {
    number.try_into().unwrap_or(MAX_MS).min(MAX_MS)
}

impl From<v1::AcquireRequest> for Call {
    fn from(request: v1::AcquireRequest) -> Self {
        Self {
            provider: request.provider,
            cost: request.cost,
            labels: request.labels,
            max_wait: Duration::from_millis(request.max_wait_ms.into()),
            priority: request.priority,
            request_id: request.request_id,
        }
    }
}

impl From<Decision> for v1::AcquireResponse {
    fn from(decision: Decision) -> Self {
        match decision {
            Decision::Granted(grant) => Self {
                granted: Some(true),
                provider: grant.provider,
                grant_id: grant.id,
                // Rounded down: the holder must not count on time that it lacks.
                lease_ms: saturate(grant.lease.as_millis()).max(u32::from(!grant.lease.is_zero())),
                ..Self::default()
            },
            Decision::Denied(denial) => Self {
                granted: Some(false),
                retry_after_ms: millis(denial.retry_after),
                provider: denial.provider,
                reason: v1::Reason::from(denial.reason).into(),
                limit: denial.limit,
                ..Self::default()
            },
        }
    }
}

impl From<Reason> for v1::Reason {
    fn from(reason: Reason) -> Self {
        match reason {
            Reason::RateLimit => Self::RateLimit,
            Reason::InFlight => Self::InFlight,
            Reason::Paused => Self::Paused,
            Reason::Queued => Self::Queued,
        }
    }
}

impl From<v1::ReportRequest> for Report {
    fn from(request: v1::ReportRequest) -> Self {
        let retry_after = Duration::from_millis(request.retry_after_ms.into());
        Self {
            provider: request.provider,
            grant_id: request.grant_id,
            labels: request.labels,
            cost: request.cost,
            unused: request.unused,
            in_progress: request.in_progress,
            response: Response::new(request.http_status, request.headers, retry_after),
        }
    }
}

impl From<Reported> for v1::ReportResponse {
    fn from(reported: Reported) -> Self {
        Self {
            paused_ms: millis(reported.paused),
            lease_ms: millis(reported.lease),
        }
    }
}

impl From<AccountStatus> for v1::ProviderStatus {
    fn from(status: AccountStatus) -> Self {
        let tally = status.tally;
        Self {
            name: status.name,
            members: status.members,
            limits: status.limits.into_iter().map(Into::into).collect(),
            waiters: saturate(status.waiters),
            paused: !status.paused.is_zero(),
            paused_ms: if status.paused == Duration::MAX {
                0
            } else {
                millis(status.paused)
            },
            paused_scopes: saturate(status.paused_scopes),
            grants: tally.grants,
            denials: tally.all_denials(),
            throttles: tally.throttles,
        }
    }
}

impl From<LimitStatus> for v1::LimitStatus {
    fn from(status: LimitStatus) -> Self {
        Self {
            name: status.name,
            unit: status.unit,
            capacity: status.capacity,
            used: Some(status.used),
            remaining: Some(status.capacity.saturating_sub(status.used)),
            retry_after_ms: millis(status.retry_after),
            labels: status.labels,
            counters: saturate(status.counters),
        }
    }
}

impl From<CallError> for Status {
    fn from(error: CallError) -> Self {
        let code = match error {
            CallError::Unknown { .. } => Code::NotFound,
            CallError::Invalid(_) => Code::InvalidArgument,
            CallError::NeverFits { .. } => Code::OutOfRange,
            CallError::AtCap { .. } => Code::ResourceExhausted,
            CallError::Unavailable(_) => Code::Unavailable,
        };
        Self::new(code, error.to_string())
    }
}

impl From<Result<v1::AcquireResponse, Status>> for v1::answer::Result {
    fn from(result: Result<v1::AcquireResponse, Status>) -> Self {
        match result {
            Ok(response) => Self::Response(response),
            Err(status) => Self::Error(v1::Error {
                code: status.code().into(),
                message: status.message().to_owned(),
            }),
        }
    }
}
