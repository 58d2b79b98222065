//! Decisions against a model that keeps every grant and works everything out afresh.

use crate::rig::*;

#[derive(Clone, Copy, Debug)]
enum Kind {
    Sliding,
    Bucket { burst: u64 },
    Calendar,
}

/// Times are milliseconds from the start, which is on the minute.
#[derive(Debug)]
struct Limit {
    kind: Kind,
    amount: u64,
    window: u64,
    is_per_user: bool,
}

#[derive(Clone, Copy)]
struct Charge {
    at: u64,
    user: u8,
    cost: u64,
}

const MAX_COST: u64 = 4;

impl Limit {
    fn random(random: &mut fastrand::Rng) -> Self {
        let (amount, window) = (random.u64(MAX_COST..20), random.u64(1..3_000));
        let burst = random.u64(MAX_COST..20);
        let (kind, amount, window) = match random.u8(0..5) {
            0 => (Kind::Calendar, amount * 10, 60_000),
            1 | 2 => (Kind::Bucket { burst }, amount, window),
            _ => (Kind::Sliding, amount, window),
        };
        Self {
            kind,
            amount,
            window,
            is_per_user: random.bool(),
        }
    }

    fn text(&self) -> String {
        let Self { amount, window, .. } = self;
        let rate = match self.kind {
            Kind::Sliding => format!("rate = '{amount}/{window}ms'"),
            Kind::Bucket { burst } => {
                format!("rate = '{amount}/{window}ms', kind = 'bucket', burst = {burst}")
            }
            Kind::Calendar => format!("rate = '{amount}/min', kind = 'calendar'"),
        };
        let per = if self.is_per_user {
            ", per = ['user']"
        } else {
            ""
        };
        format!("{rate}, unit = 'tokens'{per}")
    }

    fn admits(&self, grants: &[Charge], new: Charge, margin: u64) -> bool {
        let own = grants
            .iter()
            .filter(|old| !self.is_per_user || old.user == new.user);
        let sum_of = |counts: &dyn Fn(u64) -> bool| {
            let counted = own.clone().filter(|old| counts(old.at));
            new.cost + counted.map(|old| old.cost).sum::<u64>()
        };
        match self.kind {
            Kind::Sliding => sum_of(&|at| at + self.window + margin > new.at) <= self.amount,
            Kind::Calendar => [new.at, new.at + margin].iter().all(|arrival| {
                let minute = arrival / self.window;
                sum_of(&|at| {
                    [at, at + margin]
                        .map(|at| at / self.window)
                        .contains(&minute)
                }) <= self.amount
            }),
            // From any earlier grant on, no more than the burst and what has been refilled since.
            Kind::Bucket { burst } => {
                let mut since = new.cost;
                own.rev().all(|old| {
                    since += old.cost;
                    let refill_ms = (new.at - old.at).saturating_sub(margin);
                    since * self.window <= burst * self.window + refill_ms * self.amount
                })
            }
        }
    }
}

#[test]
fn a_call_is_granted_exactly_when_it_fits_and_its_wait_is_exact() {
    for seed in 0..150 {
        let mut random = fastrand::Rng::with_seed(seed);
        let limits: Vec<_> = (0..random.u8(1..4))
            .map(|_| Limit::random(&mut random))
            .collect();
        let margin = random.u64(0..2) * random.u64(0..300);
        let texts = limits.iter().enumerate();
        let texts: String = texts
            .map(|(n, limit)| format!("{{ name = 'l{n}', {} }},", limit.text()))
            .collect();
        let config = format!("providers.api = {{ margin = '{margin}ms', limits = [{texts}] }}");
        let (mut rig, mut grants) = (Rig::new(&config), Vec::new());
        rig.at(random.u64(50_000..60_000));
        for _ in 0..150 {
            let at = rig.ms() + random.u64(0..2) * random.u64(0..200);
            let mut new = Charge {
                at,
                user: random.u8(0..2),
                cost: random.u64(1..=MAX_COST),
            };
            let call = tokens(new.cost).user(&new.user.to_string());
            let fits = |new| {
                limits
                    .iter()
                    .all(|limit| limit.admits(&grants, new, margin))
            };
            let context = format!("seed {seed} at {at}: {config}");
            if !fits(new) {
                let written = rig.journal.len();
                let Ok(Outcome::Decided(Decision::Denied(denial))) =
                    rig.at(at).try_ask(call.clone())
                else {
                    panic!("over the limit, {context}");
                };
                assert_eq!(
                    rig.journal.len(),
                    written,
                    "a denial was recorded, {context}"
                );
                new.at += u64::from(quota_arbiter::wire::millis(denial.retry_after));
                let early = Charge {
                    at: new.at - 1,
                    ..new
                };
                assert!(
                    new.at > at && fits(new) && !fits(early),
                    "{denial:?}, {context}"
                );
                if random.bool() {
                    continue;
                }
                assert_eq!(rig.at(early.at).denied_ms(call.clone()), 1, "{context}");
            }
            assert_eq!(rig.at(new.at).burst(call, 1), 1, "left idle, {context}");
            grants.push(new);
            match random.u8(0..40) {
                0 => _ = rig.crash(),
                1 => _ = rig.compact(),
                2 => rig.sweep(),
                _ => {}
            }
        }
    }
}
