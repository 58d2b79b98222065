//! Reset.

use std::collections::BTreeSet;

use super::CommandProgress;
use super::labels::{refuse, within};
use crate::ledger::accounts::Account;
use crate::ledger::adapt;
use crate::ledger::budget::{Budget, Item};
use crate::ledger::call::{CallError, Labels};
use crate::ledger::format::{Record, v2};
use crate::ledger::state::{CounterKey, CurrentSet, Recorder, key};

pub(super) fn all(state: &mut Recorder, account: &Account) {
    for set in state.sets.of_account(&account.name).to_vec() {
        state.write(Record::Cleared { set });
    }
    adapt::forget_all(state, &account.name);
}

/// Forgets the counters and paces that have all the labels, and says whether it has found them all.
pub(super) fn some(
    state: &mut Recorder,
    account @ Account { name, policy, .. }: &Account,
    labels: &Labels,
    progress: &mut CommandProgress,
    budget: &mut Budget,
) -> Result<bool, CallError> {
    let has_paces = policy.adapt && labels.keys().all(|label| policy.pause_per.contains(label));
    let mut limits = policy.limits.iter();
    if !has_paces && !limits.any(|limit| within(&limit.per, &limit.matches, labels).is_some()) {
        let names = Vec::from_iter(labels.keys());
        return refuse(format!(
            "no limit of {name:?} counts by all of {names:?}, so nothing was reset; give labels from one limit's per"
        ));
    }
    let picked = account
        .limits()
        .filter(|(it, _)| within(&it.per, &it.matches, labels).is_some());
    for (limit, set) in picked {
        if state.set(set).is_some_and(|it| it.is_assumed_full()) {
            return refuse(format!(
                "limit {:?} of {name:?} counts as full since its history was lost, so nothing was reset; only a reset without labels ends that",
                limit.name
            ));
        }
    }
    // Retired sets too, or a reload could bring the usage back.
    while let Some(&set) = (state.sets.of_account(name).iter()).find(|set| **set >= progress.set) {
        let found = state
            .set(set)
            .map(|set| next_keys(set, labels, progress, budget));
        let (keys, is_last) = found.unwrap_or((BTreeSet::new(), true));
        for key in keys {
            state.write_v2(&v2::Record::CounterCleared(v2::CounterCleared { set, key }));
            state.end_operation();
        }
        if !is_last {
            return Ok(false);
        }
        *progress = CommandProgress {
            set: set + 1,
            ..Default::default()
        };
    }
    let is_picked = |key: &str, _: &_| key::has_all(&policy.pause_per, key, labels);
    for key in (progress.pacers).next_keys(state.pacers.get(name), budget, is_picked) {
        adapt::forget(state, name, &key);
        state.end_operation();
    }
    Ok(progress.pacers.is_done)
}

/// The next keys that the labels pick in one set, and whether those are the last.
fn next_keys(
    mut set: CurrentSet<'_>,
    labels: &Labels,
    progress: &mut CommandProgress,
    budget: &mut Budget,
) -> (BTreeSet<CounterKey>, bool) {
    let (per, mut keys) = (&set.definition.per, BTreeSet::new());
    let Some(labels) = within(per, &set.definition.matches, labels) else {
        return (keys, true);
    };
    if let Ok(key) = key::of(per, &labels) {
        return ([key].into(), true);
    }
    for _ in 0..budget.fits(Item::Lookup) {
        budget.spend(Item::Lookup, 1);
        let Some((key, _)) = set.next(&mut progress.counters) else {
            let is_picked = |key: &str, _: &_| key::has_all(per, key, &labels);
            keys.extend((progress.amounts).next_keys(
                Some(&set.amounts.by_header),
                budget,
                is_picked,
            ));
            return (keys, progress.amounts.is_done);
        };
        keys.extend(key::has_all(per, key, &labels).then(|| key.to_owned()));
    }
    (keys, false)
}
