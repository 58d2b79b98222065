//! The requests of `AdminService`, as the ledger's commands. On the wire 0 stands for "not given".

use std::time::Duration;

use super::convert::from_millis;
use super::v1;
use crate::ledger::{Command, Control};

fn length(ms: u32) -> Option<Duration> {
    (ms > 0).then(|| from_millis(ms))
}

impl From<v1::PauseRequest> for Command {
    fn from(request: v1::PauseRequest) -> Self {
        Self {
            provider: request.provider,
            labels: request.labels,
            control: Control::Pause(length(request.duration_ms)),
        }
    }
}

impl From<v1::ResumeRequest> for Command {
    fn from(request: v1::ResumeRequest) -> Self {
        Self {
            provider: request.provider,
            labels: request.labels,
            control: Control::Resume,
        }
    }
}

impl From<v1::ResetRequest> for Command {
    fn from(request: v1::ResetRequest) -> Self {
        Self {
            provider: request.provider,
            labels: request.labels,
            control: Control::Reset,
        }
    }
}

impl From<v1::SetLimitRequest> for Command {
    fn from(request: v1::SetLimitRequest) -> Self {
        Self {
            provider: request.provider,
            labels: request.labels,
            control: Control::SetLimit {
                limit: request.limit,
                amount: request.amount,
                burst: (request.burst > 0).then_some(request.burst),
                ttl: length(request.ttl_ms),
            },
        }
    }
}

impl From<v1::ClearLimitRequest> for Command {
    fn from(request: v1::ClearLimitRequest) -> Self {
        Self {
            provider: request.provider,
            labels: request.labels,
            control: Control::ClearLimit {
                limit: request.limit,
            },
        }
    }
}
