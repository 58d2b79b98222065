//! A grant counts from its answer, however long Redis took to store it.
//!
//! Each grant is known to have been answered between two moments. A busy machine moves them apart,
//! which can hide a fault but cannot make one up.

use std::cell::RefCell;
use std::time::{Duration, Instant};

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::time::sleep;
use tonic_health::pb::health_check_response::ServingStatus;

use crate::support::{Caller, Moment, Server, Setup, Valkey, call, timed, until};

const AMOUNT: usize = 20;
const SPIKE: Duration = Duration::from_millis(400);
const ASK_EVERY: Duration = Duration::from_millis(5);

/// What happens to Redis's replies.
#[derive(Clone, Copy)]
struct Delay {
    steady: Duration,
    held_until: Instant,
}

impl Delay {
    fn end(self, from: Instant) -> Instant {
        (from + self.steady).max(self.held_until)
    }
}

struct Rig {
    delay: watch::Sender<Delay>,
    caller: Caller,
    grants: RefCell<Vec<Moment>>,
    _processes: (Server, Valkey),
}

impl Rig {
    async fn new(window: Duration) -> Self {
        let valkey = Valkey::start(&[]).await;
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("redis://{}", listener.local_addr().unwrap());
        let (delay, delays) = watch::channel(Delay {
            steady: Duration::ZERO,
            held_until: Instant::now(),
        });
        let target = valkey.address();
        tokio::spawn(async move {
            while let Ok((near, _)) = listener.accept().await {
                tokio::spawn(carry(near, target.clone(), delays.clone()));
            }
        });
        let config = format!(
            "providers.api.limits = ['{AMOUNT}/{}ms']",
            window.as_millis()
        );
        let setup = Setup::new(&config).on(&url);
        // The replies are carried on this thread, which starting a server blocks.
        let server = tokio::task::spawn_blocking(move || setup.start());
        let server = server.await.unwrap();
        server.becomes(ServingStatus::Serving).await;
        Self {
            delay,
            caller: server.caller().await,
            grants: RefCell::default(),
            _processes: (server, valkey),
        }
    }

    /// Asks at a steady pace, without waiting for answers, until so many more are granted.
    async fn demand(&self, grants: usize) {
        let ask = async || {
            let delay = *self.delay.borrow();
            // A delay past the store's timeout gives errors, which are not grants.
            let (answer, moment) = timed(self.caller.try_ask(call("api"))).await;
            if answer.is_ok_and(|answer| answer.granted()) {
                let earliest = delay.end(moment.earliest);
                self.grants.borrow_mut().push(Moment { earliest, ..moment });
            }
        };
        let (mut calls, mut ticks) = (FuturesUnordered::new(), tokio::time::interval(ASK_EVERY));
        let keep_asking = async {
            loop {
                tokio::select! {
                    _ = ticks.tick() => calls.push(ask()),
                    Some(()) = calls.next() => {}
                }
            }
        };
        let goal = self.grants.borrow().len() + grants;
        let enough = until("the grants", async || self.grants.borrow().len() >= goal);
        tokio::select! { () = keep_asking => {}, () = enough => {} }
    }

    #[track_caller]
    fn assert_within_the_limit_in_any(&self, span: Duration) {
        let grants = self.grants.borrow();
        for first in grants.iter() {
            let end = first.earliest + span;
            let is_within =
                |grant: &&Moment| first.earliest <= grant.earliest && grant.latest < end;
            let count = grants.iter().filter(is_within).count();
            assert!(count <= AMOUNT, "{count} grants arrived in {span:?}");
        }
    }
}

async fn carry(mut near: TcpStream, target: String, delay: watch::Receiver<Delay>) {
    let mut far = TcpStream::connect(target).await.unwrap();
    for socket in [&near, &far] {
        socket.set_nodelay(true).unwrap();
    }
    let ((mut commands, mut to_server), (mut replies, mut to_redis)) = (near.split(), far.split());
    let delayed = async {
        let mut bytes = Vec::with_capacity(64 << 10);
        while replies.read_buf(&mut bytes).await? > 0 {
            let end = delay.borrow().end(Instant::now());
            tokio::time::sleep_until(end.into()).await;
            to_server.write_all(&bytes).await?;
            bytes.clear();
        }
        std::io::Result::Ok(())
    };
    tokio::select! { _ = tokio::io::copy(&mut commands, &mut to_redis) => {}, _ = delayed => {} }
}

async fn spikes_keep_to(window: Duration) {
    let rig = Rig::new(window).await;
    for _ in 0..2 {
        let held_until = Instant::now() + SPIKE;
        rig.delay.send_modify(|delay| delay.held_until = held_until);
        rig.demand(2 * AMOUNT).await;
        // So that the next spike meets a whole window's grants.
        sleep(window).await;
    }
    rig.assert_within_the_limit_in_any(window);
}

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn a_spike_shorter_than_the_window_lets_no_more_through() {
    spikes_keep_to(Duration::from_secs(1)).await;
}

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn a_spike_longer_than_the_window_lets_no_more_through() {
    spikes_keep_to(SPIKE / 2).await;
}

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn a_steady_delay_comes_on_top_of_the_window() {
    let (window, steady) = (Duration::from_millis(500), Duration::from_millis(150));
    let rig = Rig::new(window).await;
    rig.delay.send_modify(|delay| delay.steady = steady);
    rig.demand(3 * AMOUNT).await;
    // Room comes a window after an answer, and the grant that takes it is delayed in its turn.
    rig.assert_within_the_limit_in_any(window + steady);
}
