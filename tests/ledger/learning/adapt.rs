//! `adapt` against each way of counting.

use fastrand::Rng;

use super::callers::{Callers, Reply, header};
use super::limiters::{KINDS, Kind, Limiter};
use super::{Score, seeds};
use crate::rig::*;

/// The configured number as a multiple of the real one, where 0 is none; the most refused and the
/// least used, in percent.
const TARGETS: [(f64, f64, f64); 4] = [
    (1.0, 1.0, 95.0),
    (1.5, 1.0, 85.0),
    (3.0, 1.0, 85.0),
    (0.0, 3.0, 70.0),
];
const WINDOWS: f64 = 25.0;

#[derive(Clone, Copy, Debug)]
struct Trial {
    kind: Kind,
    /// In calls of the average cost.
    calls: f64,
    window: f64,
    multiple: f64,
    names_wait: bool,
    /// Calls cost 1 to 9 tokens.
    is_weighted: bool,
    /// How long an accepted call takes, at most, as a share of the window.
    slowness: f64,
    stray_share: f64,
    /// A target is for the mean of so many runs.
    seeds: u64,
}

const PLAIN: Trial = Trial {
    kind: Kind::SlidingLog,
    calls: 40.0,
    window: 4.0,
    multiple: 1.0,
    names_wait: false,
    is_weighted: false,
    slowness: 0.0,
    stray_share: 0.0,
    seeds: 1,
};

impl Trial {
    fn amount(&self) -> f64 {
        self.calls * if self.is_weighted { 5.0 } else { 1.0 }
    }

    fn rate(&self) -> f64 {
        self.amount() / self.window
    }

    fn config(&self) -> String {
        let (amount, window) = (self.amount() * self.multiple, self.window);
        let limit = match (self.multiple > 0.0, self.is_weighted) {
            (true, true) => format!("'{amount} tokens/{window}s'"),
            (true, false) => format!("'{amount}/{window}s'"),
            (false, true) => format!("'? tokens/{window}s'"),
            (false, false) => String::new(),
        };
        format!("providers.api = {{ adapt = true, limits = [{limit}] }}")
    }

    /// `share` gives the part of its amount that the provider allows in each window.
    fn run(
        &self,
        callers: &Callers,
        random: &mut Rng,
        scores: &mut [Score],
        share: impl Fn(f64) -> f64,
    ) {
        let mut limiter = Limiter::new(self.kind, self.amount(), self.window, random.f64());
        let next_call = |random: &mut Rng| {
            if self.is_weighted {
                tokens(random.u64(1..=9))
            } else {
                call()
            }
        };
        let seconds = scores.last().unwrap().until;
        callers.run(
            (&self.config(), seconds),
            random,
            next_call,
            |at, call, random| {
                limiter.resize(at, self.amount() * share(at / self.window));
                let cost = call.cost.get("tokens").map_or(1.0, |cost| *cost as f64);
                let taken = if random.f64() < self.stray_share {
                    Err(1.0)
                } else {
                    limiter.take(at, cost)
                };
                scores
                    .iter_mut()
                    .for_each(|score| score.add(at, cost, taken.is_ok()));
                match taken {
                    Ok(()) => Reply::new(200, [], "")
                        .after(0.003 + self.slowness * self.window * random.f64()),
                    Err(wait) => Reply::new(
                        429,
                        self.names_wait.then(|| header("Retry-After", wait.ceil())),
                        "",
                    ),
                }
            },
        );
    }

    fn windows(&self, from: f64, until: f64) -> Score {
        Score::between(from * self.window, until * self.window)
    }
}

/// Each kind at each multiple, over all seeds together, must meet its target after five windows.
fn assert_targets(base: Trial, callers: &Callers, kinds: &[Kind]) {
    let mut misses = Vec::new();
    for &kind in kinds {
        for (multiple, most_refused, least_used) in TARGETS {
            let trial = Trial {
                kind,
                multiple,
                ..base
            };
            let results: Vec<_> = seeds(base.seeds)
                .map(|mut random| {
                    let mut scores = [trial.windows(5.0, WINDOWS)];
                    trial.run(callers, &mut random, &mut scores, |_| 1.0);
                    scores[0].percent(trial.rate())
                })
                .collect();
            let mean = |part: fn(&(f64, f64)) -> f64| {
                results.iter().map(part).sum::<f64>() / results.len() as f64
            };
            let (refused, used) = (mean(|it| it.0), mean(|it| it.1));
            let least_used = match kind {
                Kind::NoBurst => least_used - 10.0,
                // Uneven costs trip its estimate at the full rate, as jitter trips the one above.
                Kind::CounterOfAttempts if base.is_weighted => least_used.min(90.0),
                _ => least_used,
            };
            if refused > most_refused || used < least_used {
                misses.push(format!(
                    "{kind:?} x {multiple}: {refused:.2}% refused, {used:.1}% used"
                ));
            }
        }
    }
    assert!(misses.is_empty(), "{base:?}\n{}", misses.join("\n"));
}

