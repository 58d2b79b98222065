//! A short run of a log's charges.

use std::collections::VecDeque;

use super::Charge;
use super::sums::Sums;
use crate::ledger::time::Instant;

#[derive(Clone, Debug, Default)]
pub(crate) struct Chunk {
    times: VecDeque<Instant>,
    /// Absent while every amount is 1, so that a plain grant takes only its 8 bytes of time.
    amounts: Option<Box<Sums>>,
}

impl Chunk {
    pub(crate) fn with_capacity(capacity: usize) -> Self {
        Self {
            times: VecDeque::with_capacity(capacity),
            amounts: None,
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.times.len()
    }

    pub(crate) fn total(&self) -> u64 {
        let sums = self.amounts.as_ref();
        sums.map_or(self.len() as u64, |sums| sums.total())
    }

    pub(crate) fn first_time(&self) -> Option<Instant> {
        self.times.front().copied()
    }

    pub(crate) fn last_time(&self) -> Option<Instant> {
        self.times.back().copied()
    }

    pub(crate) fn get(&self, index: usize) -> Option<Charge> {
        let at = *self.times.get(index)?;
        Some((at, self.amounts.as_ref().map_or(1, |sums| sums.get(index))))
    }

    pub(crate) fn index_at(&self, at: Instant) -> usize {
        self.times.partition_point(|time| *time < at)
    }

    pub(crate) fn sum_of_first(&self, count: usize) -> u64 {
        let sums = self.amounts.as_ref();
        sums.map_or(count as u64, |sums| sums.sum_of_first(count))
    }

    pub(crate) fn index_reaching(&self, target: u64) -> usize {
        match &self.amounts {
            Some(sums) => sums.index_reaching(target),
            None => (target - 1).min(self.len() as u64) as usize,
        }
    }

    pub(crate) fn push(&mut self, (at, amount): Charge) {
        if amount != 1 || self.amounts.is_some() {
            self.weighted().push(amount);
        }
        if self.len() == self.times.capacity() {
            // Doubling would take up to 16 bytes a grant.
            self.times.reserve_exact(self.len() / 4 + 1);
        }
        self.times.push_back(at);
    }

    pub(crate) fn reduce(&mut self, index: usize, amount: u64) {
        self.weighted().reduce(index, amount);
    }

    pub(crate) fn drop_first(&mut self, count: usize) {
        self.times.drain(..count);
        match &mut self.amounts {
            Some(sums) if !self.times.is_empty() => sums.drop_first(count),
            amounts => *amounts = None,
        }
        if self.times.capacity() > self.len() + self.len() / 2 + 8 {
            self.times.shrink_to(self.len() + self.len() / 4);
        }
    }

    pub(crate) fn truncate(&mut self, count: usize) {
        self.times.truncate(count);
        match &mut self.amounts {
            Some(sums) if count > 0 => sums.truncate(count),
            amounts => *amounts = None,
        }
    }

    fn weighted(&mut self) -> &mut Sums {
        let ones = std::iter::repeat_n(1, self.len());
        self.amounts.get_or_insert_with(|| Box::new(ones.collect()))
    }
}
