//! The `overrides` key: other amounts for some of a limit's calls.

use super::document::Node;
use super::error::Result;
use super::fields::Fields;
use super::limit::unit;
use super::naming::window_name;
use super::policy::{Kind, Limit, MAX_AMOUNT, Override, Period, UNKNOWN_AMOUNT};
use super::rate::{Rate, Window, parse_amount, parse_rate};
use super::text::quoted;
use super::values;

const MAX_OVERRIDES: usize = 64;
const KEYS: &[&str] = &["match", "rate", "burst", "in_flight"];

pub(super) fn read(list: Node<'_>, limit: &Limit) -> Result<Vec<Override>> {
    let (items, mut overrides) = (list.items(), Vec::<Override>::new());
    (list.location()).check_count(MAX_OVERRIDES, items.len(), "overrides of a limit")?;
    for item in items {
        let new = one(item, limit)?;
        let excludes = |(label, own)| new.matches.get(label).is_some_and(|it| !it.overlaps(own));
        if limit.matches.iter().any(excludes) {
            let cause = "the limit's own match leaves out every call that this override matches";
            return Err((item.location()).error(cause, "add the value there, or remove that match"));
        }
        let hides = |earlier: &Override| {
            let mut conditions = earlier.matches.iter();
            conditions.all(|(label, all)| new.matches.get(label).is_some_and(|it| all.covers(it)))
        };
        if overrides.iter().any(hides) {
            let cause = "an earlier override takes every call that this one matches";
            return Err((item.location()).error(cause, "put the narrower one first"));
        }
        overrides.push(new);
    }
    Ok(overrides)
}

fn one(node: Node<'_>, limit: &Limit) -> Result<Override> {
    let (key, example) = match limit.kind {
        Kind::InFlight { .. } => ("in_flight", "20"),
        _ => ("rate", "\"50/min\""),
    };
    let fix = format!("write overrides = [{{ match = {{ plan = \"pro\" }}, {key} = {example} }}]");
    let fields = Fields::new(node.entries(&fix)?, "an override", KEYS)?;
    let unused: &[_] = match limit.kind {
        Kind::InFlight { .. } => &["rate", "burst"],
        Kind::Bucket { .. } => &["in_flight"],
        _ => &["in_flight", "burst"],
    };
    fields.forbid(unused, "on this kind of limit", &fix)?;
    let matches = fields
        .read("match", values::conditions)?
        .unwrap_or_default();
    let amount = fields.read(key, |node| match key {
        "rate" => amount_of_rate(node, limit),
        _ => node.parse(parse_amount),
    })?;
    let burst = fields.read("burst", |node| node.parse(parse_amount))?;
    if matches.is_empty() || amount.or(burst).is_none() {
        let missing = if matches.is_empty() { "match" } else { key };
        let cause = format!("this override has no {missing}");
        return Err(node.location().error(cause, fix));
    }
    let amount = amount.unwrap_or(limit.amount);
    if amount == UNKNOWN_AMOUNT {
        let cause = "an override needs a rate with a number";
        return Err(node.location().error(cause, fix));
    }
    Ok(Override {
        matches,
        amount,
        capacity: burst.unwrap_or(limit.capacity_with(amount)),
    })
}

/// In the limit's own window, since the counter is the same.
fn amount_of_rate(node: Node<'_>, limit: &Limit) -> Result<u64> {
    let rate = node.parse(parse_rate)?;
    unit(&rate, Some(limit.unit.clone()), node.location())?;
    let window = match &limit.kind {
        Kind::Sliding { window } | Kind::Bucket { window, .. } => Window::Fixed(*window),
        Kind::InFlight { lease } => Window::Fixed(*lease),
        Kind::Calendar(schedule) => match schedule.period {
            Period::Every(length) => Window::Fixed(length),
            Period::Month => Window::Month,
        },
    };
    let is_bucket = limit.is_bucket();
    let amount = match window {
        _ if rate.window == window && rate.divisor == 1 => Some(rate.amount),
        Window::Fixed(window) if is_bucket => refill_in(&rate, window.as_millis()),
        _ => None,
    };
    let name = match window {
        Window::Fixed(window) => window_name(window),
        Window::Month => "month".to_owned(),
    };
    let text = quoted(node.text()?);
    amount.ok_or_else(|| {
        (node.location()).error(
            format!("{text} is not a whole amount in this limit's window"),
            format!("write it as N/{name}, or give the limit another window"),
        )
    })
}

fn refill_in(rate: &Rate, window_ms: u128) -> Option<u64> {
    let Window::Fixed(own) = rate.window else {
        return None;
    };
    let (above, below) = (
        u128::from(rate.amount) * window_ms,
        u128::from(rate.divisor) * own.as_millis(),
    );
    let is_whole = rate.amount != UNKNOWN_AMOUNT && above.is_multiple_of(below);
    let amount = u64::try_from(above / below).ok()?;
    (is_whole && amount <= MAX_AMOUNT).then_some(amount)
}
