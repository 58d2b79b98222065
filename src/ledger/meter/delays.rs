//! How long grants waited for the journal.
//!
//! Logs hold the time of a decision, but a caller can act only on the answer. Meters ask here when
//! that came, so a slow store takes nothing from the margin.

use std::time::Duration;

use crate::ledger::format::v1;
use crate::ledger::time::{Instant, MILLISECOND, NANOSECOND, nanos};

/// A shorter delay is left to the margin, so that a healthy store costs no record.
const SHORTEST: Duration = MILLISECOND;
/// Past this many, two neighbours are merged. That can only make grants count longer.
const MAX_DELAYS: usize = 512;

/// One slow commit, or several that were merged.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Delay {
    first_decision: Instant,
    longest: Duration,
    last_answer: Instant,
}

#[derive(Debug, Default)]
pub(crate) struct Delays {
    /// Oldest first.
    past: Vec<Delay>,
    /// The oldest decision that still waits for the journal.
    pub unanswered_since: Option<Instant>,
}

impl Delay {
    /// `None` for a commit that was quick.
    pub(crate) fn of_commit(first_decision: Instant, last_answer: Instant) -> Option<Self> {
        let longest = last_answer.since(first_decision);
        (longest >= SHORTEST).then_some(Self {
            first_decision,
            longest,
            last_answer,
        })
    }

    pub(crate) fn save(&self) -> [v1::Charge; 2] {
        let first = (self.first_decision.as_nanos(), nanos(self.longest));
        [first, (self.last_answer.as_nanos(), 0)]
    }
}

impl Delays {
    pub(crate) fn save(&self) -> Vec<v1::Charge> {
        self.past.iter().flat_map(Delay::save).collect()
    }

    /// Adds those that are newer than any it has.
    pub(crate) fn restore(&mut self, saved: &[v1::Charge]) {
        for &[(first_decision, longest), (last_answer, _)] in saved.as_chunks().0 {
            self.push(Delay {
                first_decision: Instant::from_nanos(first_decision),
                longest: Duration::from_nanos(longest),
                last_answer: Instant::from_nanos(last_answer),
            });
        }
    }

    /// It is never earlier for a later decision. An answer that is still to come counts as `now`.
    pub(super) fn answered_at(&self, decided: Instant, now: Instant) -> Instant {
        if self.overdue_since(now).is_some_and(|at| at <= decided) {
            return now.max(decided);
        }
        let begun = (self.past).partition_point(|delay| delay.first_decision <= decided);
        self.past[..begun].last().map_or(decided, |delay| {
            decided.max(delay.last_answer.min(decided + delay.longest))
        })
    }

    /// The latest decision that [`Self::answered_at`] puts at or before `time`.
    pub(super) fn last_answered_by(&self, time: Instant, now: Instant) -> Instant {
        let ended = self.past.partition_point(|delay| delay.last_answer <= time);
        let last = self.past.get(ended).map_or(time, |delay| {
            time.min((time - delay.longest).max(delay.first_decision - NANOSECOND))
        });
        let overdue_since = self.overdue_since(now);
        overdue_since.map_or(last, |since| last.min(since - NANOSECOND))
    }

    fn overdue_since(&self, now: Instant) -> Option<Instant> {
        self.unanswered_since.filter(|at| *at + SHORTEST <= now)
    }

    fn push(&mut self, delay: Delay) {
        if (self.past.last()).is_some_and(|last| last.last_answer >= delay.last_answer) {
            return;
        }
        if self.past.len() == MAX_DELAYS {
            self.merge_two(delay.last_answer);
        }
        self.past.push(delay);
    }

    /// Their grants all take the longer delay, so it picks the two where that is the smallest part
    /// of their age. One long stall then never spreads to recent grants.
    fn merge_two(&mut self, now: Instant) {
        let merged = self.past.windows(2).map(|pair| Delay {
            first_decision: pair[0].first_decision,
            longest: pair[0].longest.max(pair[1].longest),
            last_answer: pair[1].last_answer,
        });
        let age_to_delay = |it: &Delay| nanos(now.since(it.last_answer)) / nanos(it.longest).max(1);
        if let Some((index, merged)) = merged.enumerate().max_by_key(|(_, it)| age_to_delay(it)) {
            self.past.splice(index..index + 2, [merged]);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_answer_is_dated_early_however_many_are_merged_and_both_lookups_agree() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut delays, mut grants) = (Delays::default(), Vec::new());
        let (mut decided, mut answered) = (Instant::ZERO, Instant::ZERO);
        for _ in 0..3 * MAX_DELAYS {
            decided = decided + random.u32(1..30) * MILLISECOND;
            answered = answered.max(decided) + random.u32(1..20) * MILLISECOND;
            delays.restore(&Delay::of_commit(decided, answered).unwrap().save());
            grants.push((decided, answered));
        }
        assert!(delays.past.len() <= MAX_DELAYS);
        let now = answered;
        for (decided, answered) in grants {
            let dated = delays.answered_at(decided, now);
            assert!(dated >= answered && dated.since(answered) <= now.since(answered) / 50);
            assert!(delays.last_answered_by(dated, now) >= decided);
            assert!(delays.last_answered_by(dated - NANOSECOND, now) < decided);
        }
    }

    #[test]
    fn one_long_stall_does_not_spread_to_later_grants() {
        let (mut delays, mut now) = (Delays::default(), Instant::ZERO);
        let mut commit = |milliseconds: u32| {
            let decided = now;
            now = now + milliseconds * MILLISECOND;
            delays.restore(&Delay::of_commit(decided, now).unwrap().save());
            decided
        };
        commit(700);
        let later: Vec<_> = (0..20 * MAX_DELAYS).map(|_| commit(1)).collect();
        for decided in later {
            assert_eq!(delays.answered_at(decided, now), decided + MILLISECOND);
        }
    }
}
