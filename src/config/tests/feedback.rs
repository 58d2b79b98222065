//! The keys by which a provider's responses are read.

use super::*;

#[test]
fn a_bad_or_idle_rule_is_refused() {
    for (rule, says) in [
        ("'429'", "write responses = ["),
        ("{ pause = '1s' }", "would match every response"),
        ("{ status = 429 }", "does nothing"),
        ("{ status = 429, ignore = false }", "does nothing"),
        (
            "{ status = 429, ignore = true, pause = '1s' }",
            "both ignores",
        ),
        ("{ status = 42, ignore = true }", "not an HTTP status"),
        ("{ status = '6xx', ignore = true }", "not an HTTP status"),
        (
            "{ status = 429, body = '', ignore = true }",
            "body is empty",
        ),
        ("{ status = 429, pause = 60 }", "no unit of time"),
        (
            "{ status = 429, exhausts = 'dya' }",
            "did you mean \"day\"?",
        ),
        (
            "{ status = 429, exhausts = 'slots' }",
            "no rate limit named",
        ),
        (
            "{ status = '4xx', pause = '1s' }, { status = 429, body = 'quota', ignore = true }",
            "put the narrower rule first",
        ),
        (
            "{ body = 'Quota', pause = '1s' }, { status = 429, body = 'no quota', ignore = true }",
            "put the narrower rule first",
        ),
        ("{ stauts = 429 }", "did you mean \"status\"?"),
    ] {
        let limits =
            "limits = [{ name = 'day', rate = '1/day' }, { name = 'slots', in_flight = 1 }]";
        assert_refused(
            &provider(&format!("{limits}\nresponses = [{rule}]")),
            3,
            says,
        );
    }
}

#[test]
fn a_misplaced_key_is_told_its_place() {
    for (keys, line, says) in [
        ("limits = ['1/s']\npace = true", 3, "set it on a limit"),
        (
            "limits = [{ rate = '1/s', adapt = true }]",
            2,
            "set it on the provider",
        ),
        ("adapt = true", 1, "or limits = []"),
    ] {
        assert_refused(&provider(keys), line, says);
    }
}

#[test]
fn a_status_is_a_number_a_class_or_a_list() {
    let text =
        provider("limits = []\nresponses = [{ status = [429, '403', '5XX'], ignore = true }]");
    let policy = load(&text).unwrap();
    assert_eq!(
        policy.accounts["p"].responses[0].statuses,
        [429..=429, 403..=403, 500..=599]
    );
}

#[test]
fn a_bad_or_idle_key_of_a_limit_is_refused() {
    for (keys, says) in [
        (
            "rate = '1/s', header_position = 2",
            "without a mapped header",
        ),
        (
            "rate = '1/s', header_match = { a = 'b' }",
            "without a mapped header",
        ),
        (
            "rate = '1/s', used_header = 'a', header_position = 0",
            "count from 1",
        ),
        (
            "rate = '1/s', used_header = 'a', remaining_header = 'b'",
            "keep one",
        ),
        (
            "rate = '1/s', limit_header = 'a', reset_header = 'b'",
            "without remaining_header or used_header",
        ),
        ("rate = '1/s', starts = 2026-01-03", "starts does nothing"),
        (
            "rate = '1/day', kind = 'calendar', starts = 'the 3rd'",
            "not a date",
        ),
        (
            "rate = '1/day', kind = 'calendar', starts = 2026-01-03T00:00:00+02:00",
            "its zone in timezone",
        ),
        (
            "rate = '1/day', kind = 'calendar', starts = 2026-01-03T00:00:00Z",
            "its zone in timezone",
        ),
        ("rate = '1/1500ms', kind = 'calendar'", "cannot reset every"),
        ("rate = '2.5 tokens/min'", "write 5 tokens/2min"),
        ("rate = '0.0167/s'", "write 167/10000s"),
        ("rate = '0.0001/day', kind = 'bucket'", "too fine"),
        ("rate = '?/min'", "nothing would find"),
        (
            "rate = '?/min', kind = 'bucket', burst = 5, limit_header = 'a'",
            "without an amount",
        ),
        ("in_flight = 1, pace = true", "pace does nothing"),
    ] {
        assert_refused(&with_limits(&format!("{{ {keys} }}")), 3, says);
    }
}

#[test]
fn a_profile_gives_way_to_the_providers_own_keys() {
    let account = |keys| load(&provider(keys)).unwrap().accounts["p"].clone();
    let whole = account("api = 'Anthropic'\nmargin = '2s'");
    assert_eq!(
        names(&whole.limits),
        ["requests", "input_tokens", "output_tokens"]
    );
    assert!(whole.adapt && whole.pause_per == ["model"] && whole.limits[0].margin == ms(2_000));

    let own = account(
        "api = 'openai'\nadapt = false\nlimits = ['5/s']\nresponses = [{ status = 418, ignore = true }]",
    );
    assert!(!own.adapt && own.pause_per.is_empty() && names(&own.limits) == ["5/s"]);
    assert!(own.responses[0].statuses == [418..=418] && own.responses.len() > 1);

    let added = account("api = 'gemini'\nlimits = ['5/s']");
    assert!(names(&added.limits) == ["5/s", "day"] && added.limits[1].per.is_empty());
    assert_eq!(
        account("api = 'gemini'\nlimits = [{ name = 'day', rate = '9/day' }]")
            .limits
            .len(),
        1
    );
    assert_refused(
        &provider("api = 'azure'"),
        2,
        "openai, which is also for Azure",
    );
}

#[test]
fn a_profile_is_described_in_full() {
    let text = describe(&load(&provider("api = 'gemini'")).unwrap());
    for words in [
        "provider p, with the profile of gemini",
        "day: at most ? requests each calendar day in America/Los_Angeles, for each model",
        "a 429 that says \"PerDay\" exhausts day",
    ] {
        assert!(text.contains(words), "{text}");
    }
}
