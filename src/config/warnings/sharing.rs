//! Reserves, fair shares and pools that will not divide the calls as they seem to.

use crate::config::policy::{
    Account, Kind, Limit, Reserve, ResponseRule, Strategy, UNKNOWN_AMOUNT,
};
use crate::config::text::quoted;

/// Room for more calls than this at once is more than a small tenant has waiting.
const MOST_AT_ONCE: u64 = 10;

type Members<'a> = [(&'a String, &'a Account)];

pub(super) fn empty_reserves(name: &str, account: &Account) -> impl Iterator<Item = String> {
    let reserving = account
        .limits
        .iter()
        .filter(|it| it.reserve != Reserve::NONE);
    reserving.filter_map(move |limit| {
        let (_, capacity) = limit.amounts().find(|(_, it)| limit.reserve.of(*it) == 0)?;
        Some(format!(
            "limit {} of {name} reserves nothing, since {} of {capacity} is less than 1; raise the reserve",
            quoted(&limit.name),
            limit.reserve,
        ))
    })
}

pub(super) fn unfair_shares(
    name: &str,
    account: &Account,
    members: &Members<'_>,
) -> Option<String> {
    let label = account.fair_by.as_ref()?;
    let accounts = members.iter().map(|(_, member)| *member).chain([account]);
    let limits = accounts.clone().flat_map(|account| &account.limits);
    let mut shared = limits.filter(|limit| !limit.per.contains(label));
    let mut paced = accounts.filter(|it| it.adapt && !it.pause_per.contains(label));
    if shared.clone().next().is_none() && paced.next().is_none() {
        return Some(format!(
            "fair_by does nothing on {name}, since each {label:?} has its own counter in every limit"
        ));
    }
    let frees_many = |limit: &Limit| {
        matches!(limit.kind, Kind::Sliding { .. } | Kind::Calendar(_))
            && limit.amount > MOST_AT_ONCE
            // Such a limit is only there for a response to exhaust, or for `adapt`.
            && (limit.amount != UNKNOWN_AMOUNT || limit.has_limit_header())
    };
    let is_even = shared.clone().any(|limit| limit.pace || limit.is_bucket());
    let limit = shared.find(|limit| frees_many(limit) && !is_even)?;
    Some(format!(
        "limit {} frees its room in bursts, so fair_by on {name} gives most of it to the longest \
         backlog; set pace = true on it, or kind = \"bucket\" if the provider counts that way",
        quoted(&limit.name)
    ))
}

/// A member that fails is passed over only while something pauses it.
pub(super) fn failing_members(name: &str, pool: &Account, members: &Members<'_>) -> Option<String> {
    let takes_every_503 = |rule: &&ResponseRule| {
        rule.body.is_none() && rule.statuses.iter().any(|range| range.contains(&503))
    };
    let pauses_on_errors = |member: &Account| {
        let rule = member.responses.iter().find(takes_every_503);
        rule.is_some_and(ResponseRule::holds_calls)
    };
    let (_, all_but_last) = members.split_last()?;
    let preferred = match pool.strategy {
        Strategy::Spread if !all_but_last.is_empty() => members,
        _ => all_but_last,
    };
    let (member, _) = preferred
        .iter()
        .find(|(_, member)| !pauses_on_errors(member))?;
    Some(format!(
        "pool {name} keeps calling {} while it answers 503; give that provider \
         responses = [{{ status = \"5xx\", pause = \"5s\" }}]",
        quoted(member)
    ))
}
