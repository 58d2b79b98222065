//! A caller of a provider that the event under test does not touch.

use std::cell::Cell;
use std::time::Duration;

use super::cpu;
use crate::support::{Server, call};

/// Part of an event may go on in the background, so the bystander stays for this many more calls.
const CALLS_AFTER: usize = 50;

/// The most CPU time that the server spent between two grants to the bystander, during the event.
pub async fn longest_stall(server: &Server, event: impl Future<Output = ()>) -> Duration {
    // Enough to meet each of the server's threads, though other connections load them unevenly.
    let mut callers = Vec::new();
    for _ in 0..3 * std::thread::available_parallelism().unwrap().get().min(8) {
        callers.push(server.caller().await);
        callers.last().unwrap().granted(call("bystander")).await;
    }
    let (calls_left, mut longest, mut before) =
        (Cell::new(usize::MAX), Duration::ZERO, cpu(server));
    let ask = async {
        for caller in callers.iter().cycle().take_while(|_| calls_left.get() > 0) {
            calls_left.set(calls_left.get() - 1);
            caller.granted(call("bystander")).await;
            let now = cpu(server);
            longest = longest.max(now.saturating_sub(before));
            before = now;
        }
    };
    let act = async {
        event.await;
        calls_left.set(CALLS_AFTER);
    };
    tokio::join!(ask, act);
    longest
}

pub async fn assert_no_stall(server: &Server, most: Duration, event: impl AsyncFn(u64)) {
    let measure = async |attempt| longest_stall(server, event(attempt)).await;
    assert_once_below(most, measure).await;
}

/// A real stall comes every time. One that is only this test losing its core while the server works
/// on does not, so there are three attempts, numbered from 1.
pub async fn assert_once_below(most: Duration, mut measure: impl AsyncFnMut(u64) -> Duration) {
    let mut stalls = Vec::new();
    for attempt in 1..=3 {
        let stall = measure(attempt).await;
        println!("a stall of {stall:?}, against {most:?}");
        if stall < most {
            return;
        }
        stalls.push(stall);
    }
    panic!("calls were held up for {stalls:?} of CPU time, against {most:?}");
}
