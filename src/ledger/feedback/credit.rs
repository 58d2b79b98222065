//! An account whose credit is spent. No wait mends that, so calls are denied but for a rare probe.

use super::received::Received;
use super::response::Signal;
use crate::ledger::call::Caps;
use crate::ledger::state::{OutOfCredit, Recorder, credit_key};
use crate::ledger::stats::{Stats, Topic, Warning};

pub(super) fn follow(state: &mut Recorder, stats: &mut Stats, caps: &Caps, report: &Received<'_>) {
    let (account, meaning) = (report.account, &report.meaning);
    let known = state.pauses.get(&account.name).map(|it| &it.out_of_credit);
    if !meaning.is_out_of_credit && known.is_none_or(|all| all.is_empty()) {
        return;
    }
    if meaning.is_out_of_credit {
        let subject = (report.provider, None, Topic::OutOfCredit);
        (stats.warnings).add_unless_recent(subject, state.now(), || Warning::OutOfCredit {
            provider: account.name.clone(),
        });
    }
    let own_key = credit_key(&account.policy.pause_per, report.scope.unwrap_or_default());
    let found = state.out_of_credit(&account.name, &own_key);
    let is_later = |it: OutOfCredit| {
        report
            .serial()
            .is_none_or(|grant| grant >= it.first_later_grant)
    };
    let (key, after) = match found {
        None if meaning.is_out_of_credit => {
            let has_room = known.is_none_or(|all| all.len() < caps.pause_scopes);
            let key = if has_room { &own_key } else { "" };
            (key, OutOfCredit::new(state.now().at, state.next_grant))
        }
        Some((key, it)) if meaning.signal == Signal::Success && is_later(it) => {
            (key, OutOfCredit::default())
        }
        _ => return,
    };
    state.write_v2(&after.into_record(&account.name, key));
}
