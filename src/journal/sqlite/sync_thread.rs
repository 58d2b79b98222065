//! The thread that waits for the disk, and decides when to sync, checkpoint and trim.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use tokio::sync::{Mutex, oneshot};

use super::error::{Fault, Refusal};
use super::folder::Folder;
use super::last_commit;
use super::reserve::Reserve;
use super::wal::Wal;
use super::writer::{Need, Writer};
use crate::journal::Position;

/// With the time that the sync itself takes, a commit is on disk within about a second.
const SYNC_DELAY: Duration = Duration::from_millis(500);
/// How far the note of the last commit lags behind the journal.
const NOTE_EVERY: Duration = Duration::from_millis(20);
/// A trim holds the writer for this long at a time, and then leaves it alone for as long.
const TRIM_STEP: Duration = Duration::from_millis(1);
/// A close trims for at most this long, and leaves the rest for the next start.
const LAST_TRIM_STEP: Duration = Duration::from_millis(500);

pub(crate) type Reply<T> = oneshot::Sender<Result<T, Fault>>;

pub(crate) enum Job {
    /// The writer's [`Need`] has changed.
    Wake,
    /// An append that has to wait for the disk.
    Append(Vec<u8>, Reply<Position>),
    RaiseFormat(u32, Reply<()>),
    /// A snapshot and its format.
    Replace(Vec<Vec<u8>>, u32, Reply<()>),
    Trim(Position),
    Close,
}

pub(crate) struct SyncThread {
    writer: Arc<Mutex<Writer>>,
    wal: Wal,
    reserve: Reserve,
    last_commit: last_commit::Note,
    first: Position,
    sync_at: Option<Instant>,
    trim_at: Option<Instant>,
    note_at: Option<Instant>,
}

impl SyncThread {
    pub(crate) fn new(
        writer: Arc<Mutex<Writer>>,
        folder: &Folder,
        first: Position,
    ) -> Result<Self, Refusal> {
        Ok(Self {
            writer,
            wal: Wal::open(folder)?,
            reserve: Reserve::new(folder.reserve()),
            last_commit: last_commit::Note::new(folder.last_commit()),
            first,
            sync_at: None,
            // The last run may have ended in the middle of a trim.
            trim_at: Some(now()),
            note_at: None,
        })
    }

    /// Tells `prepared` whether the journal can be written, once the start's slow work is done.
    pub(crate) fn run(mut self, jobs: &Receiver<Job>, prepared: &Sender<bool>) {
        let mut is_healthy = self.in_background(Self::prepare);
        _ = prepared.send(is_healthy);
        loop {
            // After a failure, the next job sets the pace of retries.
            let timers = [self.sync_at, self.trim_at, self.note_at];
            let due = timers.into_iter().flatten().min().filter(|_| is_healthy);
            let wait = due.map_or(Duration::MAX, |due| due.saturating_duration_since(now()));
            let has_succeeded = match jobs.recv_timeout(wait) {
                Ok(Job::Wake) | Err(RecvTimeoutError::Timeout) => true,
                Ok(Job::Trim(first)) => {
                    self.first = self.first.max(first);
                    self.trim_at = Some(now());
                    true
                }
                Ok(Job::Append(entry, reply)) => {
                    answer(reply, self.write(|writer| writer.append(&entry)))
                }
                Ok(Job::RaiseFormat(format, reply)) => {
                    answer(reply, self.write(|writer| writer.raise_format(format)))
                }
                Ok(Job::Replace(snapshot, format, reply)) => {
                    answer(reply, self.replace(&snapshot, format))
                }
                Ok(Job::Close) | Err(RecvTimeoutError::Disconnected) => break,
            };
            is_healthy = has_succeeded && self.in_background(Self::run_due_work);
            if !is_healthy {
                self.note_last_commit();
            }
        }
        self.in_background(Self::close);
    }

    fn prepare(&mut self) -> Result<(), Fault> {
        self.note_last_commit();
        (self.writer.blocking_lock()).delete_huge_entries(self.first)?;
        self.recover()
    }

    fn write<T>(
        &mut self,
        change: impl FnOnce(&mut Writer) -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        if self.need() == Need::CheckpointFirst {
            self.checkpoint()?;
        }
        change(&mut self.writer.blocking_lock())
    }

