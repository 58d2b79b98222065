//! Which limits a call meets, and with what amount.

use crate::rig::*;

const DAILY: &str = "{ name = 'own', rate = '10/day', per = ['user'], overrides = [
  { match = { plan = ['pro', 'team-*'] }, rate = '20/day' }, { match = { plan = '*' }, rate = '3/day' }] }";

fn ada() -> Call {
    call().user("ada")
}

#[test]
fn a_value_that_is_not_declared_is_refused() {
    let mut rig =
        Rig::new("providers.api = { labels = { plan = ['free', 'pro'] }, limits = ['9/s'] }");
    rig.granted(call().label("plan", "pro"));
    let error = rig.try_ask(call().label("plan", "Pro")).unwrap_err();
    assert!(
        matches!(error, CallError::Invalid(Invalid::UndeclaredValue { .. })),
        "{error}"
    );
    assert_eq!(rig.used("api"), [1]);
}

#[test]
fn all_values_of_a_match_share_its_counter() {
    let mut rig = Rig::new(&api(
        "{ rate = '2/min', match = { model = ['fast-*', 'mini'] } }",
    ));
    let granted =
        ["fast-1", "mini", "fast-2", "slow"].map(|it| rig.burst(call().label("model", it), 1));
    assert_eq!(granted, [1, 1, 0, 1]);
}

#[test]
fn a_change_of_plan_keeps_the_usage() {
    let mut rig = Rig::new(&api(DAILY));
    assert_eq!(rig.burst(ada(), 99), 10);
    assert_eq!(rig.crash().burst(ada().label("plan", "team-a"), 99), 10);
    assert_eq!(rig.burst(ada().label("plan", "free"), 99), 0);
    assert_eq!(rig.burst(call().user("bo").label("plan", "free"), 99), 3);
}

#[test]
fn a_set_amount_comes_before_a_header_and_that_before_an_override() {
    let mut rig = Rig::new(&api(
        &DAILY.replace("per =", "limit_header = 'limit', per =")
    ));
    let pro = || ada().label("plan", "pro");
    let amount = |rig: &mut Rig| {
        let limit = rig.status("api", &pro().labels).remove(0).limits.remove(0);
        (limit.capacity, limit.source)
    };
    let grant = rig.granted(pro());
    assert_eq!(amount(&mut rig), (20, AmountSource::Override));
    rig.report(responded(&grant, 200, &[("limit", "30")]));
    assert_eq!(amount(&mut rig), (30, AmountSource::Header));
    rig.command(ada(), set_limit("own", 5, None)).unwrap();
    assert_eq!(amount(&mut rig), (5, AmountSource::SetLimit));
    assert_eq!(rig.burst(pro(), 99), 4);
    rig.command(
        ada(),
        Control::ClearLimit {
            limit: "own".into(),
        },
    )
    .unwrap();
    assert_eq!(rig.burst(pro(), 99), 25);
}

#[test]
fn a_set_amount_outlives_its_counter_a_reset_and_a_snapshot() {
    let mut rig = Rig::new(&api(DAILY));
    rig.command(ada(), set_limit("own", 15, None)).unwrap();
    rig.granted(ada());
    rig.at(3 * 86_400_000).sweep();
    rig.control("api", Control::Reset);
    assert_eq!(rig.compact().crash().burst(ada(), 99), 15);
    assert_eq!(rig.burst(call().user("bo"), 99), 10);
}

#[test]
fn waiters_follow_an_amount_up_and_down_and_at_its_end() {
    let mut rig = Rig::new(&api(
        "{ name = 'own', rate = '100/min', unit = 'tokens', per = ['user'] }",
    ));
    let ask = |cost| ada().tokens(cost).wait_s(99);
    rig.granted(ask(100));
    let (small, large) = (rig.waiting(ask(10)), rig.waiting(ask(90)));
    rig.at(1_000)
        .command(ada(), set_limit("own", 110, None))
        .unwrap();
    assert_eq!(
        (rig.served_at(small), rig.served_at(large)),
        (Some(1_000), None)
    );

    rig.at(2_000)
        .command(ada(), set_limit("own", 50, Some(58 * SECOND)))
        .unwrap();
    assert!(matches!(
        rig.answers[&large],
        (2_000, Err(CallError::NeverFits { capacity: 50, .. }))
    ));
    let next = rig.waiting(ask(50));
    assert_eq!(rig.at(99_000).served_at(next), Some(60_000));
}

#[test]
fn a_bucket_refills_at_each_amount_for_as_long_as_it_was_in_force() {
    let mut rig = Rig::new(&api(
        "{ name = 'own', rate = '1/s', kind = 'bucket', burst = 100, per = ['user'] }",
    ));
    assert_eq!(rig.burst(ada(), 200), 100);
    rig.at(5_000)
        .command(ada(), set_limit("own", 4, Some(10 * SECOND)))
        .unwrap();
    assert_eq!(rig.at(20_000).crash().burst(ada(), 200), 5 + 40 + 5);
}

#[test]
fn a_bad_amount_changes_nothing() {
    let mut rig = Rig::new(&api(DAILY));
    let cases = [
        (ada(), set_limit("other", 5, None), "has no limit"),
        (ada(), set_limit("own", 0, None), "pause them"),
        (ada(), set_limit("own", u64::MAX, None), "must be from 1"),
        (call(), set_limit("own", 5, None), "\"user\""),
        (
            ada().label("usr", "bo"),
            set_limit("own", 5, None),
            "\"usr\"",
        ),
    ];
    for (like, control, cause) in cases {
        let error = rig.command(like, control).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
    assert_eq!(rig.burst(ada(), 99), 10);
}

#[test]
fn the_end_of_a_set_amount_scales_the_gap_that_is_running() {
    let mut rig = Rig::new(&api(
        "{ name = 'own', rate = '3600/hour', pace = true, per = ['user'] }",
    ));
    rig.command(ada(), set_limit("own", 1, Some(10 * SECOND)))
        .unwrap();
    rig.granted(ada());
    let next = rig.waiting(ada().wait_s(20));
    assert_eq!(rig.at(20_000).served_at(next), Some(10_997));
}

#[test]
fn a_snapshot_forgets_a_gap_that_ended_while_it_was_taken() {
    for steps_before_the_grant in 1..4 {
        let mut rig = Rig::new(&api(
            "{ name = 'own', rate = '1/hour', kind = 'bucket', pace = true }",
        ));
        rig.control("api", set_limit("own", 3_600_000, Some(SECOND)));
        rig.journal.clear();
        let mut snapshot = rig.at(900).with(Ledger::begin_snapshot);
        let mut step = |rig: &mut Rig| {
            rig.with(|ledger, now| ledger.continue_snapshot(&mut snapshot, TINY, now))
        };
        let mut is_done = (0..steps_before_the_grant).any(|_| step(&mut rig));
        rig.granted(call());
        rig.at(1_100);
        while !is_done {
            is_done = step(&mut rig);
        }
        rig.crash().granted(call());
    }
}

#[test]
fn the_refund_of_a_grant_from_before_a_reset_leaves_a_later_gap() {
    let mut rig = Rig::new(&api(
        "{ rate = '60/min', unit = 'tokens', pace = true, per = ['user'] }",
    ));
    let old = rig.granted(ada().tokens(30));
    rig.command(ada(), Control::Reset).unwrap();
    rig.at(1_000).granted(ada().tokens(30));
    rig.report(unused(&old));
    assert_eq!(rig.denied_ms(ada().tokens(30)), 30_000);
}
