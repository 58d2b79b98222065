use jiff::tz::TimeZone;

use super::*;

#[test]
fn each_kind_has_its_defaults() {
    let window = ms(1_000);
    let (timezone, offset) = (TimeZone::UTC, ms(0));
    let calendar = |period| {
        Kind::Calendar(Schedule {
            period,
            timezone: timezone.clone(),
            offset,
        })
    };
    for (text, kind) in [
        ("{ rate = '2/s' }", Kind::Sliding { window }),
        (
            "{ rate = '2/s', kind = 'Bucket' }",
            Kind::Bucket { window, burst: 2 },
        ),
        (
            "{ rate = '2/s', kind = 'bucket', burst = 1_000 }",
            Kind::Bucket {
                window,
                burst: 1_000,
            },
        ),
        (
            "{ rate = '2/s', kind = 'bucket', burst = '4k' }",
            Kind::Bucket {
                window,
                burst: 4_000,
            },
        ),
        (
            "{ rate = '2/month', kind = 'calendar' }",
            calendar(Period::Month),
        ),
        (
            "{ rate = '2/60s', kind = 'calendar' }",
            calendar(Period::Every(ms(60_000))),
        ),
        ("{ in_flight = 2 }", Kind::InFlight { lease: ms(60_000) }),
        (
            "{ in_flight = 2, lease = '2min' }",
            Kind::InFlight { lease: ms(120_000) },
        ),
    ] {
        let limit = limit(text);
        assert_eq!(
            (limit.kind, limit.amount, &*limit.unit, limit.refund),
            (kind, 2, REQUESTS, false)
        );
    }
}

#[test]
fn a_time_zone_keeps_its_iana_name_in_any_letter_case() {
    let text = "{ rate = '2/day', kind = 'calendar', timezone = 'america/los_angeles' }";
    let Kind::Calendar(Schedule { timezone, .. }) = limit(text).kind else {
        panic!("not a calendar limit");
    };
    assert_eq!(timezone.iana_name(), Some("America/Los_Angeles"));
}

#[test]
fn the_default_margin_is_a_hundredth_of_the_window_within_bounds() {
    let limits = limits(
        "'1/s', '1/7550ms', '1/min', '1/day', { rate = '1/month', kind = 'calendar' }, { in_flight = 1 }",
    );
    let margins: Vec<_> = limits.iter().map(|limit| limit.margin).collect();
    assert_eq!(margins, [50, 76, 600, 1_000, 1_000, 0].map(ms));
}

#[test]
fn a_set_margin_covers_the_rates_of_its_own_account_only() {
    let policy = load(
        "[providers.p]\nmargin = '3s'\nlimits = ['1/s', { in_flight = 1 }]\n\
         [pools.q]\nproviders = ['p']\nmargin = 0\nlimits = ['1/s']",
    )
    .unwrap();
    let margin = |name: &str, index: usize| policy.accounts[name].limits[index].margin;
    assert_eq!(
        [margin("p", 0), margin("p", 1), margin("q", 0)],
        [3_000, 0, 0].map(ms)
    );
}

#[test]
fn labels_are_sorted_match_values_are_text_and_headers_are_lower_case() {
    let limit = limit(
        "{ rate = '1/s', per = ['user', 'ip', 'user'], match = { a = 4.10, b = true, c = 7, d = 'Pro' }, \
         remaining_header = 'X-RateLimit-Remaining', reset_header = 'X-RateLimit-Reset' }",
    );
    assert_eq!(limit.per, ["ip", "user"]);
    assert_eq!(
        Vec::from_iter(limit.matches.values().flat_map(Values::iter)),
        ["4.10", "true", "7", "Pro"]
    );
    let headers = limit.headers.unwrap();
    assert_eq!(headers.remaining.unwrap(), "x-ratelimit-remaining");
    assert_eq!(headers.reset.unwrap(), "x-ratelimit-reset");
}

