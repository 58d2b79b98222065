//! The pauses of one provider or pool.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::ledger::feedback::Signal;
use crate::ledger::meter::Serial;
use crate::ledger::scope::Scope;
use crate::ledger::time::{MINUTE, Nanos, Now, SECOND, nanos};

const FIRST_BACKOFF: Nanos = SECOND;
const LONGEST_BACKOFF: Nanos = MINUTE;
/// How long after its end a pause still tells old calls from new ones.
const THROTTLE_MEMORY: Nanos = 10 * MINUTE;

#[derive(Debug, Default)]
pub struct Pauses {
    /// The end of an operator's pause.
    pub held_until: Nanos,
    pub throttles: BTreeMap<Scope, Throttle>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Throttle {
    pub until: Nanos,
    /// The first grant made after the pause began.
    first_later_grant: Serial,
    /// The last back-off, or 0 once a later call has succeeded.
    backoff: Nanos,
}

impl Pauses {
    /// When calls in `scope` may go again.
    pub fn end(&self, scope: &str) -> Nanos {
        let until = |scope| {
            self.throttles
                .get(scope)
                .map_or(0, |throttle| throttle.until)
        };
        self.held_until.max(until("")).max(until(scope))
    }

    /// Says whether anything is left.
    pub fn expire(&mut self, now: Now) -> bool {
        self.throttles
            .retain(|_, throttle| throttle.until.saturating_add(THROTTLE_MEMORY) > now.at);
        self.held_until > now.at || !self.throttles.is_empty()
    }
}

impl Throttle {
    /// The state after the provider's response to `grant`. A pause only ever gets longer.
    pub fn after(
        self,
        signal: Signal,
        grant: Option<Serial>,
        next_grant: Serial,
        now: Now,
    ) -> Self {
        let is_later = grant.map_or(self.until <= now.at, |grant| {
            grant >= self.first_later_grant
        });
        let pause = |length: Nanos, backoff: Nanos| Self {
            until: self.until.max(now.after(length)),
            first_later_grant: next_grant,
            backoff,
        };
        match signal {
            Signal::Pause(length) => pause(nanos(length), self.backoff),
            Signal::BackOff if is_later => {
                let backoff = self
                    .backoff
                    .saturating_mul(2)
                    .clamp(FIRST_BACKOFF, LONGEST_BACKOFF);
                pause(backoff, backoff)
            }
            Signal::Success if is_later => Self { backoff: 0, ..self },
            _ => self,
        }
    }
}
