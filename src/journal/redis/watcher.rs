//! Reading the head without the lease, and claiming the lease.

use super::connection::Connection;
use super::holder::Holder;
use super::script::{CLAIM, LOOK};
use super::{Extent, Lease, Redis, RedisFault};
use crate::journal::Position;

/// Stands in for the owner's address while `migrate` holds the lease.
const MIGRATION: &str = "a migration";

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
    renewals: u64,
    first: Position,
    last: Position,
    /// The owner's. Empty if there is none.
    pub address: String,
    /// Whether entries are missing.
    is_lost: bool,
}

pub struct Claim {
    pub lease: Lease,
    /// The entries that earlier owners left.
    pub extent: Extent,
    /// Whether the history is gone. The journal is then empty.
    pub is_lost: bool,
    /// The ledger's time: the last owner's, and what has passed since by Redis's clock.
    pub time: u64,
}

impl Head {
    /// Whether the last owner released the lease, and left a complete journal.
    pub fn is_released(&self) -> bool {
        self.term > 0 && self.address.is_empty() && !self.is_lost
    }

    /// Empty while entries are missing, since the rest will be replaced.
    pub fn extent(&self) -> Extent {
        let Self {
            term, first, last, ..
        } = *self;
        match self.is_lost {
            true => Extent::EMPTY,
            false => Extent { term, first, last },
        }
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
        let (term, renewals, first, last, address, is_lost) =
            self.connection.run(&LOOK, self.seen).await?;
        // After a loss the owner's new journal may start below the last entry seen.
        let last_seen = if is_lost { 0 } else { last };
        self.seen = (self.seen.0.max(term), last_seen);
        Ok(Head {
            term,
            renewals,
            first,
            last,
            address,
            is_lost,
        })
    }

    /// Takes the lease, after which Redis refuses the last owner. Gives `None` if `head` is out of
    /// date.
    pub async fn claim(&mut self, head: &Head, address: &str) -> Result<Option<Claim>, RedisFault> {
        self.run_claim(head, address, false).await
    }

    /// Takes the lease of a namespace that is unused, or in which a migration was cut short. The
    /// history counts as lost until the first trim, so that nobody serves from a part of it.
    pub async fn claim_for_migration(&mut self) -> Result<Option<Lease>, RedisFault> {
        let head = self.look().await?;
        let is_unused = head.last == 0 && head.address.is_empty() && !head.is_lost;
        if !is_unused && head.address != MIGRATION {
            return Ok(None);
        }
        let claim = self.run_claim(&head, MIGRATION, true).await?;
        Ok(claim.map(|claim| claim.lease))
    }

    /// Notes how far this instance got as the owner.
    pub fn remember(&mut self, lease: &Lease) {
        self.seen = (lease.term(), lease.last());
    }

    async fn run_claim(
        &mut self,
        head: &Head,
        address: &str,
        starts_over: bool,
    ) -> Result<Option<Claim>, RedisFault> {
        let random = ring::rand::generate(&ring::rand::SystemRandom::new());
        let random = random.map_err(|_| RedisFault::Other("no random bytes".into()))?;
        let token = format!("{:032x}", u128::from_ne_bytes(random.expose()));
        let seen = (head.term, head.renewals, head.last);
        let args = (seen, &token, address, starts_over);
        let claimed: Option<(_, _, _, _, _, u64, _)> = self.connection.run(&CLAIM, args).await?;
        let Some((term, first, last, is_lost, now_us, time_us, format)) = claimed else {
            return Ok(None);
        };
        let holder = Holder::new(term, token, last, format);
        Ok(Some(Claim {
            lease: Lease::new(&self.connection.redis, holder, address, now_us),
            extent: Extent { term, first, last },
            is_lost,
            time: time_us.saturating_mul(1_000),
        }))
    }
}
