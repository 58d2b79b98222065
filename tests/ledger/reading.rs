//! Reading a provider's responses: mapped headers, rules, and spent credit.

use crate::rig::*;

fn left(rig: &mut Rig) -> u64 {
    let limit = rig.status("api", &Labels::new()).remove(0).limits.remove(0);
    limit.capacity.saturating_sub(limit.used)
}

fn respond(rig: &mut Rig, status: u32, headers: &[(&str, &str)]) -> Reported {
    let grant = rig.granted(call());
    rig.report(responded(&grant, status, headers))
}

fn with_body(grant: &Grant, status: u32, headers: &[(&str, &str)], body: &str) -> Report {
    let report = responded(grant, status, headers);
    Report {
        response: report.response.with_body(body.into()),
        ..report
    }
}

#[test]
fn our_own_calls_that_overtook_are_not_someone_elses() {
    for kind in ["sliding", "bucket", "calendar"] {
        for step_ms in [0, 1] {
            let mut rig = Rig::new(&api(&format!(
                "{{ rate = '10/min', kind = '{kind}', remaining_header = 'left' }}"
            )));
            let grants = [0, 1, 2, 3, 4].map(|n| rig.at(n * step_ms).granted(call()));
            for (grant, left) in grants.iter().zip(["5", "6", "7", "8", "9"]) {
                rig.report(responded(grant, 200, &[("left", left)]));
            }
            assert_eq!(rig.burst(call(), 9), 5, "{kind}");
        }
    }
}

#[test]
fn the_providers_figure_includes_the_real_cost() {
    for (kind, real) in [
        ("bucket", 50),
        ("sliding", 50),
        ("calendar", 50),
        ("bucket", 700),
        ("sliding", 700),
    ] {
        let limit = format!(
            "{{ name = 'n', rate = '1000 tokens/min', kind = '{kind}', refund = true, remaining_header = 'left' }}"
        );
        for is_in_body in [false, true] {
            let mut rig = Rig::new(&api(&limit));
            let grant = rig.granted(tokens(500));
            let mut report = spent(&grant, real);
            match is_in_body {
                true => report.remaining.extend([("n".into(), 200)]),
                false => report.response = responded(&grant, 200, &[("left", "200")]).response,
            }
            for _ in 0..2 {
                rig.report(report.clone());
                assert_eq!(left(rig.crash()), 200, "{kind} {real}");
            }
        }
    }
}

#[test]
fn an_unknown_limit_in_remaining_is_an_error_that_loses_nothing() {
    let mut rig = Rig::new(&api("{ in_flight = 1 }"));
    let report = Report {
        remaining: [("pints".into(), 1)].into(),
        ..done(&rig.granted(call()))
    };
    let error = rig
        .with(|ledger, now| ledger.report(&report, now))
        .unwrap_err();
    assert!(error.to_string().contains("\"pints\""), "{error}");
    rig.granted(call());
}

#[test]
fn a_list_needs_a_position() {
    let limit = |more| {
        api(&format!(
            "{{ rate = '2000/month', kind = 'calendar', remaining_header = 'left'{more} }}"
        ))
    };
    let mut rig = Rig::new(&limit(""));
    (0..2).for_each(|_| _ = respond(&mut rig, 200, &[("left", "0, 1500")]));
    assert_eq!(left(&mut rig), 1_998);
    let [warning] = &rig.warnings[..] else {
        panic!("{:?}", rig.warnings)
    };
    assert!(
        warning.ends_with("header left, \"0, 1500\"; for a list, set header_position"),
        "{warning}"
    );

    let mut rig = Rig::new(&limit(", reset_header = 'reset', header_position = 2"));
    respond(&mut rig, 200, &[("left", "0, 1500"), ("reset", "1, 500")]);
    assert_eq!(
        (left(rig.at(499_999)), left(rig.at(500_000))),
        (1_500, 1_999)
    );
}

