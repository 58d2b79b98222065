//! Queue workers that come back when they are told to.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use quota_arbiter::wire::millis;

use crate::rig::*;

/// Each job's first run is at its time in ms. Timers are up to `late` ms late.
/// Gives the runs a job, and when each was granted.
fn work(rig: &mut Rig, jobs: &[(u64, Call)], late: u64, seed: u64) -> (f64, Vec<u64>) {
    let mut due: BTreeSet<_> = jobs
        .iter()
        .enumerate()
        .map(|(n, (at, _))| (*at, n))
        .collect();
    let (mut random, mut waiting) = (Rng::with_seed(seed), BTreeMap::new());
    let (mut runs, mut done) = (0, vec![0; jobs.len()]);
    while !due.is_empty() || !waiting.is_empty() {
        let next = due
            .first()
            .map(|(at, _)| *at)
            .filter(|_| waiting.is_empty());
        let now = next.unwrap_or(rig.ms() + 1).max(rig.ms());
        rig.at(now);
        let mut answered = Vec::new();
        while let Some(&(_, n)) = due.first().filter(|(at, _)| *at <= now) {
            due.pop_first();
            runs += 1;
            match rig.try_ask(jobs[n].1.clone()).unwrap() {
                Outcome::Waiting(ticket) => _ = waiting.insert(ticket, n),
                Outcome::Decided(decision) => answered.push((n, decision)),
            }
        }
        let answers = std::mem::take(&mut rig.answers).into_iter();
        answered.extend(
            answers.map(|(ticket, (_, it))| (waiting.remove(&ticket).unwrap(), it.unwrap())),
        );
        for (n, decision) in answered {
            match decision {
                Decision::Granted(_) => done[n] = now,
                Decision::Denied(it) => {
                    _ = due.insert((
                        now + u64::from(millis(it.retry_after)) + random.u64(0..=late),
                        n,
                    ))
                }
            }
        }
    }
    (runs as f64 / jobs.len() as f64, done)
}

fn job() -> Call {
    Call {
        max_wait: Duration::from_millis(250),
        ..call().defer()
    }
}

#[test]
fn jobs_run_twice_and_in_order() {
    let jobs = |call: Call| vec![(0, call); 30];
    let (runs, done) = work(&mut Rig::new(&api("'1/s'")), &jobs(call().defer()), 15, 0);
    assert!(
        runs < 2.0 && done.is_sorted() && done[29] < 29_700,
        "{runs}, {done:?}"
    );
    assert!(work(&mut Rig::new(&api("'1/s'")), &jobs(call()), 15, 0).0 > 15.0);
}

#[test]
fn under_each_kind_of_limit_late_workers_run_about_twice_at_nearly_the_full_rate() {
    let limits = [
        "'10/s'",
        "{ rate = '600/min', pace = true }",
        "{ rate = '10/s', kind = 'bucket' }",
        "{ rate = '10/s', kind = 'bucket', burst = 1 }",
        "{ rate = '30/min', kind = 'calendar' }",
        "{ rate = '100/s', unit = 'tokens' }",
        "'10/s', '50/min'",
        "{ rate = '10/s', kind = 'bucket' }, { rate = '60/min', kind = 'calendar' }",
        "{ rate = '10/s', pace = true }, { rate = '490/min', unit = 'tokens' }",
    ];
    let configs = limits
        .into_iter()
        .flat_map(|it| [api(it), api(it).replace("'0s'", "'50ms'")]);
    for (seed, limit) in configs.enumerate() {
        let jobs = |call: Call| vec![(0, call.tokens(7)); 200];
        let (runs, done) = work(&mut Rig::new(&limit), &jobs(job()), 30, seed as u64);
        let (_, best) = work(&mut Rig::new(&limit), &jobs(call().wait_s(999)), 0, 0);
        let share = best[199] as f64 / *done.iter().max().unwrap() as f64;
        assert!(
            runs <= 2.3 && share >= 0.95,
            "{limit}: {runs} runs at {share}"
        );
    }
}

