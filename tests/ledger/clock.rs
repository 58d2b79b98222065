//! A wall clock that is far wrong for a moment.

use crate::rig::*;

const DAY_MS: u64 = 86_400_000;
const YEAR: i64 = 365 * 86_400 * 1_000_000_000;

#[test]
fn a_calendar_serves_again_from_the_next_true_boundary() {
    for restarts in [false, true] {
        let mut rig = Rig::new(&api("{ rate = '3/day', kind = 'calendar' }"));
        rig.granted(call());
        rig.now.skew = YEAR;
        rig.at(1_000).burst(call(), 9);
        rig.now.skew = 0;
        assert_eq!(rig.at(2_000).denied_ms(call()), 3_598_000);
        for day in 0..3 {
            if restarts {
                rig.compact().crash();
            }
            assert_eq!(rig.at(3_600_000 + day * DAY_MS).burst(call(), 9), 3);
        }
    }
}

#[test]
fn each_step_of_a_second_or_more_is_one_warning() {
    let mut rig = Rig::new(&api("'9/s'"));
    for skew in [999_000_000, 0, YEAR, YEAR, 0] {
        rig.now.skew = skew;
        rig.granted(call());
    }
    let steps = rig
        .warnings
        .iter()
        .map(|text| text.split(';').next().unwrap());
    assert_eq!(
        Vec::from_iter(steps),
        [
            "the wall clock stepped forward by 365d",
            "the wall clock stepped back by 365d"
        ]
    );
}

#[test]
fn a_waiter_on_a_calendar_follows_a_step() {
    let mut rig = Rig::new(&api("{ rate = '1/hour', kind = 'calendar' }"));
    rig.granted(call());
    let waiter = rig.waiting(call().wait_s(9_999));
    rig.now.skew = 3_000 * 1_000_000_000;
    rig.commit();
    assert_eq!(rig.at(9_999_000).served_at(waiter), Some(600_000));
}

#[test]
fn usage_from_a_wrong_clock_does_not_follow_later_steps() {
    let mut rig = Rig::new(&api("{ rate = '3/day', kind = 'calendar' }"));
    rig.now.skew = YEAR;
    rig.burst(call(), 9);
    rig.now.skew = 0;
    assert_eq!(rig.burst(call(), 9), 0);
    rig.now.skew = YEAR / 365;
    assert_eq!(rig.burst(call(), 9), 3);
}

#[test]
fn grants_on_a_wrong_clock_count_in_the_true_day_of_the_last() {
    let midnight = 3_600_000;
    for restarts in [false, true] {
        let mut rig = Rig::new(&api("{ rate = '3/day', kind = 'calendar' }"));
        rig.now.skew = YEAR + YEAR / 730;
        rig.at(midnight - 2_000).granted(call());
        assert_eq!(rig.at(midnight + 2_000).burst(call(), 9), 2);
        rig.now.skew = 0;
        for (day, granted) in [(0, 0), (1, 3), (2, 3)] {
            if restarts {
                rig.compact().crash();
            }
            let morning = midnight + 4_000 + day * DAY_MS;
            assert_eq!(rig.at(morning).burst(call(), 9), granted, "day {day}");
        }
    }
}

#[test]
fn a_long_step_back_that_is_undone_forgets_nothing() {
    let mut rig = Rig::new(&api("{ rate = '3/day', kind = 'calendar' }"));
    rig.granted(call());
    rig.now.skew = -YEAR;
    rig.at(1_000).granted(call());
    rig.now.skew = 0;
    assert_eq!(rig.at(2_000).burst(call(), 9), 1);
}
