//! Syncs and checkpoints, done as far as possible while appends go on.

use std::fs::File;
use std::path::PathBuf;

use rusqlite::Connection;
use tokio::sync::Mutex;

use super::error::{Fault, Refusal};
use super::folder::Folder;
use super::layout;
use super::writer::Writer;

pub struct Wal {
    checkpointer: Connection,
    reader: Connection,
    wal_file: File,
    /// Stays open: closing any descriptor of this file drops the process's lock on it.
    main_file: File,
}

impl Wal {
    pub fn open(folder: &Folder) -> Result<Self, Refusal> {
        let open = |path: PathBuf| File::options().write(true).open(path);
        Ok(Self {
            checkpointer: layout::connect(&folder.database())?,
            reader: layout::connect(&folder.database())?,
            wal_file: open(folder.wal())?,
            main_file: open(folder.database())?,
        })
    }

    /// Makes every commit so far survive a power cut.
    pub fn sync(&self, writer: &Mutex<Writer>) -> Result<(), Fault> {
        writer.blocking_lock().unsynced = false;
        Ok(self.wal_file.sync_data()?)
    }

    /// Empties the WAL into the main file. Appends wait only for what they added meanwhile.
    pub fn checkpoint(&mut self, writer: &Mutex<Writer>) -> Result<(), Fault> {
        // Without an open read, an append that found the WAL all copied would start it over, and
        // sync its header on the thread that answers calls.
        let read = self.reader.transaction()?;
        read.query_row("SELECT 1 FROM head", [], |_| Ok(()))?;
        self.checkpointer
            .execute_batch("PRAGMA wal_checkpoint(PASSIVE)")?;
        // SQLite would leave both of these to the last part, which holds appends off.
        self.main_file.sync_data()?;
        self.wal_file.sync_data()?;

        let mut writer = writer.blocking_lock();
        read.finish()?;
        writer.restart_wal()
    }
}
