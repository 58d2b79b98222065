//! Charges in time order, one entry each whatever its amount.
//!
//! A long log is kept in chunks, so that no change has to copy or rebuild all of it.

mod chunk;
mod sums;

use std::collections::VecDeque;

use self::chunk::Chunk;
use self::sums::Sums;
use crate::ledger::budget::{Budget, Item};
use crate::ledger::time::{Instant, NANOSECOND};

const CHUNK_LEN: usize = if cfg!(test) { 8 } else { 4_096 };

/// When, and how much.
pub(crate) type Charge = (Instant, u64);

#[derive(Clone, Debug, Default)]
pub(crate) struct Log {
    older: Option<Box<Older>>,
    newest: Chunk,
}

/// At least one chunk. All but the first are full.
#[derive(Clone, Debug, Default)]
struct Older {
    chunks: VecDeque<Chunk>,
    totals: Sums,
}

impl Log {
    pub(crate) fn len(&self) -> usize {
        self.start_of(self.older_chunks()) + self.newest.len()
    }

    pub(crate) fn total(&self) -> u64 {
        self.older_total() + self.newest.total()
    }

    pub(crate) fn first_time(&self) -> Option<Instant> {
        self.chunk(0).first_time()
    }

    pub(crate) fn get(&self, index: usize) -> Option<Charge> {
        let (chunk, index) = self.locate(index);
        self.chunk(chunk).get(index)
    }

    pub(crate) fn iter_from(&self, index: usize) -> impl Iterator<Item = Charge> {
        (index..).map_while(|index| self.get(index))
    }

    /// The charges from `from` on that fit the budget, and the time of the next. Charges made at
    /// one time are never parted.
    pub(crate) fn part_from(
        &self,
        from: Instant,
        budget: &mut Budget,
    ) -> (impl Iterator<Item = Charge> + use<'_>, Option<Instant>) {
        let first = self.index_at(from);
        let end = match self.get(first + budget.fits(Item::LogEntry) - 1) {
            Some((last, _)) if last < Instant::NEVER => self.index_at(last + NANOSECOND),
            _ => self.len(),
        };
        budget.spend(Item::LogEntry, end - first);
        let next = self.get(end).map(|(at, _)| at);
        (self.iter_from(first).take(end - first), next)
    }

    /// The index of the first charge made at or after `at`.
    pub(crate) fn index_at(&self, at: Instant) -> usize {
        let is_before = |chunk: &Chunk| chunk.last_time() < Some(at);
        let older = self.older.as_ref();
        let chunk = older.map_or(0, |older| older.chunks.partition_point(is_before));
        self.start_of(chunk) + self.chunk(chunk).index_at(at)
    }

    pub(crate) fn sum_of_first(&self, count: usize) -> u64 {
        let (chunk, count) = self.locate(count);
        self.sum_before(chunk) + self.chunk(chunk).sum_of_first(count)
    }

    /// The index of the charge that brings the running sum to `target`, which is above 0.
    pub(crate) fn index_reaching(&self, target: u64) -> usize {
        let chunk = match &self.older {
            Some(older) if target <= older.totals.total() => older.totals.index_reaching(target),
            _ => self.older_chunks(),
        };
        let rest = target - self.sum_before(chunk);
        self.start_of(chunk) + self.chunk(chunk).index_reaching(rest)
    }

    pub(crate) fn time_reaching(&self, target: u64) -> Option<Instant> {
        self.get(self.index_reaching(target)).map(|(at, _)| at)
    }

    /// The total saturates: a debt that large outlasts its window either way.
    pub(crate) fn push(&mut self, (at, amount): Charge) {
        let at = self.newest.last_time().map_or(at, |last| at.max(last));
        let amount = amount.min(u64::MAX - self.total());
        if self.newest.len() == CHUNK_LEN {
            let full = std::mem::replace(&mut self.newest, Chunk::with_capacity(CHUNK_LEN));
            let older = self.older.get_or_insert_default();
            older.totals.push(full.total());
            older.chunks.push_back(full);
        }
        self.newest.push((at, amount));
    }

    /// Takes up to `amount` off the charges made at `at`. They end together, so any will do.
    pub(crate) fn refund(&mut self, at: Instant, mut amount: u64) {
        let before = self.sum_of_first(self.index_at(at));
        while amount > 0 && before < self.total() {
            let index = self.index_reaching(before + 1);
            let Some((_, held)) = self.get(index).filter(|(time, _)| *time == at) else {
                return;
            };
            self.reduce(index, amount.min(held));
            amount -= amount.min(held);
        }
    }

    pub(crate) fn drop_until(&mut self, at: Instant) {
        if self.first_time().is_some_and(|first| first <= at) {
            self.drop_first(self.index_at(at + NANOSECOND));
        }
    }

