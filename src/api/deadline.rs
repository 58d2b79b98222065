//! Ending a wait just before its gRPC deadline, so that the caller gets a denial, not a timeout.

use std::time::Duration;

use http::HeaderMap;

use crate::ledger::time::{HOUR, MILLISECOND, MINUTE, SECOND};

/// The most time that is left for the answer to be committed and to travel.
const MAX_ALLOWANCE: Duration = Duration::from_millis(100);

/// How long a call with these headers may wait, if it has a deadline.
pub(crate) fn max_wait(headers: &HeaderMap) -> Option<Duration> {
    // A call has few headers, so a search is quicker than hashing the name.
    let (_, timeout) = headers
        .iter()
        .find(|(name, _)| name.as_str() == "grpc-timeout")?;
    let timeout = timeout.to_str().ok()?;
    let (count, unit) = timeout.split_at_checked(timeout.len().checked_sub(1)?)?;
    let unit = match unit {
        "H" => HOUR,
        "M" => MINUTE,
        "S" => SECOND,
        "m" => MILLISECOND,
        "u" => Duration::from_micros(1),
        "n" => Duration::from_nanos(1),
        _ => return None,
    };
    let timeout = unit.saturating_mul(count.parse().ok()?);
    Some(timeout - MAX_ALLOWANCE.min(timeout / 5))
}

pub(crate) fn shorten(max_wait_ms: &mut u32, max_wait: Option<Duration>) {
    if let Some(most) = max_wait.and_then(|max_wait| u32::try_from(max_wait.as_millis()).ok()) {
        *max_wait_ms = most.min(*max_wait_ms);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wait_ends_a_fifth_of_the_timeout_or_100_ms_before_the_deadline() {
        let cases = [
            ("2S", 1900),
            ("100m", 80),
            ("250000u", 200),
            ("5n", 0),
            ("1M", 5000),
            ("99999999H", 5000),
            ("soon", 5000),
            ("", 5000),
        ];
        for (timeout, expected_ms) in cases {
            let mut headers = HeaderMap::new();
            headers.insert("grpc-timeout", timeout.parse().unwrap());
            let mut max_wait_ms = 5000;
            shorten(&mut max_wait_ms, max_wait(&headers));
            assert_eq!(max_wait_ms, expected_ms, "{timeout}");
        }
    }
}
