//! The `responses` key: what a provider's answers mean.

use std::ops::RangeInclusive;

use super::MAX_LABEL_BYTES;
use super::document::Node;
use super::duration::MILLISECOND;
use super::error::{ConfigError, Location, Result};
use super::fields::Fields;
use super::policy::{Limit, ResponseRule};
use super::rate::MAX_WINDOW;
use super::text::{nearest, quoted};

pub(super) const MAX_RULES: usize = 32;
const KEYS: &[&str] = &[
    "status",
    "body",
    "pause",
    "exhausts",
    "out_of_credit",
    "refund",
    "ignore",
];

pub(super) fn rule(node: Node<'_>) -> Result<ResponseRule> {
    let fix = "write responses = [{ status = 403, body = \"rate limit\", pause = \"60s\" }]";
    let fields = Fields::new(node.entries(fix)?, "a response rule", KEYS)?;
    let flag = |key| Ok::<_, ConfigError>(fields.read(key, Node::boolean)?.unwrap_or(false));
    let statuses = fields.get("status").map(Node::items).unwrap_or_default();
    let statuses = statuses.into_iter().map(|item| item.parse(statuses_in));
    let body =
        |node: Node<'_>| (node.location()).check_length("body", node.text()?, MAX_LABEL_BYTES);
    let rule = ResponseRule {
        statuses: statuses.collect::<Result<_>>()?,
        body: fields.read("body", body)?,
        pause: fields.read("pause", |node| node.duration(MILLISECOND..=MAX_WINDOW))?,
        exhausts: fields.read("exhausts", Node::name)?,
        out_of_credit: flag("out_of_credit")?,
        refund: flag("refund")?,
        ignore: flag("ignore")?,
    };
    let holds_calls = rule.holds_calls();
    let (cause, fix) = if rule.statuses.is_empty() && rule.body.is_none() {
        ("would match every response", "give it a status or a body")
    } else if !holds_calls && !rule.refund && !rule.ignore {
        (
            "does nothing",
            "add pause, exhausts, out_of_credit, refund or ignore",
        )
    } else if holds_calls && rule.ignore {
        (
            "both ignores a response and acts on it",
            "remove ignore, or the other effects",
        )
    } else {
        return Ok(rule);
    };
    Err(node.location().error(format!("this rule {cause}"), fix))
}

/// Refuses a rule that these limits leave without effect.
pub(super) fn check(rule: &ResponseRule, limits: &[Limit], location: Location<'_>) -> Result<()> {
    let rates = limits.iter().filter(|it| it.is_rate());
    let names = rates
        .map(|limit| limit.name.as_str())
        .filter(|name| !name.is_empty());
    if let Some(name) = &rule.exhausts
        && names.clone().all(|known| known != name)
    {
        let fix = match nearest(name, names) {
            Some(nearest) => format!("did you mean {}?", quoted(nearest)),
            None => "give one of its limits that name".to_owned(),
        };
        let cause = format!("this provider has no rate limit named {}", quoted(name));
        return Err(location.error(cause, fix));
    }
    Ok(())
}

/// Refuses a rule whose every response an earlier one takes.
pub(super) fn check_order(
    earlier: &[ResponseRule],
    rule: &ResponseRule,
    location: Location<'_>,
) -> Result<()> {
    let body = |rule: &ResponseRule| rule.body.as_deref().unwrap_or("").to_ascii_lowercase();
    let has = |rule: &ResponseRule, status| {
        rule.statuses.is_empty() || rule.statuses.iter().any(|it| it.contains(&status))
    };
    let hides = |other: &ResponseRule| {
        body(rule).contains(&body(other))
            && (100..600).all(|status| has(other, status) || !has(rule, status))
    };
    match earlier.iter().any(hides) {
        true => Err(location.error(
            "an earlier rule takes every response that this one matches",
            "put the narrower rule first",
        )),
        false => Ok(()),
    }
}

/// `429`, or `5xx`.
fn statuses_in(text: &str) -> Result<RangeInclusive<u32>> {
    let digits = text.trim().to_ascii_lowercase();
    let bound = |tail| digits.replacen("xx", tail, 1).parse().ok();
    match (bound("00"), bound("99")) {
        (Some(first @ 100..=599), Some(last)) if last - first < 100 => Ok(first..=last),
        _ => Err(ConfigError::new(
            format!("{} is not an HTTP status", quoted(text)),
            "write 429, [429, 503] or \"5xx\"",
        )),
    }
}
