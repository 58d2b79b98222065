//! Default names for limits.

use std::time::Duration;

use super::MAX_NAME_BYTES;
use super::duration::{DAY, HOUR, UNITS, WEEK};
use super::policy::{Kind, Limit, Period, REQUESTS, UNKNOWN_AMOUNT};
use super::text::truncate;
use super::values;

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
    let mut name = amount_name(limit.amount);
    if limit.unit != REQUESTS {
        name += &format!(" {}", limit.unit);
    }
    name += &match &limit.kind {
        Kind::Sliding { window } | Kind::Bucket { window, .. } => {
            format!("/{}", window_name(*window))
        }
        Kind::Calendar(schedule) => match schedule.period {
            Period::Every(WEEK) => "/week".to_owned(),
            Period::Every(length) => format!("/{}", window_name(length)),
            Period::Month => "/month".to_owned(),
        },
        Kind::InFlight { .. } => " in flight".to_owned(),
    };
    if !limit.per.is_empty() {
        name += &format!(" per {}", limit.per.join(", "));
    }
    if !limit.matches.is_empty() {
        name += &format!(" for {}", values::describe(&limit.matches, ", "));
    }
    name
}

pub(super) fn amount_name(amount: u64) -> String {
    match amount {
        UNKNOWN_AMOUNT => "?".to_owned(),
        amount => amount.to_string(),
    }
}

/// In the longest unit that divides it: `min`, `90s`.
pub(super) fn window_name(window: Duration) -> String {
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
