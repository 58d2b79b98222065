//! What the lease and its writer share.

use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::Relaxed};

use tokio::sync::Notify;

use crate::journal::Position;

pub(super) struct Holder {
    pub term: u64,
    token: String,
    /// The last entry that Redis confirmed.
    pub last: AtomicU64,
    /// The journal's format, which the next append stores if Redis has an older one.
    pub format: AtomicU32,
    /// Whether appends are going past Redis's memory limit, until a snapshot lets a trim free some.
    pub is_past_maxmemory: AtomicBool,
    pub renewal_wanted: Notify,
}

impl Holder {
    pub(crate) fn new(term: u64, token: String, last: Position, format: u32) -> Self {
        Self {
            term,
            token,
            last: AtomicU64::new(last),
            format: AtomicU32::new(format),
            is_past_maxmemory: AtomicBool::new(false),
            renewal_wanted: Notify::new(),
        }
    }

    /// What each of the owner's scripts checks.
    pub(crate) fn proof(&self) -> (u64, &str, Position) {
        (self.term, &self.token, self.last.load(Relaxed))
    }
}
