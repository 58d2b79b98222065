//! A policy in plain words, so that its author can see what was understood.

use super::duration::format_duration;
use super::naming::conditions;
use super::policy::{Account, Kind, Limit, Policy, REQUESTS};
use super::text::printable;

/// Providers, then pools, with a line for each limit. Every line ends in a line break.
pub fn describe(policy: &Policy) -> String {
    let mut accounts: Vec<_> = policy.accounts.iter().collect();
    accounts.sort_by_key(|(_, account)| account.is_pool());
    let paragraphs = accounts.into_iter().map(|(name, account)| {
        let lines = account_lines(name, account).into_iter();
        lines.map(|line| printable(&line) + "\n").collect()
    });
    paragraphs.collect::<Vec<String>>().join("\n")
}

fn account_lines(name: &str, account: &Account) -> Vec<String> {
    let mut lines = vec![if account.is_pool() {
        let members = account.members.join(", ");
        format!("pool {name}: the first with room of {members}")
    } else {
        format!("provider {name}")
    }];
    for limit in &account.limits {
        lines.push(format!("  {}: {}", limit.name, describe_limit(limit)));
    }
    if account.limits.is_empty() {
        lines.push("  no limits of its own".to_owned());
    }
    if !account.is_pool() {
        let scope = match account.pause_per.as_slice() {
            [] => "all calls".to_owned(),
            labels => format!("calls with the same {}", labels.join(" and ")),
        };
        let max_pause = format_duration(account.max_pause);
        lines.push(format!(
            "  a reported throttle pauses {scope}; headers can ask for up to {max_pause}"
        ));
    }
    lines
}

fn describe_limit(limit: &Limit) -> String {
    let amount = match (limit.amount, limit.unit.as_str()) {
        (1, REQUESTS) => "1 request".to_owned(),
        (amount, unit) => format!("{amount} {unit}"),
    };
    let mut rule = match &limit.kind {
        Kind::Sliding { window } => format!("at most {amount} in any {}", format_duration(*window)),
        Kind::Bucket { window, burst } => format!(
            "a bucket of {burst} that refills evenly by {amount} every {}",
            format_duration(*window)
        ),
        Kind::Calendar { period, timezone } => format!(
            "at most {amount} each calendar {} in {}",
            period.name(),
            timezone.iana_name().unwrap_or_default()
        ),
        Kind::InFlight { .. } => format!("at most {amount} at once"),
    };
    if !limit.per.is_empty() {
        rule += &format!(", for each {}", limit.per.join(" and "));
    }
    if !limit.matches.is_empty() {
        rule += &format!(", only where {}", conditions(limit).join(" and "));
    }

    let mut clauses = vec![rule];
    if limit.refund {
        clauses.push("refunds what a call did not use".to_owned());
    }
    if let Some(remaining) = &limit.remaining_header {
        clauses.push(match &limit.reset_header {
            Some(reset) => format!("follows the headers {remaining} and {reset}"),
            None => format!("follows the header {remaining}"),
        });
    }
    clauses.push(match limit.kind {
        Kind::InFlight { lease } => format!("lease {}", format_duration(lease)),
        _ => format!("margin {}", format_duration(limit.margin)),
    });
    clauses.join("; ")
}
