//! `adapt`: tells each scope's [`Pacer`] of its calls, by their weight under the provider's limits.

use std::collections::BTreeMap;
use std::time::Duration;

use super::accounts::Account;
use super::admission::{cost_in, key_in};
use super::call::{Call, Cost, Labels};
use super::format::v2;
use super::meter::window_at;
use super::pacer::{LearnedPace, PacedCall, Pacer};
use super::state::Recorder;
use super::time::Instant;
use crate::config::{REQUESTS, UNKNOWN_AMOUNT};

/// The name of the limit in a denial by a pacer.
pub(super) const LIMIT_NAME: &str = "adapt";

/// One call's claim on its provider. Of each unit's limits, the shortest is taken to be the rate.
struct Claim {
    /// How long the call takes up at the configured rates: the longest for any unit.
    seconds: f64,
    /// How many units have such a rate, and the longest of their windows.
    units: u32,
    window: Duration,
    /// Its cost where no rate is known: in the unit of a limit without an amount, or in requests.
    cost: f64,
}

impl Claim {
    fn of(account: &Account, state: &mut Recorder, labels: &Labels, cost: &Cost) -> Self {
        let (mut shortest, wall) = (BTreeMap::new(), state.now().wall());
        for (limit, set) in account.limits() {
            if limit.is_rate()
                && (limit.enforce || !account.policy.enforce)
                && let Ok(Some(key)) = key_in(limit, labels)
                && let Some(counters) = state.set(set)
            {
                let window = window_at(&counters.definition.rule, wall);
                let amount = counters.amount(&key);
                // A reported cost can be above the capacity. That debt is the limit's to hold.
                let cost = cost_in(limit, cost).unwrap_or(0).min(amount.capacity);
                let rate = (window, amount.rate, cost);
                let known = shortest.entry(&limit.unit).or_insert(rate);
                *known = rate.min(*known);
            }
        }
        let mut claim = Self {
            seconds: 0.0,
            units: 0,
            window: Duration::ZERO,
            cost: cost.get(REQUESTS).map_or(1.0, |requests| *requests as f64),
        };
        for (unit, (window, amount, cost)) in shortest {
            if amount < UNKNOWN_AMOUNT {
                claim.seconds = claim
                    .seconds
                    .max(cost as f64 * window.as_secs_f64() / amount as f64);
                (claim.units, claim.window) = (claim.units + 1, claim.window.max(window));
            } else if unit != REQUESTS {
                claim.cost = cost as f64;
            }
        }
        claim
    }

    fn weight(&self, pace: &LearnedPace) -> f64 {
        match (pace.least_gap > 0.0, self.units > 0) {
            (true, true) => self.seconds,
            (true, false) => pace.usual_weight,
            (false, _) => self.cost,
        }
    }

    fn first_pace(&self) -> LearnedPace {
        match self.units {
            0 => LearnedPace::new(0.0, 0.0, Duration::ZERO, self.cost.max(1.0)),
            // Calls that are heavy in different units can together go faster than each says.
            units => LearnedPace::new(1.0, 1.0 / f64::from(units), self.window, self.seconds),
        }
    }
}

/// A call in one pause scope of a provider with `adapt`.
#[derive(Clone, Copy)]
pub(super) struct ScopedCall<'a> {
    pub account: &'a Account,
    pub key: &'a str,
    pub labels: &'a Labels,
    pub cost: &'a Cost,
    pub grant: u64,
    pub granted_at: Instant,
}

impl ScopedCall<'_> {
    pub(super) fn count_grant(self, state: &mut Recorder) {
        if self.tell(state, Pacer::count_grant) == Some(true) {
            self.save(state);
        }
    }

    pub(super) fn count_success(self, state: &mut Recorder) {
        if self.tell(state, Pacer::count_success) == Some(true) {
            state.note_sooner_pace(&self.account.name, self.key);
        }
    }

    /// `settled` is what the limits were charged in the end.
    pub(super) fn count_settlement(self, state: &mut Recorder, settled: &Cost) {
        let Some(pacer) = state.pacer(&self.account.name, self.key) else {
            return;
        };
        let pace = pacer.learned;
        let weight = Claim::of(self.account, state, self.labels, settled).weight(&pace);
        self.tell(state, |pacer, call| {
            pacer.reweigh(call, weight - call.weight)
        });
        state.note_sooner_pace(&self.account.name, self.key);
    }

    /// Gives the pause that the pacer asks for, unless the provider has `most` pacers already.
    pub(super) fn count_throttle(
        self,
        state: &mut Recorder,
        stated: Option<Duration>,
        most: usize,
    ) -> Option<Duration> {
        let (name, now) = (&self.account.name, (state.now().at, state.next_grant));
        if state.pacer(name, self.key).is_none() {
            state
                .pacers
                .get(name)
                .is_none_or(|all| all.len() < most)
                .then_some(())?;
            let pace = Claim::of(self.account, state, self.labels, self.cost).first_pace();
            let until = Instant::NEVER;
            state.write_v2(&LearnedPace { until, ..pace }.into_record(name, self.key));
        }
        let max_pause = self.account.policy.max_pause;
        let pause = self.tell(state, |pacer, call| {
            pacer.count_throttle(call, stated, now, max_pause)
        });
        self.save(state);
        pause
    }

    fn tell<T>(
        self,
        state: &mut Recorder,
        tell: impl FnOnce(&mut Pacer, PacedCall) -> T,
    ) -> Option<T> {
        let pace = state.pacer(&self.account.name, self.key)?.learned;
        let call = PacedCall {
            grant: self.grant,
            granted_at: self.granted_at,
            weight: Claim::of(self.account, state, self.labels, self.cost).weight(&pace),
        };
        Some(tell(state.pacer_mut(&self.account.name, self.key)?, call))
    }

    fn save(self, state: &mut Recorder) {
        if let Some(pacer) = state.pacer(&self.account.name, self.key) {
            let record = pacer.learned.into_record(&self.account.name, self.key);
            state.write_v2(&record);
        }
    }
}

/// The seconds that the call would be followed by, if its scope has a pace.
pub(super) fn gap_after(
    account: &Account,
    state: &mut Recorder,
    key: &str,
    call: &Call,
) -> Option<f64> {
    let pace = state.pacer(&account.name, key)?.learned;
    let weight = Claim::of(account, state, &call.labels, &call.cost).weight(&pace);
    Some(pace.gap * weight).filter(|gap| gap.is_normal() && *gap > 0.0)
}

/// What was learned under other amounts says nothing of the new ones.
pub(super) fn forget(state: &mut Recorder, account: &str, key: &str) {
    if state.pacer(account, key).is_some() {
        state.write_v2(&LearnedPace::default().into_record(account, key));
        state.note_sooner_pace(account, key);
    }
}

pub(super) fn forget_all(state: &mut Recorder, account: &str) {
    if state.pacers.contains_key(account) {
        let account = account.to_owned();
        state.write_v2(&v2::Record::PacesCleared(v2::PacesCleared { account }));
    }
}