    pub(crate) fn drop_first(&mut self, mut count: usize) {
        while count > 0 {
            let Some(older) = &mut self.older else {
                return self.newest.drop_first(count);
            };
            let first = &mut older.chunks[0];
            if count < first.len() {
                older.totals.reduce(0, first.sum_of_first(count));
                return first.drop_first(count);
            }
            count -= first.len();
            older.chunks.pop_front();
            older.totals.drop_first(1);
            self.older.take_if(|older| older.chunks.is_empty());
        }
    }

    /// Replaces the charges made at or after `from`.
    pub(crate) fn replace_from(&mut self, from: Instant, charges: impl Iterator<Item = Charge>) {
        let kept = self.index_at(from);
        while kept <= self.start_of(self.older_chunks())
            && let Some(older) = &mut self.older
        {
            self.newest = older.chunks.pop_back().unwrap_or_default();
            older.totals.truncate(older.chunks.len());
            self.older.take_if(|older| older.chunks.is_empty());
        }
        let start = self.start_of(self.older_chunks());
        self.newest.truncate(kept - start);
        charges.for_each(|charge| self.push(charge));
    }

    fn reduce(&mut self, index: usize, amount: u64) {
        let (chunk, index) = self.locate(index);
        match &mut self.older {
            Some(older) if chunk < older.chunks.len() => {
                older.totals.reduce(chunk, amount);
                older.chunks[chunk].reduce(index, amount);
            }
            _ => self.newest.reduce(index, amount),
        }
    }

    fn older_chunks(&self) -> usize {
        self.older.as_ref().map_or(0, |older| older.chunks.len())
    }

    fn older_total(&self) -> u64 {
        self.older.as_ref().map_or(0, |older| older.totals.total())
    }

    fn chunk(&self, chunk: usize) -> &Chunk {
        let older = self.older.as_ref();
        let older = older.and_then(|older| older.chunks.get(chunk));
        older.unwrap_or(&self.newest)
    }

    fn start_of(&self, chunk: usize) -> usize {
        match chunk {
            0 => 0,
            _ => self.chunk(0).len() + (chunk - 1) * CHUNK_LEN,
        }
    }

    fn sum_before(&self, chunk: usize) -> u64 {
        let older = self.older.as_ref();
        older.map_or(0, |older| older.totals.sum_of_first(chunk))
    }

    /// The chunk that has the charge at `index`, and its index there.
    fn locate(&self, index: usize) -> (usize, usize) {
        let after_first = index.checked_sub(self.chunk(0).len());
        let chunk = after_first.map_or(0, |index| (1 + index / CHUNK_LEN).min(self.older_chunks()));
        (chunk, index - self.start_of(chunk))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(nanos: u64) -> Instant {
        Instant::from_nanos(nanos)
    }

    #[test]
    fn agrees_with_a_plain_list() {
        for seed in 0..50 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (mut log, mut list, mut now) = (Log::default(), Vec::<Charge>::new(), at(100));
            for _ in 0..300 {
                now = now + random.u32(0..3) * NANOSECOND;
                let (past, amount) = (
                    now - random.u32(0..60) * NANOSECOND,
                    random.u64(1..=1 + seed % 9),
                );
                match random.u8(0..10) {
                    0 => {
                        log.drop_until(past);
                        list.retain(|(at, _)| *at > past);
                    }
                    1 => {
                        log.refund(past, amount);
                        let mut left = amount;
                        for (_, held) in list.iter_mut().filter(|(at, _)| *at == past) {
                            (*held, left) = (held.saturating_sub(left), left.saturating_sub(*held));
                        }
                    }
                    2 if random.u8(0..4) == 0 => {
                        log.replace_from(past, [].into_iter());
                        list.retain(|(at, _)| *at < past);
                    }
                    _ => {
                        log.push((now, amount));
                        list.push((now, amount));
                    }
                }
                assert_eq!(log.iter_from(0).collect::<Vec<_>>(), list, "seed {seed}");
                let units: Vec<_> = list
                    .iter()
                    .flat_map(|(at, n)| vec![*at; *n as usize])
                    .collect();
                assert_eq!(log.total(), units.len() as u64, "seed {seed}");
                let unit = random.usize(0..=units.len());
                assert_eq!(
                    log.time_reaching(unit as u64 + 1),
                    units.get(unit).copied(),
                    "seed {seed}"
                );
            }
        }
    }

    #[test]
    fn a_total_past_the_largest_integer_saturates_and_expires() {
        let mut log = Log::default();
        (1..=4).for_each(|n| log.push((at(n), u64::MAX / 2)));
        assert_eq!(log.total(), u64::MAX);
        log.drop_until(at(1));
        log.push((at(5), u64::MAX));
        assert_eq!(log.total(), u64::MAX);
        log.drop_until(at(5));
        assert_eq!(log.total(), 0);
    }
}
