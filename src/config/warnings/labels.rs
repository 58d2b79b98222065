//! Labels that no call can have, or that treat customers as one or as many by mistake.

use std::collections::BTreeSet;

use crate::config::policy::{Account, Limit};
use crate::config::text::quoted;

/// Values that other keys name, and that `labels` lets no call have.
pub(super) fn undeclared_values(name: &str, account: &Account) -> BTreeSet<String> {
    let tables = account.limits.iter().flat_map(|limit| {
        let overrides = limit.overrides.iter().map(|it| &it.matches);
        overrides.chain([&limit.matches])
    });
    let matched = tables.flatten();
    let matched = matched.flat_map(|(label, values)| values.iter().map(move |it| (label, it)));
    let weighted = account.weights.keys();
    let weighted = weighted.filter_map(|value| Some((account.fair_by.as_ref()?, value.as_str())));
    let warnings = matched.chain(weighted).filter_map(|(label, value)| {
        let declared = account.labels.get(label)?;
        (!declared.overlaps(&[value.to_owned()].into_iter().collect())).then(|| {
            format!(
                "no call to {name} can have {} as its {label:?}, since labels does not list it",
                quoted(value)
            )
        })
    });
    warnings.collect()
}

/// A limit for each plan: a customer who changes plan starts a fresh counter.
pub(super) fn forgotten_usage(name: &str, account: &Account) -> Option<String> {
    let is_other_plan = |one: &Limit, other: &Limit, label: &String| {
        (&one.per, &one.unit, one.is_rate()) == (&other.per, &other.unit, other.is_rate())
            && (other.matches.get(label)).is_some_and(|it| !it.overlaps(&one.matches[label]))
    };
    let mut counted_apart = account.limits.iter().filter(|it| !it.per.is_empty());
    counted_apart.find_map(|one| {
        let mut labels = one.matches.keys().filter(|label| !one.per.contains(label));
        let label = labels.find(|label| account.limits.iter().any(|it| is_other_plan(one, it, label)))?;
        Some(format!(
            "{name} has a limit for each {label:?}, so a {:?} that changes it starts with no usage; \
             use one limit with overrides, or add the label to per if that is meant",
            one.per.join(", ")
        ))
    })
}

/// Overrides that do not give a customer the amount that they state.
pub(super) fn misplaced_overrides(name: &str, account: &Account) -> impl Iterator<Item = String> {
    let overridden = account.limits.iter().filter(|it| !it.overrides.is_empty());
    overridden.filter_map(move |limit| {
        let problem = if limit.has_limit_header() {
            "a limit_header, whose amount comes before them; put them on a limit of their own"
        } else if limit.per.is_empty() {
            "no per, so all calls share one counter, and those with a larger amount can leave \
             the others nothing; add per, with the label that names the customer"
        } else {
            return None;
        };
        let limit = quoted(&limit.name);
        Some(format!(
            "limit {limit} of {name} has overrides and {problem}"
        ))
    })
}

/// Every limit is counted for each customer, and yet one throttle pauses them all.
pub(super) fn shared_pause(name: &str, account: &Account) -> Option<String> {
    if account.is_pool() || account.states_pause_per || !account.pause_per.is_empty() {
        return None;
    }
    let rates = account.limits.iter().filter(|limit| limit.is_rate());
    let mut labels = rates.clone().next()?.per.iter();
    let label = labels.find(|label| rates.clone().all(|limit| limit.per.contains(label)))?;
    Some(format!(
        "{name} counts each {label:?} apart, but a 429 for one pauses all; \
         add pause_per = [{label:?}], or pause_per = [] if that is meant"
    ))
}