#[test]
fn a_turn_charges_nothing_holds_nobody_back_and_lapses() {
    let mut rig = Rig::new(&api("'1/s'"));
    rig.granted(call());
    assert_eq!(
        [(); 3].map(|()| rig.denied_ms(call().defer())),
        [1_000, 2_020, 3_040]
    );
    assert_eq!((rig.denied_ms(call()), rig.used("api")), (1_000, vec![1]));
    rig.at(1_000).granted(call());
    rig.at(9_000).sweep();
    rig.granted(call());
    assert_eq!(rig.denied_ms(call().defer()), 1_000);
}

#[test]
fn a_backlog_holds_up_no_other_customers_job() {
    let own_limits = api("'50/s', { rate = '10/s', per = ['user'] }");
    let shared = "providers.api = { margin = '0s', fair_by = 'user', limits = [{ rate = '10/s', pace = true }] }";
    for (config, longest) in [(&*own_limits, 0), (shared, 300)] {
        let mut jobs = vec![(0, job().user("ada")); 200];
        jobs.push((5_050, job().user("bo")));
        let (runs, done) = work(&mut Rig::new(config), &jobs, 10, 0);
        assert!(
            runs <= 2.3 && done[200] - 5_050 <= longest,
            "{runs}, {}",
            done[200]
        );
    }
}

#[test]
fn backlogs_that_defer_share_by_weight() {
    let config = "providers.api = { margin = '0s', fair_by = 'user', weights = { bo = 3 }, limits = [{ rate = '10/s', pace = true }] }";
    let jobs = [
        vec![(0, job().user("ada")); 300],
        vec![(2_000, job().user("bo")); 150],
    ]
    .concat();
    let (runs, done) = work(&mut Rig::new(config), &jobs, 10, 0);
    let last = |jobs: &[u64]| *jobs.iter().max().unwrap();
    // At three quarters of the rate, the 150 would be done by 22 s.
    assert!(
        runs <= 3.0 && last(&done[300..]) <= 27_000 && last(&done) <= 50_000,
        "{runs}, {}, {}",
        last(&done[300..]),
        last(&done)
    );
}

#[test]
fn turns_hold_up_no_higher_priority_and_no_call_under_a_new_amount() {
    let mut rig = Rig::new(&api("{ name = 'own', rate = '1/min' }"));
    assert_eq!(rig.burst(call().defer(), 100), 1);
    assert_eq!(rig.denied_ms(call().defer().priority(1)), 60_000);
    rig.control("api", set_limit("own", 50, None));
    assert_eq!(rig.burst(call().defer(), 49), 49);
    assert_eq!(rig.denied_ms(call().defer()), 60_000);
}

#[test]
fn a_pause_and_a_full_set_of_slots_give_no_turn() {
    let mut rig = Rig::new(&api("'9/s', { in_flight = 1 }"));
    rig.granted(call());
    assert_eq!(
        [(); 20].map(|()| rig.denied_ms(call().defer())),
        [1_000; 20]
    );
    rig.control("api", Control::Pause(Some(MINUTE)));
    assert_eq!(
        [(); 20].map(|()| rig.denied_ms(call().defer())),
        [60_000; 20]
    );
}

#[test]
fn many_tenants_that_defer_leave_no_quota_idle() {
    let of = |tenant: u64| job().user(&tenant.to_string());
    let in_turn = Vec::from_iter((0..200).map(|n| (n, of(n / 20))));
    let in_parallel = Vec::from_iter((0..200).map(|n| (n, of(n % 10))));
    let one_then_many = Vec::from_iter((0..200).map(|n| (n / 100 * 1_000 + n, of(n.max(99)))));
    let limits = [
        "kind = 'bucket', burst = 3, pace = true",
        "pace = true",
        "pace = false",
    ];
    for (case, jobs) in [in_turn, in_parallel, one_then_many].iter().enumerate() {
        for limit in limits {
            let config = format!(
                "providers.api = {{ margin = '0s', fair_by = 'user', limits = [{{ rate = '10/s', {limit} }}] }}"
            );
            let (runs, done) = work(&mut Rig::new(&config), jobs, 10, 0);
            let end = *done.iter().max().unwrap();
            assert!(
                runs <= 3.0 && end <= 21_000,
                "{case}, {limit}: {runs} runs, {end} ms"
            );
        }
    }
}
