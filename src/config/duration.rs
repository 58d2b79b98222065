//! Durations as people type and read them, in whole milliseconds.

use std::time::Duration;

use super::error::{ConfigError, Result};
use super::lexer::{Token, tokenize};
use super::text::quoted;

pub(super) const MILLISECOND: Duration = Duration::from_millis(1);
pub(super) const SECOND: Duration = Duration::from_secs(1);
pub(super) const MINUTE: Duration = Duration::from_secs(60);
pub(super) const HOUR: Duration = Duration::from_secs(60 * 60);
pub(super) const DAY: Duration = Duration::from_secs(24 * 60 * 60);
pub(super) const WEEK: Duration = DAY.saturating_mul(7);

/// The units that are printed, longest first.
pub(super) const UNITS: [(Duration, &str); 5] = [
    (DAY, "d"),
    (HOUR, "h"),
    (MINUTE, "min"),
    (SECOND, "s"),
    (MILLISECOND, "ms"),
];

const FIX: &str = "write a number and a unit (ms, s, min, hour, day or week), as in 30s";

/// Reads `30s`, `0.2 s`, `15 minutes`, `1h 30min` or `0`.
pub fn parse_duration(text: &str) -> Result<Duration> {
    match tokenize(text, FIX)?[..] {
        [Token::Number(number)] if number.times(1) == Some(0) => Ok(Duration::ZERO),
        [] => Err(ConfigError::new("the duration is empty", FIX)),
        ref tokens => sum_parts(tokens, text),
    }
}

/// The sum of pairs of a number and a unit. Errors quote `text`.
pub(super) fn sum_parts(tokens: &[Token<'_>], text: &str) -> Result<Duration> {
    let error = |cause: &str, fix: &str| ConfigError::new(format!("{} {cause}", quoted(text)), fix);
    let mut total_ms = 0u64;
    for pair in tokens.chunks(2) {
        let (number, word) = match *pair {
            [Token::Number(number), Token::Word(word)] => (number, word),
            [Token::Number(_)] => return Err(error("has no unit of time", FIX)),
            _ => return Err(error("does not give a length of time", FIX)),
        };
        let unit_ms = unit_ms(word)
            .ok_or_else(|| error(&format!("has the unknown time unit {}", quoted(word)), FIX))?;
        let part_ms = number
            .times(unit_ms)
            .ok_or_else(|| error("splits a millisecond", "round it to whole milliseconds"))?;
        total_ms = u64::try_from(part_ms)
            .ok()
            .and_then(|part_ms| total_ms.checked_add(part_ms))
            .ok_or_else(|| error("is too long", "use a shorter time"))?;
    }
    Ok(Duration::from_millis(total_ms))
}

fn unit_ms(word: &str) -> Option<u64> {
    Some(match word.to_ascii_lowercase().as_str() {
        "ms" | "msec" | "msecs" | "millis" | "millisecond" | "milliseconds" => 1,
        "s" | "sec" | "secs" | "second" | "seconds" => 1_000,
        "m" | "min" | "mins" | "minute" | "minutes" => 60_000,
        "h" | "hr" | "hrs" | "hour" | "hours" => 3_600_000,
        "d" | "day" | "days" => 86_400_000,
        "w" | "wk" | "week" | "weeks" => 604_800_000,
        _ => return None,
    })
}

/// `600ms`, `1min 30s`: rounded up to a millisecond, and read back by [`parse_duration`].
pub fn format_duration(duration: Duration) -> String {
    let mut rest_ms = duration.as_nanos().div_ceil(MILLISECOND.as_nanos());
    if rest_ms == 0 {
        return "0s".to_owned();
    }
    let mut parts = Vec::new();
    for (unit, symbol) in UNITS {
        let count = rest_ms / unit.as_millis();
        rest_ms %= unit.as_millis();
        if count > 0 {
            parts.push(format!("{count}{symbol}"));
        }
    }
    parts.join(" ")
}
