use proptest::prelude::*;
use proptest::sample::select;
use proptest::strategy::Strategy;
use proptest::test_runner::RngSeed;

use super::*;

const SPACES: &[&str] = &["", " ", "  ", "\t", "\u{a0}"];
const TIME_UNITS: &[(&str, u64)] = &[
    ("ms", 1),
    ("s", 1_000),
    ("Seconds", 1_000),
    ("min", 60_000),
    ("MINUTES", 60_000),
    ("h", 3_600_000),
    ("days", 86_400_000),
];
const RATE_PIECES: &[&str] = &[
    "0",
    "1",
    "500",
    "18446744073709551615",
    ".",
    ",",
    "_",
    " ",
    "\u{a0}",
    "/",
    "/",
    "per",
    "k",
    "M",
    "s",
    "day",
    "month",
    "é",
    "\n",
];
const VALUES: &[&str] = &[
    "0",
    "7",
    "-1",
    "1.5",
    "nan",
    "true",
    "''",
    "'a'",
    "'1/s'",
    "'9 tokens/day'",
    "'1/month'",
    "'2h'",
    "'bucket'",
    "'calendar'",
    "'Asia/Kolkata'",
    "[]",
    "['a', 'b']",
    "{ a = 1 }",
    "{ a = ['b*', '*'] }",
    "'20%'",
    "{ match.a = 1, rate = '7/day' }",
    "{ match.a = 1, rate = '0.5/s', burst = 3 }",
    "{ match.a = 1, in_flight = 3 }",
    "\"\\n\"",
];
const KEYS: &[&str] = &[
    "name",
    "kind",
    "unit",
    "burst",
    "timezone",
    "refund",
    "per",
    "match",
    "lease",
    "remaining_header",
    "reset_header",
    "used_header",
    "starts",
    "pace",
    "responses",
    "overrides",
    "reserve",
    "enforce",
];

fn grouped(amount: u64, separator: &str) -> String {
    match amount / 1_000 {
        0 => amount.to_string(),
        high => format!(
            "{}{separator}{:03}",
            grouped(high, separator),
            amount % 1_000
        ),
    }
}

/// Either a policy that keeps what its types promise, or one line that says where and what to do.
fn assert_sound(outcome: Result<Policy, ConfigError>, place: &str) {
    let policy = match outcome {
        Ok(policy) => policy,
        Err(error) => {
            let error = error.to_string();
            assert!(error.starts_with(place) && error.contains("; "), "{error}");
            assert!(!error.contains(char::is_control), "{error}");
            return;
        }
    };
    for warning in warnings(&policy) {
        assert!(!warning.contains(char::is_control), "{warning}");
    }
    for limit in policy.accounts.values().flat_map(|account| &account.limits) {
        for (amount, capacity) in limit.amounts() {
            assert!(
                [amount, capacity]
                    .iter()
                    .all(|n| (1..=MAX_AMOUNT).contains(n))
            );
            assert!(limit.reserve.of(capacity) < capacity);
        }
        assert!(
            [&limit.name, &limit.unit]
                .iter()
                .all(|text| (1..=MAX_NAME_BYTES).contains(&text.len()))
        );
        if let Some(headers) = &limit.headers {
            assert!(
                headers.reset.is_none() || headers.remaining.is_some() || headers.used.is_some()
            );
        }
        if let Kind::Sliding { window } | Kind::Bucket { window, .. } = limit.kind {
            assert!((ms(1)..=ms(31 * 86_400_000)).contains(&window));
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1_000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_rate_means_the_same_in_any_spelling_and_as_its_own_name(
        amount in (1..=MAX_AMOUNT, 0..50u32).prop_map(|(n, shift)| (n >> shift).max(1)),
        separator in select(&["", ",", "_", "\u{202f}"][..]),
        per in select(&["/", " per ", " Requests PER "][..]),
        count in 1..=31u64,
        (unit, unit_ms) in select(TIME_UNITS),
        space in select(SPACES),
    ) {
        let rate = ["", &grouped(amount, separator), per, &count.to_string(), unit, ""].join(space);
        let read = limit(&format!("'{rate}'"));
        prop_assert_eq!(read.amount, amount);
        prop_assert_eq!(&read.kind, &Kind::Sliding { window: ms(count * unit_ms) });
        prop_assert_eq!(limit(&format!("'{}'", read.name)), read);
    }

    #[test]
    fn decimals_lose_nothing(amount in 1..=MAX_AMOUNT) {
        let rate = format!("'{}.{:06}M/s'", amount / 1_000_000, amount % 1_000_000);
        prop_assert_eq!(limit(&rate).amount, amount);
    }

    #[test]
    fn a_printed_duration_reads_back(n in any::<u64>(), shift in 0..64u32) {
        let duration = ms(n >> shift);
        prop_assert_eq!(parse_duration(&format_duration(duration)), Ok(duration));
    }

    #[test]
    fn any_rate_is_read_soundly_or_refused(pieces in prop::collection::vec(select(RATE_PIECES), 0..6)) {
        for flag in ["p=", "p=1", "p=1/"] {
            assert_sound(parse(None, &[flag.to_owned() + &pieces.concat()]), "--limit ");
        }
    }

    #[test]
    fn any_mix_of_keys_is_read_soundly_or_refused(
        first in select(&["rate = '5/day'", "rate = '5/s', kind = 'bucket'", "in_flight = 2"][..]),
        keys in prop::collection::btree_map(select(KEYS), select(VALUES), 0..3),
    ) {
        let more: String = keys.iter().map(|(key, value)| format!(", {key} = {value}")).collect();
        assert_sound(load(&with_limits(&format!("{{ {first}{more} }}"))), "quota.toml:3: ");
    }

    #[test]
    fn a_damaged_file_is_read_soundly_or_refused(
        at in any::<prop::sample::Index>(),
        lost in 0..8usize,
        stray in any::<char>(),
    ) {
        let mut text: Vec<char> = include_str!("../../../quota.toml").chars().collect();
        let at = at.index(text.len() - lost);
        text.splice(at..at + lost, [stray]);
        assert_sound(load(&String::from_iter(text)), "quota.toml:");
    }
}
