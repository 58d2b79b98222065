//! The bounds on a call and on the ledger's state.

/// Entries in a call's `cost`, and in its `labels`.
pub(crate) const MAX_ENTRIES: usize = 64;

pub const MAX_REQUEST_ID_BYTES: usize = 128;

/// Each applies to one provider, limit or counter, so that none can crowd out another.
#[derive(Clone, Copy, Debug)]
pub struct Caps {
    /// Waiting calls, for a provider or pool.
    pub waiters: usize,
    /// Combinations of `per` labels, for a limit.
    pub counters: usize,
    /// Grants that still count, for a counter.
    pub log_entries: usize,
    /// Remembered `request_id`s, for a provider or pool.
    pub request_ids: usize,
    /// Combinations of `pause_per` labels, for a provider. Past it, a throttle pauses them all.
    /// It also caps an operator's pauses for some labels.
    pub pause_scopes: usize,
}

impl Default for Caps {
    fn default() -> Self {
        Self {
            waiters: 100_000,
            counters: 1_000_000,
            log_entries: 50_000_000,
            request_ids: 1_000_000,
            pause_scopes: 1_000_000,
        }
    }
}

/// A cap at which calls are refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Cap {
    Waiters,
    Counters,
    LogEntries,
    RequestIds,
    Amounts,
    LabelPauses,
}

impl Caps {
    /// A pacer is far larger than a pause.
    pub(in crate::ledger) fn paced_scopes(&self) -> usize {
        self.pause_scopes.min(10_000)
    }

    pub(in crate::ledger) fn of(&self, cap: Cap) -> usize {
        match cap {
            Cap::Waiters => self.waiters,
            Cap::Counters | Cap::Amounts => self.counters,
            Cap::LabelPauses => self.pause_scopes,
            Cap::LogEntries => self.log_entries,
            Cap::RequestIds => self.request_ids,
        }
    }
}

impl Cap {
    pub(in crate::ledger) fn counted(self) -> &'static str {
        match self {
            Self::Waiters => "waiters",
            Self::Counters => "label combinations for one limit (--max-counters)",
            Self::Amounts => "set amounts for one limit (--max-counters)",
            Self::LabelPauses => "pauses with labels (--max-counters)",
            Self::LogEntries => "grants in one window",
            Self::RequestIds => "request ids in 5 s",
        }
    }
}
