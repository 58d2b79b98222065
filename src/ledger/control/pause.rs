//! Pause and Resume.

use std::time::Duration;

use super::CommandProgress;
use super::labels::refuse;
use crate::ledger::accounts::{Account, AccountId};
use crate::ledger::budget::Budget;
use crate::ledger::call::{CallError, Cap, Labels};
use crate::ledger::format::{Record, v2};
use crate::ledger::quotas::Quotas;
use crate::ledger::state::{OutOfCredit, Recorder, credit_labels, key, label_pause_record};
use crate::ledger::time::Instant;

/// Each call is looked up once for each combination of names that some pause has.
const MAX_COMBINATIONS: usize = 8;

pub(super) fn pause(
    quotas: &mut Quotas,
    id: AccountId,
    labels: &Labels,
    length: Option<Duration>,
) -> Result<(), CallError> {
    let (account, now) = (&quotas.accounts[id].name.clone(), quotas.state.now().at);
    let until = length.map_or(Instant::NEVER, |length| now + length);
    let names = Vec::from_iter(labels.keys().cloned());
    let Some(key) = key::with_names(&names, labels).filter(|key| !key.is_empty()) else {
        let until = until.as_nanos();
        quotas
            .state
            .write(Record::OperatorPaused { account, until });
        return Ok(());
    };
    let pauses = quotas.state.pauses.get(account);
    let has_new_names = pauses.is_none_or(|it| !it.label_names.contains_key(&names));
    if has_new_names && pauses.is_some_and(|it| it.label_names.len() >= MAX_COMBINATIONS) {
        return refuse(format!(
            "{account:?} has pauses for {MAX_COMBINATIONS} combinations of label names already; resume some first"
        ));
    }
    if let Some(all) = pauses
        .map(|it| &it.by_labels)
        .filter(|all| !all.contains_key(&key))
    {
        quotas.check_cap(Cap::LabelPauses, all.len(), id, None)?;
    }
    quotas
        .state
        .write_v2(&label_pause_record(account, &key, until));
    if has_new_names {
        // Those who wait have no check for these names yet.
        let group = quotas.accounts.group(id);
        quotas.accounts.changed_groups.push(group);
    }
    Ok(())
}

/// Whether an operator has paused just these labels.
pub(super) fn exists(quotas: &Quotas, id: AccountId, labels: &Labels) -> bool {
    let key = key::with_names(&Vec::from_iter(labels.keys().cloned()), labels);
    let (account, state) = (&quotas.accounts[id].name, &quotas.state);
    key.is_some_and(|key| state.label_pause_end(account, &key) > state.now().at)
}

/// Ends the pauses whose scope has all the labels, and says whether it has found them all.
pub(super) fn resume(
    state: &mut Recorder,
    Account { name, policy, .. }: &Account,
    labels: &Labels,
    progress: &mut CommandProgress,
    budget: &mut Budget,
) -> bool {
    let (pauses, credit_labels) = (state.pauses.get(name), credit_labels(&policy.pause_per));
    let CommandProgress {
        label_pauses,
        throttles,
        out_of_credit,
        pacers,
        ..
    } = progress;
    let is_in_scope = |key: &str| key::has_all(&policy.pause_per, key, labels);

    let paused = label_pauses.next_keys(pauses.map(|it| &it.by_labels), budget, |key, _| {
        key::count_among(key::pairs(key), labels) == labels.len()
    });
    let unpaid = out_of_credit.next_keys(pauses.map(|it| &it.out_of_credit), budget, |key, _| {
        key::has_all(&credit_labels, key, labels)
    });
    let mut scopes = throttles.next_keys(pauses.map(|it| &it.throttles), budget, |key, _| {
        is_in_scope(key)
    });
    scopes.extend(pacers.next_keys(state.pacers.get(name), budget, |key, _| is_in_scope(key)));

    let paused = paused
        .iter()
        .map(|key| label_pause_record(name, key, Instant::ZERO));
    let unpaid = unpaid
        .iter()
        .map(|key| OutOfCredit::default().into_record(name, key));
    let scopes = scopes.into_iter().map(|key| {
        let account = name.clone();
        v2::Record::ScopeResumed(v2::ScopeResumed { account, key })
    });
    for record in paused.chain(unpaid).chain(scopes) {
        state.write_v2(&record);
        state.end_operation();
    }
    [label_pauses, throttles, out_of_credit, pacers]
        .iter()
        .all(|scan| scan.is_done)
}
