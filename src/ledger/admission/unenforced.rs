//! `enforce = false`: what would have held a granted call back, and what is counted all the same.

use super::candidate::scope_of;
use super::check::{Check, Constraint};
use super::evaluate::pause;
use crate::ledger::accounts::{Account, AccountId};
use crate::ledger::adapt;
use crate::ledger::call::{Call, Reason};
use crate::ledger::quotas::Quotas;
use crate::ledger::state::Recorder;

/// What `would_deny` names beside limits.
pub const UNENFORCED_CAUSES: [&str; 3] = [LABELS, PAUSE, adapt::LIMIT_NAME];
const LABELS: &str = "labels";
const PAUSE: &str = "pause";

#[derive(Default)]
pub(super) struct Unenforced {
    pub would_deny: Vec<String>,
    /// The counters to charge.
    pub checks: Vec<Check>,
    /// The call would not have gone at this pace, so the pacer must not count it.
    pub is_ahead_of_pace: bool,
}

impl Unenforced {
    #[inline(never)]
    pub(super) fn add(&mut self, quotas: &mut Quotas, id: AccountId, call: &Call) {
        let (account, first) = (&quotas.accounts[id], self.would_deny.len());
        if !account.policy.enforce {
            let cause = own_cause(&quotas.state, account, call);
            self.is_ahead_of_pace |= cause.is_some();
            self.would_deny.extend(cause.map(str::to_owned));
        }
        for position in 0..account.policy.limits.len() {
            self.add_limit(quotas, id, position, call);
        }
        let tally = &mut quotas.stats.tally(id).would_deny;
        for name in &self.would_deny[first..] {
            *tally.entry(name.clone()).or_default() += 1;
        }
    }

    fn add_limit(&mut self, quotas: &mut Quotas, id: AccountId, position: usize, call: &Call) {
        let limit = &quotas.accounts[id].policy.limits[position];
        if limit.enforce {
            return;
        }
        let keeps_debt = limit.keeps_debt();
        let has_room = match Check::of_limit(id, &quotas.accounts[id], position, call) {
            Ok(None) => true,
            Ok(Some(check)) if check.check_caps(quotas).is_ok() => {
                let has_room = has_room(quotas, &check);
                self.checks
                    .extend((has_room || !keeps_debt).then_some(check));
                has_room
            }
            _ => false,
        };
        if !has_room {
            let name = &quotas.accounts[id].policy.limits[position].name;
            self.would_deny.push(name.clone());
        }
    }
}

fn own_cause(state: &Recorder, account: &Account, call: &Call) -> Option<&'static str> {
    let Ok(scope) = scope_of(account, &call.labels) else {
        return Some(LABELS);
    };
    Some(match pause(state, account, &scope)? {
        (Reason::RateLimit, ..) => adapt::LIMIT_NAME,
        _ => PAUSE,
    })
}

fn has_room(
    Quotas {
        accounts, state, ..
    }: &mut Quotas,
    check: &Check,
) -> bool {
    let (Constraint::Counter(set, key), terms) = (&check.constraint, check.terms(accounts)) else {
        return true;
    };
    state.set(*set).is_none_or(|mut counters| {
        check.cost <= counters.capacity(key, terms)
            && counters.wait(key, check.cost, terms).is_zero()
    })
}
