//! The arithmetic of `adapt`: the pace of one pause scope, found from its throttles alone.
//!
//! A throttled provider has no room, so what it accepted between two throttles is its rate
//! (`evidence`). The pace comes down to that from above, and after clean periods it tries to rise.
//!
//! A call has a weight, and is followed by a gap of its weight times [`LearnedPace::gap`]. Lengths
//! of time are in seconds.

mod evidence;
mod learned;

use std::time::Duration;

use self::evidence::Evidence;
pub(crate) use self::learned::LearnedPace;
use super::format::v1::Serial;
use super::meter::gap_start;
use super::time::{DAY, Instant, SECOND};

/// Each run of throttles slows the pace by at least this share, and lengthens the gap at most so
/// many times.
const LEAST_CUT: f64 = 0.1;
const MOST_SLOWING: f64 = 1.5;
/// A few calls say little, so each that was accepted allows this much more slowing.
const SLOWING_FOR_EACH_CALL: f64 = 0.05;
/// The pace stays this far under the rate that was seen.
const HEADROOM: f64 = 0.03;
/// With no pace to start from, at least this many calls are taken to have been accepted.
const FEWEST_CALLS: f64 = 16.0;
/// The pause after a throttle while there is no pace.
const FIRST_PAUSE: f64 = 0.05;
/// A clean period is a little over a window, and at least this many calls.
const PERIOD_WINDOWS: f64 = 1.25;
const PERIOD_CALLS: f64 = 32.0;
/// The first rise. Each that follows it is twice the last, up to a doubling of the pace.
const FIRST_RISE: f64 = 0.06;
/// Clean periods before a first rise. Each rise that fails makes them four times as many.
const FEWEST_PERIODS: f64 = 2.0;
const MOST_PERIODS: f64 = 16.0;
/// A pace is forgotten after this many periods without a throttle, and at least a day.
const KEPT_PERIODS: f64 = 64.0;

#[derive(Debug)]
pub(crate) struct Pacer {
    pub learned: LearnedPace,
    /// A restart loses it.
    evidence: Evidence,
    /// While it is not known whether the provider has room again, a least gap that halves with
    /// each grant.
    caution: f64,
}

/// One call, as the pacer sees it.
#[derive(Clone, Copy)]
pub(crate) struct PacedCall {
    pub grant: Serial,
    pub granted_at: Instant,
    pub weight: f64,
}

impl Pacer {
    pub(crate) fn new(learned: LearnedPace) -> Self {
        Self {
            learned,
            evidence: Evidence::default(),
            caution: 0.0,
        }
    }

    /// Says whether it has learned something that the journal should have.
    pub(crate) fn count_grant(&mut self, call: PacedCall) -> bool {
        let pace = &mut self.learned;
        let (start, gap) = (
            gap_start(pace.next_at, call.granted_at),
            pace.gap * call.weight,
        );
        self.evidence.count_grant(call, start.since(pace.next_at));
        pace.next_at = start + length(gap.max(self.caution));
        self.caution /= 2.0;
        pace.usual_weight += (call.weight - pace.usual_weight) / PERIOD_CALLS;

        let (period, before) = (pace.period(), pace.clean);
        pace.clean += gap;
        let periods = if pace.rise > 0.0 {
            1.0
        } else {
            pace.periods_before_rise
        };
        if gap > 0.0 && pace.clean >= period * periods {
            pace.try_rising();
            return true;
        }
        // So that a long window's progress outlasts restarts.
        let eighths = |clean: f64| (8.0 * clean / period).floor();
        gap > 0.0 && eighths(pace.clean) > eighths(before)
    }

    /// Says whether the next call may now go sooner.
    pub(crate) fn count_success(&mut self, call: PacedCall) -> bool {
        if !self.evidence.is_later(call.grant) {
            return false;
        }
        self.caution = 0.0;
        let due = call.granted_at + length(self.learned.gap * call.weight);
        let is_sooner = self.evidence.is_only_call(call.grant) && due < self.learned.next_at;
        if is_sooner {
            self.learned.next_at = due;
        }
        is_sooner
    }

    /// A call has turned out to weigh `more` than its estimate, which may be less than nothing.
    pub(crate) fn reweigh(&mut self, call: PacedCall, more: f64) {
        let pace = &mut self.learned;
        pace.next_at = match more < 0.0 {
            true => pace.next_at - length(-more * pace.gap),
            false => pace.next_at + length(more * pace.gap),
        };
        pace.usual_weight =
            (pace.usual_weight + more / PERIOD_CALLS).max(call.weight.min(call.weight + more));
        self.evidence.reweigh(call, more);
    }

