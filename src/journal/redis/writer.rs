//! Appending, in one round trip. Redis checks the lease and the last entry with each.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::RedisFault;
use super::connection::Connection;
use super::lease::Holder;
use super::script::{APPEND, APPEND_WHEN_FULL, TRIM};
use crate::journal::{Journal, Position, WriteError};

pub struct Writer {
    connection: Connection,
    holder: Arc<Holder>,
    /// Whether a snapshot might free memory: not if nothing has fitted since the last one tried.
    may_overdraw: bool,
}

impl Writer {
    pub(super) fn new(connection: Connection, holder: Arc<Holder>) -> Self {
        Self {
            connection,
            holder,
            may_overdraw: true,
        }
    }

    async fn store(&mut self, entry: &[u8]) -> Result<(), RedisFault> {
        let args = (self.holder.proof(), entry, self.holder.format.load(Relaxed));
        if !self.holder.is_overdrawn.load(Relaxed) {
            match self.connection.run_or_retry(&APPEND, args).await {
                Err(RedisFault::Full) if self.may_overdraw => {}
                stored => return stored.inspect(|()| self.may_overdraw = true),
            }
            tracing::warn!("Redis is at its maxmemory; writing a snapshot to shorten the journal");
            self.may_overdraw = false;
            self.holder.is_overdrawn.store(true, Relaxed);
            self.holder.renewal_wanted.notify_one();
        }
        self.connection.run_or_retry(&APPEND_WHEN_FULL, args).await
    }
}

impl Journal for Writer {
    async fn append(&mut self, entry: &[u8]) -> Result<Position, WriteError> {
        let Err(fault) = self.store(entry).await else {
            return Ok(self.holder.last.fetch_add(1, Relaxed) + 1);
        };
        if matches!(fault, RedisFault::Gap | RedisFault::Deposed) {
            self.holder.renewal_wanted.notify_one();
        }
        Err(WriteError(fault.to_string()))
    }

    /// Each append stores the format in the same script as its entry, so no failover can part them.
    async fn raise_format(&mut self, format: u32) -> Result<(), WriteError> {
        self.holder.format.fetch_max(format, Relaxed);
        Ok(())
    }

    async fn trim(&mut self, first: Position) -> Result<(), WriteError> {
        let args = (self.holder.proof(), first);
        let trimmed = self.connection.run_or_retry::<()>(&TRIM, args).await;
        trimmed.map_err(|fault| WriteError(fault.to_string()))?;
        self.holder.is_overdrawn.store(false, Relaxed);
        Ok(())
    }
}