/// One that holds a single call, or counts attempts, names no wait.
const KINDS_WITH_WAITS: [Kind; 5] = [
    Kind::FixedWindow,
    Kind::WindowFromFirstCall,
    Kind::SlidingLog,
    Kind::SlidingCounter,
    Kind::Bucket,
];

#[test]
fn the_limit_is_found_in_a_window_of_a_second() {
    assert_targets(
        Trial {
            window: 1.0,
            seeds: 3,
            ..PLAIN
        },
        &Callers::default(),
        &KINDS,
    );
}

#[test]
fn the_limit_is_found_in_a_window_of_seconds() {
    assert_targets(Trial { seeds: 3, ..PLAIN }, &Callers::default(), &KINDS);
}

#[test]
fn the_limit_is_found_in_a_window_of_a_day() {
    assert_targets(
        Trial {
            calls: 60.0,
            window: 86_400.0,
            ..PLAIN
        },
        &Callers::default(),
        &KINDS,
    );
}

#[test]
fn the_limit_is_found_when_throttles_name_a_wait() {
    for window in [4.0, 3_600.0] {
        assert_targets(
            Trial {
                window,
                names_wait: true,
                ..PLAIN
            },
            &Callers::default(),
            &KINDS_WITH_WAITS,
        );
    }
}

#[test]
fn the_limit_is_found_with_weighted_costs_and_slow_answers() {
    let trial = Trial {
        calls: 60.0,
        window: 60.0,
        is_weighted: true,
        slowness: 0.5,
        ..PLAIN
    };
    assert_targets(
        trial,
        &Callers {
            count: 64,
            ..Callers::default()
        },
        &KINDS[..6],
    );
}

#[test]
fn the_limit_is_found_through_lost_and_doubled_reports_and_crashes() {
    let callers = Callers {
        lost: 0.05,
        doubled: 0.1,
        crash_every: 300.0,
        ..Callers::default()
    };
    assert_targets(
        Trial {
            calls: 60.0,
            window: 60.0,
            ..PLAIN
        },
        &callers,
        &KINDS,
    );
}

#[test]
fn a_limit_that_is_halved_and_restored_is_followed_both_ways() {
    let mut restored = Vec::new();
    for (index, kind) in (0..).zip(KINDS) {
        let trial = Trial {
            kind,
            multiple: [1.0, 0.0][index as usize % 2],
            ..PLAIN
        };
        let mut scores = [trial.windows(16.0, 40.0), trial.windows(90.0, 110.0)];
        let share = |window| {
            if (10.0..40.0).contains(&window) {
                0.5
            } else {
                1.0
            }
        };
        trial.run(
            &Callers::default(),
            &mut Rng::with_seed(index),
            &mut scores,
            share,
        );
        scores[0].assert(trial.rate() / 2.0, 1.5, 85.0);
        // A rise that overshoots is undone whole, and the next is many windows away.
        scores[1].assert(trial.rate(), 1.0, 65.0);
        restored.push(scores[1].percent(trial.rate()).1);
    }
    assert!(restored.iter().sum::<f64>() / 7.0 >= 90.0, "{restored:?}");
}

#[test]
fn one_stray_throttle_in_a_thousand_costs_under_a_twentieth() {
    for (calls, window, names_wait) in [
        (40.0, 4.0, false),
        (40.0, 4.0, true),
        (3_000.0, 60.0, false),
        (500.0, 86_400.0, true),
    ] {
        let trial = Trial {
            calls,
            window,
            names_wait,
            stray_share: 0.001,
            ..PLAIN
        };
        let mut scores = [trial.windows(0.0, (9_000.0 / calls).round())];
        trial.run(
            &Callers::default(),
            &mut Rng::with_seed(1),
            &mut scores,
            |_| 1.0,
        );
        assert!(scores[0].refusals >= 4, "{trial:?}");
        scores[0].assert(trial.rate(), 0.3, 95.0);
    }
}
