//! The pauses of one provider or pool.

use std::collections::BTreeMap;
use std::time::Duration;

use super::key::CounterKey;
use crate::ledger::format::v1::{self, Serial};
use crate::ledger::time::{Instant, MINUTE, Now, nanos};

/// How long after its end a pause still tells old calls from new ones.
const THROTTLE_MEMORY: Duration = MINUTE.saturating_mul(10);

#[derive(Debug, Default)]
pub(crate) struct Pauses {
    /// The end of an operator's pause.
    pub by_operator: Instant,
    /// By the values of `pause_per`. The empty key pauses every call.
    pub throttles: BTreeMap<CounterKey, Throttle>,
}

/// A pause that the provider's responses asked for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Throttle {
    pub until: Instant,
    /// The first grant made after the pause began.
    pub first_later_grant: Serial,
    /// The last back-off, or zero once a later call has succeeded.
    pub backoff: Duration,
}

impl Pauses {
    pub(super) fn end(&self, key: &str) -> Instant {
        let until = |key| {
            self.throttles
                .get(key)
                .map_or(Instant::ZERO, |throttle| throttle.until)
        };
        self.by_operator.max(until("")).max(until(key))
    }

    /// Says whether anything is left.
    pub(super) fn expire(&mut self, now: Now) -> bool {
        (self.throttles).retain(|_, throttle| throttle.until + THROTTLE_MEMORY > now.at);
        self.by_operator > now.at || !self.throttles.is_empty()
    }
}

impl From<v1::Throttle> for Throttle {
    fn from(stored: v1::Throttle) -> Self {
        Self {
            until: Instant::from_nanos(stored.until),
            first_later_grant: stored.first_later_grant,
            backoff: Duration::from_nanos(stored.backoff),
        }
    }
}

impl From<Throttle> for v1::Throttle {
    fn from(throttle: Throttle) -> Self {
        Self {
            until: throttle.until.as_nanos(),
            first_later_grant: throttle.first_later_grant,
            backoff: nanos(throttle.backoff),
        }
    }
}
