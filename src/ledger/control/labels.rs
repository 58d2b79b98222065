//! What a command's labels pick. A label that would be ignored is refused, since the command would
//! then reach more customers than it says.

use std::collections::BTreeSet;

use crate::config::Conditions;
use crate::ledger::accounts::{AccountId, Accounts};
use crate::ledger::call::{CallError, Cost, Invalid, Labels, check_size};

pub(super) fn refuse<T>(message: String) -> Result<T, CallError> {
    Err(Invalid::Command(message).into())
}

/// Each label must be one that the account or a member uses, with a value that it may have.
pub(super) fn check(accounts: &Accounts, id: AccountId, labels: &Labels) -> Result<(), CallError> {
    check_size(&Cost::new(), labels)?;
    let provider = &accounts[id].name;
    let used = accounts
        .with_members(id)
        .flat_map(|it| it.policy.label_names());
    let used = BTreeSet::from_iter(used);
    for (name, value) in labels {
        if !used.contains(name) {
            return refuse(format!(
                "{provider:?} uses no label {name:?}, so nothing was done; its labels are {:?}",
                Vec::from_iter(used)
            ));
        }
        if value.is_empty() {
            return refuse(format!(
                "the label {name:?} is empty, so nothing was done; give it a value"
            ));
        }
    }
    Ok(accounts[id].check_values(labels)?)
}

/// The labels that are among a limit's `per`, if the others are the very values that it matches.
/// Otherwise its counters also have calls without these labels.
pub(super) fn within(per: &[String], matches: &Conditions, labels: &Labels) -> Option<Labels> {
    let (own, others): (Labels, Labels) = labels
        .clone()
        .into_iter()
        .partition(|(name, _)| per.contains(name));
    let is_matched = |(name, value): (&String, &String)| {
        matches.get(name).is_some_and(|it| it.only() == Some(value))
    };
    others.iter().all(is_matched).then_some(own)
}
