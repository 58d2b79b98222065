//! The arithmetic of each kind of limit. Every reading expects [`Meter::expire`] to have run.

mod bucket;
mod calendar;
mod context;
mod delays;
mod log;
mod pace;
mod period;
mod projection;
mod rule;
mod saved;
mod slots;

use std::time::Duration;

use self::bucket::Bucket;
use self::calendar::Calendar;
pub(crate) use self::context::{Context, EarlierRefill};
pub(crate) use self::delays::{Delay, Delays};
pub(crate) use self::log::{Charge, Log};
pub(crate) use self::pace::{gap, gap_start};
pub(crate) use self::period::{lands_in_later_period, period_end, window_at};
pub(crate) use self::projection::{Projection, Spacing, slack};
pub(crate) use self::rule::{Amount, Kind, Rule};
pub(crate) use self::saved::Rest;
use self::slots::Slots;
use super::format::v1::{self, Serial};
use super::time::{Instant, Now};

/// Which grant, and when. Grants are numbered in the order they were made.
#[derive(Clone, Copy, Debug)]
pub struct Stamp {
    pub serial: Serial,
    pub time: Now,
}

#[derive(Clone, Debug)]
pub(crate) enum Meter {
    Sliding(Log),
    // Boxed to keep a million sliding counters small.
    Bucket(Box<Bucket>),
    Calendar(Calendar),
    InFlight(Box<Slots>),
}

impl Meter {
    pub(crate) fn new(context: &Context<'_>) -> Self {
        match context.rule.kind {
            Kind::Sliding => Self::Sliding(Log::default()),
            Kind::Bucket => Self::Bucket(Box::new(Bucket::new(context))),
            Kind::Calendar { .. } => Self::Calendar(Calendar::default()),
            Kind::InFlight => Self::InFlight(Box::default()),
        }
    }

    /// It depends on time alone, so it needs no record.
    #[inline]
    pub(crate) fn expire(&mut self, context: &Context<'_>) {
        let is_young = |at| at + context.rule.span_and_margin() > context.now.at;
        if !matches!(self, Self::Sliding(log) if log.first_time().is_none_or(is_young)) {
            self.drop_expired(context);
        }
    }

    #[inline(never)]
    fn drop_expired(&mut self, context: &Context<'_>) {
        match self {
            Self::Sliding(log) => {
                log.drop_until(context.last_older_than(context.rule.span_and_margin()))
            }
            Self::Bucket(bucket) => bucket.refill(context),
            Self::Calendar(calendar) => calendar.expire(context),
            Self::InFlight(slots) => slots.expire(context),
        }
    }

    pub(crate) fn entries(&self) -> usize {
        match self {
            Self::Sliding(log) => log.len(),
            Self::Bucket(bucket) => bucket.unpaid.len(),
            Self::Calendar(calendar) => usize::from(!calendar.periods.is_empty()),
            Self::InFlight(slots) => slots.len(),
        }
    }

    pub(crate) fn used(&self, context: &Context<'_>) -> u64 {
        match self {
            Self::Sliding(log) => log.total(),
            Self::Bucket(bucket) => bucket.used(context),
            Self::Calendar(calendar) => calendar.used(context),
            Self::InFlight(slots) => slots.len() as u64,
        }
    }

    /// How long until at most `allowed` is used. For slots, until the next lease ends.
    pub(crate) fn wait(&self, context: &Context<'_>, allowed: u64) -> Duration {
        match self {
            Self::Sliding(log) if log.total() > allowed => {
                let last_to_leave = log.time_reaching(log.total() - allowed);
                let end = |at| context.answered_at(at) + context.rule.span_and_margin();
                last_to_leave.map_or(Duration::ZERO, |at| context.now.until(end(at)))
            }
            Self::InFlight(slots) if slots.len() as u64 > allowed => slots.wait(context),
            Self::Sliding(_) | Self::InFlight(_) => Duration::ZERO,
            Self::Bucket(bucket) => bucket.wait(context, allowed),
            Self::Calendar(calendar) => calendar.wait(context, allowed),
        }
    }

    /// Charging slots again for the same grant renews its lease.
    pub(crate) fn charge(&mut self, context: &Context<'_>, stamp: Stamp, amount: u64) {
        match self {
            Self::Sliding(log) => log.push((stamp.time.at, amount)),
            Self::Bucket(bucket) => bucket.unpaid.push((stamp.time.at, amount)),
            Self::Calendar(calendar) => calendar.charge(context, stamp.time, amount),
            Self::InFlight(slots) => slots.lease(stamp.serial, stamp.time.at + context.rule.span),
        }
    }

    /// Takes `amount` off the grant's own charge, so nothing spills into a later window.
    pub(crate) fn refund(&mut self, context: &Context<'_>, grant: Stamp, amount: u64) {
        match self {
            Self::Sliding(log) => log.refund(grant.time.at, amount),
            Self::Bucket(bucket) => bucket.refund(context, grant.time.at, amount),
            Self::Calendar(calendar) => calendar.refund(context.rule, grant.time, amount),
            Self::InFlight(slots) => slots.release(grant.serial),
        }
    }

    /// The counter's amount is about to become `amount`.
    pub(crate) fn change_amount(&mut self, context: &Context<'_>, amount: Amount) {
        if let Self::Bucket(bucket) = self {
            bucket.change_amount(context, amount);
        }
    }

    pub(crate) fn holds_slot(&self, grant: Serial) -> bool {
        matches!(self, Self::InFlight(slots) if slots.holds(grant))
    }

    /// The grants that it still holds, to backfill a counter with another window.
    pub(crate) fn history(&self, context: &Context<'_>) -> History<'_> {
        match self {
            Self::Sliding(log) => History::Each(log),
            Self::Bucket(bucket) => History::Each(&bucket.unpaid),
            Self::Calendar(calendar) => History::Total(calendar.as_charge(context)),
            Self::InFlight(_) => History::Total((context.now.at, 0)),
        }
    }
}

pub(crate) enum History<'a> {
    Each(&'a Log),
    Total(Charge),
}

impl History<'_> {
    pub(crate) fn last_time(&self) -> Option<Instant> {
        match self {
            Self::Each(log) => log.get(log.len().checked_sub(1)?).map(|(at, _)| at),
            Self::Total((at, _)) => Some(*at),
        }
    }
}

/// Whether what a provider said of a call made at `then` is about the window that runs now.
pub(crate) fn is_current(rule: &Rule, then: Now, now: Now) -> bool {
    match rule.kind {
        Kind::Calendar { .. } => period_end(rule, then.wall()) > now.wall(),
        _ => then.at + rule.span_and_margin() > now.at,
    }
}

impl From<v1::Stamp> for Stamp {
    fn from(v1::Stamp { serial, time }: v1::Stamp) -> Self {
        let time = time.into();
        Self { serial, time }
    }
}

impl From<Stamp> for v1::Stamp {
    fn from(Stamp { serial, time }: Stamp) -> Self {
        let time = time.into();
        Self { serial, time }
    }
}
