//! `fair_by`, with callers that ask again as soon as they are answered.

use std::collections::BTreeMap;

use fastrand::Rng;

use crate::rig::*;

/// A tenant's call, and how many like it are always waiting.
type Backlog = (Call, usize);

const PACED: &str = "{ rate = '8000/10s', unit = 'tokens', pace = true }";
const BUCKET: &str = "{ rate = '800/s', unit = 'tokens', kind = 'bucket', burst = 200 }";

fn fair(limits: &str, weights: &str) -> Rig {
    Rig::new(&format!(
        "providers.api = {{ margin = '0s', fair_by = 'tenant', weights = {{ {weights} }}, limits = [{limits}] }}"
    ))
}

fn of(tenant: &str, cost: u64) -> Call {
    tokens(cost).label("tenant", tenant).wait_s(9_999)
}

/// Runs for so many seconds, and gives the tokens granted for each backlog. Its waiters then leave.
fn serve(rig: &mut Rig, backlogs: &[Backlog], seconds: u64) -> Vec<u64> {
    let (mut granted, mut waiting) = (vec![0; backlogs.len()], BTreeMap::new());
    let mut due: Vec<_> = (0..backlogs.len())
        .flat_map(|n| vec![n; backlogs[n].1])
        .collect();
    let start = rig.ms();
    for ms in (start..start + seconds * 1_000).step_by(5) {
        rig.at(ms);
        let mut answered = Vec::new();
        for n in std::mem::take(&mut due) {
            match rig.try_ask(backlogs[n].0.clone()).unwrap() {
                Outcome::Waiting(ticket) => _ = waiting.insert(ticket, n),
                Outcome::Decided(decision) => answered.push((n, decision)),
            }
        }
        let answers = std::mem::take(&mut rig.answers).into_iter();
        answered.extend(
            answers.map(|(ticket, (_, it))| (waiting.remove(&ticket).unwrap(), it.unwrap())),
        );
        for (n, decision) in answered {
            granted[n] +=
                backlogs[n].0.cost["tokens"] * u64::from(matches!(decision, Decision::Granted(_)));
            due.push(n);
        }
    }
    waiting
        .keys()
        .for_each(|ticket| _ = rig.ledger.cancel(*ticket, rig.now));
    granted
}

#[track_caller]
fn assert_shares(granted: &[u64], weights: &[u64], case: impl std::fmt::Debug) {
    let percent = |of: &[u64], n: usize| 100.0 * of[n] as f64 / of.iter().sum::<u64>() as f64;
    let misses = (0..weights.len()).map(|n| (percent(granted, n) - percent(weights, n)).abs());
    assert!(
        misses.fold(0.0, f64::max) <= 3.0 && granted[0] > 0,
        "{granted:?} for {weights:?}: {case:?}"
    );
}

#[test]
fn tenants_get_their_weighted_shares_of_the_cost() {
    for seed in 0..24 {
        let mut random = Rng::with_seed(seed);
        // The daily limit would make every call cost the same, but nobody is short of it.
        let limit = [PACED, BUCKET][seed as usize % 2];
        let limits = format!("{limit}, '5000/day', {{ rate = '9999/s', per = ['tenant'] }}");
        let weights = [(); 4].map(|()| random.u64(1..4));
        let [a, b, c, d] = weights;
        let mut rig = fair(&limits, &format!("a = {a}, b = {b}, c = {c}, d = {d}"));
        let mut costs = [20, 160, 20, 160];
        random.shuffle(&mut costs);
        let backlogs = [("a", 100), ("b", 2), ("c", 2), ("d", 2)]
            .into_iter()
            .zip(costs);
        let backlogs = Vec::from_iter(backlogs.map(|((name, size), cost)| (of(name, cost), size)));
        let granted = serve(&mut rig, &backlogs, 60);
        assert_shares(&granted, &weights, seed);
        assert!(
            granted.iter().sum::<u64>() >= 800 * 60 * 98 / 100,
            "{granted:?}"
        );
    }
}

