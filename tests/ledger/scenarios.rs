//! Faults that users have met in other limiters, each with the right answer.

use crate::rig::*;

const TOKENS: &str = "{ rate = '1000/min', unit = 'tokens', refund = true }";

#[test]
fn a_window_slides_over_the_clock_s_boundary() {
    let mut rig = Rig::new(&api("'4/10s'"));
    assert_eq!(rig.at(9_900).burst(call(), 4), 4);
    assert_eq!(rig.at(10_100).denied_ms(call()), 9_800);
}

#[test]
fn the_wait_is_the_rest_of_the_window() {
    let mut rig = Rig::new(&api("'3/12s'"));
    assert_eq!(rig.burst(call(), 3), 3);
    assert_eq!(rig.at(4_000).denied_ms(call()), 8_000);
}

#[test]
fn a_grant_counts_for_its_margin_too() {
    let mut rig = Rig::new("providers.api = { margin = '200ms', limits = ['2/s'] }");
    assert_eq!(rig.burst(call(), 2), 2);
    assert_eq!(rig.at(1_000).denied_ms(call()), 200);
}

#[test]
fn a_short_limit_wastes_none_of_a_long_one() {
    let mut rig = Rig::new(&api("'300/min', '5/s'"));
    assert_eq!(rig.burst(call(), 20), 5);
    let later: usize = (1..600).map(|n| rig.at(n * 100).burst(call(), 20)).sum();
    assert_eq!(5 + later, 300);
}

#[test]
fn steps_of_the_wall_clock_open_no_window() {
    let mut rig = Rig::new(&api("'100/s'"));
    for second in 0..5 {
        let granted = (0..10).map(|tenth| {
            rig.now.skew = [0, 1, -1][tenth as usize % 3] * HOUR.as_nanos() as i64;
            rig.at(second * 1000 + tenth * 100).burst(call(), 200)
        });
        assert_eq!(granted.sum::<usize>(), 100);
    }
}

#[test]
fn a_crash_forgets_nothing() {
    let mut rig = Rig::new(&api("'6/hour'"));
    assert_eq!(rig.burst(call(), 6), 6);
    assert_eq!(
        rig.at(15_000).crash().at(20_000).denied_ms(call()),
        3_580_000
    );
}

#[test]
fn denials_cost_nothing() {
    let mut rig = Rig::new(&api("'1/s', '5/day'"));
    assert_eq!(rig.burst(call(), 50), 1);
    (1..=4).for_each(|second| drop(rig.at(second * 1000).granted(call())));
}

#[test]
fn parallel_costs_add_up() {
    assert_eq!(Rig::new(&api(TOKENS)).burst(tokens(400), 5), 2);
}

#[test]
fn a_report_without_a_cost_keeps_the_estimate() {
    let mut rig = Rig::new(&api(TOKENS));
    let grant = rig.granted(tokens(900));
    rig.at(2_000).report(done(&grant));
    assert_eq!(rig.at(3_000).denied_ms(tokens(500)), 57_000);
}

#[test]
fn a_cost_that_can_never_fit_does_not_wait() {
    let mut rig = Rig::new(&api("'9/min', { rate = '5000/min', unit = 'tokens' }"));
    let refused = rig.try_ask(tokens(20_000).wait_s(600));
    assert!(matches!(refused, Err(CallError::NeverFits { .. })));
    assert_eq!(rig.used("api"), [0, 0]);
}

#[test]
fn a_bucket_gives_its_burst_and_then_drips() {
    let mut rig = Rig::new(&api("{ rate = '2/s', kind = 'bucket', burst = 40 }"));
    assert_eq!(rig.burst(call(), 40), 40);
    assert_eq!(rig.denied_ms(call()), 500);
}

#[test]
fn a_day_ends_at_its_zone_s_midnight_whatever_its_length() {
    let limit = "{ rate = '50/day', kind = 'calendar', timezone = 'America/Los_Angeles' }";
    let mut rig = Rig::new(&api(limit));
    for (instant, hours) in [
        ("2026-01-15T23:00Z", 9),
        ("2026-03-08T08:00Z", 23),
        ("2026-11-01T07:00Z", 25),
    ] {
        let ms = instant.parse::<jiff::Timestamp>().unwrap().as_millisecond() as u64;
        assert_eq!(
            rig.at(ms - START.as_nanos() / 1_000_000).burst(call(), 51),
            50
        );
        assert_eq!(rig.denied_ms(call()), hours * 3_600_000);
    }
}

