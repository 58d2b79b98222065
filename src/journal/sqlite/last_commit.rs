//! The position of the last commit, noted outside SQLite.
//!
//! SQLite takes a damaged, short or missing WAL for a write that a crash interrupted, and drops the
//! commits from there on without an error. A journal that ends before this note has lost some.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::layout;
use crate::journal::Position;

/// Gives `None` if the note is missing or damaged, since the journal needs none.
pub(crate) fn read(path: &Path) -> Option<Position> {
    let note = fs::read(path).ok()?;
    let position = Position::from_le_bytes(*note.first_chunk()?);
    note.starts_with(&encode(position)).then_some(position)
}

pub(crate) struct Note {
    path: PathBuf,
    written: Option<Position>,
}

impl Note {
    pub(crate) fn new(path: PathBuf) -> Self {
        let written = None;
        Self { path, written }
    }

    /// A note that is behind the journal is harmless, so it is not synced, and a failure only means
    /// that the next call tries again.
    pub(crate) fn write(&mut self, position: Position) {
        if self.written != Some(position) && overwrite(&self.path, &encode(position)).is_ok() {
            self.written = Some(position);
        }
    }
}

/// In place, so that a crash never finds the file empty, and a full disk has room for it.
fn overwrite(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut options = File::options();
    options.write(true).create(true).truncate(false);
    options.open(path)?.write_all(bytes)
}

fn encode(position: Position) -> Vec<u8> {
    let checksum = layout::checksum(position, &[]);
    [&position.to_le_bytes()[..], &checksum.to_le_bytes()].concat()
}