#[test]
fn default_names_say_what_is_counted_and_give_way_to_chosen_ones() {
    let limits = limits(
        "'5 per 60 s', '150/10s', '9/90s', '9/24h', { rate = '30k/min', unit = 'tokens' }, \
         { rate = '3/min', per = 'ip', match = { plan = 'free' } }, { in_flight = 8 }, \
         { rate = '9/month', kind = 'calendar' }, '1/s', '1/s', { name = '1/s', rate = '2/s' }",
    );
    assert_eq!(
        names(&limits),
        [
            "5/min",
            "150/10s",
            "9/90s",
            "9/day",
            "30000 tokens/min",
            "3/min per ip for plan=free",
            "8 in flight",
            "9/month",
            "1/s (2)",
            "1/s (3)",
            "1/s"
        ]
    );
}

#[test]
fn long_default_names_stay_unique_and_within_the_cap() {
    let one = format!(
        "{{ rate = '1/s', match = {{ a = '{}' }} }},",
        "é".repeat(128)
    );
    let limits = limits(&one.repeat(MAX_LIMITS));
    let distinct = std::collections::BTreeSet::from_iter(names(&limits));
    assert_eq!(distinct.len(), MAX_LIMITS);
    assert!(distinct.iter().all(|name| name.len() <= MAX_NAME_BYTES));
}

#[test]
fn a_bad_or_idle_key_is_refused() {
    for (keys, says) in [
        ("dry_run = true", "; it takes "),
        ("rtae = '1/s'", "did you mean \"rate\"?"),
        ("name = 'x'", "no rate or in_flight"),
        ("rate = ['1/s']", "single value"),
        ("rate = '1/s', margin = '1s'", "on the provider or pool"),
        ("rate = '1/s', kind = 'fixed'", "unknown kind"),
        (
            "rate = '1/s', burst = 5",
            "burst does nothing on a sliding limit",
        ),
        ("rate = '1/s', kind = 'bucket', burst = 0", "at least 1"),
        (
            "rate = '1/s', kind = 'bucket', timezone = 'UTC'",
            "timezone does nothing",
        ),
        ("rate = '1/month', kind = 'bucket'", "no fixed length"),
        ("rate = '1/7h', kind = 'calendar'", "cannot reset every 7h"),
        (
            "rate = '1/day', kind = 'calendar', timezone = 'Los Angeles'",
            "use an IANA name",
        ),
        (
            "rate = '1/day', kind = 'calendar', timezone = 'Etc/Unknown'",
            "unknown time zone",
        ),
        ("rate = '1/s', lease = '1s'", "lease does nothing"),
        ("rate = '1/s', refund = 'yes'", "true or false"),
        ("rate = '1/s', unit = ''", "empty"),
        ("rate = '1/s', per = ['']", "empty"),
        ("rate = '1/s', match = { plan = '' }", "empty"),
        (
            "rate = '1/s', match = { plan = ['a', ['b']] }",
            "single value",
        ),
        ("rate = '1/s', match = 'plan=free'", "match = {"),
        (
            "rate = '1/s', reset_header = 'a'",
            "without remaining_header",
        ),
        (
            "rate = '1/s', remaining_header = 'a: 5'",
            "not a header name",
        ),
        (
            "rate = '1/s', kind = 'bucket', remaining_header = 'a', reset_header = 'b'",
            "on a bucket",
        ),
        (
            "in_flight = 1, rate = '1/s'",
            "rate does nothing beside in_flight",
        ),
        ("in_flight = 1, refund = false", "refund does nothing"),
        ("in_flight = 0", "at least 1"),
        ("in_flight = 1, lease = '0s'", "from 1ms to 1d"),
        ("in_flight = 1, lease = '25h'", "from 1ms to 1d"),
        ("in_flight = 1, lease = 30", "no unit of time"),
    ] {
        assert_refused(&with_limits(&format!("'1/min',\n{{ {keys} }}")), 4, says);
    }
}

#[test]
fn a_calendar_margin_must_be_under_its_period() {
    let text = |margin| {
        format!(
            "[providers.p]\nmargin = '{margin}'\nlimits = [{{ rate = '1/min', kind = 'calendar' }}]"
        )
    };
    assert!(load(&text("59999ms")).is_ok());
    assert_refused(&text("1min"), 3, "margin under 1min");
}
