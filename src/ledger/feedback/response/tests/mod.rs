mod providers;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::Signal::{BackOff, Nothing, Success};
use super::*;

const MAX_PAUSE: Duration = Duration::from_secs(600);
/// 2026-03-03T09:30:00Z, a Tuesday.
const NOW: i64 = 1_772_530_200;

fn now() -> Timestamp {
    Timestamp::from_second(NOW).unwrap()
}

fn pause(millis: u64) -> Signal {
    Signal::Pause(Duration::from_millis(millis))
}

/// Headers are written `name: value`, with `|` between them.
fn response(status: u32, headers: &str) -> Response {
    let headers = headers.split('|').filter_map(|line| line.split_once(':'));
    let headers = headers.map(|(name, value)| (name.to_owned(), value.to_owned()));
    Response::new(status, headers.collect(), Duration::ZERO)
}

#[track_caller]
fn check(status: u32, headers: &str, expected: Signal) {
    let signal = response(status, headers).signal(now(), MAX_PAUSE);
    assert_eq!(signal, expected, "{status} {headers}");
}

#[test]
fn only_throttles_pause() {
    let spent = "x-ratelimit-remaining: 0 | x-ratelimit-reset: 9";
    check(0, "retry-after: 5", Nothing);
    check(101, "", Nothing);
    check(200, spent, Success);
    check(399, "retry-after: 5", Success);
    check(400, "retry-after: 5", pause(5000));
    check(403, spent, pause(9000));
    check(403, "x-ratelimit-remaining: 0", BackOff);
    check(
        403,
        "x-ratelimit-remaining: 1 | x-ratelimit-reset: 9",
        Nothing,
    );
    check(404, spent, Nothing);
    check(429, "", BackOff);
    check(503, "retry-after: 0", Nothing);
    check(503, "retry-after-ms: 70", pause(70));
}

#[test]
fn the_callers_wait_comes_first_needs_no_status_and_is_not_capped() {
    for status in [0, 200, 429] {
        let headers = [("retry-after-ms".into(), "5".into())].into();
        let response = Response::new(status, headers, Duration::from_secs(7200));
        assert_eq!(response.signal(now(), MAX_PAUSE), pause(7_200_000));
    }
}

#[test]
fn an_unusable_wait_gives_way_to_the_next() {
    for bad in [
        "0", "0.000", "-3", "-3s", "", ".", "inf", "1e3", "٣", "1,000",
    ] {
        check(
            429,
            &format!("retry-after-ms: {bad} | retry-after: 2"),
            pause(2000),
        );
        let rest =
            format!("retry-after: {bad} | ratelimit-remaining: 0 | ratelimit-reset-after: {bad}");
        check(429, &format!("{rest} | ratelimit-reset: 8"), pause(8000));
        check(429, &format!("{rest} | ratelimit-reset: {bad}"), BackOff);
    }
}

#[test]
fn a_spent_quota_pauses_until_its_own_reset_and_for_a_second_at_least() {
    for family in ["X-RateLimit", "X-Rate-Limit", "RateLimit"] {
        let spent = format!("{family}-Remaining: 0.0 | {family}-Reset: 30");
        check(429, &spent, pause(30_000));
        check(
            429,
            &format!("{spent} | {family}-Reset-After: 3.281"),
            pause(3281),
        );
        check(
            429,
            &format!("{spent} | {family}-Reset-After: 0.2"),
            pause(1000),
        );
    }
    check(
        429,
        "x-ratelimit-remaining: 0 | ratelimit-reset: 30",
        BackOff,
    );
}

