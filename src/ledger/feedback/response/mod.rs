//! A provider's response to a pause. No IO happens here, and no clock is read.

mod exhausted;
#[cfg(test)]
mod tests;
mod value;

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;

use value::When;

/// Resets are often whole seconds, so one that seems to have come may be up to a second away.
const SHORTEST_RESET: Duration = Duration::from_secs(1);

/// What a provider answered to one call.
#[derive(Clone, Debug, Default)]
pub struct Response {
    http_status: u32,
    /// Names are in lower case.
    headers: BTreeMap<String, String>,
    retry_after: Duration,
}

/// What a response says about the calls after it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Signal {
    Pause(Duration),
    /// A throttle with no usable wait. The ledger keeps the doubling.
    BackOff,
    Success,
    Nothing,
}

impl Response {
    /// Header names in any case. `http_status` 0 means none; `retry_after` zero means none.
    pub fn new(http_status: u32, headers: BTreeMap<String, String>, retry_after: Duration) -> Self {
        let mut folded = BTreeMap::<String, String>::new();
        for (name, value) in headers {
            folded
                .entry(name.trim().to_ascii_lowercase())
                .and_modify(|earlier| earlier.extend([", ", value.as_str()]))
                .or_insert(value);
        }
        Self {
            http_status,
            headers: folded,
            retry_after,
        }
    }

    /// What [`Self::new`] takes.
    pub fn into_parts(self) -> (u32, BTreeMap<String, String>, Duration) {
        (self.http_status, self.headers, self.retry_after)
    }

    /// `max_pause` caps waits read from headers, but not the caller's own `retry_after`.
    pub fn signal(&self, wall: Timestamp, max_pause: Duration) -> Signal {
        if !self.retry_after.is_zero() {
            return Signal::Pause(self.retry_after);
        }
        match self.http_status {
            ..200 => Signal::Nothing,
            200..400 => Signal::Success,
            400.. => match self.refusal(self.date(wall)) {
                Signal::Pause(wait) => Signal::Pause(wait.min(max_pause)),
                other => other,
            },
        }
    }

    /// A mapped `remaining_header`, named in lower case. Of repeated values, the lowest.
    pub fn remaining(&self, header: &str) -> Option<u64> {
        self.values(header, value::count).min()
    }

    /// A mapped `reset_header`, named in lower case, as time from now: zero if it has passed, and
    /// not capped. Of repeated values, the latest.
    pub fn reset(&self, header: &str, wall: Timestamp) -> Option<Duration> {
        self.longest(header, value::reset, self.date(wall))
    }

    fn refusal(&self, now: Timestamp) -> Signal {
        let usable = |header, read| self.longest(header, read, now).filter(|w| !w.is_zero());
        let asked = usable("retry-after-ms", value::milliseconds)
            .or_else(|| usable("retry-after", value::retry_after));
        if let Some(wait) = asked {
            return Signal::Pause(wait);
        }
        let exhausted = exhausted::quotas(self);
        let throttled = self.http_status == 429 || self.http_status == 403 && !exhausted.is_empty();
        if !throttled {
            return Signal::Nothing;
        }
        let resets = exhausted.into_iter().flatten();
        match resets.map(|reset| reset.wait(now)).max() {
            Some(wait) => Signal::Pause(wait.max(SHORTEST_RESET)),
            None => Signal::BackOff,
        }
    }

    /// The provider's own clock where it shows it, since ours may differ.
    fn date(&self, wall: Timestamp) -> Timestamp {
        self.values("date", value::date).next().unwrap_or(wall)
    }

    fn longest(&self, header: &str, read: Reader<When>, now: Timestamp) -> Option<Duration> {
        self.values(header, read).map(|when| when.wait(now)).max()
    }

    /// The readable values of a header that may have been repeated. A bare comma does not split,
    /// or "1,000" would hold a zero. A date loses its weekday here, and is read without it.
    fn values<T>(&self, header: &str, read: Reader<T>) -> impl Iterator<Item = T> {
        self.text(header)
            .split(", ")
            .filter_map(move |text| read(text.trim()))
    }

    fn text(&self, header: &str) -> &str {
        self.headers.get(header).map_or("", String::as_str)
    }
}

type Reader<T> = fn(&str) -> Option<T>;