#[test]
fn small_backlogs_get_equal_shares_of_a_short_sliding_window() {
    let backlogs =
        [("a", 100), ("b", 2), ("c", 2), ("d", 2)].map(|(name, size)| (of(name, 1), size));
    assert_shares(&serve(&mut fair("'5/s'", ""), &backlogs, 60), &[1; 4], "");
    let unfair = serve(&mut Rig::new(&api("'5/s'")), &backlogs, 60);
    assert!(unfair[0] > 270, "{unfair:?}");
}

#[test]
fn a_tenant_alone_gets_it_all_and_one_that_was_idle_has_saved_nothing() {
    let mut rig = fair(PACED, "b = 1");
    // It keeps the queue, and so its clocks, in being.
    let stays = Vec::from_iter((0..3).map(|_| rig.try_ask(of("c", 8_000).priority(-1))));
    assert!(matches!(stays[2], Ok(Outcome::Waiting(_))));
    rig.at(9_999);
    let (a, b) = ((of("a", 20), 50), (of("b", 20), 50));
    rig.answers.clear();
    assert!(serve(&mut rig, std::slice::from_ref(&a), 60)[0] >= 800 * 60 * 99 / 100);
    assert_shares(&serve(&mut rig, &[a, b], 2), &[1, 1], "");
}

#[test]
fn with_pace_a_newcomer_waits_one_round_and_is_told_so() {
    let mut rig = fair("{ rate = '600/min', pace = true }", "");
    for tenant in ["a", "b", "c"] {
        (0..400).for_each(|_| drop(rig.try_ask(of(tenant, 1))));
    }
    let told = rig.at(20_050).denied_ms(of("new", 1).wait_s(0));
    let newcomer = rig.waiting(of("new", 1));
    let waited = rig.at(30_000).served_at(newcomer).unwrap() - 20_050;
    assert!(waited <= 400 && told <= 400, "{waited}, {told}");
}

#[test]
fn neither_many_users_nor_calls_that_give_up_change_a_share() {
    let limits = format!("{PACED}, {{ rate = '999/s', per = ['user'] }}");
    for wait_s in [1, 9_999] {
        let many = (0..60).map(|user| (of("a", 20).user(&user.to_string()).wait_s(wait_s), 1));
        let others = [
            (of("b", 20).user("b").wait_s(wait_s), 60),
            (of("c", 160).user("c"), 2),
        ];
        let granted = serve(
            &mut fair(&limits, ""),
            &Vec::from_iter(many.chain(others)),
            60,
        );
        assert_shares(
            &[granted[..60].iter().sum(), granted[60], granted[61]],
            &[1; 3],
            wait_s,
        );
    }
}

#[test]
fn a_share_that_its_own_limit_leaves_unused_is_lent_out() {
    let limits = format!("{PACED}, {{ rate = '5/s', match = {{ tenant = 'a' }} }}");
    let backlogs = [(of("a", 20), 50), (of("b", 20), 2), (of("c", 160), 50)];
    let granted = serve(&mut fair(&limits, ""), &backlogs, 60);
    assert_shares(&granted[1..], &[1, 1], "");
    assert!(
        (5_000..=6_000).contains(&granted[0]) && granted.iter().sum::<u64>() >= 47_000,
        "{granted:?}"
    );
}

#[test]
fn each_models_limit_is_shared_by_itself() {
    let mut rig = fair(&PACED.replace(" }", ", per = ['model'] }, '9999/s'"), "");
    let on = |model, tenant, cost| (of(tenant, cost).label("model", model), 20);
    let backlogs = [
        on("x", "a", 20),
        on("x", "b", 160),
        on("x", "c", 20),
        on("y", "a", 20),
    ];
    let granted = serve(&mut rig, &backlogs, 60);
    assert_shares(&granted[..3], &[1; 3], "");
    assert!(granted[3] >= 47_500, "{granted:?}");
}