#[test]
fn a_figure_about_another_quota_is_passed_over_or_lifted_by_a_later_call() {
    let mut rig = Rig::new(&api(
        "{ rate = '5000/hour', remaining_header = 'left', header_match = { Resource = 'core' } }",
    ));
    respond(&mut rig, 200, &[("left", "29"), ("resource", "search")]);
    assert_eq!(left(&mut rig), 4_999);

    for kind in ["sliding", "calendar", "bucket"] {
        let mut rig = Rig::new(&api(&format!(
            "{{ rate = '5000/day', kind = '{kind}', remaining_header = 'left' }}"
        )));
        let earlier = rig.granted(call());
        respond(rig.at(1), 200, &[("left", "29")]);
        rig.report(responded(&earlier, 200, &[("left", "4999")]));
        assert_eq!(left(&mut rig), 29, "{kind}");
        respond(rig.at(2), 200, &[("left", "4990")]);
        assert_eq!(left(rig.crash()), 4_990, "{kind}");
        assert!(rig.entries.format() <= 1);
    }
}

#[test]
fn our_own_grants_are_never_lifted() {
    for kind in ["sliding", "calendar", "bucket"] {
        let mut rig = Rig::new(&api(&format!(
            "{{ rate = '100/day', kind = '{kind}', remaining_header = 'left' }}"
        )));
        rig.burst(call(), 10);
        respond(rig.at(1), 200, &[("left", "50")]);
        respond(rig.at(2), 200, &[("left", "100")]);
        assert_eq!(left(&mut rig), 88, "{kind}");
    }
}

#[test]
fn a_header_may_count_up() {
    for text in ["38", "38/40", "api-usage=38/40; other=1/9"] {
        let mut rig = Rig::new(&api(
            "{ rate = '2/s', kind = 'bucket', burst = 40, used_header = 'used' }",
        ));
        respond(&mut rig, 200, &[("used", text)]);
        assert_eq!(rig.burst(call(), 99), 2, "{text}");
    }
}

#[test]
fn a_count_above_the_capacity_is_no_debt() {
    let mut rig = Rig::new(&api(
        "{ rate = '2/s', kind = 'bucket', burst = 40, used_header = 'used' }",
    ));
    respond(&mut rig, 200, &[("used", "1000000")]);
    assert_eq!(rig.denied_ms(call()), 500);
}

#[test]
fn a_throttle_with_nothing_left_holds_the_limit_for_its_own_wait_and_a_cap_is_logged() {
    let headers = [("left", "0"), ("retry-after", "7200")];
    for (limit, held_ms) in [
        (
            "{ rate = '5000/day', remaining_header = 'left' }",
            7_200_000,
        ),
        ("'5000/day'", 600_000),
    ] {
        let mut rig = Rig::new(&api(limit));
        respond(&mut rig, 429, &headers);
        assert_eq!(rig.denied_ms(call()), held_ms);
        assert_eq!(
            rig.warnings,
            ["\"api\" asked for a pause of 2h, which max_pause has cut to 10min"]
        );
    }
}

#[test]
fn of_the_server_errors_only_503_and_529_throttle() {
    for status in 500..530 {
        let paused = respond(&mut Rig::new(&api("")), status, &[("retry-after", "120")]).paused;
        assert_eq!(
            paused.as_secs(),
            if [503, 529].contains(&status) { 120 } else { 0 },
            "{status}"
        );
    }
}

const RULES: &str = "[providers.api]
    margin = '0s'
    pause_per = ['user', 'model']
    limits = [{ name = 'day', rate = '99/day', kind = 'calendar' }, { rate = '99 tokens/min', refund = true }]
    responses = [
      { status = 403, body = 'secondary rate limit', pause = '60s' },
      { status = 402, out_of_credit = true },
      { status = 429, body = 'PerDay', exhausts = 'day' },
      { status = 429, body = 'lock_timeout', ignore = true },
      { status = '5xx', pause = '5s', refund = true },
    ]";

fn of(user: &str, model: &str) -> Call {
    let mut call = tokens(9).user(user);
    call.labels.insert("model".into(), model.into());
    call
}