#[test]
fn the_ietf_field_pauses_for_the_longest_spent_policy() {
    check(
        429,
        "ratelimit: reset=12,limit=9,remaining=0",
        pause(12_000),
    );
    check(429, "ratelimit: limit=9, remaining=2, reset=12", BackOff);
    check(
        403,
        "ratelimit: a;r=0;t=4, b; t=50; r=0, c;r=1;t=99",
        pause(50_000),
    );
    check(429, "ratelimit: a;r=0, b;r=3;t=99", BackOff);
    check(429, r#"ratelimit: "x\";r=0;t=80,";r=0;t=6"#, pause(6000));
}

#[test]
fn repeated_headers_give_the_stricter_value() {
    let date = "Tue, 03 Mar 2026 09:30:07 GMT";
    check(429, "retry-after: \t3 ,  5 , never", pause(5000));
    check(429, "Retry-After: 6 | retry-after: 2", pause(6000));
    check(429, &format!("retry-after: {date}, {date}"), pause(7000));
    check(
        429,
        "ratelimit-remaining: 0, 900 | ratelimit-reset: 2, 500",
        pause(2000),
    );
    check(
        429,
        "ratelimit-remaining: 0 | ratelimit-reset: 2, 500",
        pause(500_000),
    );
    assert_eq!(
        figures(&response(200, "Left: 12, 7"), "left", "", now()).count,
        None
    );
}

fn figures(response: &Response, remaining: &str, reset: &str, wall: Timestamp) -> Figures {
    let mapping = crate::config::HeaderMapping {
        remaining: Some(remaining.into()),
        reset: Some(reset.into()),
        ..Default::default()
    };
    response.figures(&mapping, wall, |_, _| ()).unwrap()
}

#[test]
fn a_remaining_is_a_count_or_nothing() {
    let left = |text| figures(&response(200, &format!("left: {text}")), "left", "", now()).count;
    assert_eq!(left("598.9"), Some(Count::Remaining(598)));
    assert_eq!(
        left("99999999999999999999999"),
        Some(Count::Remaining(u64::MAX))
    );
    assert_eq!(
        ["4/40", "4, 4", "4;w=60"].map(left),
        [Some(Count::Remaining(4)); 3]
    );
    assert_eq!(["-1", "", "1,000", "4/"].map(left), [None; 4]);
}

#[test]
fn a_reset_is_read_in_every_form_against_the_providers_date() {
    for (text, millis) in [
        ("0", Some(0)),
        ("4.001", Some(4001)),
        (".0000000000000000000000000000000000000000001", Some(1)),
        ("999999999", Some(999_999_999_000)),
        ("1000000000", Some(0)),
        ("1772530203.281", Some(3281)),
        ("1772530200450", Some(450)),
        ("1000000000000", Some(0)),
        ("6m0s", Some(360_000)),
        ("20ms", Some(20)),
        ("1h2m3.5s", Some(3_723_500)),
        ("250µs", Some(1)),
        ("2026-03-03T10:30:02.0001+01:00", Some(2001)),
        ("2026-03-03T09:29:00Z", Some(0)),
        ("Tue, 03 Mar 2026 09:31:00 GMT", Some(60_000)),
        ("Tuesday, 03-Mar-26 09:31:00 GMT", Some(60_000)),
        ("Tue Mar  3 09:31:00 2026", Some(60_000)),
        ("2026-03-03T09:31:00", None),
        ("-1", None),
        ("later", None),
    ] {
        let expected = millis.map(Duration::from_millis);
        for (date, wall) in [
            ("unreadable", now()),
            ("Tue, 03 Mar 2026 09:30:00 GMT", Timestamp::UNIX_EPOCH),
        ] {
            let response = response(200, &format!("reset: {text} | date: {date}"));
            assert_eq!(
                figures(&response, "", "reset", wall).reset,
                expected,
                "{text} at {date}"
            );
        }
    }
}

const NAMES: &str = "date|retry-after(-ms)?|ratelimit|(x-)?ratelimit-(remaining|reset|reset-after)";
const VALUES: &str = concat!(
    r#"0|\PC{0,12}|([0-9]{1,45}|[-.,;="\\ hms]|, |r=0|;t=|remaining=0|reset=){0,8}"#,
    "|-?[0-9]{4,6}-12-31T23:59:60[-+]2[0-9]:59|Fri, 31 Dec [0-9]{2,4} 23:59:59 (GMT|-2359)",
);

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1000,
        rng_seed: RngSeed::Fixed(429),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_429_pauses_for_whole_milliseconds_within_the_cap(
        headers in prop::collection::btree_map(NAMES, VALUES, 0..6),
        wall in prop::sample::select(vec![Timestamp::MIN, now(), Timestamp::MAX]),
    ) {
        match Response::new(429, headers, Duration::ZERO).signal(wall, MAX_PAUSE) {
            Signal::Pause(wait) => {
                prop_assert!(!wait.is_zero() && wait <= MAX_PAUSE);
                prop_assert_eq!(wait.subsec_nanos() % 1_000_000, 0);
            }
            other => prop_assert_eq!(other, BackOff),
        }
    }

    #[test]
    fn fractions_round_up_to_the_millisecond_exactly(millis in 1..599_999u64, tail in "0{0,30}[0-9]?") {
        let headers = format!("retry-after: {}.{:03}{tail}", millis / 1000, millis % 1000);
        check(429, &headers, pause(millis + u64::from(tail.contains(|digit| digit != '0'))));
    }
}