    /// `stated` is the wait that the response named. Gives the pause that the pace itself asks for.
    pub(crate) fn count_throttle(
        &mut self,
        call: PacedCall,
        stated: Option<Duration>,
        (now, next_grant): (Instant, Serial),
        max_pause: Duration,
    ) -> Duration {
        let (pace, evidence) = (&mut self.learned, &mut self.evidence);
        let is_later = evidence.is_later(call.grant);
        let stated = stated.map(|wait| wait.min(max_pause));
        // A wait is often rounded up to a second.
        let full_until = call.granted_at + stated.unwrap_or_default().saturating_sub(SECOND);
        evidence.count_throttle(call, full_until, next_grant, pace.gap);

        let mut recovery = 0.0;
        if pace.rise > 0.0 && !evidence.may_be_stray() {
            recovery = pace.fall_back();
            evidence.explain();
        }
        let usual_gap = pace.gap * pace.usual_weight;
        let least = match (pace.gap > 0.0, evidence.throttles_in_run()) {
            (false, _) => FIRST_PAUSE,
            (true, 1) => usual_gap,
            (true, _) => 2.0 * usual_gap,
        };
        // The longer the provider has been full, the less often it is asked. Some count refused
        // calls too, so this must go on growing, if more slowly, past `max_pause`.
        let full = evidence.time_full();
        let backoff = full.min(max_pause.as_secs_f64().max(full / 4.0));
        let backoff = backoff.max(recovery).max(least);
        let resume_at = match stated {
            Some(stated) => now + stated.max(length(recovery)),
            None => now.max(call.granted_at + length(backoff)),
        };
        if is_later || stated.is_some() {
            evidence.expect_room(resume_at, stated.is_some());
            pace.next_at = resume_at.max(if stated.is_some() { pace.next_at } else { now });
            self.caution = match stated {
                Some(_) if pace.gap > 0.0 => 0.0,
                Some(_) => backoff.min(1.0),
                None => backoff / 2.0,
            };
        }
        self.slow_down();
        let pace = &mut self.learned;
        pace.until = now + length(KEPT_PERIODS * pace.period()).max(DAY);
        match is_later {
            true => resume_at.since(now).min(max_pause),
            false => Duration::ZERO,
        }
    }

    /// An operator says that the provider has room again. The pace stays.
    pub(crate) fn resume(&mut self, now: Instant) {
        self.learned.next_at = self.learned.next_at.min(now);
        self.caution = 0.0;
        self.evidence.explain();
    }

    /// To what the provider was seen to accept before this run of throttles.
    fn slow_down(&mut self) {
        let (pace, evidence) = (&mut self.learned, &self.evidence);
        let Some(seen) = evidence.accepted() else {
            return;
        };
        let before = seen.gap;
        let least_calls = if before > 0.0 { 0.0 } else { FEWEST_CALLS };
        let weight = (seen.weight + pace.usual_weight).max(least_calls * pace.usual_weight);
        let mut gap = seen.time / weight.max(f64::MIN_POSITIVE);
        if evidence.may_be_stray() && gap < before * 1.25 {
            return;
        }
        if before > 0.0 {
            gap = gap.min(before * MOST_SLOWING.min(1.0 + seen.calls * SLOWING_FOR_EACH_CALL));
        }
        pace.gap = (gap / (1.0 - HEADROOM)).max(before / (1.0 - LEAST_CUT));
        (pace.rise, pace.clean) = (0.0, 0.0);
        // A provider that stays full for a good part of the time has shown its window.
        if pace.least_gap == 0.0 && evidence.time_full() > seen.time / 5.0 {
            pace.window = seen.time;
        }
    }
}

impl LearnedPace {
    /// It starts at `gap`, which is 0 if no rate is known.
    pub(crate) fn new(gap: f64, least_gap: f64, window: Duration, weight: f64) -> Self {
        Self {
            gap,
            least_gap,
            usual_weight: weight,
            window: window.as_secs_f64(),
            periods_before_rise: FEWEST_PERIODS,
            ..Self::default()
        }
    }

    /// How long a pace must go without a throttle to count as good.
    fn period(&self) -> f64 {
        PERIOD_WINDOWS * self.window.max(PERIOD_CALLS * self.gap * self.usual_weight)
    }

    fn try_rising(&mut self) {
        self.clean = 0.0;
        if self.gap <= self.least_gap {
            (self.rise, self.periods_before_rise) = (0.0, FEWEST_PERIODS);
            return;
        }
        let rise = (2.0 * self.rise).clamp(FIRST_RISE, 1.0);
        let gap = self.least_gap.max(self.gap / (1.0 + rise));
        (self.rise, self.gap) = (self.gap / gap - 1.0, gap);
    }

    /// Undoes the last rise and a little more, since a bucket hides an excess until it is empty.
    /// Gives how long the provider needs to work off that excess.
    fn fall_back(&mut self) -> f64 {
        let slowing = (1.0 + self.rise) * (1.0 + self.rise / 4.0);
        let recovery = self.period() * (1.0 - 1.0 / slowing) / 2.0;
        self.periods_before_rise = MOST_PERIODS.min(4.0 * self.periods_before_rise);
        (self.gap, self.rise, self.clean) = (self.gap * slowing, 0.0, 0.0);
        recovery
    }
}

/// A journal may hold any number, so nothing here may panic on one.
fn length(seconds: f64) -> Duration {
    Duration::try_from_secs_f64(seconds).unwrap_or_default()
}
