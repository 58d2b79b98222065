//! The validated limits, as the ledger reads them.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::tz::TimeZone;

/// The default unit, which costs 1 unless a call says otherwise.
pub const REQUESTS: &str = "requests";

/// The largest amount or burst. It is exact as a JSON number.
pub const MAX_AMOUNT: u64 = 1_000_000_000_000_000;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Policy {
    /// Providers and pools share one set of names.
    pub accounts: BTreeMap<String, Account>,
}

/// A provider, or a pool of providers.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Account {
    /// A pool's providers, in order of preference. Empty for a provider.
    pub members: Vec<String>,
    pub limits: Vec<Limit>,
    /// Sorted. A reported throttle pauses only the calls with the same values of these labels.
    pub pause_per: Vec<String>,
    pub max_pause: Duration,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Limit {
    /// Unique within its account.
    pub name: String,
    /// From 1 to [`MAX_AMOUNT`].
    pub amount: u64,
    pub kind: Kind,
    pub unit: String,
    /// Sorted, so that reordering them in the file keeps the same counters.
    pub per: Vec<String>,
    pub matches: BTreeMap<String, String>,
    pub margin: Duration,
    pub refund: bool,
    /// In lower case, like `reset_header`.
    pub remaining_header: Option<String>,
    pub reset_header: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Kind {
    Sliding { window: Duration },
    Bucket { window: Duration, burst: u64 },
    Calendar { period: Period, timezone: TimeZone },
    InFlight { lease: Duration },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Period {
    Minute,
    Hour,
    Day,
    Month,
}

impl Limit {
    /// The most that one call can cost.
    pub fn capacity(&self) -> u64 {
        match self.kind {
            Kind::Bucket { burst, .. } => burst,
            _ => self.amount,
        }
    }
}

impl Account {
    pub fn is_pool(&self) -> bool {
        !self.members.is_empty()
    }
}

impl Period {
    pub fn name(self) -> &'static str {
        match self {
            Self::Minute => "minute",
            Self::Hour => "hour",
            Self::Day => "day",
            Self::Month => "month",
        }
    }
}
