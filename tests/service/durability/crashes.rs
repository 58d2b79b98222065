//! `kill -9` in the middle of commits, snapshots and trims.

use std::cell::Cell;

use futures_util::future::join_all;
use rustix::process::Signal;

use super::{bulky_call, bulky_config};
use crate::support::{Caller, Server, Setup, Stream, outcome, tagged};

const BATCH: u64 = 16;

/// Counts calls, and kills the server at the very moment that a chosen grant is answered.
struct Load<'a> {
    server: &'a Server,
    kill_at: u64,
    sent: Cell<u64>,
    granted: Cell<u64>,
}

impl Load<'_> {
    fn count(&self, is_granted: bool) {
        assert!(is_granted);
        self.granted.update(|granted| granted + 1);
        if self.granted.get() == self.kill_at {
            self.server.signal(Signal::KILL);
        }
    }

    async fn unary(&self, caller: &Caller) {
        loop {
            self.sent.update(|sent| sent + 1);
            match caller.try_ask(bulky_call()).await {
                Ok(answer) => self.count(answer.granted()),
                Err(_) => return,
            }
        }
    }

    async fn streamed(&self, mut stream: Stream) {
        loop {
            self.sent.update(|sent| sent + BATCH);
            stream.send((0..BATCH).map(|tag| tagged(tag, bulky_call())));
            for _ in 0..BATCH {
                match stream.try_next().await {
                    Ok(Some(answer)) => self.count(outcome(answer).unwrap().granted()),
                    _ => return,
                }
            }
        }
    }
}

async fn crash_under_load(flags: &[&str], callers: usize, streams: usize) {
    let mut server = Setup::new(&bulky_config()).args(flags).start();
    let mut used = 0;
    for kill_at in [1, 520, 490, 1100] {
        let caller = server.caller().await;
        let streams = join_all((0..streams).map(|_| Stream::open(&caller))).await;
        let load = Load {
            server: &server,
            kill_at,
            sent: Cell::new(0),
            granted: Cell::new(0),
        };
        tokio::join!(
            join_all((0..callers).map(|_| load.unary(&caller))),
            join_all(streams.into_iter().map(|stream| load.streamed(stream))),
        );
        assert!(load.granted.get() >= kill_at, "{}", server.logs());
        let possible = used + load.granted.get()..=used + load.sent.get();

        server = server.crash_and_restart();
        assert!(!server.logs().contains("ERROR"), "{}", server.logs());
        used = server.caller().await.used("api").await[0];
        assert!(possible.contains(&used), "{used} is not in {possible:?}");
    }
}

#[tokio::test]
async fn no_answered_unary_grant_is_forgotten() {
    crash_under_load(&[], 16, 0).await;
}

#[tokio::test]
async fn no_answered_streamed_grant_is_forgotten() {
    crash_under_load(&[], 0, 2).await;
}

#[tokio::test]
async fn no_answered_grant_is_forgotten_when_every_commit_is_synced() {
    crash_under_load(&["--sync"], 4, 2).await;
}
