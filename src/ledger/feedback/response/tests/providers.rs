//! Responses in the shapes that providers send.

use super::*;

/// Name, status, headers and the signal. Each is dated at `NOW`.
#[rustfmt::skip]
fn responses() -> Vec<(&'static str, u32, &'static str, Signal)> {
    vec![
        ("OpenAI, success", 200, OPENAI_SUCCESS, Success),
        ("OpenAI, the day's requests spent", 429, "x-ratelimit-remaining-requests: 0 | x-ratelimit-reset-requests: 23h56m4.5s", BackOff),
        ("OpenAI, short of tokens", 429, "x-ratelimit-remaining-tokens: 1200 | x-ratelimit-reset-tokens: 57.6s | retry-after: 4", pause(4000)),
        ("OpenAI, out of credit", 429, "content-type: application/json", BackOff),
        ("Azure, both waits", 429, "retry-after: 3 | retry-after-ms: 2350", pause(2350)),
        ("Azure, a day for an oversized call", 429, "Retry-After: 86400", pause(600_000)),
        ("Anthropic, success", 200, ANTHROPIC_SUCCESS, Success),
        ("Anthropic, input tokens spent", 429, "retry-after: 19 | anthropic-ratelimit-input-tokens-remaining: 0 | anthropic-ratelimit-input-tokens-reset: 2026-03-03T09:31:07Z", pause(19_000)),
        ("GitHub, success", 200, GITHUB_SUCCESS, Success),
        ("GitHub, spent", 403, "x-ratelimit-remaining: 0 | x-ratelimit-reset: 1772530290", pause(90_000)),
        ("GitHub, spent for longer than the cap", 403, "x-ratelimit-remaining: 0 | x-ratelimit-reset: 1772530954", pause(600_000)),
        ("GitHub, reset this very second", 403, "x-ratelimit-remaining: 0 | x-ratelimit-reset: 1772530200", pause(1000)),
        ("Shopify", 429, "X-Shopify-Shop-Api-Call-Limit: 400/400 | Retry-After: 2.0", pause(2000)),
        ("Discord", 429, "Retry-After: 4 | X-RateLimit-Remaining: 0 | X-RateLimit-Reset: 1772530203.281 | X-RateLimit-Reset-After: 3.281", pause(4000)),
        ("Slack", 429, "Retry-After: 27", pause(27_000)),
        ("Stripe", 429, "Stripe-Rate-Limited-Reason: endpoint-concurrency", BackOff),
        ("GitLab", 429, "RateLimit-Remaining: 0 | RateLimit-Reset: 1772530245 | Retry-After: 45", pause(45_000)),
        ("GitLab, without Retry-After", 429, "RateLimit-Remaining: 0 | RateLimit-Reset: 1772530245", pause(45_000)),
        ("IETF dictionary", 429, "RateLimit: limit=60, remaining=0, reset=17 | RateLimit-Policy: 60;w=60 | Retry-After: 20", pause(20_000)),
        ("IETF policies", 429, r#"RateLimit: "minute";r=0;t=33, "day";r=600;t=43200"#, pause(33_000)),
        ("a date that has passed", 429, "Retry-After: Tue, 03 Mar 2026 09:29:00 GMT", BackOff),
        ("nonsense", 429, "retry-after-ms: NaN | Retry-After: -5 | x-ratelimit-remaining-requests: | x-ratelimit-reset-tokens: soon", BackOff),
    ]
}

const OPENAI_SUCCESS: &str =
    "x-ratelimit-remaining-requests: 2999 | x-ratelimit-reset-requests: 20ms";
const ANTHROPIC_SUCCESS: &str = "anthropic-ratelimit-input-tokens-remaining: 405000 | \
    anthropic-ratelimit-input-tokens-reset: 2026-03-03T09:30:06Z";
const GITHUB_SUCCESS: &str = "x-ratelimit-remaining: 4321 | x-ratelimit-reset: 1772532000";

#[test]
fn each_providers_response_gives_its_signal_whatever_our_clock_says() {
    for (name, status, headers, expected) in responses() {
        let headers = format!("{headers} | Date: Tue, 03 Mar 2026 09:30:00 GMT");
        let signal = response(status, &headers).signal(Timestamp::UNIX_EPOCH, MAX_PAUSE);
        assert_eq!(signal, expected, "{name}");
    }
}

#[test]
fn mapped_headers_describe_a_limit() {
    for (headers, name, remaining, reset_ms) in [
        (OPENAI_SUCCESS, "x-ratelimit-*-requests", 2999, 20),
        (
            ANTHROPIC_SUCCESS,
            "anthropic-ratelimit-input-tokens-*",
            405_000,
            6000,
        ),
        (GITHUB_SUCCESS, "x-ratelimit-*", 4321, 1_800_000),
    ] {
        let response = response(200, headers);
        let [left, reset] = ["remaining", "reset"].map(|word| name.replace('*', word));
        let Figures { count, reset, .. } = figures(&response, &left, &reset, now());
        assert_eq!(count, Some(Count::Remaining(remaining)));
        assert_eq!(reset, Some(Duration::from_millis(reset_ms)));
    }
}
