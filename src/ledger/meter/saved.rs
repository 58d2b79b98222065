//! A meter in a snapshot. A long one goes in parts, so that saving it never holds up answers.

use std::time::Duration;

use super::Meter;
use super::calendar::PeriodUsage;
use super::log::Log;
use crate::ledger::budget::{Budget, Item};
use crate::ledger::format::v1::{self, Serial};
use crate::ledger::time::{Instant, nanos};

/// Where a meter's next part starts.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Rest {
    Log(Instant),
    Leases(Serial),
}

impl Meter {
    /// Saves a log from `from` on, or the first of the leases, as far as the budget goes.
    pub(crate) fn save(&self, from: Instant, budget: &mut Budget) -> (v1::Meter, Option<Rest>) {
        match self {
            Self::Sliding(log) => {
                let (part, rest) = save_log(log, from, budget);
                (v1::Meter::Sliding(part), rest)
            }
            Self::Bucket(bucket) => {
                let (unpaid, rest) = save_log(&bucket.unpaid, from, budget);
                let paid_until = bucket.paid_until;
                (v1::Meter::Bucket { unpaid, paid_until }, rest)
            }
            Self::Calendar(calendar) => {
                let periods = calendar.periods.iter().map(|period| v1::PeriodUsage {
                    opened: period.opened.into(),
                    end: period.end.as_nanos(),
                    used: period.used,
                });
                let saved = v1::Meter::Calendar {
                    periods: periods.collect(),
                    last_charged_at: calendar.last_charged_at.as_nanos(),
                };
                (saved, None)
            }
            Self::InFlight(_) => {
                let (leases, rest) = self.leases_from(0, budget);
                let leases = leases.iter().map(|(grant, end)| (*grant, end.as_nanos()));
                (v1::Meter::InFlight(leases.collect()), rest)
            }
        }
    }

    pub(crate) fn leases_from(
        &self,
        first: Serial,
        budget: &mut Budget,
    ) -> (Vec<(Serial, Instant)>, Option<Rest>) {
        let Self::InFlight(slots) = self else {
            return (Vec::new(), None);
        };
        let mut all = slots.iter_from(first);
        let leases: Vec<_> = all.by_ref().take(budget.fits(Item::Lookup)).collect();
        budget.spend(Item::Lookup, leases.len());
        (leases, all.next().map(|(grant, _)| Rest::Leases(grant)))
    }

    /// A part of another kind than this meter changes nothing.
    pub(crate) fn restore(&mut self, saved: v1::Meter) {
        match (self, saved) {
            (Self::Sliding(log), v1::Meter::Sliding(part)) => restore_log(log, &part),
            (Self::Bucket(bucket), v1::Meter::Bucket { unpaid, paid_until }) => {
                restore_log(&mut bucket.unpaid, &unpaid);
                bucket.paid_until = paid_until;
            }
            (
                Self::Calendar(calendar),
                v1::Meter::Calendar {
                    periods,
                    last_charged_at,
                },
            ) => {
                let periods = periods.into_iter().map(|period| PeriodUsage {
                    opened: period.opened.into(),
                    end: Instant::from_nanos(period.end),
                    used: period.used,
                });
                calendar.periods = periods.collect();
                calendar.last_charged_at = Instant::from_nanos(last_charged_at);
            }
            (Self::InFlight(slots), v1::Meter::InFlight(leases)) => {
                **slots = Default::default();
                for (grant, end) in leases {
                    slots.lease(grant, Instant::from_nanos(end));
                }
            }
            _ => {}
        }
    }
}

fn save_log(log: &Log, from: Instant, budget: &mut Budget) -> (v1::LogPart, Option<Rest>) {
    // With no older charge left, the earlier parts are out of date too.
    let from = if log.index_at(from) == 0 {
        Instant::ZERO
    } else {
        from
    };
    let (part, next) = log.part_from(from, budget);
    let mut previous = from;
    let charges = part.map(|(at, amount)| {
        let gap = at.since(std::mem::replace(&mut previous, at));
        (nanos(gap), amount)
    });
    let (from, charges) = (from.as_nanos(), charges.collect());
    (v1::LogPart { from, charges }, next.map(Rest::Log))
}

fn restore_log(log: &mut Log, part: &v1::LogPart) {
    let from = Instant::from_nanos(part.from);
    let charges = part.charges.iter().scan(from, |at, &(gap, amount)| {
        *at = *at + Duration::from_nanos(gap);
        Some((*at, amount))
    });
    log.replace_from(from, charges);
}
