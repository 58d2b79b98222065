//! The head as an instance without the lease sees it, and claiming the lease.

use super::connection::Connection;
use super::script::{CLAIM, LOOK};
use super::{Lease, Reader, Redis, RedisFault};
use crate::journal::Position;

pub struct Watcher {
    connection: Connection,
    /// The furthest term and entry that this instance knows Redis to have had.
    seen: (u64, Position),
}

/// It changes with every renewal and append.
#[derive(Clone, Debug, PartialEq)]
pub struct Head {
    /// 0 in a namespace that Redis has nothing of.
    pub term: u64,
    beat: u64,
    last: Position,
    /// The owner's. Empty if there is none.
    pub address: String,
    /// Whether entries are missing.
    pub is_lost: bool,
}

pub struct Claim {
    pub lease: Lease,
    pub reader: Reader,
    /// Whether the history is gone. The journal is then empty.
    pub is_lost: bool,
    /// The ledger's time: the last owner's, and what has passed since by Redis's clock.
    pub time: u64,
}

impl Head {
    /// Whether the last owner let go, and left everything for the next.
    pub fn is_released(&self) -> bool {
        self.term > 0 && self.address.is_empty() && !self.is_lost
    }

    /// Whether no entry was ever stored, nor an owner seen.
    pub fn is_unused(&self) -> bool {
        self.last == 0 && self.address.is_empty() && !self.is_lost
    }
}

impl Watcher {
    pub fn new(redis: &Redis) -> Self {
        Self {
            connection: Connection::new(redis, 0),
            seen: (0, 0),
        }
    }

    /// Reads the head, and records a loss there if Redis has less than it once had.
    pub async fn look(&mut self) -> Result<Head, RedisFault> {
        let (term, beat, last, address, is_lost) = self.connection.run(&LOOK, self.seen).await?;
        // After a loss the owner's new journal may start below the last entry seen.
        let last_seen = if is_lost { 0 } else { last };
        self.seen = (self.seen.0.max(term), last_seen);
        Ok(Head {
            term,
            beat,
            last,
            address,
            is_lost,
        })
    }

    /// Fences the last owner. Gives `None` if `head` is out of date.
    pub async fn claim(&mut self, head: &Head, address: &str) -> Result<Option<Claim>, RedisFault> {
        let random = ring::rand::generate(&ring::rand::SystemRandom::new());
        let random = random.map_err(|_| RedisFault::Other("no random bytes".into()))?;
        let token = format!("{:032x}", u128::from_ne_bytes(random.expose()));
        let args = (head.term, head.beat, head.last, &token, address);
        let claimed: Option<(_, _, _, _, _, u64, _)> = self.connection.run(&CLAIM, args).await?;
        Ok(claimed.map(
            |(term, first, last, is_lost, now_us, time_us, format)| Claim {
                lease: Lease::new(
                    &self.connection.redis,
                    term,
                    token,
                    address,
                    last,
                    format,
                    now_us,
                ),
                reader: Reader::new(&self.connection.redis, first..=last),
                is_lost,
                time: time_us.saturating_mul(1_000),
            },
        ))
    }

    /// Takes note of how far this instance got as the owner.
    pub fn remember(&mut self, lease: &Lease) {
        self.seen = (lease.term(), lease.last());
    }
}
