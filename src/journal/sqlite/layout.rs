//! What the file holds, and how to connect to it. A change here needs a new format.

use std::path::Path;

use rusqlite::config::DbConfig;
use rusqlite::{Connection, OpenFlags, Result};

use crate::journal::{FIRST_FORMAT, Position};

pub(crate) const APPLICATION_ID: i32 = i32::from_be_bytes(*b"QArb");

/// Every commit writes at least one whole page to the WAL, and most entries are far smaller.
pub(crate) const PAGE_BYTES: usize = 1024;

/// `head` has one row. Entries before its `first` are trimmed, though they may not be deleted yet.
const TABLES: &str = "
    CREATE TABLE entries (position INTEGER PRIMARY KEY, checksum INTEGER NOT NULL, entry BLOB NOT NULL);
    CREATE TABLE head (first INTEGER NOT NULL, checksum INTEGER NOT NULL);";

/// `unix-excl` locks the file once for the whole process and keeps the WAL's index in memory, which
/// spares every commit its locking calls. `unix-none` takes no locks, and relies on the folder's.
const WRITING_VFS: &str = if cfg!(unix) { "unix-excl" } else { "win32" };
const READING_VFS: &str = if cfg!(unix) { "unix-none" } else { "win32" };

/// Covers the position too, so that a misplaced entry fails. The head's covers only its position.
pub(crate) fn checksum(position: Position, entry: &[u8]) -> u32 {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(&position.to_le_bytes());
    hasher.update(entry);
    hasher.finalize()
}

/// Turns an empty file into an empty journal.
pub(crate) fn create(path: &Path) -> Result<()> {
    let connection = open(path, OpenFlags::SQLITE_OPEN_READ_WRITE, WRITING_VFS)?;
    create_tables(&connection, 1, FIRST_FORMAT)?;
    connection.execute_batch("PRAGMA journal_mode = WAL")?;
    connection.close().map_err(|(_, error)| error)
}

/// Turns an empty database into a journal that starts at `first`.
pub(crate) fn create_tables(connection: &Connection, first: Position, format: u32) -> Result<()> {
    let checksum = checksum(first, &[]);
    connection.execute_batch(&format!(
        "PRAGMA page_size = {PAGE_BYTES};
         PRAGMA journal_mode = OFF;
         PRAGMA synchronous = OFF;
         PRAGMA auto_vacuum = INCREMENTAL;
         PRAGMA application_id = {APPLICATION_ID};
         PRAGMA user_version = {format};
         {TABLES}
         INSERT INTO head VALUES ({first}, {checksum});"
    ))
}

/// A connection that changes neither the file nor its WAL, whatever they hold.
pub(crate) fn inspect(path: &Path) -> Result<Connection> {
    let connection = open(path, OpenFlags::SQLITE_OPEN_READ_ONLY, READING_VFS)?;
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    // In this mode no `-shm` file is made.
    connection.execute_batch("PRAGMA locking_mode = EXCLUSIVE")?;
    Ok(connection)
}

/// A connection that checkpoints only when told to, or as the last to close.
pub(crate) fn connect(path: &Path) -> Result<Connection> {
    let connection = open(path, OpenFlags::SQLITE_OPEN_READ_WRITE, WRITING_VFS)?;
    connection.execute_batch(
        "PRAGMA journal_mode = WAL;
         PRAGMA wal_autocheckpoint = 0;
         PRAGMA synchronous = NORMAL;
         PRAGMA fullfsync = ON;
         PRAGMA temp_store = MEMORY;",
    )?;
    Ok(connection)
}

fn open(path: &Path, access: OpenFlags, vfs: &str) -> Result<Connection> {
    Connection::open_with_flags_and_vfs(path, access | OpenFlags::SQLITE_OPEN_NO_MUTEX, vfs)
}
