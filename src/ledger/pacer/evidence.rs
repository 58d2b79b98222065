//! What a provider accepted between two runs of throttles.
//!
//! A call counts as accepted unless its throttle is reported, so callers need not report successes,
//! and a lost report errs toward a higher rate, which the next throttle corrects.

use std::time::Duration;

use super::PacedCall;
use crate::ledger::format::v1::Serial;
use crate::ledger::time::{Instant, SECOND};

/// One lone throttle in so many calls is taken for a stray, and so many of those can be saved up.
const CALLS_FOR_A_STRAY: f64 = 300.0;
const MOST_STRAYS: f64 = 3.0;
/// Time in which nobody called counts up to this many times as long as the provider was then full.
/// More than that is no part of its window.
const IDLE_TO_FULL: f64 = 4.0;

#[derive(Debug, Default)]
pub(super) struct Evidence {
    /// The first grant since the last throttle. Earlier calls know nothing of the present pace.
    first_later_grant: Serial,
    since_throttle: Option<Calls>,
    run: Option<Run>,
    /// How long before calls resume the provider may already have had room.
    early: Duration,
    strays_left: f64,
}

/// The calls from the first after a throttle on.
#[derive(Clone, Copy, Debug)]
struct Calls {
    first: Serial,
    began_at: Instant,
    count: f64,
    weight: f64,
    idle: Duration,
}

/// Throttles with no accepted call between them.
#[derive(Debug)]
struct Run {
    /// What led up to it, unless its cause is known.
    calls: Option<Calls>,
    /// The pace's gap when it began.
    gap: f64,
    began_at: Instant,
    /// The provider had no room until then, and is expected to have some at `room_at`.
    full_until: Instant,
    room_at: Instant,
    throttles: u32,
    is_excused: bool,
}

pub(super) struct Accepted {
    pub calls: f64,
    pub weight: f64,
    pub time: f64,
    /// The pace's gap meanwhile.
    pub gap: f64,
}

impl Evidence {
    pub(super) fn is_later(&self, grant: Serial) -> bool {
        grant >= self.first_later_grant
    }

    pub(super) fn is_only_call(&self, grant: Serial) -> bool {
        (self.since_throttle).is_some_and(|calls| calls.first == grant && calls.count == 1.0)
    }

    /// `idle` is how long the pace had room before it came.
    pub(super) fn count_grant(&mut self, call: PacedCall, idle: Duration) {
        self.strays_left = MOST_STRAYS.min(self.strays_left + 1.0 / CALLS_FOR_A_STRAY);
        let calls = self.since_throttle.get_or_insert(Calls {
            first: call.grant,
            began_at: call.granted_at - self.early,
            count: 0.0,
            weight: 0.0,
            idle: Duration::ZERO,
        });
        if calls.count > 0.0 {
            calls.idle += idle;
        } else {
            // After so long without a call, another throttle does not show one stretch without room.
            self.run.take_if(|run| {
                let full = run.room_at.since(run.began_at).max(SECOND);
                idle.as_secs_f64() > IDLE_TO_FULL * full.as_secs_f64()
            });
        }
        (calls.count, calls.weight) = (calls.count + 1.0, calls.weight + call.weight);
    }

    pub(super) fn reweigh(&mut self, call: PacedCall, more: f64) {
        let before_run = self.run.as_mut().and_then(|run| run.calls.as_mut());
        let mut all = self.since_throttle.iter_mut().chain(before_run);
        if let Some(calls) = all.find(|calls| calls.first <= call.grant) {
            calls.weight = (calls.weight + more).max(0.0);
        }
    }

    pub(super) fn count_throttle(
        &mut self,
        call: PacedCall,
        full_until: Instant,
        next_grant: Serial,
        gap: f64,
    ) {
        let mut calls = None;
        if self.is_later(call.grant) {
            self.first_later_grant = next_grant;
            calls = self.since_throttle.take();
            match &mut self.run {
                Some(run) if calls.is_none_or(|calls| calls.first == call.grant) => {
                    run.throttles += 1
                }
                run => *run = None,
            }
        }
        let run = self.run.get_or_insert_with(|| {
            let is_excused = self.strays_left >= 1.0;
            self.strays_left -= f64::from(is_excused);
            Run {
                calls,
                gap,
                began_at: call.granted_at,
                full_until,
                room_at: full_until,
                throttles: 1,
                is_excused,
            }
        });
        run.full_until = run.full_until.max(full_until);
        if let Some(calls) = &mut run.calls
            && run.throttles == 1
        {
            calls.count = (calls.count - 1.0).max(0.0);
            calls.weight = (calls.weight - call.weight).max(0.0);
        }
    }

    /// Room comes at some time between the last throttle and `resume_at`. A stated wait is likely
    /// to be rounded up, and our own to be too short.
    pub(super) fn expect_room(&mut self, resume_at: Instant, is_stated: bool) {
        if let Some(run) = &mut self.run {
            let half = resume_at.since(run.full_until) / 2;
            (run.room_at, self.early) = match is_stated {
                true => (run.full_until, half),
                false => (run.full_until + half, Duration::ZERO),
            };
        }
    }

    /// This run has a known cause, so it says nothing of the provider's rate.
    pub(super) fn explain(&mut self) {
        if let Some(run) = &mut self.run {
            run.calls = None;
        }
    }

    pub(super) fn throttles_in_run(&self) -> u32 {
        self.run.as_ref().map_or(0, |run| run.throttles)
    }

    pub(super) fn may_be_stray(&self) -> bool {
        (self.run.as_ref()).is_some_and(|run| run.is_excused && run.throttles == 1)
    }

    pub(super) fn time_full(&self) -> f64 {
        let run = self.run.as_ref();
        run.map_or(0.0, |run| run.full_until.since(run.began_at).as_secs_f64())
    }

    pub(super) fn accepted(&self) -> Option<Accepted> {
        let run = self.run.as_ref()?;
        let (calls, end) = (run.calls?, run.room_at.max(run.full_until));
        let busy = end.since(calls.began_at).saturating_sub(calls.idle);
        let most_idle = IDLE_TO_FULL * end.since(run.began_at).as_secs_f64();
        Some(Accepted {
            calls: calls.count,
            weight: calls.weight,
            time: busy.as_secs_f64() + calls.idle.as_secs_f64().min(most_idle),
            gap: run.gap,
        })
    }
}
