//! Disk space set aside, so that a journal that has filled its disk can still be shortened.

use std::fs::File;
use std::io;
use std::path::PathBuf;

use rustix::fs::{FallocateFlags, fallocate, statvfs};
use rustix::io::Errno;

const MAX_BYTES: u64 = 2 << 20;
/// On a tiny disk, the reserve takes one part in this many.
const DISK_PARTS: u64 = 8;

pub(crate) struct Reserve {
    path: PathBuf,
}

impl Reserve {
    pub(crate) fn new(path: PathBuf) -> Self {
        Self { path }
    }

    /// The size of a whole reserve.
    pub(crate) fn bytes(&self) -> u64 {
        let disk = self.path.parent().and_then(|dir| statvfs(dir).ok());
        // A file system with no fixed size reports 0.
        match disk.map_or(0, |disk| disk.f_blocks.saturating_mul(disk.f_frsize)) {
            0 => MAX_BYTES,
            disk_bytes => MAX_BYTES.min(disk_bytes / DISK_PARTS),
        }
    }

    /// Fails unless as much again is free, since with less the journal would soon fail again.
    pub(crate) fn fill(&self) -> io::Result<()> {
        let mut options = File::options();
        let file = (options.write(true).create(true).truncate(false)).open(&self.path)?;
        let bytes = self.bytes();
        let allocate = |bytes| fallocate(&file, FallocateFlags::empty(), 0, bytes);
        let allocated = allocate(bytes).and_then(|()| allocate(2 * bytes));
        if file.metadata()?.len() > bytes {
            file.set_len(bytes)?;
        }
        match allocated {
            Err(full @ (Errno::NOSPC | Errno::DQUOT)) => Err(full.into()),
            // Not every file system can set space aside.
            _ => Ok(()),
        }
    }

    pub(crate) fn release(&self) -> io::Result<()> {
        File::create(&self.path).map(drop)
    }
}
