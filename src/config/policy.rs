//! The validated limits, as the ledger reads them.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::time::Duration;

use jiff::tz::TimeZone;

/// The default unit, which costs 1 unless a call says otherwise.
pub const REQUESTS: &str = "requests";

/// The largest amount or burst. It is exact as a JSON number.
pub const MAX_AMOUNT: u64 = 1_000_000_000_000_000;

/// The amount of a rate that was written with `?`. It holds no call back.
pub const UNKNOWN_AMOUNT: u64 = MAX_AMOUNT + 1;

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
    pub adapt: bool,
    /// The provider's own, and then its profile's.
    pub responses: Vec<ResponseRule>,
    /// The name of its profile.
    pub api: Option<&'static str>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ResponseRule {
    /// With none, any status matches.
    pub statuses: Vec<RangeInclusive<u32>>,
    pub body: Option<String>,
    pub pause: Option<Duration>,
    /// The name of a rate limit.
    pub exhausts: Option<String>,
    pub out_of_credit: bool,
    pub refund: bool,
    pub ignore: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Limit {
    /// Unique within its account.
    pub name: String,
    /// From 1 to [`MAX_AMOUNT`], or [`UNKNOWN_AMOUNT`].
    pub amount: u64,
    pub kind: Kind,
    pub unit: String,
    /// Sorted, so that reordering them in the file keeps the same counters.
    pub per: Vec<String>,
    pub matches: BTreeMap<String, String>,
    pub margin: Duration,
    pub refund: bool,
    pub pace: bool,
    pub headers: Option<Box<HeaderMapping>>,
}

/// Which of a response's headers describe a limit. Names are in lower case.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct HeaderMapping {
    pub remaining: Option<String>,
    pub used: Option<String>,
    pub limit: Option<String>,
    pub reset: Option<String>,
    /// From 1.
    pub position: Option<usize>,
    pub matches: Vec<(String, String)>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Kind {
    Sliding { window: Duration },
    Bucket { window: Duration, burst: u64 },
    Calendar(Schedule),
    InFlight { lease: Duration },
}

/// Where a calendar limit's periods begin.
#[derive(Clone, Debug, PartialEq)]
pub struct Schedule {
    pub period: Period,
    pub timezone: TimeZone,
    /// How long after midnight, after Monday's, or after that of the month's first day.
    pub offset: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Period {
    /// A week, or whole seconds that divide a day.
    Every(Duration),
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

    pub fn has_limit_header(&self) -> bool {
        self.headers.as_ref().is_some_and(|it| it.limit.is_some())
    }
}

impl Account {
    pub fn is_pool(&self) -> bool {
        !self.members.is_empty()
    }
}
