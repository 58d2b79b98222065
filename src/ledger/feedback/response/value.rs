//! One header value to a count or a time.

use std::time::Duration;

use jiff::fmt::rfc2822::DateTimeParser;
use jiff::fmt::strtime;
use jiff::{SignedDuration, Timestamp};

const NANOS_PER_MILLI: i128 = 1_000_000;
const NANOS_PER_SECOND: i128 = 1_000_000_000;

/// The smallest resets that are read as epoch seconds and as epoch milliseconds.
const EPOCH_SECONDS: u64 = 1_000_000_000;
const EPOCH_MILLIS: u64 = 1_000_000_000_000;

/// The two obsolete forms of an HTTP date, which a recipient must still accept.
const OLD_DATE_FORMATS: [&str; 2] = ["%d-%b-%y %H:%M:%S GMT", "%a %b %e %H:%M:%S %Y"];

/// A time as a provider gave it, in nanoseconds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum When {
    FromNow(i128),
    FromEpoch(i128),
}

impl When {
    /// Rounded up to the millisecond, and zero if the time has passed.
    pub(crate) fn wait(self, now: Timestamp) -> Duration {
        let nanos = match self {
            Self::FromNow(nanos) => nanos,
            Self::FromEpoch(nanos) => nanos - now.as_nanosecond(),
        };
        let millis = (nanos.max(0) + NANOS_PER_MILLI - 1) / NANOS_PER_MILLI;
        Duration::from_millis(millis.try_into().unwrap_or(u64::MAX))
    }
}

/// A fraction is dropped: some providers count in floats.
pub(crate) fn count(text: &str) -> Option<u64> {
    Decimal::read(text).map(|number| number.whole)
}

pub(crate) fn milliseconds(text: &str) -> Option<When> {
    Decimal::read(text).map(|number| When::FromNow(number.times(NANOS_PER_MILLI)))
}

/// Seconds, a duration with units such as `6m0s`, or a date.
pub(crate) fn retry_after(text: &str) -> Option<When> {
    if let Some(number) = Decimal::read(text) {
        return Some(When::FromNow(number.times(NANOS_PER_SECOND)));
    }
    match text.parse::<SignedDuration>() {
        Ok(duration) => (!duration.is_negative()).then(|| When::FromNow(duration.as_nanos())),
        Err(_) => date(text).map(|date| When::FromEpoch(date.as_nanosecond())),
    }
}

/// As [`retry_after`], but a large number is a time since the epoch.
pub(crate) fn reset(text: &str) -> Option<When> {
    let (number, unit) = match Decimal::read(text) {
        Some(number) if number.whole >= EPOCH_MILLIS => (number, NANOS_PER_MILLI),
        Some(number) if number.whole >= EPOCH_SECONDS => (number, NANOS_PER_SECOND),
        _ => return retry_after(text),
    };
    Some(When::FromEpoch(number.times(unit)))
}

/// An HTTP date or an RFC 3339 one.
pub(crate) fn date(text: &str) -> Option<Timestamp> {
    let old = |format| {
        let mut fields = strtime::parse(format, text).ok()?;
        fields.set_offset(Some(jiff::tz::Offset::UTC));
        fields.to_timestamp().ok()
    };
    DateTimeParser::new()
        .parse_timestamp(text)
        .or_else(|_| text.parse())
        .ok()
        .or_else(|| OLD_DATE_FORMATS.into_iter().find_map(old))
}

/// A number without a sign, kept exact: as a float, 4.001 s would round up to 4,002 ms.
struct Decimal<'a> {
    /// Saturates.
    whole: u64,
    fraction: &'a str,
}

impl<'a> Decimal<'a> {
    fn read(text: &'a str) -> Option<Self> {
        let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
        let mut digits = whole.bytes().chain(fraction.bytes()).peekable();
        let readable = digits.peek().is_some() && digits.all(|byte| byte.is_ascii_digit());
        readable.then(|| Self {
            whole: whole.bytes().fold(0, |sum: u64, digit| {
                sum.saturating_mul(10).saturating_add((digit - b'0').into())
            }),
            fraction,
        })
    }

    /// The product, rounded up.
    fn times(&self, unit: i128) -> i128 {
        let part = self.fraction.bytes().rev().fold(0, |carry, digit| {
            (i128::from(digit - b'0') * unit + carry + 9) / 10
        });
        i128::from(self.whole) * unit + part
    }
}
