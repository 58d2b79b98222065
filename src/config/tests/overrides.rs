use super::*;

fn overridden(own: &str, keys: &str) -> String {
    format!("{{ {own}, overrides = [{{ match.plan = 'pro', {keys} }}] }}")
}

#[test]
fn an_override_has_an_amount_in_the_limits_own_window_and_a_capacity() {
    let bucket = "rate = '2/s', kind = 'bucket'";
    let deep_bucket = "rate = '2/s', kind = 'bucket', burst = 40";
    for (own, keys, expected) in [
        ("rate = '10/day'", "rate = '20/day'", (20, 20)),
        ("rate = '10/min'", "rate = '1 per 60 s'", (1, 1)),
        (
            "rate = '1k tokens/min'",
            "rate = '30k tpm'",
            (30_000, 30_000),
        ),
        ("rate = '1k tokens/min'", "rate = '5k/min'", (5_000, 5_000)),
        (
            "rate = '9/month', kind = 'calendar'",
            "rate = '90/month'",
            (90, 90),
        ),
        (
            "rate = '9/day', kind = 'calendar'",
            "rate = '90/24h'",
            (90, 90),
        ),
        (
            "rate = '?/min', limit_header = 'a'",
            "rate = '7/min'",
            (7, 7),
        ),
        (
            "rate = '?/s', kind = 'bucket', limit_header = 'a'",
            "rate = '7/s'",
            (7, 7),
        ),
        ("in_flight = 2", "in_flight = 20", (20, 20)),
        (bucket, "rate = '20/s'", (20, 20)),
        (bucket, "rate = '600/min'", (10, 10)),
        (bucket, "burst = 9", (2, 9)),
        (deep_bucket, "rate = '20/s'", (20, 40)),
        (deep_bucket, "rate = '20/s', burst = 400", (20, 400)),
    ] {
        let found = limit(&overridden(own, keys)).overrides.remove(0);
        assert_eq!((found.amount, found.capacity), expected, "{own}: {keys}");
    }
}

#[test]
fn overrides_keep_their_order_in_any_form_and_leave_the_name() {
    let inline = limit(
        "{ rate = '1/s', overrides = [{ match.t = 'b', rate = '3/s' }, { match.t = '*', rate = '2/s' }] }",
    );
    assert_eq!(
        Vec::from_iter(inline.overrides.iter().map(|it| it.amount)),
        [3, 2]
    );
    assert_eq!(inline.name, "1/s");
    let sections = "[[providers.p.limits]]\nrate = '1/s'
        [[providers.p.limits.overrides]]\nmatch = { t = 'b' }\nrate = '3/s'
        [[providers.p.limits.overrides]]\nmatch = { t = '*' }\nrate = '2/s'";
    assert_eq!(load(sections).unwrap().accounts["p"].limits, [inline]);
}

#[test]
fn a_bad_amount_is_refused() {
    let (sliding, bucket) = ("rate = '10/min'", "rate = '2/s', kind = 'bucket'");
    for (own, keys, says) in [
        (sliding, "rtae = '1/min'", "did you mean \"rate\"?"),
        (sliding, "per = 'a'", "unknown key \"per\" in an override"),
        (sliding, "plan = 'pro'", "override; it takes match, rate,"),
        (sliding, "", "has no rate"),
        (sliding, "rate = '0/min'", "at least 1"),
        (sliding, "rate = '?/min'", "a rate with a number"),
        (sliding, "rate = '1/s'", "write it as N/min"),
        (sliding, "rate = '2.5/min'", "write it as N/min"),
        (sliding, "rate = '5 tokens/min'", "counts \"tokens\""),
        (sliding, "burst = 5", "burst does nothing"),
        (sliding, "in_flight = 5", "in_flight does nothing"),
        (bucket, "rate = '90/min'", "write it as N/s"),
        (bucket, "rate = '9/month'", "write it as N/s"),
        (
            bucket,
            "rate = '1000000000000000/ms'",
            "this limit's window",
        ),
        (bucket, "burst = 0", "at least 1"),
        (
            "rate = '9/month', kind = 'calendar'",
            "rate = '9/30d'",
            "N/month",
        ),
        (
            "rate = '?/s', kind = 'bucket', limit_header = 'a'",
            "burst = 5",
            "a rate with a number",
        ),
        ("in_flight = 2", "", "has no in_flight"),
        ("in_flight = 2", "rate = '1/s'", "rate does nothing"),
    ] {
        assert_refused(&with_limits(&overridden(own, keys)), 3, says);
    }
}

#[test]
fn an_override_must_be_a_table_with_a_match() {
    for (overrides, says) in [
        ("['5/s']", "write overrides = [{ match"),
        ("[{ rate = '5/s' }]", "has no match"),
        ("[{ match = {}, rate = '5/s' }]", "has no match"),
    ] {
        let text = with_limits(&format!("{{ rate = '1/s', overrides = {overrides} }}"));
        assert_refused(&text, 3, says);
    }
    assert_refused(
        &provider("limits = []\noverrides = []"),
        3,
        "set it on a limit",
    );
}

#[test]
fn an_override_that_an_earlier_one_hides_is_refused() {
    let both = |first: &str, second: &str| {
        with_limits(&format!(
            "{{ in_flight = 1, overrides = [{{ match = {{ {first} }}, in_flight = 2 }},
             {{ match = {{ {second} }}, in_flight = 3 }}] }}"
        ))
    };
    for (wide, narrow) in [
        ("plan = ['a', 'b']", "plan = 'a'"),
        ("plan = 'pro*'", "plan = ['pro', 'pro-*']"),
        ("plan = 'a'", "plan = 'a', tenant = 'acme'"),
    ] {
        assert_refused(&both(wide, narrow), 4, "put the narrower one first");
        assert!(load(&both(narrow, wide)).is_ok(), "{narrow}");
    }
}

#[test]
fn an_override_for_calls_that_its_limit_leaves_out_is_refused() {
    let text = |own| with_limits(&overridden(own, "in_flight = 2"));
    assert_refused(
        &text("in_flight = 1, match.plan = 'free'"),
        3,
        "leaves out every call",
    );
    assert!(load(&text("in_flight = 1, match.plan = ['free', 'p*']")).is_ok());
    assert!(load(&text("in_flight = 1, match.model = 'free'")).is_ok());
}

#[test]
fn a_limit_has_at_most_64_overrides() {
    let text = |count| {
        let overrides = list(count, |i| format!("{{ match.t = {i}, in_flight = 2 }}"));
        with_limits(&format!("{{ in_flight = 1, overrides = [{overrides}] }}"))
    };
    assert!(load(&text(64)).is_ok());
    assert_refused(&text(65), 3, "too many overrides");
}
