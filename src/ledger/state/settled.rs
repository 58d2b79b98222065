//! Which recent grants are settled: one bit each, in blocks that exist only where one is.

use std::collections::BTreeMap;
use std::ops::Bound;
use std::time::Duration;

use crate::ledger::format::v1::{Saved, Serial};
use crate::ledger::meter::Stamp;
use crate::ledger::time::{Instant, MINUTE, Now};

const SETTLE_WITHIN: Duration = MINUTE.saturating_mul(10);
const BLOCK_GRANTS: u64 = 512;
/// Enough for 400,000 grants a second. Past it, the oldest grants can no longer be settled.
const MAX_BLOCKS: usize = 500_000;

type Bits = [u64; BLOCK_GRANTS as usize / 64];

#[derive(Debug, Default)]
pub(crate) struct Settled {
    /// Grants before this one cannot be settled.
    pub(super) floor: Serial,
    blocks: BTreeMap<u64, Block>,
}

#[derive(Clone, Copy, Debug, Default)]
struct Block {
    bits: Bits,
    changed_at: Instant,
}

/// The grant's block, word and bit.
fn locate(grant: Serial) -> (u64, usize, u64) {
    let word = (grant % BLOCK_GRANTS / 64) as usize;
    (grant / BLOCK_GRANTS, word, 1 << (grant % 64))
}

impl Settled {
    /// Whether the grant can still be settled.
    pub(crate) fn is_open(&self, grant: Stamp, now: Now) -> bool {
        grant.serial >= self.floor
            && now.at <= grant.time.at + SETTLE_WITHIN
            && !self.has(grant.serial)
    }

    pub(crate) fn has(&self, grant: Serial) -> bool {
        let (index, word, bit) = locate(grant);
        (self.blocks.get(&index)).is_some_and(|block| block.bits[word] & bit != 0)
    }

    pub(super) fn insert(&mut self, grant: Serial, now: Now) {
        let (index, word, bit) = locate(grant);
        let block = self.blocks.entry(index).or_default();
        block.bits[word] |= bit;
        block.changed_at = now.at;
        if self.blocks.len() > MAX_BLOCKS
            && let Some((oldest, _)) = self.blocks.pop_first()
        {
            let after_oldest = oldest.saturating_add(1).saturating_mul(BLOCK_GRANTS);
            self.floor = self.floor.max(after_oldest);
        }
    }

    /// Drops the oldest block if it has expired, and says whether it had.
    pub(super) fn expire_one(&mut self, now: Now) -> bool {
        let oldest = self.blocks.first_entry();
        let expired = oldest.filter(|oldest| oldest.get().changed_at + SETTLE_WITHIN < now.at);
        expired.map(|oldest| oldest.remove()).is_some()
    }

    /// The first block from `first` on, with its index.
    pub(super) fn save(&self, first: Bound<u64>) -> Option<(u64, Saved)> {
        let (&index, &Block { bits, changed_at }) =
            self.blocks.range((first, Bound::Unbounded)).next()?;
        let changed_at = changed_at.as_nanos();
        Some((
            index,
            Saved::Settled {
                index,
                bits,
                changed_at,
            },
        ))
    }

    pub(super) fn restore(&mut self, index: u64, bits: Bits, changed_at: Instant) {
        self.blocks.insert(index, Block { bits, changed_at });
    }
}
