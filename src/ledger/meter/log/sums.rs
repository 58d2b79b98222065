//! A queue of amounts with running sums: a Fenwick tree whose front can be dropped.

#[derive(Clone, Debug, Default)]
pub(crate) struct Sums {
    /// Node `n`, counted from 1, sums the `low_bit(n)` amounts that end at `n`.
    nodes: Vec<u64>,
    /// How many amounts at the front are dropped, and their sum.
    dropped: usize,
    dropped_sum: u64,
    live_sum: u64,
}

fn low_bit(n: usize) -> usize {
    n & n.wrapping_neg()
}

impl Sums {
    pub(crate) fn total(&self) -> u64 {
        self.live_sum
    }

    /// `amount` fits in the total.
    pub(crate) fn push(&mut self, amount: u64) {
        if amount > u64::MAX - self.dropped_sum - self.live_sum && self.dropped > 0 {
            self.compact();
        }
        self.nodes
            .push(amount + self.children(self.nodes.len() + 1));
        self.live_sum += amount;
    }

    pub(crate) fn get(&self, index: usize) -> u64 {
        let n = self.dropped + index + 1;
        self.nodes
            .get(n - 1)
            .map_or(0, |sum| sum - self.children(n))
    }

    /// `amount` is at most `self.get(index)`.
    pub(crate) fn reduce(&mut self, index: usize, amount: u64) {
        let mut n = self.dropped + index + 1;
        while let Some(node) = self.nodes.get_mut(n - 1) {
            *node -= amount;
            n += low_bit(n);
        }
        self.live_sum -= amount;
    }

    /// The sum of the first `count` amounts.
    pub(crate) fn sum_of_first(&self, count: usize) -> u64 {
        let (mut n, mut sum) = (self.dropped + count, 0);
        while n > 0 {
            sum += self.nodes[n - 1];
            n -= low_bit(n);
        }
        sum - self.dropped_sum
    }

    /// The index of the amount that brings the running sum to `target`, which is above 0.
    pub(crate) fn index_reaching(&self, target: u64) -> usize {
        let (mut n, mut short) = (0, target.saturating_add(self.dropped_sum));
        let mut step = self.nodes.len().next_power_of_two();
        while step > 0 {
            if let Some(sum) = self.nodes.get(n + step - 1).filter(|sum| **sum < short) {
                short -= sum;
                n += step;
            }
            step /= 2;
        }
        n.saturating_sub(self.dropped)
    }

    pub(crate) fn drop_first(&mut self, count: usize) {
        let sum = self.sum_of_first(count);
        self.dropped += count;
        self.dropped_sum += sum;
        self.live_sum -= sum;
        if self.dropped > self.nodes.len() / 2 {
            self.compact();
        }
    }

    pub(crate) fn truncate(&mut self, count: usize) {
        self.live_sum = self.sum_of_first(count);
        self.nodes.truncate(self.dropped + count);
    }

    fn children(&self, n: usize) -> u64 {
        (0..n.trailing_zeros())
            .map(|bit| self.nodes[n - (1 << bit) - 1])
            .sum()
    }

    fn compact(&mut self) {
        let live = self.nodes.len() - self.dropped;
        *self = (0..live).map(|index| self.get(index)).collect();
    }
}

impl FromIterator<u64> for Sums {
    fn from_iter<I: IntoIterator<Item = u64>>(amounts: I) -> Self {
        let mut sums = Self::default();
        amounts.into_iter().for_each(|amount| sums.push(amount));
        sums
    }
}
