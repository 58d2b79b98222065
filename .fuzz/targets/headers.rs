#![no_main]

use std::time::Duration;

use quota_arbiter::config::HeaderMapping;
use quota_arbiter::ledger::time::Now;
use quota_arbiter::ledger::{Response, Signal};

const MAX_PAUSE: Duration = Duration::from_secs(600);
/// Each line of the input is the value of one of these.
const NAMES: [&str; 7] = [
    "ratelimit",
    "x-ratelimit-remaining",
    "x-ratelimit-reset",
    "x-ratelimit-reset-after",
    "date",
    "retry-after",
    "retry-after-ms",
];

libfuzzer_sys::fuzz_target!(|text: &str| {
    let headers = NAMES.iter().zip(text.lines());
    let headers = headers.map(|(name, value)| (name.to_string(), value.to_owned()));
    let response = Response::new(429, headers.collect(), Duration::ZERO).with_body(text.into());
    let now = Now::default().timestamp();
    match response.signal(now, MAX_PAUSE) {
        Signal::Pause(wait) => assert!(!wait.is_zero() && wait <= MAX_PAUSE),
        other => assert_eq!(other, Signal::BackOff),
    }
    let mapping = HeaderMapping {
        remaining: Some(NAMES[1].into()),
        used: Some(NAMES[0].into()),
        limit: Some(NAMES[0].into()),
        reset: Some(NAMES[2].into()),
        position: Some(text.len() % 3).filter(|position| *position > 0),
        matches: Vec::new(),
    };
    assert_ne!(
        response.figures(&mapping, now, |_, _| ()).unwrap().amount,
        Some(0)
    );
});