    fn replace(&mut self, snapshot: &[Vec<u8>], format: u32) -> Result<(), Fault> {
        let bytes: u64 = snapshot.iter().map(|entry| entry.len() as u64).sum();
        let (main_bytes, wal_bytes) = self.wal.file_bytes()?;
        let frees_half = 2 * bytes <= main_bytes + wal_bytes;
        // It goes to the WAL first, and then needs room in the main file too.
        let can_checkpoint = bytes <= main_bytes || 2 * bytes <= self.reserve.bytes();
        if !frees_half || !can_checkpoint {
            return Err(Fault::SnapshotTooLarge);
        }
        // If the write fails, the WAL keeps this space, and the next try can use it.
        self.reserve.release()?;
        self.first = self.writer.blocking_lock().replace(snapshot, format)?;
        Ok(())
    }

    fn run_due_work(&mut self) -> Result<(), Fault> {
        if self.note_at.is_none_or(|due| due <= now()) {
            self.note_last_commit();
        }
        match self.need() {
            Need::Nothing => {}
            Need::Sync => _ = self.sync_at.get_or_insert(now() + SYNC_DELAY),
            Need::Checkpoint | Need::CheckpointFirst => self.checkpoint()?,
        }
        if self.sync_at.take_if(|due| *due <= now()).is_some() {
            self.wal.sync(&self.writer)?;
        }
        if self.trim_at.is_some_and(|due| due <= now()) {
            self.trim(TRIM_STEP)?;
        }
        Ok(())
    }

    fn note_last_commit(&mut self) {
        let writer = self.writer.blocking_lock();
        let (last, need) = (writer.next() - 1, writer.need());
        drop(writer);
        // Only the first append after a sync wakes this thread, so it polls for the others.
        self.note_at = (need != Need::Nothing).then(|| now() + NOTE_EVERY);
        self.last_commit.write(last);
    }

    fn trim(&mut self, step: Duration) -> Result<(), Fault> {
        let mut writer = self.writer.blocking_lock();
        let end = now() + step;
        let done = writer.trim(self.first, || now() < end)?;
        drop(writer);
        self.trim_at = (!done).then(|| now() + TRIM_STEP);
        if done {
            // Only a checkpoint makes the main file shrink.
            self.checkpoint()?;
        }
        Ok(())
    }

    fn checkpoint(&mut self) -> Result<(), Fault> {
        if self.writer.blocking_lock().needs_recovery {
            self.recover()?;
        } else {
            self.wal.checkpoint(&self.writer)?;
        }
        self.sync_at = None;
        // Appends during the checkpoint did not wake this thread, and are not noted yet.
        self.note_at.get_or_insert_with(now);
        Ok(())
    }

    /// Makes appends possible, at the start and after a failure. They never go on without the
    /// reserve, or they could fill the disk for good.
    fn recover(&mut self) -> Result<(), Fault> {
        let mut writer = self.writer.blocking_lock();
        writer.truncate_wal()?;
        let mut is_trimmed = false;
        while let Err(error) = self.reserve.fill() {
            if is_trimmed {
                return Err(error.into());
            }
            // The failure may have interrupted a trim, which would free enough.
            let end = now() + TRIM_STEP;
            is_trimmed = writer.trim(self.first, || now() < end)?;
            writer.truncate_wal()?;
        }
        writer.restart_wal()
    }

    fn close(&mut self) -> Result<(), Fault> {
        self.note_last_commit();
        self.checkpoint()?;
        if self.trim_at.is_some() {
            self.trim(LAST_TRIM_STEP)?;
        }
        Ok(())
    }

    fn need(&self) -> Need {
        self.writer.blocking_lock().need()
    }

    /// No caller waits for this work, so a failure is logged, and the next append retries it.
    /// Returns whether it succeeded.
    fn in_background(&mut self, work: fn(&mut Self) -> Result<(), Fault>) -> bool {
        let Err(fault) = work(self) else { return true };
        self.writer.blocking_lock().needs_recovery = true;
        tracing::warn!(%fault, "cannot sync, checkpoint or trim the journal");
        false
    }
}

/// Returns whether the job succeeded.
fn answer<T>(reply: Reply<T>, result: Result<T, Fault>) -> bool {
    let has_succeeded = result.is_ok();
    _ = reply.send(result);
    has_succeeded
}

#[expect(
    clippy::disallowed_methods,
    reason = "paces disk work, and decides no call"
)]
fn now() -> Instant {
    Instant::now()
}
