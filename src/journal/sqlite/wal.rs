//! Syncs and checkpoints, done as far as possible while appends go on.

use std::fs::File;
use std::path::PathBuf;

use rusqlite::Connection;
use tokio::sync::Mutex;

use super::error::{Fault, Refusal};
use super::folder::Folder;
use super::layout;
use super::writer::Writer;

/// Syncing less than this is hardly faster.
const LAST_PASS_BYTES: usize = 64 << 10;

pub(crate) struct Wal {
    checkpointer: Connection,
    reader: Connection,
    wal_file: File,
    /// Stays open: closing any descriptor of this file drops the process's lock on it.
    main_file: File,
}

impl Wal {
    pub(crate) fn open(folder: &Folder) -> Result<Self, Refusal> {
        let open = |path: PathBuf| File::options().write(true).open(path);
        Ok(Self {
            checkpointer: layout::connect(&folder.database())?,
            reader: layout::connect(&folder.database())?,
            wal_file: open(folder.wal())?,
            main_file: open(folder.database())?,
        })
    }

    /// Makes every commit so far survive a power cut.
    pub(crate) fn sync(&self, writer: &Mutex<Writer>) -> Result<(), Fault> {
        writer.blocking_lock().unsynced = false;
        Ok(self.wal_file.sync_data()?)
    }

    /// The sizes of the main file and of the WAL.
    pub(crate) fn file_bytes(&self) -> Result<(u64, u64), Fault> {
        let (main, wal) = (self.main_file.metadata()?, self.wal_file.metadata()?);
        Ok((main.len(), wal.len()))
    }

    /// Empties the WAL into the main file. It copies in passes, each of what was appended during
    /// the one before. Only the last holds up appends, so it should have little left to copy.
    pub(crate) fn checkpoint(&mut self, writer: &Mutex<Writer>) -> Result<(), Fault> {
        let mut locked = writer.blocking_lock();
        let mut start = 0;
        loop {
            let end = locked.wal_bytes();
            // Without an open read, an append that found the WAL all copied would start it over,
            // and sync its header on the thread that answers calls.
            let read = self.reader.transaction()?;
            read.query_row("SELECT 1 FROM head", [], |_| Ok(()))?;
            drop(locked);

            self.checkpointer
                .execute_batch("PRAGMA wal_checkpoint(PASSIVE)")?;
            // SQLite would leave both of these to the last pass.
            self.main_file.sync_data()?;
            self.wal_file.sync_data()?;

            locked = writer.blocking_lock();
            read.finish()?;
            let left = locked.wal_bytes() - end;
            let is_catching_up = left < (end - start) / 4 * 3;
            if left <= LAST_PASS_BYTES || !is_catching_up {
                return locked.restart_wal();
            }
            start = end;
        }
    }
}
