//! The thread that waits for the disk, and decides when to sync, checkpoint and trim.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use tokio::sync::{Mutex, oneshot};

use super::error::Fault;
use super::wal::Wal;
use super::writer::{Need, Writer};
use crate::journal::Position;

/// With the time that the sync itself takes, a commit is on disk within about a second.
const SYNC_DELAY: Duration = Duration::from_millis(500);
/// A trim holds the writer for this long at a time, and then leaves it alone for as long.
const TRIM_STEP: Duration = Duration::from_millis(1);
/// What a trim has not freed this long into a close is left for the next run.
const LAST_TRIM_STEP: Duration = Duration::from_millis(500);

pub type Reply<T> = oneshot::Sender<Result<T, Fault>>;

pub enum Job {
    /// The writer's [`Need`] has changed.
    Wake,
    /// An append that has to wait for the disk.
    Append(Vec<u8>, Reply<Position>),
    RaiseFormat(u32, Reply<()>),
    Trim(Position),
    Close,
}

pub struct SyncThread {
    writer: Arc<Mutex<Writer>>,
    wal: Wal,
    first: Position,
    sync_at: Option<Instant>,
    trim_at: Option<Instant>,
}

impl SyncThread {
    pub fn new(writer: Arc<Mutex<Writer>>, wal: Wal, first: Position) -> Self {
        Self {
            writer,
            wal,
            first,
            sync_at: None,
            // The last run may have ended in the middle of a trim.
            trim_at: Some(now()),
        }
    }

    pub fn run(mut self, jobs: &Receiver<Job>) {
        let mut healthy = self.attempt(Self::run_due_work);
        loop {
            // After a failure, the next job sets the pace of retries.
            let due = self.sync_at.into_iter().chain(self.trim_at).min();
            let wait = due
                .filter(|_| healthy)
                .map_or(Duration::MAX, |due| due.saturating_duration_since(now()));
            match jobs.recv_timeout(wait) {
                Ok(Job::Wake) | Err(RecvTimeoutError::Timeout) => {}
                Ok(Job::Trim(first)) => {
                    self.first = self.first.max(first);
                    self.trim_at = Some(now());
                }
                Ok(Job::Append(entry, reply)) => {
                    healthy = self.write(reply, |writer| writer.append(&entry));
                    if !healthy {
                        continue;
                    }
                }
                Ok(Job::RaiseFormat(format, reply)) => {
                    healthy = self.write(reply, |writer| writer.raise_format(format));
                    if !healthy {
                        continue;
                    }
                }
                Ok(Job::Close) | Err(RecvTimeoutError::Disconnected) => break,
            }
            healthy = self.attempt(Self::run_due_work);
        }
        self.attempt(Self::close);
    }

    /// Returns whether the write succeeded.
    fn write<T>(
        &mut self,
        reply: Reply<T>,
        change: impl FnOnce(&mut Writer) -> Result<T, Fault>,
    ) -> bool {
        let ready = match self.need() {
            Need::CheckpointFirst => self.checkpoint(),
            _ => Ok(()),
        };
        let result = ready.and_then(|()| change(&mut self.writer.blocking_lock()));
        let succeeded = result.is_ok();
        _ = reply.send(result);
        succeeded
    }

    fn run_due_work(&mut self) -> Result<(), Fault> {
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
        self.wal.checkpoint(&self.writer)?;
        self.sync_at = None;
        Ok(())
    }

    fn close(&mut self) -> Result<(), Fault> {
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
    fn attempt(&mut self, work: fn(&mut Self) -> Result<(), Fault>) -> bool {
        let Err(fault) = work(self) else { return true };
        self.writer.blocking_lock().needs_recovery = true;
        tracing::warn!(%fault, "cannot sync, checkpoint or trim the journal");
        false
    }
}

#[expect(
    clippy::disallowed_methods,
    reason = "paces disk work, and decides no call"
)]
fn now() -> Instant {
    Instant::now()
}
