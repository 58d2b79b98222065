//! Who goes first, and who holds up whom.

use crate::rig::*;

const TOKENS: &str = "{ rate = '100/10s', unit = 'tokens' }";
const POOL: &str = "
providers.a = { margin = '0s', limits = ['1/20s'] }
providers.b = { margin = '0s', limits = ['1/10s', { rate = '9/10s', unit = 'tokens' }] }
pools.both = { providers = ['a', 'b'], margin = '0s', limits = [{ rate = '2/min', per = ['user'] }] }";

#[test]
fn small_calls_cannot_starve_a_large_one() {
    let mut rig = Rig::new(&api(TOKENS));
    rig.granted(tokens(10));
    let large = rig.at(1_000).waiting(tokens(100).wait_s(60));
    let denial = rig.denied(tokens(1));
    assert_eq!(
        (denial.reason, denial.retry_after),
        (Reason::Queued, 19 * SECOND)
    );
    rig.granted(tokens(1).priority(1));
    assert_eq!(rig.at(60_000).served_at(large), Some(11_000));
}

#[test]
fn a_waiter_blocks_only_the_counters_that_it_is_short_of() {
    let mut rig = Rig::new(&api(&format!("'9/min', {TOKENS}")));
    rig.granted(tokens(50));
    rig.waiting(tokens(100).wait_s(60));
    rig.granted(tokens(0));
}

#[test]
fn a_stuck_user_holds_up_nobody_else() {
    let mut rig = Rig::new(&api("'2/10s', { rate = '1/min', per = ['user'] }"));
    rig.granted(call().user("stuck"));
    rig.granted(call().user("a"));
    let stuck = rig.waiting(call().user("stuck").wait_s(99));
    let others = ["b", "c"].map(|user| rig.waiting(call().user(user).wait_s(99)));
    rig.at(99_000);
    assert_eq!(others.map(|other| rig.served_at(other)), [Some(10_000); 2]);
    assert_eq!(rig.served_at(stuck), Some(60_000));
}

#[test]
fn a_paused_scope_holds_up_no_other() {
    let mut rig = Rig::new("providers.api = { pause_per = ['user'], limits = ['9/s'] }");
    let grant = rig.granted(call().user("a"));
    rig.report(responded(&grant, 429, &[("retry-after", "30")]));
    let paused = rig.waiting(call().user("a").wait_s(60));
    rig.granted(call().user("b"));
    assert_eq!(rig.at(60_000).served_at(paused), Some(30_000));
}

#[test]
fn a_cancelled_waiter_costs_nothing_and_frees_those_behind_it() {
    let mut rig = Rig::new(&api(TOKENS));
    rig.granted(tokens(50));
    let large = rig.waiting(tokens(100).wait_s(60));
    let small = rig.waiting(tokens(10).wait_s(60));
    assert!(rig.at(1_000).with(|ledger, now| ledger.cancel(large, now)));
    assert_eq!(rig.served_at(small), Some(1_000));
    assert_eq!((rig.used("api"), rig.answers.len()), (vec![60], 1));
}

#[test]
fn a_hopeless_wait_is_denied_at_once_and_any_other_at_its_end() {
    let mut rig = Rig::new(&api("'1/min'"));
    let grant = rig.granted(call());
    assert_eq!(rig.denied_ms(call().wait_s(59)), 60_000);
    let doomed = rig.waiting(call().wait_s(60));
    rig.at(1_000)
        .report(responded(&grant, 429, &[("retry-after", "90")]));
    assert!(matches!(
        rig.answers[&doomed],
        (1_000, Ok(Decision::Denied(_)))
    ));

    let mut rig = Rig::new(&api("{ in_flight = 1, lease = '1h' }"));
    rig.granted(call());
    let hopeful = rig.waiting(call().wait_s(5));
    rig.at(9_000);
    assert!(matches!(
        rig.answers[&hopeful],
        (5_000, Ok(Decision::Denied(_)))
    ));
}

#[test]
fn a_pool_takes_its_first_member_with_room_or_else_the_soonest() {
    let (mut rig, ask) = (Rig::new(POOL), |user| to("both").tokens(1).user(user));
    assert_eq!(rig.granted(ask("x")).provider, "a");
    assert_eq!(rig.granted(ask("x")).provider, "b");
    let denial = rig.denied(ask("y"));
    assert_eq!((&*denial.provider, denial.retry_after), ("b", 10 * SECOND));
    assert_eq!(rig.denied(ask("x")).provider, "both");
    let too_large_for_b = rig.waiting(ask("y").tokens(10).wait_s(60));
    let any = rig.waiting(ask("z").wait_s(60));
    rig.at(60_000);
    assert_eq!(rig.served_at(any), Some(10_000));
    assert_eq!(rig.served_at(too_large_for_b), Some(20_000));
}

#[test]
fn duplicates_of_a_waiting_call_share_one_grant() {
    let mut rig = Rig::new(&api("'2/10s'"));
    rig.burst(call(), 2);
    let twins = [(); 2].map(|()| rig.waiting(call().id("one").wait_s(60)));
    rig.at(10_000);
    assert_eq!(rig.served_at(twins[0]), Some(10_000));
    assert_eq!(rig.answers[&twins[0]], rig.answers[&twins[1]]);
    assert_eq!(rig.used("api"), [1]);
}

#[test]
fn a_denial_counts_the_waiters_ahead() {
    let limits = [
        "'1/s'",
        "'3/s'",
        "{ rate = '4/s', pace = true }",
        "{ rate = '2/s', kind = 'bucket', burst = 5 }",
        "{ rate = '7/min', kind = 'calendar' }",
    ];
    for limit in limits {
        let mut rig = Rig::new(&api(limit));
        rig.burst(call(), 9);
        (0..20).for_each(|_| _ = rig.waiting(call().wait_s(999)));
        let told = rig.at(100).denied_ms(call());
        let last = rig.waiting(call().wait_s(999));
        assert_eq!(
            rig.at(999_000).served_at(last),
            Some(100 + u64::from(told)),
            "{limit}"
        );
    }
}

#[test]
fn a_waiter_that_runs_out_of_time_is_told_of_the_queue_and_of_its_wait() {
    let mut rig = Rig::new(&api("'1/s'"));
    rig.granted(call());
    let first = rig.waiting(call().wait_s(99));
    (1..60).for_each(|_| _ = rig.waiting(call().wait_s(99)));
    let late = rig.waiting(call().wait_s(29));
    rig.at(30_000);
    let (Ok(Decision::Granted(grant)), Ok(Decision::Denied(denial))) =
        (&rig.answers[&first].1, &rig.answers[&late].1)
    else {
        panic!("{:?}", rig.answers);
    };
    assert_eq!((grant.waited, denial.waited), (SECOND, 29 * SECOND));
    assert_eq!(denial.retry_after, 32 * SECOND);
}

#[test]
fn a_denial_counts_no_waiter_of_a_lower_priority() {
    let mut rig = Rig::new(&api("'1/s'"));
    rig.granted(call());
    for priority in [-1, -1, -1, 0, 5] {
        rig.waiting(call().wait_s(99).priority(priority));
    }
    let told = [9, 5, 0, -1].map(|priority| rig.denied_ms(call().priority(priority)));
    assert_eq!(told, [1_000, 2_000, 3_000, 6_000]);
}
