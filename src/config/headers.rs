//! The keys that map a provider's headers to a limit.

use super::document::Node;
use super::error::{ConfigError, Result};
use super::fields::Fields;
use super::policy::{HeaderMapping, Kind};
use super::text::quoted;
use super::{MAX_LABEL_BYTES, MAX_LABELS};

pub(super) const KEYS: &[&str] = &[
    "remaining_header",
    "used_header",
    "limit_header",
    "reset_header",
    "header_position",
    "header_match",
];

pub(super) fn mapping(fields: &Fields<'_>, kind: &Kind) -> Result<Option<Box<HeaderMapping>>> {
    let header = |key| fields.read(key, |node| node.parse(name));
    let mapping = HeaderMapping {
        remaining: header("remaining_header")?,
        used: header("used_header")?,
        limit: header("limit_header")?,
        reset: header("reset_header")?,
        position: fields.read("header_position", |node| node.parse(position))?,
        matches: fields.read("header_match", matches)?.unwrap_or_default(),
    };
    if matches!(kind, Kind::Bucket { .. }) {
        let fix = "remove it, as a bucket refills evenly";
        fields.forbid(&["reset_header"], "on a bucket", fix)?;
    }
    if mapping.remaining.is_some() {
        fields.forbid(
            &["used_header"],
            "beside remaining_header",
            "keep one of them",
        )?;
    } else if mapping.used.is_none() {
        let context = "without remaining_header or used_header";
        fields.forbid(&["reset_header"], context, "map both, or neither")?;
        if mapping.limit.is_none() {
            let fix = "add remaining_header, used_header or limit_header";
            return fields
                .forbid(KEYS, "without a mapped header", fix)
                .map(|()| None);
        }
    }
    Ok(Some(Box::new(mapping)))
}

fn name(text: &str) -> Result<String> {
    match http::HeaderName::try_from(text.trim()) {
        Ok(name) => Ok(name.as_str().to_owned()),
        Err(_) => Err(ConfigError::new(
            format!("{} is not a header name", quoted(text)),
            "give the name alone, as in x-ratelimit-remaining",
        )),
    }
}

fn position(text: &str) -> Result<usize> {
    let position = text.trim().parse().ok().filter(|position| *position > 0);
    position.ok_or_else(|| {
        let cause = format!("{} is not a position in a list", quoted(text));
        ConfigError::new(cause, "count from 1")
    })
}

fn matches(node: Node<'_>) -> Result<Vec<(String, String)>> {
    let entries = node.entries("write header_match = { x-ratelimit-resource = \"core\" }")?;
    (node.location()).check_count(MAX_LABELS, entries.len(), "headers to match")?;
    let pair = |entry: Node<'_>| {
        let location = entry.location();
        let header = name(entry.key).map_err(|error| location.locate(error))?;
        let what = format!("the value to match for {header}");
        Ok((
            header,
            location.check_length(&what, entry.text()?.trim(), MAX_LABEL_BYTES)?,
        ))
    };
    entries.into_iter().map(pair).collect()
}
