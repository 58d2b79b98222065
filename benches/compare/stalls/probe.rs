//! The bystander: callers of a provider that no event touches, who time each grant.

use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use parking_lot::Mutex;
use tokio::sync::oneshot;
use tokio::time::MissedTickBehavior;
use tokio_util::sync::CancellationToken;

use super::subject::{Client, TIME_LIMIT, connect};
use crate::load::grpc;

pub const PROVIDER: &str = "bystander";
/// Two for each of the server's threads, since it gives a new connection to the one with the fewest.
const CONNECTIONS: u32 = 4;
/// On each connection. They take turns, so a stall is met within a fraction of this.
const EVERY: Duration = Duration::from_millis(8);

#[derive(Clone, Copy, Default)]
pub struct Answers {
    pub calls: u32,
    pub failed: u32,
    pub longest: Duration,
}

/// It has a thread and a runtime of its own, so that an event's load cannot starve it.
pub struct Probe {
    answers: Arc<Mutex<Answers>>,
    stop: CancellationToken,
    thread: Option<JoinHandle<()>>,
}

impl Probe {
    pub async fn start(addr: &str) -> Self {
        let (answers, stop) = (Arc::<Mutex<Answers>>::default(), CancellationToken::new());
        let (connected, is_connected) = oneshot::channel();
        let calls = call(addr.to_owned(), connected, answers.clone(), stop.clone());
        let thread = std::thread::spawn(|| {
            let mut runtime = tokio::runtime::Builder::new_current_thread();
            runtime.enable_all().build().unwrap().block_on(calls);
        });
        is_connected.await.unwrap();
        Self {
            answers,
            stop,
            thread: Some(thread),
        }
    }

    pub fn calls(&self) -> u32 {
        self.answers.lock().calls
    }

    /// Waits for the calls that are under way, since they may be the slowest.
    pub fn finish(mut self) -> Answers {
        self.stop.cancel();
        self.thread.take().unwrap().join().unwrap();
        *self.answers.lock()
    }
}

impl Drop for Probe {
    fn drop(&mut self) {
        self.stop.cancel();
    }
}

async fn call(
    addr: String,
    connected: oneshot::Sender<()>,
    answers: Arc<Mutex<Answers>>,
    stop: CancellationToken,
) {
    let clients = join_all((0..CONNECTIONS).map(|_| connect(&addr))).await;
    connected.send(()).unwrap();
    let start = tokio::time::Instant::now();
    let turns = clients.into_iter().zip(0..).map(|(client, turn)| {
        call_from(start + EVERY * turn / CONNECTIONS, client, &answers, &stop)
    });
    join_all(turns).await;
}

async fn call_from(
    first: tokio::time::Instant,
    mut client: Client,
    answers: &Mutex<Answers>,
    stop: &CancellationToken,
) {
    let mut ticks = tokio::time::interval_at(first, EVERY);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Skip);
    while stop.run_until_cancelled(ticks.tick()).await.is_some() {
        let asked = Instant::now();
        let answer = tokio::time::timeout(TIME_LIMIT, client.acquire(grpc::call(PROVIDER))).await;
        let is_granted = matches!(answer, Ok(Ok(answer)) if answer.get_ref().granted());
        let mut answers = answers.lock();
        answers.calls += 1;
        answers.failed += u32::from(!is_granted);
        answers.longest = answers.longest.max(asked.elapsed());
    }
}
