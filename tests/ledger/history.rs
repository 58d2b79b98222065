//! What is kept when the configuration changes, the clock steps or the journal is lost.

use crate::rig::*;

#[test]
fn history_follows_the_counter_and_not_its_name_or_place() {
    let mut rig = Rig::new(&api("{ name = 'a', rate = '5/min' }, '9/hour'"));
    rig.burst(call(), 3);
    rig.reload(&api("'7/hour', { name = 'b', rate = '4/min' }"));
    assert_eq!(rig.crash().used("api"), [3, 3]);
}

#[test]
fn a_new_window_is_backfilled_and_a_removed_one_is_kept() {
    let mut rig = Rig::new(&api("'5/min'"));
    rig.burst(call(), 5);
    rig.at(10_000).reload(&api("'6/hour'"));
    assert_eq!(rig.burst(call(), 5), 1);
    rig.reload("providers.other.limits = ['1/s']");
    rig.sweep();
    rig.compact().crash().at(20_000).reload(&api("'6/min'"));
    assert_eq!(rig.denied_ms(call()), 40_000);
}

#[test]
fn no_counter_is_missed_while_others_come_and_go_during_a_snapshot() {
    let limit = |window| api(&format!("{{ rate = '1/{window}', per = ['user'] }}"));
    let (mut rig, user) = (Rig::new(&limit("min")), |n: u64| {
        call().user(&n.to_string())
    });
    (0..600).for_each(|n| drop(rig.at(n * 100).granted(user(n))));
    rig.journal.clear();
    let (mut snapshot, mut next) = (rig.with(Ledger::begin_snapshot), 600);
    while !rig.with(|ledger, now| {
        ledger.continue_snapshot(&mut snapshot, Budget::of_log_entries(100), now)
    }) {
        rig.at(next * 100).granted(user(next));
        rig.sweep();
        next += 1;
    }
    rig.crash().reload(&limit("hour"));
    let granted: Vec<_> = (0..next).filter(|n| rig.burst(user(*n), 1) == 1).collect();
    assert_eq!(granted, Vec::from_iter(0..next - 600));
}

#[test]
fn a_step_back_reopens_no_full_period() {
    let mut rig = Rig::new(&api("{ rate = '2/hour', kind = 'calendar' }"));
    rig.burst(call(), 2);
    assert_eq!(rig.at(3_600_000).burst(call(), 9), 2);
    rig.now.skew = -((30 * MINUTE).as_nanos() as i64);
    rig.denied(call());
    rig.now.skew = 0;
    rig.denied(call());
}

#[test]
fn a_calendar_grant_within_its_margin_of_a_boundary_counts_on_both_sides() {
    let limits = "limits = [{ rate = '2/min', kind = 'calendar' }]";
    let mut rig = Rig::new(&format!("providers.api = {{ margin = '1s', {limits} }}"));
    rig.at(59_500).granted(call());
    assert_eq!(rig.at(60_000).burst(call(), 9), 1);
}

#[test]
fn after_a_loss_each_kind_counts_as_full_for_as_long_as_a_lost_grant_could_count() {
    for (limit, until_ms) in [
        ("{ rate = '5/min', per = ['user'] }", 70_000),
        ("{ rate = '1/s', kind = 'bucket', burst = 30 }", 40_000),
        ("{ rate = '5/hour', kind = 'calendar' }", 3_600_000),
        ("{ in_flight = 5, lease = '20s' }", 30_000),
    ] {
        let mut rig = Rig::new(&api(limit));
        rig.at(10_000).with(Ledger::assume_all_full);
        rig.sweep();
        rig.compact()
            .crash()
            .at(until_ms - 1)
            .denied(call().user("new"));
        rig.at(until_ms).granted(call().user("new"));
    }
}

#[test]
fn leases_keep_their_ends_through_snapshots_after_the_lease_is_shortened() {
    let mut rig = Rig::new(&api("{ in_flight = 300, lease = '1h' }"));
    assert_eq!(rig.burst(call(), 299), 299);
    rig.reload(&api("{ in_flight = 300, lease = '1s' }"));
    rig.granted(call());
    rig.compact().crash();
    assert_eq!(rig.used("api"), [300]);
    assert_eq!(rig.at(3_599_000).compact().crash().used("api"), [299]);
    assert_eq!(rig.at(3_600_000).burst(call(), 999), 300);
}

#[test]
fn a_removed_limit_and_one_in_force_both_fill_a_new_one() {
    let mut rig = Rig::new(&api("'100/day', '100/2s'"));
    rig.burst(call(), 10);
    rig.at(1).reload(&api("'100/2s'"));
    rig.at(3_000).burst(call(), 8);
    rig.reload(&api("'100/2s', '20/hour'"));
    assert_eq!(rig.used("api"), [8, 18]);
}

#[test]
fn a_limit_that_comes_back_counts_no_old_grant_twice_after_a_crash_in_its_backfill() {
    let [hourly, daily] =
        ["hour", "day"].map(|it| format!("{{ rate = '99/{it}', per = ['user'] }}"));
    let both = api(&format!("{hourly}, {daily}"));
    let mut rig = Rig::new(&both);
    rig.granted(call().user("first"));
    rig.reload(&api(&hourly));
    for ms in 1..=5 {
        (0..200).for_each(|user| _ = rig.at(ms).granted(call().user(&user.to_string())));
    }
    let mut reload = rig.begin_reload(&both);
    let stored = |rig: &Rig| rig.journal.concat().len();
    let before = stored(&rig);
    while stored(&rig) < before + 2_000 {
        assert!(!rig.with(|ledger, now| ledger.reload(&mut reload, TINY, now)));
    }
    rig.crash();
    for user in 0..200 {
        // The last charge that was copied may share its time with one that was not.
        let left = rig.at(7_200_000).burst(call().user(&user.to_string()), 99);
        assert!((93..=94).contains(&left), "{left}");
    }
}

#[test]
fn a_grant_made_during_a_backfill_has_no_lease_to_lose_on_a_limit_that_came_with_it() {
    let old = "{ rate = '9/hour', per = ['user'] }, { in_flight = 999, lease = '1h' }";
    let mut rig = Rig::new(&api(old));
    (0..200).for_each(|user| _ = rig.granted(call().user(&user.to_string())));
    let new = "{ rate = '9/day', per = ['user'] }, { in_flight = 9, lease = '1h', per = ['user'] }";
    let mut reload = rig.begin_reload(&api(&format!("{old}, {new}")));
    assert!(!rig.with(|ledger, now| ledger.reload(&mut reload, TINY, now)));
    let grant = rig.granted(call().user("meanwhile"));
    while !rig.with(|ledger, now| ledger.reload(&mut reload, TINY, now)) {}
    assert_eq!(rig.report(running(&grant)).lease, HOUR);
}
