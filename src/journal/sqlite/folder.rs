//! The data folder: its lock, and the files as the operating system sees them.

use std::fs::{self, File, TryLockError};
use std::io::{self, Read};
use std::path::{self, Path, PathBuf};

use super::error::Refusal;
use super::layout::{self, PAGE_BYTES};

pub const DATABASE: &str = "journal.db";
pub const WAL: &str = "journal.db-wal";
const UNFINISHED: &str = "journal.new";
const LOCK: &str = "journal.lock";

const SQLITE_MAGIC: &[u8] = b"SQLite format 3\0";

/// A folder that holds a journal, and that no other server uses while this value lives.
pub struct Folder {
    dir: PathBuf,
    lock: File,
    had_no_wal: bool,
}

impl Folder {
    /// Creates the folder and an empty journal if need be.
    pub fn claim(dir: &Path) -> Result<Self, Refusal> {
        // SQLite would take a relative path that starts with "file:" for a URI.
        let dir = path::absolute(dir)?;
        fs::create_dir_all(&dir)?;
        let lock = File::create(dir.join(LOCK))?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => Refusal::InUse,
            TryLockError::Error(error) => error.into(),
        })?;
        let wal = fs::metadata(dir.join(WAL));
        let folder = Self {
            dir,
            lock,
            had_no_wal: wal.is_err(),
        };
        let has_wal = wal.is_ok_and(|wal| wal.len() > 0);
        if folder.database().try_exists()? {
            folder.check(has_wal)?;
        } else if has_wal {
            let cause = format!("the file is gone, but its {WAL} is still there");
            return Err(Refusal::Damaged(cause));
        } else {
            folder.create()?;
        }
        Ok(folder)
    }

    pub fn database(&self) -> PathBuf {
        self.dir.join(DATABASE)
    }

    pub fn wal(&self) -> PathBuf {
        self.dir.join(WAL)
    }

    /// Finds damage that SQLite accepts: it takes an empty file for a new database and deletes its WAL,
    /// and it fills a cut page with zeros.
    fn check(&self, has_wal: bool) -> Result<(), Refusal> {
        let file = File::open(self.database())?;
        let length = file.metadata()?.len();
        let mut start = Vec::new();
        file.take(SQLITE_MAGIC.len() as u64)
            .read_to_end(&mut start)?;
        let cause = if length == 0 {
            "the file is empty"
        } else if start != SQLITE_MAGIC {
            "it is not a SQLite database"
        } else if length % PAGE_BYTES as u64 != 0 && !has_wal {
            // With a WAL, this is a checkpoint that met a full disk and can be done again.
            "the file is cut short"
        } else {
            return Ok(());
        };
        Err(Refusal::Damaged(cause.into()))
    }

    /// The file gets its name only once it is whole, so an empty one is always damage.
    fn create(&self) -> Result<(), Refusal> {
        let unfinished = self.dir.join(UNFINISHED);
        let file = File::create(&unfinished)?;
        layout::create(&unfinished)?;
        file.sync_all()?;
        fs::rename(unfinished, self.database())?;
        Ok(sync_directory(&self.dir)?)
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        // Even a read makes an empty WAL, which a refusal must not leave behind.
        if self.had_no_wal && fs::metadata(self.wal()).is_ok_and(|wal| wal.len() == 0) {
            _ = fs::remove_file(self.wal());
        }
        // Closing is not enough while a child process that is being started shares the descriptor.
        _ = self.lock.unlock();
    }
}

fn sync_directory(dir: &Path) -> io::Result<()> {
    if cfg!(unix) {
        File::open(dir)?.sync_all()?;
    }
    Ok(())
}
