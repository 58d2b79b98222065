//! Appending, in one round trip. Redis checks the lease and the last entry with each.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use tokio_util::task::AbortOnDropHandle;

use super::RedisFault;
use super::connection::Connection;
use super::holder::Holder;
use super::script::{APPEND, APPEND_WHEN_FULL, TRIM};
use crate::journal::{Journal, Position, WriteError};

pub struct Writer {
    connection: Connection,
    holder: Arc<Holder>,
    /// Whether a snapshot might free memory: not if nothing has fitted since the last one tried.
    may_pass_maxmemory: bool,
    trimming: Option<AbortOnDropHandle<()>>,
}

impl Writer {
    pub(super) fn new(connection: Connection, holder: Arc<Holder>) -> Self {
        Self {
            connection,
            holder,
            may_pass_maxmemory: true,
            trimming: None,
        }
    }

    async fn store(&mut self, entry: &[u8]) -> Result<(), RedisFault> {
        let args = (self.holder.proof(), entry, self.holder.format.load(Relaxed));
        if !self.holder.is_past_maxmemory.load(Relaxed) {
            match self.connection.run_or_retry(&APPEND, args).await {
                Err(RedisFault::Full) if self.may_pass_maxmemory => {}
                stored => return stored.inspect(|()| self.may_pass_maxmemory = true),
            }
            tracing::warn!("Redis is at its maxmemory; writing a snapshot to shorten the journal");
            self.may_pass_maxmemory = false;
            self.holder.is_past_maxmemory.store(true, Relaxed);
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

    /// Drops one slice at once, and the rest beside the appends that follow.
    async fn trim(&mut self, first: Position) -> Result<(), WriteError> {
        self.trimming = None;
        loop {
            let is_done = trim_slice(&mut self.connection, &self.holder, first).await;
            if is_done.map_err(|fault| WriteError(fault.to_string()))? {
                self.holder.is_past_maxmemory.store(false, Relaxed);
                return Ok(());
            }
            // In a full Redis, appends need the memory first.
            if !self.holder.is_past_maxmemory.load(Relaxed) {
                let connection = Connection::new(&self.connection.redis, 0);
                let rest = trim_rest(connection, self.holder.clone(), first);
                self.trimming = Some(AbortOnDropHandle::new(tokio::spawn(rest)));
                return Ok(());
            }
        }
    }
}

async fn trim_rest(mut connection: Connection, holder: Arc<Holder>, first: Position) {
    loop {
        match trim_slice(&mut connection, &holder, first).await {
            Ok(false) => {}
            Ok(true) => return,
            Err(error) => {
                return tracing::warn!(%error, "old journal entries stay until the next snapshot");
            }
        }
    }
}

/// Says whether the trim is done.
async fn trim_slice(
    connection: &mut Connection,
    holder: &Holder,
    first: Position,
) -> Result<bool, RedisFault> {
    connection
        .run_or_retry(&TRIM, (holder.proof(), first))
        .await
}
