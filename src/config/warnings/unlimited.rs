//! Values of a `match` label that slip past the limits.

use std::collections::{BTreeMap, BTreeSet};

use crate::config::policy::{Account, Limit};
use crate::config::text::quoted;

/// Stands for a value that nothing names, since only the pattern `*` has it.
const OTHER: &str = "*";
const DECLARE: &str = "list the values under labels, or use one limit with overrides";
/// The search keeps this many calls that meet the fewest limits, since there can be billions.
const MAX_CALLS: usize = 64;

/// Labels and their values.
type Call<'a> = Vec<(&'a String, &'a str)>;

pub(super) fn warning(name: &str, account: &Account) -> Option<String> {
    let labels = account.limits.iter().flat_map(|limit| limit.matches.keys());
    let labels = BTreeSet::from_iter(labels);
    let (call, missed) = match call_without_limit(account, &labels) {
        Some(call) => (call, "no limit"),
        None => {
            let label = labels
                .into_iter()
                .find(|it| picks_among_limits(account, it))?;
            (vec![(label, OTHER)], "none of the limits that match on it")
        }
    };
    let is_declared = |label: &String| account.labels.contains_key(label);
    let values = call.iter().map(|&(label, value)| match is_declared(label) {
        true => format!("the {label:?} {}", quoted(value)),
        false => format!("another {label:?}, such as a mistyped one,"),
    });
    let fix = match call.iter().all(|(label, _)| is_declared(label)) {
        true => "add one that matches it",
        false => DECLARE,
    };
    let values = Vec::from_iter(values).join(" and ");
    Some(format!(
        "a call to {name} with {values} meets {missed}; {fix}"
    ))
}

/// Chooses a value for one label after another, and follows which limits still apply.
fn call_without_limit<'a>(account: &'a Account, labels: &BTreeSet<&'a String>) -> Option<Call<'a>> {
    let mut calls = vec![(limits_where(account, |_| true), Call::new())];
    for &label in labels {
        let declared = account.labels.get(label);
        let values = declared.map_or(vec![OTHER], |it| it.iter().collect());
        let met_by = |value| {
            limits_where(account, |it| {
                it.matches.get(label).is_none_or(|it| it.has(value))
            })
        };
        let choices = BTreeMap::from_iter(values.into_iter().map(|value| (met_by(value), value)));
        let mut next = BTreeMap::new();
        for (before, call) in &calls {
            for (met, &value) in &choices {
                let left = before & met;
                let choice = (left != *before).then_some((label, value));
                next.entry((left.count_ones(), left))
                    .or_insert((call, choice));
            }
        }
        let next = next.into_iter().take(MAX_CALLS);
        calls = Vec::from_iter(next.map(|((_, left), (call, choice))| {
            (left, call.iter().copied().chain(choice).collect())
        }));
    }
    let (_, call) = calls.into_iter().find(|(left, _)| *left == 0)?;
    // A pool's members have limits of their own.
    (!call.is_empty() && !account.is_pool()).then_some(call)
}

/// A bit for each limit. A profile may add a few to `MAX_LIMITS`.
fn limits_where(account: &Account, holds: impl Fn(&Limit) -> bool) -> u64 {
    (account.limits.iter()).fold(0, |bits, limit| bits << 1 | u64::from(holds(limit)))
}

/// Whether limits match different values of a label that can have any.
fn picks_among_limits(account: &Account, label: &String) -> bool {
    let conditions = || account.limits.iter().filter_map(|it| it.matches.get(label));
    !account.labels.contains_key(label)
        && conditions().any(|it| Some(it) != conditions().next())
        && !conditions().any(|it| it.has(OTHER))
}
