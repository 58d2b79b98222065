//! The part of a limit that a meter needs. It is journaled, so replay needs no configuration.

use std::time::Duration;

use crate::config::{self, Limit, Period, Schedule};
use crate::ledger::format::v1;
use crate::ledger::time::{DAY, HOUR, MINUTE};

/// How a limit counts.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Rule {
    pub kind: Kind,
    /// The window, the lease, or the usual length of a calendar period.
    pub span: Duration,
    pub margin: Duration,
    pub is_paced: bool,
}

/// How much a counter allows.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Amount {
    /// In each span.
    pub rate: u64,
    /// At once. Only a bucket's differs from its rate.
    pub capacity: u64,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Kind {
    Sliding,
    Bucket,
    Calendar(Schedule),
    InFlight,
}

impl Amount {
    /// The journal has zeroes for none.
    pub(crate) fn restore(rate: u64, capacity: u64) -> Option<Self> {
        (rate > 0 && capacity > 0).then_some(Self { rate, capacity })
    }
}

impl Rule {
    pub(crate) fn of(limit: &Limit) -> Self {
        let (kind, span) = match limit.kind.clone() {
            config::Kind::Sliding { window } => (Kind::Sliding, window),
            config::Kind::Bucket { window, .. } => (Kind::Bucket, window),
            config::Kind::InFlight { lease } => (Kind::InFlight, lease),
            config::Kind::Calendar(schedule) => match schedule.period {
                Period::Every(length) => (Kind::Calendar(schedule), length),
                Period::Month => (Kind::Calendar(schedule), 31 * DAY),
            },
        };
        Self {
            kind,
            span,
            margin: limit.margin,
            is_paced: limit.pace,
        }
    }

    /// Whether history kept under one rule means the same under the other.
    pub(crate) fn has_window_of(&self, other: &Self) -> bool {
        self.kind == other.kind && (self.is_in_flight() || self.span == other.span)
    }

    pub(crate) fn is_in_flight(&self) -> bool {
        matches!(self.kind, Kind::InFlight)
    }

    pub(crate) fn is_calendar(&self) -> bool {
        matches!(self.kind, Kind::Calendar { .. })
    }

    /// How long an entry of a sliding log counts.
    pub(crate) fn span_and_margin(&self) -> Duration {
        self.span.saturating_add(self.margin)
    }
}

impl Kind {
    /// A calendar period of a fixed length is its span, whatever format 1 calls it.
    pub(crate) fn restore(kind: v1::Kind, span: Duration, offset: Duration) -> Self {
        match kind {
            v1::Kind::Sliding => Self::Sliding,
            v1::Kind::Bucket => Self::Bucket,
            v1::Kind::InFlight => Self::InFlight,
            v1::Kind::Calendar { period, timezone } => Self::Calendar(Schedule {
                period: match period {
                    v1::Period::Month => Period::Month,
                    _ => Period::Every(span),
                },
                timezone,
                offset,
            }),
        }
    }

    pub(crate) fn calendar_offset(&self) -> Duration {
        match self {
            Self::Calendar(schedule) => schedule.offset,
            _ => Duration::ZERO,
        }
    }

    pub(crate) fn fits_format_1(&self) -> bool {
        let Self::Calendar(Schedule { period, offset, .. }) = self else {
            return true;
        };
        offset.is_zero() && matches!(*period, Period::Month | Period::Every(MINUTE | HOUR | DAY))
    }
}

impl From<Kind> for v1::Kind {
    fn from(kind: Kind) -> Self {
        match kind {
            Kind::Sliding => Self::Sliding,
            Kind::Bucket => Self::Bucket,
            Kind::InFlight => Self::InFlight,
            Kind::Calendar(Schedule {
                period, timezone, ..
            }) => {
                let period = match period {
                    Period::Every(MINUTE) => v1::Period::Minute,
                    Period::Every(HOUR) => v1::Period::Hour,
                    Period::Every(_) => v1::Period::Day,
                    Period::Month => v1::Period::Month,
                };
                Self::Calendar { period, timezone }
            }
        }
    }
}
