//! Callers with a backlog, one provider, and the figures of their calls.

use std::cell::RefCell;
use std::time::{Duration, Instant};

use futures_util::future::join_all;

use super::gate::Gate;
use super::http::Client;
use super::{LIMIT, WINDOW};

const CALLERS: usize = 8;
/// Windows that pass before the measured ones.
const WARM_UP: u32 = 5;

struct Call {
    /// When it was answered, from the trial's start.
    at: Duration,
    is_refused: bool,
    retry_after: Option<String>,
}

pub struct Outcome {
    calls: Vec<Call>,
    windows: u32,
}

pub async fn run(gate: Gate, provider: &Client, key: &str, windows: u32) -> Outcome {
    let (start, calls) = (Instant::now(), RefCell::new(Vec::new()));
    let caller = async |mut gate: Gate| {
        loop {
            let grant_id = gate.acquire(key).await;
            let response = provider.get(key).await;
            let status = response.status;
            assert!(matches!(status, 200 | 429), "{key} got status {status}");
            calls.borrow_mut().push(Call {
                at: start.elapsed(),
                is_refused: status == 429,
                retry_after: response.headers.get("retry-after").cloned(),
            });
            gate.report(key, grant_id, response).await;
        }
    };
    let callers = join_all(std::iter::repeat_n(gate, CALLERS).map(caller));
    let length = WINDOW * (WARM_UP + windows);
    let _ = tokio::time::timeout(length, callers).await;

    let mut calls = calls.into_inner();
    calls.retain(|call| call.at < length);
    Outcome { calls, windows }
}

impl Outcome {
    fn measured(&self) -> impl Iterator<Item = &Call> {
        self.calls.iter().filter(|call| call.at >= WINDOW * WARM_UP)
    }

    /// The percentage of calls that the provider refused.
    pub fn refused(&self) -> f64 {
        let refused = self.measured().filter(|call| call.is_refused).count();
        100.0 * refused as f64 / self.measured().count().max(1) as f64
    }

    /// The calls that it accepted, as a percentage of its quota.
    pub fn used(&self) -> f64 {
        let accepted = self.measured().filter(|call| !call.is_refused).count();
        100.0 * accepted as f64 / f64::from(LIMIT * self.windows)
    }

    /// The whole trial, with its warm-up.
    pub fn history(&self) -> String {
        let mut accepted = vec![0; (WARM_UP + self.windows) as usize];
        let mut refusals = Vec::new();
        for call in &self.calls {
            let at = call.at.as_secs_f64();
            match (call.is_refused, &call.retry_after) {
                (false, _) => accepted[call.at.div_duration_f64(WINDOW) as usize] += 1,
                (true, None) => refusals.push(format!("{at:.3}")),
                (true, Some(wait)) => refusals.push(format!("{at:.3} ({wait})")),
            }
        }
        format!(
            "Accepted in each window: {accepted:?}\nSecond of each 429 (and its Retry-After): {}",
            refusals.join(", ")
        )
    }
}
