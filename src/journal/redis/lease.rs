//! One term as the owner: renewing the lease, and letting go.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use tokio::sync::Notify;

use super::connection::Connection;
use super::script::{RELEASE, RENEW};
use super::{Redis, RedisFault, Writer};
use crate::journal::Position;

/// An owner that Redis has not heard from for this long may be replaced.
pub const LEASE: Duration = Duration::from_millis(1_500);
const LEASE_US: u64 = LEASE.as_micros() as u64;

/// It has a connection of its own, so that no slow append holds up a renewal.
pub struct Lease {
    connection: Connection,
    holder: Arc<Holder>,
    address: String,
    /// When no successor could have existed, by Redis's clock.
    unrivalled_at_us: u64,
    /// Since when Redis has been without this lease, and without a successor's.
    vacant_since_us: Option<u64>,
}

/// What the lease and its writer share.
pub(super) struct Holder {
    term: u64,
    token: String,
    /// The last entry that Redis confirmed.
    pub last: AtomicU64,
    /// The journal's format, which the next append stores if Redis has an older one.
    pub format: AtomicU32,
    /// Whether appends are going past Redis's memory limit, until a snapshot lets a trim free some.
    pub is_overdrawn: AtomicBool,
    pub renewal_wanted: Notify,
}

impl Holder {
    /// What each of the owner's scripts checks.
    pub fn proof(&self) -> (u64, &str, Position) {
        (self.term, &self.token, self.last.load(Relaxed))
    }
}

impl Lease {
    pub(super) fn new(
        redis: &Redis,
        term: u64,
        token: String,
        address: &str,
        last: Position,
        format: u32,
        claimed_at_us: u64,
    ) -> Self {
        Self {
            connection: Connection::new(redis, 0),
            holder: Arc::new(Holder {
                term,
                token,
                last: AtomicU64::new(last),
                format: AtomicU32::new(format),
                is_overdrawn: AtomicBool::new(false),
                renewal_wanted: Notify::new(),
            }),
            address: address.to_owned(),
            unrivalled_at_us: claimed_at_us,
            vacant_since_us: None,
        }
    }

    pub fn term(&self) -> u64 {
        self.holder.term
    }

    pub(super) fn last(&self) -> Position {
        self.holder.last.load(Relaxed)
    }

    pub fn writer(&self) -> Writer {
        let redis = &self.connection.redis;
        Writer::new(Connection::new(redis, redis.replicas), self.holder.clone())
    }

    /// Says whether the journal needs a snapshot. `time` is the ledger's, in nanoseconds, from which the
    /// next owner's will go on.
    pub async fn renew(&mut self, time: u64) -> Result<bool, RedisFault> {
        let unrivalled_until = self.unrivalled_at_us + LEASE_US;
        let args = (
            self.holder.proof(),
            &self.address,
            time / 1_000,
            unrivalled_until,
            self.holder.format.load(Relaxed),
        );
        let vacant_since_us = self.vacant_since_us.take();
        let (now_us, is_renewed, is_lost): (u64, bool, bool) =
            self.connection.run_or_retry(&RENEW, args).await?;
        if !is_renewed {
            // A successor that is alive shows itself within a lease period.
            if now_us
                >= *self
                    .vacant_since_us
                    .insert(vacant_since_us.unwrap_or(now_us))
                    + LEASE_US
            {
                self.unrivalled_at_us = now_us;
            }
            return Err(RedisFault::Gap);
        }
        self.unrivalled_at_us = now_us;
        Ok(is_lost || self.holder.is_overdrawn.load(Relaxed))
    }

    /// Returns when the writer has met something that a renewal deals with.
    pub async fn renewal_wanted(&self) {
        self.holder.renewal_wanted.notified().await;
    }

    pub async fn release(&mut self) -> Result<(), RedisFault> {
        let proof = self.holder.proof();
        self.connection.run_or_retry(&RELEASE, proof).await
    }
}
