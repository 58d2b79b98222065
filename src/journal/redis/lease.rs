//! One term as the owner: renewing the lease, and releasing it.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use tokio_util::task::AbortOnDropHandle;

use super::connection::Connection;
use super::holder::Holder;
use super::script::{BEAT, RELEASE, RENEW};
use super::{Redis, RedisFault, Writer};
use crate::journal::Position;

/// An owner that Redis has not heard from for this long may be replaced.
pub const LEASE: Duration = Duration::from_millis(1_500);
/// Several times in a lease, so that one slow renewal loses nothing.
pub const RENEW_EVERY: Duration = Duration::from_millis(250);
const LEASE_US: u64 = LEASE.as_micros() as u64;

/// It has a connection of its own, so that no slow append holds up a renewal.
pub struct Lease {
    connection: Connection,
    holder: Arc<Holder>,
    address: String,
    /// The last moment at which no successor could have existed, by Redis's clock.
    sole_owner_at_us: u64,
    /// Since when Redis has been without this lease, and without a successor's.
    vacant_since_us: Option<u64>,
    old_primary: Option<AbortOnDropHandle<()>>,
}

impl Lease {
    pub(super) fn new(redis: &Redis, holder: Holder, address: &str, claimed_at_us: u64) -> Self {
        Self {
            connection: Connection::new(redis, 0),
            holder: Arc::new(holder),
            address: address.to_owned(),
            sole_owner_at_us: claimed_at_us,
            vacant_since_us: None,
            old_primary: None,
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

    /// Says whether the journal needs a snapshot. `time` is the ledger's, in nanoseconds, from
    /// which the next owner's will go on.
    pub async fn renew(&mut self, time: u64) -> Result<bool, RedisFault> {
        if let Some(replaced) = self.connection.take_replaced() {
            let hold = hold_old_primary(replaced, self.holder.clone());
            self.old_primary = Some(AbortOnDropHandle::new(tokio::spawn(hold)));
        }
        let sole_owner_until = self.sole_owner_at_us + LEASE_US;
        let args = (
            self.holder.proof(),
            &self.address,
            time / 1_000,
            sole_owner_until,
            self.holder.format.load(Relaxed),
        );
        let vacant_since_us = self.vacant_since_us.take();
        let (now_us, is_renewed, is_lost): (u64, bool, bool) =
            self.connection.run_or_retry(&RENEW, args).await?;
        if !is_renewed {
            // A live successor would renew within a lease period, and so depose this owner.
            let since_us = vacant_since_us.unwrap_or(now_us);
            self.vacant_since_us = Some(since_us);
            if now_us >= since_us + LEASE_US {
                self.sole_owner_at_us = now_us;
            }
            return Err(RedisFault::Gap);
        }
        self.sole_owner_at_us = now_us;
        Ok(is_lost || self.holder.is_past_maxmemory.load(Relaxed))
    }

    /// Returns when the writer has found Redis full, or the lease or entries gone.
    pub async fn renewal_wanted(&self) {
        self.holder.renewal_wanted.notified().await;
    }

    pub async fn release(&mut self) -> Result<(), RedisFault> {
        let proof = self.holder.proof();
        self.connection.run_or_retry(&RELEASE, proof).await
    }
}

/// Instances that have yet to hear of a failover would take the lease on the old primary. This
/// keeps it held there, until that server refuses a write or fails to answer.
async fn hold_old_primary(mut connection: Connection, holder: Arc<Holder>) {
    while connection.run::<()>(&BEAT, holder.proof()).await.is_ok() {
        tokio::time::sleep(RENEW_EVERY).await;
    }
}
