//! `pace`, fractional rates and calendar periods.

use crate::rig::*;

const HOUR_MS: u64 = 3_600_000;
const DAY_MS: u64 = 24 * HOUR_MS;

fn served(rig: &mut Rig, call: &Call, count: usize, by_ms: u64) -> Vec<u64> {
    let tickets: Vec<_> = (0..count)
        .map(|_| rig.waiting(call.clone().wait_s(9_999)))
        .collect();
    rig.at(by_ms);
    tickets
        .iter()
        .map(|ticket| rig.served_at(*ticket).unwrap())
        .collect()
}

#[test]
fn a_paced_bucket_gives_its_whole_rate_with_no_margin_in_the_gaps() {
    let mut rig =
        Rig::new("providers.api.limits = [{ rate = '50/s', kind = 'bucket', pace = true }]");
    rig.granted(call());
    let times = served(&mut rig, &call(), 500, 20_000);
    assert_eq!(times, Vec::from_iter((1..=500).map(|n| n * 20)));
}

#[test]
fn a_gap_follows_the_cost_and_its_settlement_and_outlasts_a_restart() {
    let mut rig = Rig::new(&api(
        "{ rate = '1000 tokens/s', pace = true, refund = true }",
    ));
    let grant = rig.granted(tokens(400));
    assert_eq!(rig.crash().denied_ms(tokens(1)), 400);
    rig.report(spent(&grant, 100));
    assert_eq!(rig.compact().crash().denied_ms(tokens(1)), 100);
    let grant = rig.at(100).granted(tokens(10));
    rig.report(spent(&grant, 50));
    assert_eq!(rig.denied_ms(tokens(1)), 50);
    rig.granted(tokens(0));
}

#[test]
fn a_grant_that_is_a_little_late_does_not_put_off_the_next_and_idle_time_is_not_saved_up() {
    let mut rig = Rig::new(&api("{ rate = '600/min', pace = true }"));
    rig.granted(call());
    rig.at(103).granted(call());
    assert_eq!(rig.denied_ms(call()), 97);
    rig.at(5_000).granted(call());
    assert_eq!(rig.denied_ms(call()), 100);
}

#[test]
fn a_months_pace_fits_that_month() {
    let mut rig = Rig::new(&api(
        "{ rate = '28/month', kind = 'calendar', pace = true }",
    ));
    rig.at(20 * DAY_MS).granted(call());
    assert_eq!(u64::from(rig.denied_ms(call())), DAY_MS);
}

#[test]
fn with_adapt_waiters_leave_evenly_after_a_throttle() {
    let mut rig = Rig::new("providers.api = { adapt = true, limits = ['600/min'] }");
    let grant = rig.granted(call());
    rig.report(responded(&grant, 429, &[("retry-after", "2")]));
    let times = served(rig.compact().crash(), &call(), 30, 9_000);
    assert_eq!(times, Vec::from_iter((0..30).map(|n| 2_000 + n * 100)));
    assert_eq!(
        rig.status("api", &Labels::new())[0].adapted_rate.round(),
        10.0
    );
}

#[test]
fn a_learned_pace_is_for_its_scope_and_ends_with_a_reset_or_new_limits() {
    let config = |rate| {
        format!("providers.api = {{ adapt = true, pause_per = ['user'], limits = ['{rate}'] }}")
    };
    let mut rig = Rig::new(&config("600/min"));
    for round in 0..3 {
        let grant = rig.at(round * 9_000).granted(call().user("ada"));
        rig.report(responded(&grant, 429, &[]));
        rig.control("api", Control::Resume);
        rig.at(round * 9_000 + 1_000).crash();
        assert_eq!(
            ["ada", "bo"].map(|user| rig.burst(call().user(user), 5)),
            [1, 5]
        );
        assert_eq!(rig.denied(call().user("ada")).limit, "adapt");
        match round {
            0 => rig.control("api", Control::Reset),
            1 => rig.reload(&config("900/min")),
            _ => rig.at(2 * DAY_MS).sweep(),
        }
        assert_eq!(rig.crash().burst(call().user("ada"), 5), 5);
    }
}

#[test]
fn a_resume_ends_the_pause_that_a_pace_holds() {
    let mut rig = Rig::new("providers.api = { adapt = true, limits = ['600/min'] }");
    let grant = rig.granted(call());
    rig.report(responded(&grant, 429, &[("retry-after", "600")]));
    let waiter = rig.waiting(call().wait_s(999));
    rig.at(1_000).control("api", Control::Resume);
    assert_eq!(rig.served_at(waiter), Some(1_000));
    rig.at(1_100).crash().granted(call());
}

