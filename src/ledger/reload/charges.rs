//! The charges that a backfill has collected for one counter.

use crate::ledger::meter::Charge;
use crate::ledger::time::{Instant, nanos};

/// Past this many, charges of nearly the same age are merged.
const MAX_CHARGES: usize = 32_768;
/// Merged charges agree in this many leading bits of their age, so none counts 0.4% longer.
const AGE_BITS: u32 = 9;

#[derive(Default)]
pub(crate) struct Charges(Vec<Charge>);

impl Charges {
    pub(crate) fn push(&mut self, charge: Charge, now: Instant) {
        if self.0.len() >= MAX_CHARGES {
            self.merge(now);
        }
        if self.0.is_empty() {
            // Most counters of a large set have one charge.
            self.0.reserve_exact(1);
        }
        self.0.push(charge);
    }

    pub(crate) fn into_sorted(mut self) -> Vec<Charge> {
        self.0.sort();
        self.0
    }

    /// Each run is dated with its latest, which can only make it count longer.
    fn merge(&mut self, now: Instant) {
        let rounded_age = |at: Instant| {
            let age = nanos(now.since(at));
            let dropped_bits = (u64::BITS - age.leading_zeros()).saturating_sub(AGE_BITS);
            age >> dropped_bits << dropped_bits
        };
        self.0.sort();
        self.0.dedup_by(|later, earlier| {
            let is_same = rounded_age(later.0) == rounded_age(earlier.0);
            if is_same {
                *earlier = (later.0, earlier.1.saturating_add(later.1));
            }
            is_same
        });
    }
}
