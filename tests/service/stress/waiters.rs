//! Events that concern a long queue. Each may hold up others for a small part of the work that it
//! took to queue the calls.

use std::time::Duration;

use super::bystander::{assert_no_stall, assert_once_below, longest_stall};
use super::{CALLS_A_MESSAGE, await_capacity, config, cpu, reload, user};
use crate::support::{Ask, Server, Setup, Stream, outcome, tagged};

const WAITERS: usize = 20_000;

/// The last limit of each provider holds 100 and so many more.
fn providers(other: u64, own: u64) -> String {
    let (other, own) = (100 + other, 100 + own);
    format!(
        "other.limits = ['{other}/hour']
         api.limits = ['1/hour', {{ rate = '{own}/hour', per = ['user'] }}]"
    )
}

/// A server, the caller whose calls wait on it, and the longest stall that is allowed.
async fn queue() -> (Server, Stream, Duration) {
    let server = Setup::new(&config(&providers(0, 0))).start();
    server.caller().await.granted(user("api", WAITERS)).await;
    let before = cpu(&server);
    let stream = enqueue(&server).await;
    let most = (cpu(&server) - before) / 10;
    (server, stream, most)
}

async fn enqueue(server: &Server) -> Stream {
    let stream = Stream::open(&server.caller().await).await;
    let waiter = |number| tagged(number as u64, user("api", number).patient());
    for first in (0..WAITERS).step_by(CALLS_A_MESSAGE) {
        stream.send((first..first + CALLS_A_MESSAGE).map(waiter));
    }
    await_waiters(server, WAITERS).await;
    stream
}

async fn await_waiters(server: &Server, count: usize) {
    let caller = server.caller().await;
    caller.await_waiters("api", count as u32).await;
}

/// All still wait, and the first in line is the first to be served.
async fn assert_intact(server: &Server, mut stream: Stream) {
    await_waiters(server, WAITERS).await;
    server.reset("api").await.unwrap();
    assert!(stream.answer(0).await.unwrap().granted());
}

#[tokio::test]
async fn others_are_served_during_a_reload_of_another_provider() {
    let (server, stream, most) = queue().await;
    let change = async |attempt| {
        reload(&server, &providers(attempt, 0));
        await_capacity(&server.caller().await, "other", 100 + attempt).await;
    };
    assert_no_stall(&server, most, change).await;
    assert_intact(&server, stream).await;
}

#[tokio::test]
async fn others_are_served_during_a_reload_of_their_provider() {
    let (server, stream, most) = queue().await;
    let change = async |attempt| {
        reload(&server, &providers(0, attempt));
        await_capacity(&server.caller().await, "api", 100 + attempt).await;
    };
    assert_no_stall(&server, most, change).await;
    assert_intact(&server, stream).await;
}

/// For an event that ends the queue, so that another attempt needs a new one.
async fn assert_ends_without_a_stall(event: impl AsyncFn(&Server, Stream)) {
    let (server, stream, most) = queue().await;
    let mut first = Some(stream);
    let measure = async |_| {
        let stream = match first.take() {
            Some(stream) => stream,
            None => enqueue(&server).await,
        };
        longest_stall(&server, event(&server, stream)).await
    };
    assert_once_below(most, measure).await;
}

#[tokio::test]
async fn others_are_served_while_a_long_pause_denies_them_all() {
    assert_ends_without_a_stall(async |server, mut stream| {
        server.pause("api", 100_000_000).await.unwrap();
        for _ in 0..WAITERS {
            let answer = stream.try_next().await.unwrap().unwrap();
            assert!(!outcome(answer).unwrap().granted());
        }
        server.resume("api").await.unwrap();
    })
    .await;
}

#[tokio::test]
async fn others_are_served_when_their_caller_disconnects() {
    assert_ends_without_a_stall(async |server, stream| {
        drop(stream);
        await_waiters(server, 0).await;
    })
    .await;
}
