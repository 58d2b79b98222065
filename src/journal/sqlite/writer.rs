//! The one connection that writes. Appends wait while it is locked, so each method is brief.

use std::path::Path;

use rusqlite::Connection;

use super::error::Fault;
use super::layout::{self, PAGE_BYTES};
use crate::journal::Position;

/// The WAL is checkpointed at this size, as estimated from what was written.
pub const CHECKPOINT_BYTES: usize = 4 << 20;
/// At this size the disk has fallen behind, and appends wait for it.
pub const MAX_WAL_BYTES: usize = 8 * CHECKPOINT_BYTES;
/// A WAL file that grew past this is cut back. Up to here it is reused, which is faster.
const KEPT_WAL_BYTES: usize = 4 * CHECKPOINT_BYTES;
/// About what one step of a trim adds to the WAL.
const TRIM_STEP_BYTES: usize = 64 << 10;
/// Free pages past these go back to the file system.
const SPARE_PAGES: i64 = 256;

/// What the WAL is waiting for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Need {
    Nothing,
    Sync,
    Checkpoint,
    /// No write may come before the next checkpoint.
    CheckpointFirst,
}

pub struct Writer {
    connection: Connection,
    next: Position,
    format: u32,
    wal_bytes: usize,
    pub unsynced: bool,
    /// Set at the start and after a failure, when the WAL may be full, unsynced or about to restart.
    pub needs_recovery: bool,
}

impl Writer {
    pub fn open(
        path: &Path,
        next: Position,
        format: u32,
        sync_every_commit: bool,
    ) -> rusqlite::Result<Self> {
        let connection = layout::connect(path)?;
        connection.pragma_update(None, "journal_size_limit", KEPT_WAL_BYTES as i64)?;
        if sync_every_commit {
            connection.pragma_update(None, "synchronous", "FULL")?;
        }
        Ok(Self {
            connection,
            next,
            format,
            wal_bytes: 0,
            unsynced: false,
            needs_recovery: true,
        })
    }

    pub fn next(&self) -> Position {
        self.next
    }

    pub fn need(&self) -> Need {
        match self.wal_bytes {
            _ if self.needs_recovery => Need::CheckpointFirst,
            MAX_WAL_BYTES.. => Need::CheckpointFirst,
            CHECKPOINT_BYTES.. => Need::Checkpoint,
            _ if self.unsynced => Need::Sync,
            _ => Need::Nothing,
        }
    }

    /// A retry takes the same position, so it replaces a failed commit that did reach the file.
    pub fn append(&mut self, entry: &[u8]) -> Result<Position, Fault> {
        let position = self.next;
        let checksum = layout::checksum(position, entry);
        self.write(PAGE_BYTES + entry.len(), |connection| {
            connection
                .prepare_cached("REPLACE INTO entries VALUES (?1, ?2, ?3)")?
                .execute((position.cast_signed(), checksum, entry))
        })?;
        self.next += 1;
        Ok(position)
    }

    pub fn raise_format(&mut self, format: u32) -> Result<(), Fault> {
        let format = self.format.max(format);
        self.write(PAGE_BYTES, |connection| {
            connection.pragma_update(None, "user_version", format)
        })?;
        self.format = format;
        Ok(())
    }

    /// Moves the head to `first`, then frees space while `has_time`. Returns whether all is done.
    pub fn trim(&mut self, first: Position, has_time: impl Fn() -> bool) -> Result<bool, Fault> {
        self.write(TRIM_STEP_BYTES, |connection| {
            let step = connection.transaction()?;
            step.prepare_cached("UPDATE head SET first = ?1, checksum = ?2 WHERE first < ?1")?
                .execute((first.cast_signed(), layout::checksum(first, &[])))?;
            let done = loop {
                let done = !delete_oldest(&step, first)? && !give_back_pages(&step)?;
                if done || !has_time() {
                    break done;
                }
            };
            step.commit()?;
            Ok(done)
        })
    }

    /// Copies what is left of the WAL to the main file, and restarts the WAL. SQLite restarts it at
    /// the next commit, with a sync, so this makes a commit that changes nothing to spare an append.
    pub fn restart_wal(&mut self) -> Result<(), Fault> {
        let format = self.format;
        self.write(0, |connection| {
            connection.execute_batch("PRAGMA wal_checkpoint(PASSIVE)")?;
            connection.pragma_update(None, "user_version", format)
        })?;
        (self.wal_bytes, self.unsynced, self.needs_recovery) = (0, false, false);
        Ok(())
    }

    fn write<T>(
        &mut self,
        wal_bytes: usize,
        change: impl FnOnce(&mut Connection) -> rusqlite::Result<T>,
    ) -> Result<T, Fault> {
        let result = change(&mut self.connection);
        self.wal_bytes += wal_bytes;
        self.unsynced = true;
        self.needs_recovery |= result.is_err();
        Ok(result?)
    }
}

/// One at a time, since an entry may be megabytes long. Returns whether there was one to delete.
fn delete_oldest(connection: &Connection, first: Position) -> rusqlite::Result<bool> {
    let mut delete = connection.prepare_cached(
        "DELETE FROM entries WHERE position = (SELECT min(position) FROM entries) AND position < ?1",
    )?;
    Ok(delete.execute([first.cast_signed()])? > 0)
}

/// A few at a time, since SQLite searches its whole free list for each. Returns whether there were
/// any to give back.
fn give_back_pages(connection: &Connection) -> rusqlite::Result<bool> {
    let free: i64 = connection.pragma_query_value(None, "freelist_count", |row| row.get(0))?;
    if free > SPARE_PAGES {
        connection.pragma(None, "incremental_vacuum", 4, |_| Ok(()))?;
    }
    Ok(free > SPARE_PAGES)
}