#[test]
fn a_pace_believes_no_wait_past_max_pause() {
    let mut rig = Rig::new("providers.api = { adapt = true, limits = [], max_pause = '16s' }");
    let grant = rig.granted(call());
    rig.report(responded(&grant, 429, &[]));
    for second in 1..=5 {
        let grant = rig.at(second * 1_000).granted(call());
        rig.report(responded(&grant, 200, &[]));
    }
    let grant = rig.granted(call());
    rig.report(responded(&grant, 429, &[("retry-after", "86400")]));
    let rate = rig.status("api", &Labels::new())[0].adapted_rate;
    assert!((0.5..1.0).contains(&rate), "{rate}");
}

#[test]
fn time_without_calls_between_two_throttles_is_no_time_without_room() {
    let mut rig = Rig::new("providers.api = { adapt = true, limits = ['600/min'] }");
    for hour in [0, 20] {
        let grant = rig.at(hour * HOUR_MS).granted(call());
        rig.report(responded(&grant, 429, &[]));
        assert_eq!(rig.denied_ms(call()) / 100, 1);
    }
}

#[test]
fn a_cost_above_the_capacity_holds_a_pace_no_longer_than_its_limit() {
    for keys in [
        "adapt = true, limits = ['1000 tokens/s']",
        "limits = [{ rate = '1000 tokens/s', pace = true }]",
    ] {
        let mut rig = Rig::new(&format!("providers.api = {{ {keys} }}"));
        let grant = rig.granted(tokens(1));
        rig.report(responded(&grant, 429, &[]));
        let grant = rig.at(2_000).granted(tokens(1));
        rig.report(spent(&grant, 10_000_000));
        rig.at(2_900).denied(tokens(1));
        rig.at(3_100).granted(tokens(1));
    }
}

#[test]
fn a_bucket_may_have_a_fractional_rate() {
    let mut rig = Rig::new(&api("{ rate = '0.0167/s', kind = 'bucket', burst = 20 }"));
    assert_eq!(rig.burst(call(), 99), 20);
    assert_eq!(served(&mut rig, &call(), 2, 200_000), [59_880, 119_760]);
}

#[test]
fn calendar_periods_end_where_their_schedule_says() {
    // The start is a Thursday, 15 January, at 23:00 UTC.
    for (keys, ends) in [
        ("rate = '1/15min'", [900_000, 1_800_000]),
        ("rate = '1/10s'", [10_000, 20_000]),
        (
            "rate = '1/6h', timezone = 'Asia/Kolkata'",
            [HOUR_MS * 3 / 2, HOUR_MS * 15 / 2],
        ),
        (
            "rate = '1/hour', starts = '2030-05-05 11:20'",
            [1_200_000, 4_800_000],
        ),
        (
            "rate = '1/day', starts = 2026-01-01T09:30:00",
            [HOUR_MS * 21 / 2, HOUR_MS * 69 / 2],
        ),
        (
            "rate = '1/week'",
            [HOUR_MS + 3 * DAY_MS, HOUR_MS + 10 * DAY_MS],
        ),
        (
            "rate = '1/week', starts = 2026-01-04",
            [HOUR_MS + 2 * DAY_MS, HOUR_MS + 9 * DAY_MS],
        ),
        (
            "rate = '1/month', starts = '2026-01-03'",
            [HOUR_MS + 18 * DAY_MS, HOUR_MS + 46 * DAY_MS],
        ),
        (
            "rate = '1/month', starts = '2025-12-31'",
            [HOUR_MS + 15 * DAY_MS, HOUR_MS + 43 * DAY_MS],
        ),
        // The second period has the day on which the clocks go forward.
        (
            "rate = '1/month', starts = '2026-01-10', timezone = 'America/New_York'",
            [6 * HOUR_MS + 25 * DAY_MS, 5 * HOUR_MS + 53 * DAY_MS],
        ),
    ] {
        let mut rig = Rig::new(&api(&format!("{{ kind = 'calendar', {keys} }}")));
        for end in ends {
            rig.granted(call());
            assert_eq!(
                rig.compact().crash().at(end - 1).denied_ms(call()),
                1,
                "{keys}"
            );
            rig.at(end);
        }
    }
}

#[test]
fn another_boundary_of_the_same_schedule_changes_nothing() {
    let starting = |date| {
        policy(&api(&format!(
            "{{ rate = '3/month', kind = 'calendar', starts = '{date}' }}"
        )))
    };
    assert_eq!(starting("2026-01-03"), starting("2027-06-03"));
}
