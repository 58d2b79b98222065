//! Time as the ledger sees it: values that come in as arguments.

use std::ops::{Add, Sub};
use std::time::Duration;

use super::format::v1;

pub const MILLISECOND: Duration = Duration::from_millis(1);
pub const SECOND: Duration = Duration::from_secs(1);
pub const MINUTE: Duration = Duration::from_secs(60);
pub const HOUR: Duration = Duration::from_secs(3_600);
pub const DAY: Duration = Duration::from_secs(86_400);
pub(super) const NANOSECOND: Duration = Duration::from_nanos(1);

/// Nanoseconds from the Unix epoch. Its arithmetic saturates.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Instant(u64);

impl Instant {
    pub const ZERO: Self = Self(0);
    pub const NEVER: Self = Self(u64::MAX);

    pub const fn from_nanos(nanos: u64) -> Self {
        Self(nanos)
    }

    pub const fn as_nanos(self) -> u64 {
        self.0
    }

    /// Zero if `earlier` is later.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_nanos(self.0.saturating_sub(earlier.0))
    }

    pub(super) fn timestamp(self) -> jiff::Timestamp {
        jiff::Timestamp::from_nanosecond(self.0.into()).unwrap_or(jiff::Timestamp::MAX)
    }
}

impl Add<Duration> for Instant {
    type Output = Self;

    fn add(self, length: Duration) -> Self {
        Self(self.0.saturating_add(nanos(length)))
    }
}

impl Sub<Duration> for Instant {
    type Output = Self;

    fn sub(self, length: Duration) -> Self {
        Self(self.0.saturating_sub(nanos(length)))
    }
}

/// One reading of both clocks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Now {
    /// Steady time, which never steps. All but calendar limits run on it.
    pub at: Instant,
    /// How many nanoseconds the wall clock is ahead of `at`. It changes when the wall clock steps.
    pub skew: i64,
}

impl Now {
    pub fn wall(self) -> Instant {
        Instant(self.at.0.saturating_add_signed(self.skew))
    }

    pub fn timestamp(self) -> jiff::Timestamp {
        self.wall().timestamp()
    }

    pub(super) fn until(self, instant: Instant) -> Duration {
        instant.since(self.at)
    }
}

impl From<v1::Time> for Now {
    fn from(v1::Time { at, skew }: v1::Time) -> Self {
        let at = Instant(at);
        Self { at, skew }
    }
}

impl From<Now> for v1::Time {
    fn from(Now { at, skew }: Now) -> Self {
        Self { at: at.0, skew }
    }
}

pub(super) fn nanos(duration: Duration) -> u64 {
    let whole = duration.as_secs().saturating_mul(1_000_000_000);
    whole.saturating_add(duration.subsec_nanos().into())
}
