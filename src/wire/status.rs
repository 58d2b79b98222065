//! GetStatus in plain types, and their conversion. They hold only what an owner tells others.

use std::time::Duration;

use super::convert::{from_millis, millis, saturate};
use super::v1;
use crate::ledger::{AccountStatus, AmountSource, Labels, LimitStatus};

#[derive(Clone, Debug, Default)]
pub struct StatusQuery {
    /// Empty for all.
    pub provider: String,
    pub labels: Labels,
}

#[derive(Clone, Debug, Default)]
pub struct Overview {
    pub providers: Vec<ProviderStatus>,
    /// Why the configuration, as it is now, cannot be loaded.
    pub config_error: Option<String>,
    /// With several instances, the owner's address.
    pub owner: Option<String>,
}

#[derive(Clone, Debug)]
pub struct ProviderStatus {
    pub name: String,
    pub members: Vec<String>,
    pub limits: Vec<LimitStatus>,
    pub waiters: usize,
    /// Zero if not paused, and [`Duration::MAX`] until resumed.
    pub paused: Duration,
    pub paused_scopes: usize,
    pub grants: u64,
    pub denials: u64,
    pub throttles: u64,
    pub is_out_of_credit: bool,
    pub adapted_rate: f64,
    pub adapted_scopes: usize,
}

impl From<v1::GetStatusRequest> for StatusQuery {
    fn from(v1::GetStatusRequest { provider, labels }: v1::GetStatusRequest) -> Self {
        Self { provider, labels }
    }
}

impl From<StatusQuery> for v1::GetStatusRequest {
    fn from(StatusQuery { provider, labels }: StatusQuery) -> Self {
        Self { provider, labels }
    }
}

impl From<Overview> for v1::GetStatusResponse {
    fn from(overview: Overview) -> Self {
        Self {
            providers: overview.providers.into_iter().map(Into::into).collect(),
            config_error: overview.config_error.unwrap_or_default(),
            owner: overview.owner.unwrap_or_default(),
        }
    }
}

impl From<v1::GetStatusResponse> for Overview {
    fn from(response: v1::GetStatusResponse) -> Self {
        let if_set = |text: String| (!text.is_empty()).then_some(text);
        Self {
            providers: response.providers.into_iter().map(Into::into).collect(),
            config_error: if_set(response.config_error),
            owner: if_set(response.owner),
        }
    }
}

impl From<AccountStatus> for ProviderStatus {
    fn from(status: AccountStatus) -> Self {
        Self {
            name: status.name,
            members: status.members,
            limits: status.limits,
            waiters: status.waiters,
            paused: status.paused,
            paused_scopes: status.paused_scopes,
            grants: status.tally.grants,
            denials: status.tally.all_denials(),
            throttles: status.tally.throttles,
            is_out_of_credit: status.is_out_of_credit,
            adapted_rate: status.adapted_rate,
            adapted_scopes: status.adapted_scopes,
        }
    }
}

impl From<ProviderStatus> for v1::ProviderStatus {
    fn from(status: ProviderStatus) -> Self {
        Self {
            name: status.name,
            members: status.members,
            limits: status.limits.into_iter().map(Into::into).collect(),
            waiters: saturate(status.waiters),
            paused: !status.paused.is_zero(),
            paused_ms: match status.paused {
                Duration::MAX => 0,
                length => millis(length),
            },
            paused_scopes: saturate(status.paused_scopes),
            grants: status.grants,
            denials: status.denials,
            throttles: status.throttles,
            out_of_credit: status.is_out_of_credit,
            adapted_rate: status.adapted_rate,
            adapted_scopes: saturate(status.adapted_scopes),
        }
    }
}

impl From<v1::ProviderStatus> for ProviderStatus {
    fn from(status: v1::ProviderStatus) -> Self {
        Self {
            name: status.name,
            members: status.members,
            limits: status.limits.into_iter().map(Into::into).collect(),
            waiters: status.waiters as usize,
            paused: match (status.paused, status.paused_ms) {
                (true, 0) => Duration::MAX,
                (_, ms) => from_millis(ms),
            },
            paused_scopes: status.paused_scopes as usize,
            grants: status.grants,
            denials: status.denials,
            throttles: status.throttles,
            is_out_of_credit: status.out_of_credit,
            adapted_rate: status.adapted_rate,
            adapted_scopes: status.adapted_scopes as usize,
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
            source: i32::from(match status.source {
                AmountSource::Configuration => v1::AmountSource::Configuration,
                AmountSource::Header => v1::AmountSource::Header,
                AmountSource::Unknown => v1::AmountSource::Unknown,
                AmountSource::Override => v1::AmountSource::Override,
                AmountSource::SetLimit => v1::AmountSource::SetLimit,
            }),
            unenforced: !status.is_enforced,
        }
    }
}

impl From<v1::LimitStatus> for LimitStatus {
    fn from(status: v1::LimitStatus) -> Self {
        Self {
            used: status.used(),
            source: match status.source() {
                v1::AmountSource::Header => AmountSource::Header,
                v1::AmountSource::Unknown => AmountSource::Unknown,
                v1::AmountSource::Override => AmountSource::Override,
                v1::AmountSource::SetLimit => AmountSource::SetLimit,
                v1::AmountSource::Configuration | v1::AmountSource::Unspecified => {
                    AmountSource::Configuration
                }
            },
            name: status.name,
            unit: status.unit,
            capacity: status.capacity,
            retry_after: from_millis(status.retry_after_ms),
            labels: status.labels,
            counters: status.counters as usize,
            is_enforced: !status.unenforced,
        }
    }
}
