//! Default names for limits.

use std::time::Duration;

use super::MAX_NAME_BYTES;
use super::duration::{DAY, HOUR, UNITS};
use super::policy::{Kind, Limit, Period, REQUESTS};
use super::text::truncate;

/// Leaves room for the suffix that makes a repeated name unique.
const MAX_DEFAULT_BYTES: usize = MAX_NAME_BYTES - " (32)".len();

pub(super) fn assign_default_names(limits: &mut [Limit]) {
    for index in 0..limits.len() {
        if !limits[index].name.is_empty() {
            continue;
        }
        let default = default_name(&limits[index]);
        let default = truncate(&default, MAX_DEFAULT_BYTES);
        let (mut name, mut number) = (default.to_owned(), 1);
        while limits.iter().any(|other| other.name == name) {
            number += 1;
            name = format!("{default} ({number})");
        }
        limits[index].name = name;
    }
}

/// `5/min`, `30000 tokens/min`, `8 in flight per user for plan=free`.
fn default_name(limit: &Limit) -> String {
    let mut name = limit.amount.to_string();
    if limit.unit != REQUESTS {
        name += &format!(" {}", limit.unit);
    }
    name += &match limit.kind {
        Kind::Sliding { window } | Kind::Bucket { window, .. } => {
            format!("/{}", window_name(window))
        }
        Kind::Calendar {
            period: Period::Minute,
            ..
        } => "/min".to_owned(),
        Kind::Calendar { period, .. } => format!("/{}", period.name()),
        Kind::InFlight { .. } => " in flight".to_owned(),
    };
    if !limit.per.is_empty() {
        name += &format!(" per {}", limit.per.join(", "));
    }
    if !limit.matches.is_empty() {
        name += &format!(" for {}", conditions(limit).join(", "));
    }
    name
}

/// Each `match` entry as `label=value`.
pub(super) fn conditions(limit: &Limit) -> Vec<String> {
    let pairs = limit.matches.iter();
    pairs
        .map(|(label, value)| format!("{label}={value}"))
        .collect()
}

/// In the longest unit that divides it: `min`, `90s`.
fn window_name(window: Duration) -> String {
    let ms = window.as_millis();
    let divides = |(unit, _): &(Duration, &str)| ms.is_multiple_of(unit.as_millis());
    match UNITS.into_iter().find(divides) {
        _ if window == DAY => "day".to_owned(),
        _ if window == HOUR => "hour".to_owned(),
        Some((unit, symbol)) if unit == window => symbol.to_owned(),
        Some((unit, symbol)) => format!("{}{symbol}", ms / unit.as_millis()),
        None => format!("{ms}ms"),
    }
}
