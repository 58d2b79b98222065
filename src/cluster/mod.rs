//! Several instances as one arbiter. One of them, the owner, decides; the others forward to it.
//!
//! A `member` alternates between `follower` and `leader`, and records the current `owner`. The
//! `relay` sends each call there, over a `link` if it is another instance, and sends it again if
//! the owner changes.

mod follower;
mod leader;
mod link;
mod member;
mod owner;
mod relay;
mod request;

use parking_lot::Mutex;
use tokio::sync::{Notify, Semaphore, watch};

use self::link::Link;
pub use self::link::TERM_HEADER;
pub use self::member::Member;
use self::owner::{NoOwnerReason, Owner, OwnerState, Term};
pub use self::relay::withdrawal;
pub use self::request::OwnerRequest;
use crate::arbiter::Clock;
use crate::ledger::CallError;

const NO_OWNER: CallError =
    CallError::Unavailable("no instance is the owner at this moment; call again");

/// Acquire calls that one instance has under way, waiters included.
const MAX_CALLS: usize = 1_000_000;

pub struct Cluster {
    state: Mutex<OwnerState>,
    /// Unlike a `watch`, it wakes calls in the order in which they came.
    owner_changed: Notify,
    serving: watch::Sender<bool>,
    permits: Semaphore,
    clock: Clock,
}

impl Default for Cluster {
    fn default() -> Self {
        Self {
            state: Mutex::default(),
            owner_changed: Notify::new(),
            serving: watch::Sender::new(false),
            permits: Semaphore::new(MAX_CALLS),
            clock: Clock::default(),
        }
    }
}
