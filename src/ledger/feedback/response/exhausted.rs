//! The quotas that a response shows with a remaining of 0, and when each resets.
//!
//! Names with a suffix, such as `x-ratelimit-reset-tokens`, are left out on purpose: they tell when
//! a bucket is full again, not when the next call fits.

use super::Response;
use super::value::{self, When};

const FAMILIES: [&str; 3] = ["x-ratelimit", "x-rate-limit", "ratelimit"];

/// One item for each exhausted quota: its reset, if that is usable.
pub(crate) fn quotas(response: &Response) -> Vec<Option<When>> {
    let mut exhausted = ietf_field(response.text("ratelimit"));
    for family in FAMILIES {
        let remaining: Vec<_> = response
            .values(&format!("{family}-remaining"), value::count)
            .collect();
        let resets = |name| -> Vec<When> {
            let header = format!("{family}-{name}");
            response.values(&header, value::reset).collect()
        };
        let mut chosen = beside_zero(&remaining, &resets("reset-after"));
        if chosen.iter().all(Option::is_none) {
            chosen = beside_zero(&remaining, &resets("reset"));
        }
        exhausted.extend(chosen);
    }
    exhausted
}

/// Lists of one length describe one quota at each place, as in a remaining of `0, 900` with a reset
/// of `1, 86400`. Otherwise any of the resets may be that of the exhausted quota.
fn beside_zero(remaining: &[u64], resets: &[When]) -> Vec<Option<When>> {
    let usable = |reset: &When| Some(*reset).filter(|&reset| reset != When::FromNow(0));
    if remaining.len() == resets.len() {
        let exhausted = remaining.iter().zip(resets).filter(|(left, _)| **left == 0);
        exhausted.map(|(_, reset)| usable(reset)).collect()
    } else if remaining.contains(&0) {
        resets.iter().map(usable).chain([None]).collect()
    } else {
        Vec::new()
    }
}

/// Both drafts of the field: `limit=60, remaining=0, reset=17` and `"day";r=0;t=17, "hour";r=5`.
fn ietf_field(field: &str) -> Vec<Option<When>> {
    let field = without_strings(field);
    let read = |text, remaining, reset| {
        let remaining: Vec<_> = keyed(text, remaining).filter_map(value::count).collect();
        let resets: Vec<_> = keyed(text, reset).filter_map(value::reset).collect();
        beside_zero(&remaining, &resets)
    };
    let mut exhausted = read(&field, "remaining", "reset");
    exhausted.extend(field.split(',').flat_map(|policy| read(policy, "r", "t")));
    exhausted
}

fn keyed<'a>(text: &'a str, key: &'a str) -> impl Iterator<Item = &'a str> {
    text.split([',', ';'])
        .filter_map(|pair| pair.split_once('='))
        .filter(move |(name, _)| name.trim().eq_ignore_ascii_case(key))
        .map(|(_, value)| value.trim())
}

/// A policy's quoted name may hold commas and semicolons.
fn without_strings(field: &str) -> String {
    let (mut kept, mut quoted) = (String::new(), false);
    let mut characters = field.chars();
    while let Some(character) = characters.next() {
        match character {
            '"' => quoted = !quoted,
            '\\' if quoted => _ = characters.next(),
            _ if quoted => {}
            _ => kept.push(character),
        }
    }
    kept
}