#[test]
fn the_first_rule_that_matches_says_what_a_response_means() {
    let (wait, far) = ([("retry-after", "39")], "é".repeat(4_096) + "lock_timeout");
    for (status, headers, body, held_s, tokens_used) in [
        (
            403,
            &[][..],
            "You have exceeded a Secondary Rate Limit",
            60,
            9,
        ),
        (403, &wait, "secondary rate limit", 39, 9),
        (403, &[], "forbidden", 0, 9),
        (429, &wait, "quotaId: RequestsPerDay", 3_600, 9),
        (429, &wait, "lock_timeout", 0, 9),
        (429, &wait, &far, 39, 9),
        (429, &[], r#"{"retryDelay": "12s"}"#, 12, 9),
        (502, &[], "", 5, 0),
    ] {
        let mut rig = Rig::new(RULES);
        let grant = rig.granted(of("ada", "m"));
        rig.report(with_body(&grant, status, headers, body));
        assert_eq!(rig.crash().used("api")[1], tokens_used, "{status} {body}");
        match held_s {
            0 => drop(rig.granted(of("ada", "m"))),
            _ => assert_eq!(
                rig.denied_ms(of("ada", "m")),
                held_s * 1_000,
                "{status} {body}"
            ),
        }
        assert!(!String::from_utf8_lossy(&rig.journal.concat()).contains("secondary"));
    }
}

#[test]
fn without_credit_calls_are_denied_at_once_but_for_a_probe_each_minute() {
    let mut rig = Rig::new(RULES);
    let [refused, in_flight] = [(); 2].map(|()| rig.granted(of("ada", "m")));
    rig.control("api", Control::Pause(Some(SECOND)));
    let waiter = rig.waiting(of("ada", "n").wait_s(999));
    rig.report(responded(&refused, 402, &[]));
    assert!(
        matches!(&rig.answers[&waiter], (0, Ok(Decision::Denied(it))) if it.reason == Reason::OutOfCredit)
    );
    assert!(rig.warnings[0].starts_with("\"api\" is out of credit"));
    rig.report(responded(&in_flight, 200, &[]));
    rig.at(1_000).compact().crash().granted(of("bo", "m"));
    assert_eq!(rig.denied_ms(of("ada", "n").wait_s(999)), 59_000);

    let probe = rig.at(60_000).granted(of("ada", "n"));
    rig.report(responded(&probe, 402, &[]));
    assert_eq!(rig.crash().denied_ms(of("ada", "m")), 60_000);
    let probe = rig.at(120_000).granted(of("ada", "m"));
    rig.report(responded(&probe, 200, &[]));
    rig.report(responded(&refused, 402, &[]));
    assert_eq!(rig.crash().burst(of("ada", "m"), 3), 3);

    let grant = rig.granted(of("ada", "m"));
    rig.report(responded(&grant, 402, &[]));
    assert!(rig.status("api", &of("ada", "x").labels)[0].is_out_of_credit);
    rig.control("api", Control::Resume);
    rig.granted(of("ada", "m"));
}

#[test]
fn a_repeated_throttle_changes_nothing() {
    for (adapt, headers) in [
        (false, &[("retry-after", "2")][..]),
        (false, &[]),
        (true, &[("retry-after", "2")]),
    ] {
        for in_progress in [false, true] {
            let mut rig = Rig::new(&format!(
                "providers.api = {{ adapt = {adapt}, limits = ['99/s'] }}"
            ));
            let report = Report {
                in_progress,
                ..responded(&rig.granted(call()), 429, headers)
            };
            assert!(rig.report(report.clone()).paused >= SECOND);
            assert_eq!(rig.at(2_500).crash().report(report).paused, Duration::ZERO);
            rig.granted(call());
        }
    }
}

#[test]
fn a_throttle_that_is_reported_after_the_cost_still_pauses() {
    let mut rig = Rig::new(&api("'99/s'"));
    let grant = rig.granted(call());
    rig.report(done(&grant));
    assert_eq!(rig.report(responded(&grant, 429, &[])).paused, SECOND);
}

#[test]
fn a_debt_holds_calls_that_estimate_nothing_and_a_full_limit_does_not() {
    let mut rig = Rig::new(&api("'1000 tokens/min'"));
    let grant = rig.granted(tokens(1_000));
    let waiter = rig.waiting(tokens(1).wait_s(99));
    rig.granted(tokens(0));
    rig.at(1_000).report(spent(&grant, 11_000));
    assert_eq!(rig.denied_ms(tokens(0)), 60_000);
    let free = rig.waiting(tokens(0).wait_s(99));
    rig.at(99_000);
    assert_eq!(
        [waiter, free].map(|it| rig.served_at(it)),
        [Some(61_000); 2]
    );
}

#[test]
fn a_report_that_is_too_late_to_settle_is_told_so() {
    let mut rig = Rig::new(&api("'1000 tokens/hour'"));
    let [early, late] = [(); 2].map(|()| rig.granted(tokens(1)));
    (0..2).for_each(|_| assert!(!rig.report(spent(&early, 2)).is_too_late));
    assert!(rig.at(605_000).report(spent(&late, 900)).is_too_late);
    assert_eq!(rig.used("api"), [3]);
    assert_eq!(rig.status("api", &Labels::new())[0].tally.late_reports, 1);
}

#[test]
fn a_limit_header_sets_its_own_counters_amount_until_it_is_unmapped() {
    let limit = |more| api(&format!("{{ rate = '5/min', per = ['user']{more} }}"));
    let mut rig = Rig::new(&limit(", limit_header = 'limit'"));
    let [older, newer] = [(); 2].map(|()| rig.granted(call().user("ada")));
    let waiter = (0..3)
        .map(|_| rig.granted(call().user("ada")))
        .last()
        .map(|_| rig.waiting(call().user("ada").wait_s(99)));
    rig.report(responded(&newer, 200, &[("limit", "25")]));
    rig.report(responded(&older, 200, &[("limit", "5")]));
    assert_eq!(rig.served_at(waiter.unwrap()), Some(0));
    assert_eq!(
        ["ada", "bo"].map(|user| rig.crash().burst(call().user(user), 99)),
        [19, 5]
    );

    rig.at(3_600_000).sweep();
    let grant = rig.compact().crash().granted(call().user("ada"));
    assert_eq!(rig.burst(call().user("ada"), 9), 9);
    rig.report(responded(&grant, 200, &[("limit", "2")]));
    assert_eq!(rig.at(7_200_000).burst(call().user("ada"), 9), 2);
    rig.reload(&limit(""));
    assert_eq!(rig.burst(call().user("ada"), 9), 3);
}

#[test]
fn a_buckets_rate_follows_its_stated_size_through_snapshots_and_reloads() {
    let limit = |rate| {
        api(&format!(
            "{{ rate = '{rate}/s', kind = 'bucket', burst = 40, limit_header = 'used' }}"
        ))
    };
    let mut rig = Rig::new(&limit(2));
    let grant = rig.granted(call());
    rig.burst(call(), 99);
    rig.at(1_000)
        .report(responded(&grant, 200, &[("used", "1/400")]));
    assert_eq!(left(&mut rig), 362);
    assert_eq!(left(rig.at(2_000).compact().crash()), 382);
    rig.reload(&limit(1));
    assert_eq!(left(rig.at(2_500).crash()), 392);
}

#[test]
fn without_an_amount_calls_go_one_at_a_time_until_a_response() {
    let mut rig = Rig::new(&api("{ rate = '?/min', limit_header = 'limit' }"));
    rig.granted(call());
    assert_eq!(
        rig.compact().crash().denied(call()).reason,
        Reason::InFlight
    );
    let failed = rig.at(60_000).granted(call());
    let waiter = rig.waiting(call().wait_s(9));
    rig.report(responded(&failed, 500, &[]));
    let Ok(Decision::Granted(grant)) = rig.answers[&waiter].1.clone() else {
        panic!()
    };
    rig.denied(call());
    rig.report(responded(&grant, 200, &[("limit", "10")]));
    assert_eq!(rig.burst(call(), 99), 8);

    rig.control("api", Control::Reset);
    respond(&mut rig, 200, &[]);
    assert_eq!(rig.burst(call(), 99), 99);
    assert!(rig.warnings[0].contains("its amount stays unknown"));
    assert_eq!(
        rig.status("api", &Labels::new())[0].limits[0].source,
        AmountSource::Unknown
    );
}

#[test]
fn journals_need_format_2_only_for_the_keys_that_format_1_cannot_hold() {
    for (limit, format) in [
        ("rate = '0.5/s', kind = 'bucket', used_header = 'used'", 1),
        (
            "rate = '1/month', kind = 'calendar', starts = '2026-01-01'",
            1,
        ),
        (
            "rate = '1/month', kind = 'calendar', starts = '2026-01-02'",
            2,
        ),
        ("rate = '1/week', kind = 'calendar'", 2),
        ("rate = '1/s', pace = true", 2),
        ("rate = '1/s', limit_header = 'limit'", 2),
    ] {
        assert_eq!(
            Rig::new(&api(&format!("{{ {limit} }}"))).entries.format(),
            format,
            "{limit}"
        );
    }
}