#[test]
fn a_pool_is_shared_as_one() {
    let mut rig = Rig::new(&format!(
        "providers.one = {{ margin = '0s', limits = [{PACED}] }}
         providers.two = {{ margin = '0s', limits = [{BUCKET}] }}
         pools.api = {{ providers = ['one', 'two'], fair_by = 'tenant', weights = {{ b = 3 }} }}"
    ));
    let granted = serve(&mut rig, &[(of("a", 20), 100), (of("b", 160), 2)], 60);
    assert_shares(&granted, &[1, 3], "");
}

#[test]
fn priority_comes_before_shares_and_a_reload_reorders_those_who_wait() {
    let mut rig = Rig::new(&api("'1/s'"));
    rig.granted(call());
    let calls = [
        of("a", 1),
        of("a", 1),
        of("a", 1),
        of("b", 1),
        of("a", 1).priority(1),
    ];
    let tickets = calls.map(|it| rig.waiting(it));
    rig.reload("providers.api = { margin = '0s', fair_by = 'tenant', limits = ['1/s'] }");
    rig.at(9_000);
    assert_eq!(
        tickets.map(|it| rig.served_at(it).unwrap() / 1_000),
        [2, 4, 5, 3, 1]
    );
}

#[test]
fn a_tenant_whose_users_are_at_their_own_limits_keeps_its_share() {
    let limits = format!("{PACED}, {{ rate = '1/s', per = ['user'] }}");
    let users = (0..30).map(|user| (of("a", 20).user(&user.to_string()), 3));
    let others = (30..60).map(|user| (of("b", 160).user(&user.to_string()), 3));
    let granted = serve(
        &mut fair(&limits, ""),
        &Vec::from_iter(users.chain(others)),
        60,
    );
    assert_shares(
        &[granted[..30].iter().sum(), granted[30..].iter().sum()],
        &[1, 1],
        "",
    );
}

#[test]
fn a_call_that_waited_for_a_slow_limit_does_not_starve_on_a_fast_one() {
    let mut rig = fair(
        "{ rate = '10/s', pace = true }, { rate = '1/min', match = { model = 'slow' } }",
        "",
    );
    let slow = || of("a", 1).label("model", "slow");
    rig.granted(slow());
    let [_, last] = [(); 2].map(|()| rig.waiting(slow()));
    rig.at(119_000);
    (0..900).for_each(|_| drop(rig.try_ask(of("b", 1).label("model", "fast"))));
    assert!(rig.at(300_000).served_at(last).unwrap() <= 120_200);
}

#[test]
fn users_at_their_own_limits_do_not_put_off_the_tenants_other_calls() {
    let mut rig = fair(
        "{ rate = '1/s', pace = true }, { rate = '1/5min', per = ['tenant', 'user'] }",
        "",
    );
    let user = |tenant, n: u64| of(tenant, 1).user(&n.to_string());
    (0..50).for_each(|n| _ = rig.at(n * 1_000).granted(user("a", n)));
    (0..200).for_each(|n| _ = rig.waiting(user("b", n)));
    let held = Vec::from_iter((0..50).map(|n| rig.waiting(user("a", n))));
    let fresh = rig.waiting(user("a", 99));
    assert!(rig.at(999_000).served_at(fresh).unwrap() <= 55_000);
    assert_eq!(rig.served_at(held[49]), Some(349_000));
}

#[test]
fn a_costly_call_keeps_its_place_when_the_queue_is_built_anew() {
    let mut rig = fair("{ rate = '10/s', unit = 'tokens', kind = 'bucket' }", "");
    (0..500).for_each(|_| drop(rig.try_ask(of("b", 1))));
    let costly = rig.waiting(of("a", 10));
    for step in 1..10 {
        rig.at(step * 500);
        for control in [Control::Pause(None), Control::Resume] {
            rig.command(of("other", 1), control).unwrap();
        }
    }
    assert!(
        rig.served_at(costly).is_some_and(|ms| ms <= 2_500),
        "{:?}",
        rig.served_at(costly)
    );
}
