//! Others' use of one counter, as the provider's count has shown it.

use crate::ledger::format::v1::{self, Serial};
use crate::ledger::meter::{Charge, Meter};
use crate::ledger::time::Instant;

/// Past this many, a charge joins the one that ends last, or in a bucket the oldest can no longer
/// be lifted.
const MAX_CHARGES: usize = 64;

#[derive(Debug, Default)]
pub(super) struct External {
    /// All that was ever added to `timed`.
    pub total: u64,
    /// Charges beside the meter, each with its end. Soonest first.
    timed: Vec<Charge>,
    /// Which of a bucket's own charges are others', oldest first. A restart loses this.
    in_bucket: Vec<Charge>,
    /// The first grant whose response is newer than every charge.
    first_later_grant: Serial,
}

impl External {
    pub(super) fn timed(&self) -> &[Charge] {
        &self.timed
    }

    pub(super) fn expire(&mut self, now: Instant, meter: &Meter) {
        self.timed.retain(|(end, _)| *end > now);
        if let Meter::Bucket(bucket) = meter {
            let unpaid_from = bucket.unpaid.first_time().unwrap_or(Instant::NEVER);
            self.in_bucket.retain(|(at, _)| *at >= unpaid_from);
        }
    }

    pub(super) fn add(&mut self, end: Instant, amount: u64, next_grant: Serial) {
        (self.total, self.first_later_grant) = (self.total.saturating_add(amount), next_grant);
        let is_full = self.timed.len() >= MAX_CHARGES;
        match self.timed.last_mut() {
            Some(last) if is_full || last.0 == end => {
                *last = (last.0.max(end), last.1.saturating_add(amount))
            }
            _ => self.timed.push((end, amount)),
        }
        self.timed.sort_unstable();
    }

    pub(super) fn note_in_bucket(&mut self, at: Instant, amount: u64, next_grant: Serial) {
        self.first_later_grant = next_grant;
        if self.in_bucket.len() >= MAX_CHARGES {
            self.in_bucket.remove(0);
        }
        self.in_bucket.push((at, amount));
    }

    /// What [`Self::lift`] must be given to take back up to `amount`, on the word of this grant's response.
    pub(super) fn lifts(&self, amount: u64, grant: Serial) -> impl Iterator<Item = Charge> {
        let mut left = if grant >= self.first_later_grant {
            amount
        } else {
            0
        };
        let timed = self
            .timed
            .iter()
            .fold(0, |sum: u64, (_, it)| sum.saturating_add(*it));
        let all = self
            .in_bucket
            .iter()
            .rev()
            .copied()
            .chain([(Instant::ZERO, timed)]);
        all.filter_map(move |(at, held)| {
            let lifted = held.min(left);
            left -= lifted;
            (lifted > 0).then_some((at, lifted))
        })
    }

    /// From a bucket's charge made `at`, or else from those that end soonest.
    pub(super) fn lift(&mut self, at: Instant, mut amount: u64) {
        let is_timed = at == Instant::ZERO;
        let charges = if is_timed {
            &mut self.timed
        } else {
            &mut self.in_bucket
        };
        charges.retain_mut(|(time, held)| {
            let lifted = if is_timed || *time == at {
                amount.min(*held)
            } else {
                0
            };
            (*held, amount) = (*held - lifted, amount - lifted);
            *held > 0
        });
    }

    pub(super) fn save(&self) -> Option<v1::ReportedUsage> {
        let timed = self
            .timed
            .iter()
            .map(|&(end, amount)| (end.as_nanos(), amount));
        (self.total > 0).then(|| v1::ReportedUsage {
            total: self.total,
            external: timed.collect(),
        })
    }
}

impl From<v1::ReportedUsage> for External {
    fn from(v1::ReportedUsage { total, external }: v1::ReportedUsage) -> Self {
        let timed = external
            .into_iter()
            .map(|(end, amount)| (Instant::from_nanos(end), amount));
        Self {
            total,
            timed: timed.collect(),
            ..Self::default()
        }
    }
}
