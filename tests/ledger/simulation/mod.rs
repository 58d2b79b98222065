//! The real ledger under random limits and faults, judged by independent models of a provider.
//! `SIMULATION_SEEDS=5000 cargo test --release --test ledger simulation` runs more of them.

mod amounts;
mod customers;
mod provider;
mod slow_store;
mod world;

use fastrand::Rng;

use self::provider::{Kind, Limit};
use self::world::{NAMES, World};
use crate::rig::*;

fn for_each_seed(simulate: fn(Rng)) {
    let seeds = std::env::var("SIMULATION_SEEDS").map_or(60, |count| count.parse().unwrap());
    for seed in 0..seeds {
        let outcome = std::panic::catch_unwind(|| simulate(Rng::with_seed(seed)));
        assert!(outcome.is_ok(), "seed {seed} failed");
    }
}

fn account(name: &str, margin: u64, limits: &[Limit]) -> String {
    let limits: String = limits
        .iter()
        .enumerate()
        .map(|(n, limit)| limit.text(n))
        .collect();
    let head = match name {
        "pool" => "[pools.pool]\nproviders = ['a', 'b']".to_owned(),
        _ => format!("[providers.{name}]"),
    };
    format!("{head}\nmargin = '{margin}ms'\nlimits = [{limits}]\n")
}

#[test]
fn no_provider_refuses_a_call_and_every_waiter_is_answered() {
    for_each_seed(|mut random| {
        let margin = random.u64(0..400);
        let limits = NAMES.map(|_| -> Vec<_> {
            (0..random.u8(1..4))
                .map(|_| Limit::random(&mut random))
                .collect()
        });
        let accounts = NAMES.iter().zip(&limits);
        let mut config: String = accounts
            .map(|(name, limits)| account(name, margin, limits))
            .collect();
        // These go to the pool, which is last.
        for key in ["fair_by = 'user'\n", "strategy = 'spread'\n"] {
            config += if random.bool() { key } else { "" };
        }
        let mut world = World::new(&config, margin, random);
        world.run();
        for (limits, visits) in limits.iter().zip(&mut world.visits) {
            assert!(!visits.is_empty(), "nothing was granted under\n{config}");
            visits.sort_by_key(|visit| visit.arrives);
            for limit in limits {
                let refused = limit.first_refused(visits);
                assert!(
                    refused.is_none(),
                    "{limit:?} refused {refused:?} under\n{config}"
                );
            }
        }
    });
}

#[test]
fn with_a_backlog_all_that_a_limit_and_its_margin_allow_is_used() {
    for_each_seed(|mut random| {
        let (limit, margin) = (Limit::random(&mut random), random.u64(0..400));
        let Limit { amount, window, .. } = limit;
        // Nobody reports, so a slot turns over with its lease.
        let units_a_ms = match limit.kind {
            Kind::Sliding => amount as f64 / (window + margin) as f64,
            Kind::Calendar | Kind::InFlight => amount as f64 / window as f64,
            Kind::Bucket { burst } => {
                let drip_ms = window as f64 / amount as f64;
                (1.0 / drip_ms).min(burst as f64 / (margin as f64 + drip_ms))
            }
        };
        let mut rig = Rig::new(&account("api", margin, std::slice::from_ref(&limit)));
        let (calls, call) = (1_500, tokens(1).user("0").wait_s(1_000_000));
        (0..calls).for_each(|_| drop(rig.try_ask(call.clone()).unwrap()));
        rig.at(1_000_000_000);
        let served = rig
            .answers
            .keys()
            .map(|ticket| rig.served_at(*ticket).unwrap());
        let allowed = units_a_ms * served.max().unwrap() as f64;
        assert!(
            calls as f64 >= 0.99 * allowed,
            "{calls} of {allowed} under {limit:?}"
        );
    });
}
