//! The keys that divide a quota: `weights`, `reserve` and a pool's `strategy`.

use std::collections::BTreeMap;

use super::MAX_LABEL_BYTES;
use super::document::Node;
use super::error::{ConfigError, Result};
use super::policy::{Reserve, Strategy};
use super::text::quoted;

pub(super) fn weights(node: Node<'_>) -> Result<BTreeMap<String, f64>> {
    let pair = |entry: Node<'_>| {
        let location = entry.location();
        let value = location.check_length("a name in weights", entry.key, MAX_LABEL_BYTES)?;
        if value.contains('*') {
            let cause = "weights takes whole values, with no *";
            return Err(location.error(cause, "name each one; all others have the weight 1"));
        }
        // TOML reads acme.com = 3 as a table named acme.
        if entry.is_table() {
            let cause = format!("the weight of {} is a table", quoted(&value));
            return Err(location.error(cause, "quote a name that has a dot: \"acme.com\" = 3"));
        }
        Ok((value, entry.parse(weight)?))
    };
    let entries = node.entries("write weights = { acme = 3 }")?;
    entries.into_iter().map(pair).collect()
}

fn weight(text: &str) -> Result<f64> {
    let weight = text.trim().replace('_', "").parse().ok();
    weight
        .filter(|it| (0.001..=1e6).contains(it))
        .ok_or_else(|| {
            let cause = format!("{} is not a weight", quoted(text));
            ConfigError::new(cause, "write a number from 0.001 to 1000000")
        })
}

pub(super) fn reserve(text: &str) -> Result<Reserve> {
    let number = text.trim().strip_suffix('%').map(str::trim);
    let percent = number.and_then(|number| number.parse::<f64>().ok());
    let millionths = percent.map(|percent| (percent * 1e4).round());
    match millionths.filter(|it| (0.0..1e6).contains(it)) {
        Some(millionths) => Ok(Reserve::of_millionths(millionths as u32)),
        None => Err(ConfigError::new(
            format!("{} is not a share to reserve", quoted(text)),
            "write a percentage under 100, as in \"20%\"",
        )),
    }
}

pub(super) fn strategy(text: &str) -> Result<Strategy> {
    match text.trim().to_ascii_lowercase().as_str() {
        "ordered" => Ok(Strategy::Ordered),
        "spread" => Ok(Strategy::Spread),
        _ => Err(ConfigError::new(
            format!("unknown strategy {}", quoted(text)),
            "use ordered or spread",
        )),
    }
}