#[test]
fn waiters_are_served_in_order_and_on_time() {
    let mut rig = Rig::new(&api("'1/200ms'"));
    rig.granted(call().wait_s(60));
    let tickets: Vec<_> = (1..100).map(|_| rig.waiting(call().wait_s(60))).collect();
    rig.at(60_000);
    for (place, ticket) in (1..).zip(tickets) {
        assert_eq!(rig.served_at(ticket), Some(place * 200));
    }
}

#[test]
fn a_higher_priority_takes_the_next_free_slot() {
    let mut rig = Rig::new(&api("'60/min'"));
    (0..60).for_each(|second| drop(rig.at(second * 1000).granted(call())));
    let crowd: Vec<_> = (0..500).map(|_| rig.waiting(call().wait_s(900))).collect();
    let urgent = rig.waiting(call().wait_s(900).priority(1));
    rig.at(61_000);
    assert_eq!(rig.served_at(urgent), Some(60_000));
    assert_eq!(rig.served_at(crowd[0]), Some(61_000));
}

#[test]
fn dead_holders_lose_their_slots_once() {
    let mut rig = Rig::new(&api("{ in_flight = 2, lease = '30s' }"));
    let holders = [rig.granted(call()), rig.granted(call())];
    for second in 1..30 {
        assert!(rig.at(second * 1000).denied_ms(call()) <= 1000);
    }
    assert_eq!(rig.at(30_000).burst(call(), 3), 2);
    for holder in holders.iter().chain(&holders) {
        assert_eq!(rig.report(running(holder)).lease, Duration::ZERO);
        rig.report(done(holder));
    }
    rig.denied(call());
}

#[test]
fn others_use_of_the_account_counts_until_its_reset() {
    let limit = "{ rate = '100/min', remaining_header = 'X-Left', reset_header = 'X-Reset' }";
    let mut rig = Rig::new(&api(limit));
    rig.burst(call(), 9);
    let last = rig.granted(call());
    rig.at(5_000)
        .report(responded(&last, 200, &[("x-left", "3"), ("x-reset", "40")]));
    assert_eq!(rig.burst(call(), 10), 3);
    assert_eq!(rig.at(44_999).denied_ms(call()), 1);
    assert_eq!(rig.at(45_000).burst(call(), 100), 87);
}

#[test]
fn ten_throttles_of_calls_in_flight_are_one_pause() {
    let mut rig = Rig::new(&api("'100/min'"));
    for grant in (0..10).map(|_| rig.granted(call())).collect::<Vec<_>>() {
        assert_eq!(rig.report(responded(&grant, 429, &[])).paused, SECOND);
    }
    assert_eq!(rig.denied_ms(call()), 1_000);
}

#[test]
fn a_reload_keeps_the_history() {
    for (limit, at_once, at_60) in [("'10/min'", 0, 10), ("'12/min'", 2, 10), ("'4/min'", 0, 4)] {
        let mut rig = Rig::new(&api("'10/min'"));
        rig.burst(call(), 10);
        rig.at(5_000).reload(&api(limit));
        assert_eq!(rig.burst(call(), 20), at_once);
        assert_eq!(rig.at(59_999).burst(call(), 20), 0);
        assert_eq!(rig.at(60_000).burst(call(), 20), at_60);
    }
}

#[test]
fn a_month_s_wait_saturates() {
    let mut rig = Rig::new(&api("{ rate = '1/month', kind = 'calendar' }"));
    let second_of_february = 18 * 24 * 3_600_000;
    rig.at(second_of_february).granted(call());
    assert_eq!(rig.denied_ms(call()), i32::MAX as u32);
}

#[test]
fn a_bucket_refunds_nothing_that_refill_has_paid() {
    let limit = "{ rate = '30000/min', unit = 'tokens', kind = 'bucket', refund = true }";
    let mut rig = Rig::new(&api(limit));
    let first = rig.granted(tokens(30_000));
    rig.at(60_000).granted(tokens(30_000));
    rig.at(61_000).report(spent(&first, 1_000));
    assert_eq!(rig.used("api"), [29_500]);
}

#[test]
fn a_refund_serves_a_waiter_at_once() {
    let mut rig = Rig::new(&api(TOKENS));
    let first = rig.granted(tokens(900));
    let waiter = rig.at(1_000).waiting(tokens(500).wait_s(10));
    rig.at(2_000).report(spent(&first, 100));
    assert_eq!(rig.served_at(waiter), Some(2_000));
}
