//! A follower's copy of the state, kept up with the journal so that taking over needs no replay.
//!
//! It lives on a thread of its own, which reads, replays, sweeps and frees it. The copy is only
//! ever a replay of the journal: when the journal does not continue it, it is built again.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use tokio::sync::oneshot;
use tokio_util::sync::DropGuard;

use crate::journal::Position;
use crate::journal::redis::{Extent, Reader, Redis, RedisFault};
use crate::ledger::{DurableState, Replay, ReplayError};

/// A sweep runs in slices, so that a takeover never waits for a whole one.
const BETWEEN_SWEEP_SLICES: Duration = Duration::from_millis(5);
/// One may fail on a stale connection, and one on a copy that the journal does not continue.
const FINISH_ATTEMPTS: usize = 3;

/// Why the journal was not replayed.
#[derive(Debug, thiserror::Error)]
pub(super) enum ReadError {
    #[error(transparent)]
    Redis(#[from] RedisFault),
    #[error(transparent)]
    Replay(#[from] ReplayError),
}

type Finished = Result<Option<DurableState>, ReadError>;

/// Dropping it ends the thread.
pub(super) struct Standby {
    commands: mpsc::Sender<Command>,
    is_warm: Arc<AtomicBool>,
}

enum Command {
    Follow(Extent),
    Finish(Extent, oneshot::Sender<Finished>),
}

impl Standby {
    /// `loading` is dropped once the copy has caught up, has failed to, or has ended.
    pub(super) fn start(redis: &Redis, loading: DropGuard) -> std::io::Result<Self> {
        let (commands, inbox) = mpsc::channel();
        let is_warm = Arc::new(AtomicBool::new(false));
        let copy = StateCopy {
            reader: Reader::new(redis),
            replay: Replay::default(),
            is_warm: is_warm.clone(),
            loading: Some(loading),
            unreadable_from: None,
            logged: None,
        };
        let thread = std::thread::Builder::new().name("standby".into());
        thread.spawn(move || copy.run(&inbox))?;
        Ok(Self { commands, is_warm })
    }

    /// Has the copy brought up to the end of `extent`. An empty one drops the copy.
    pub(super) fn follow(&self, extent: Extent) {
        // If the thread has panicked, `finish` reports it.
        let _ = self.commands.send(Command::Follow(extent));
    }

    /// Whether the copy has caught up with the journal since it was last begun.
    pub(super) fn is_warm(&self) -> bool {
        self.is_warm.load(Relaxed)
    }

    /// The state that replaying `extent` gives. `None` for an empty journal.
    pub(super) async fn finish(self, extent: Extent) -> Finished {
        let (reply, finished) = oneshot::channel();
        let _ = self.commands.send(Command::Finish(extent, reply));
        let has_stopped = |_| RedisFault::Other("the thread that reads it has stopped".into());
        finished.await.map_err(has_stopped)?
    }
}

struct StateCopy {
    reader: Reader,
    replay: Replay,
    is_warm: Arc<AtomicBool>,
    loading: Option<DropGuard>,
    /// The first entry of a journal that could not be replayed. It is read again only after a trim.
    unreadable_from: Option<Position>,
    logged: Option<Logged>,
}

#[derive(Clone, Copy, PartialEq)]
enum Logged {
    Ready,
    Failing,
}

impl StateCopy {
    fn run(mut self, inbox: &mpsc::Receiver<Command>) {
        let mut wanted: Option<Extent> = None;
        loop {
            let pause = match (wanted, self.replay.is_sweep_due()) {
                (Some(_), _) => Duration::ZERO,
                (None, true) => BETWEEN_SWEEP_SLICES,
                (None, false) => Duration::MAX,
            };
            match inbox.recv_timeout(pause) {
                Ok(Command::Follow(extent)) => wanted = Some(extent),
                Ok(Command::Finish(extent, reply)) => return self.finish(extent, reply),
                Err(RecvTimeoutError::Disconnected) => return,
                Err(RecvTimeoutError::Timeout) => {
                    wanted = wanted.filter(|extent| self.follow(*extent));
                    self.replay.sweep();
                }
            }
        }
    }

    /// Reads one page, and says whether to read on. After a fault, the next extent is a new try.
    fn follow(&mut self, extent: Extent) -> bool {
        if self.unreadable_from == Some(extent.first) {
            return false;
        }
        match self.read_page(extent) {
            Ok(true) => return true,
            Ok(false) => {
                self.is_warm.store(true, Relaxed);
                if !extent.is_empty() && self.should_log(Logged::Ready) {
                    tracing::info!(
                        "this instance has a copy of the state, and is ready to take over"
                    );
                }
            }
            // A small state's snapshot and trim often fall between two reads.
            Err(ReadError::Redis(RedisFault::Gap)) => return false,
            Err(error) => {
                if matches!(error, ReadError::Replay(_)) {
                    self.unreadable_from = Some(extent.first);
                }
                if self.should_log(Logged::Failing) {
                    tracing::warn!(%error, "cannot keep a copy of the state for taking over");
                }
            }
        }
        self.loading = None;
        false
    }

    fn finish(mut self, extent: Extent, reply: oneshot::Sender<Finished>) {
        let mut attempts = 0;
        while !reply.is_closed() {
            let finished = match self.read_page(extent) {
                Ok(true) => continue,
                Ok(false) => self.take_replay().finish().map_err(ReadError::from),
                Err(error) => Err(error),
            };
            attempts += 1;
            if !matches!(finished, Err(ReadError::Redis(_))) || attempts == FINISH_ATTEMPTS {
                return drop(reply.send(finished));
            }
        }
    }

    /// Says whether there was a page to read. A copy that cannot be continued is dropped.
    fn read_page(&mut self, extent: Extent) -> Result<bool, ReadError> {
        let is_first_page = self.reader.is_at_start();
        let page = match self.reader.read(extent) {
            Ok(Some(page)) => page,
            Ok(None) => return Ok(false),
            Err(fault) => {
                if fault == RedisFault::Gap {
                    self.take_replay();
                }
                return Err(fault.into());
            }
        };
        if is_first_page {
            // A copy of an empty journal counted as warm.
            self.is_warm.store(false, Relaxed);
        }
        let fed = page.iter().try_for_each(|entry| self.replay.feed(entry));
        fed.inspect_err(|_| drop(self.take_replay()))?;
        Ok(true)
    }

    fn should_log(&mut self, state: Logged) -> bool {
        self.logged.replace(state) != Some(state)
    }

    /// The next read starts a new copy.
    fn take_replay(&mut self) -> Replay {
        self.is_warm.store(false, Relaxed);
        self.reader.rewind();
        std::mem::take(&mut self.replay)
    }
}
