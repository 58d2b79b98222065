//! Pausing when the provider asks for it. A pause only ever gets longer, since responses arrive out
//! of order.

use std::time::Duration;

use super::response::{Response, Signal};
use crate::ledger::accounts::AccountId;
use crate::ledger::call::{Labels, UNKNOWN_WAIT};
use crate::ledger::format::Record;
use crate::ledger::format::v1::{Receipt, Serial};
use crate::ledger::quotas::Quotas;
use crate::ledger::state::{DurableState, Throttle, key};
use crate::ledger::time::{Instant, MINUTE, Now, SECOND};

const FIRST_BACKOFF: Duration = SECOND;
const LONGEST_BACKOFF: Duration = MINUTE;

/// Gives how long calls with these labels stay paused.
pub(crate) fn follow(
    Quotas {
        accounts,
        state,
        stats,
        caps,
    }: &mut Quotas,
    provider: AccountId,
    labels: &Labels,
    grant: Option<&Receipt<'_>>,
    response: &Response,
) -> Duration {
    let (account, policy, now) = (
        &*accounts[provider].name,
        &accounts[provider].policy,
        state.now(),
    );
    let signal = response.signal(now.timestamp(), policy.max_pause);
    if matches!(signal, Signal::Pause(_) | Signal::BackOff) {
        stats.tally(provider).throttles += 1;
    }
    let own_key = key::of(&policy.pause_per, labels).unwrap_or_default();
    let known = state.pauses.get(account).map(|pauses| &pauses.throttles);
    let is_past_cap = known
        .is_some_and(|known| known.len() >= caps.pause_scopes && !known.contains_key(&own_key));
    let key = if is_past_cap { "" } else { &own_key };
    let before = known
        .and_then(|known| known.get(key))
        .copied()
        .unwrap_or_default();
    let after = next(
        before,
        signal,
        grant.map(|grant| grant.stamp.serial),
        state,
        now,
    );
    if after != before {
        state.write(Record::Throttled {
            account,
            key,
            throttle: after.into(),
        });
    }
    match state.pause_end(account, &own_key) {
        Instant::NEVER => UNKNOWN_WAIT,
        end => now.until(end),
    }
}

/// Only a call that was granted after the pause began says whether backing off has helped.
fn next(
    before: Throttle,
    signal: Signal,
    grant: Option<Serial>,
    state: &DurableState,
    now: Now,
) -> Throttle {
    let is_later = grant.map_or(before.until <= now.at, |grant| {
        grant >= before.first_later_grant
    });
    let pause = |length: Duration, backoff: Duration| Throttle {
        until: before.until.max(now.at + length),
        first_later_grant: state.next_grant,
        backoff,
    };
    match signal {
        Signal::Pause(length) => pause(length, before.backoff),
        Signal::BackOff if is_later => {
            let backoff = before
                .backoff
                .saturating_mul(2)
                .clamp(FIRST_BACKOFF, LONGEST_BACKOFF);
            pause(backoff, backoff)
        }
        Signal::Success if is_later => Throttle {
            backoff: Duration::ZERO,
            ..before
        },
        _ => before,
    }
}
