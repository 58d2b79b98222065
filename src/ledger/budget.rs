//! Work that grows with the state runs in slices, with calls decided in between.

/// How much work one slice may do. A slice always does one item, so the work always ends.
#[derive(Clone, Copy, Debug)]
pub struct Budget(usize);

/// What one item takes from a budget, in rough proportion to its time.
#[derive(Clone, Copy)]
pub(super) enum Item {
    LogEntry = 1,
    /// Looking at a counter, a pause, a lease or a remembered request.
    Lookup = 16,
    /// Deciding a waiter, or building a counter or a limit.
    Decision = 128,
}

impl Budget {
    /// A fraction of a millisecond.
    pub const SLICE: Self = Self(16_384);
    pub const UNLIMITED: Self = Self(usize::MAX);

    pub const fn of_log_entries(count: usize) -> Self {
        Self(count)
    }

    pub(super) const fn of(item: Item, count: usize) -> Self {
        Self(item as usize * count)
    }

    pub(super) fn is_left(self) -> bool {
        self.0 > 0
    }

    /// How many items fit, and at least one. Even an unlimited budget gives one slice's worth at
    /// a time, which bounds the size of a record.
    pub(super) fn fits(self, item: Item) -> usize {
        (self.0.min(Self::SLICE.0) / item as usize).max(1)
    }

    pub(super) fn spend(&mut self, item: Item, count: usize) {
        self.0 = self.0.saturating_sub(count.saturating_mul(item as usize));
    }
}
