//! Mapped headers, with calls that overtake each other.

use super::callers::{Callers, Reply, header};
use super::limiters::{Kind, Limiter};
use super::{Score, seeds};
use crate::rig::*;

const LIMITS: [(Kind, &str); 3] = [
    (Kind::SlidingLog, "sliding"),
    (Kind::Bucket, "bucket"),
    (Kind::FixedWindow, "calendar"),
];

/// 100 calls a minute, of which another user takes `others`, evenly.
fn run(
    (kind, name): (Kind, &str),
    (adapt, mapping): (bool, &str),
    others: f64,
    random: &mut fastrand::Rng,
) -> Score {
    let config = format!(
        "providers.api = {{ adapt = {adapt}, limits = [{{ rate = '100/min', kind = '{name}'{mapping} }}] }}"
    );
    let (mut limiter, mut score) = (
        Limiter::new(kind, 100.0, 60.0, 0.0),
        Score::between(180.0, 1_800.0),
    );
    let (callers, mut other_at) = (
        Callers {
            travel: 0.005..0.1,
            doubled: 0.1,
            ..Callers::default()
        },
        60.0 / others,
    );
    callers.run(
        (&config, score.until),
        random,
        |_| call(),
        |at, _, random| {
            while other_at <= at {
                limiter.add(other_at, 1.0);
                other_at += 60.0 / others;
            }
            let is_accepted = limiter.take(at, 1.0).is_ok();
            score.add(at, 1.0, is_accepted);
            let status = if is_accepted { 200 } else { 429 };
            Reply::new(status, [header("left", limiter.remaining(at))], "")
                .after(0.005 + 0.1 * random.f64())
        },
    );
    score
}

#[test]
fn with_no_other_user_no_quota_is_lost() {
    for limit in LIMITS {
        for random in seeds(1) {
            let [mapped, plain] = [", remaining_header = 'left'", ""]
                .map(|mapping| run(limit, (false, mapping), 0.0, &mut random.clone()));
            assert_eq!(
                (mapped.refusals, mapped.calls),
                (0, plain.calls),
                "{limit:?}"
            );
        }
    }
}

#[test]
fn another_users_share_is_found() {
    for limit in &LIMITS[..2] {
        for random in seeds(1) {
            let run = |setting| run(*limit, setting, 30.0, &mut random.clone());
            run((true, ", remaining_header = 'left'")).assert(70.0 / 60.0, 1.0, 95.0);
            // Headers alone see the other user only once it has taken the room.
            let mapped = run((false, ", remaining_header = 'left', pace = true"));
            let unmapped = run((false, ", pace = true"));
            assert!(
                mapped.refusals < unmapped.refusals,
                "{mapped:?} {unmapped:?}"
            );
        }
    }
}
