//! Charging a grant.
//!
//! Its id holds all that settling needs, so the ledger keeps nothing for a grant that is never
//! reported, and there is no table of open grants to fill.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::time::Duration;

use super::candidate::Candidate;
use crate::config::Kind;
use crate::ledger::accounts::AccountId;
use crate::ledger::call::{Call, CallError, Cap, Grant, Invalid};
use crate::ledger::format::v1::{Reading, Receipt};
use crate::ledger::format::{Record, grant_id};
use crate::ledger::meter::Stamp;
use crate::ledger::quotas::Quotas;
use crate::ledger::state::{REMEMBER_FOR, Recorder, Request};

/// `target` is the provider or pool that the call named.
pub(crate) fn grant(
    quotas: &mut Quotas,
    call: &Call,
    target: AccountId,
    candidate: &Candidate,
) -> Result<Grant, CallError> {
    check_caps(quotas, call, target, candidate)?;
    let Quotas {
        accounts,
        state,
        stats,
        ..
    } = quotas;
    let (serial, now) = (state.next_grant, state.now());
    let (mut lease, mut readings) = (None::<Duration>, Vec::new());
    state.write(Record::Granted);
    stats.count_grant(accounts, target, candidate.provider, now);
    for (set, key, check) in candidate.counters() {
        state.write(Record::Charged {
            set,
            key,
            amount: check.cost,
        });
        let Some(limit) = check.limit(accounts) else {
            continue;
        };
        if let Kind::InFlight { lease: length } = limit.kind {
            lease = Some(lease.map_or(length, |other| other.min(length)));
        }
        if limit.remaining_header.is_some()
            && let Some(mut counters) = state.set(set)
            && let Some(counter) = counters.get(key)
        {
            let (used, reported) = (counter.used(), counter.reported_total());
            readings.push(Reading {
                set,
                used,
                reported,
            });
        }
    }

    let (named, provider) = (&accounts[target], &accounts[candidate.provider]);
    let receipt = Receipt {
        stamp: Stamp { serial, time: now }.into(),
        provider: Cow::Borrowed(&provider.name),
        pool: (target != candidate.provider).then_some(Cow::Borrowed(&named.name)),
        cost: only(&call.cost, |unit| {
            named.units.contains(unit) || provider.units.contains(unit)
        }),
        labels: only(&call.labels, |label| {
            named.labels.contains(label) || provider.labels.contains(label)
        }),
        readings,
    };
    let grant = Grant {
        provider: provider.name.clone(),
        id: grant_id::encode(&receipt),
        lease: lease.unwrap_or_default(),
    };
    if !call.request_id.is_empty() {
        remember(state, call, &grant.id, lease);
    }
    state.end_operation();
    Ok(grant)
}

/// The grant that this call's `request_id` already has.
pub(crate) fn repeated_grant(state: &Recorder, call: &Call) -> Result<Option<Grant>, Invalid> {
    if call.request_id.is_empty() {
        return Ok(None);
    }
    let Some(request) = state.requests.get(&call.request_id, state.now()) else {
        return Ok(None);
    };
    if request.fingerprint != call.fingerprint() {
        return Err(Invalid::ReusedRequestId(call.request_id.clone()));
    }
    Ok(Some(Grant {
        provider: grant_id::decode(&request.grant_id)?.provider.into_owned(),
        id: request.grant_id.clone(),
        lease: request
            .lease_end
            .map_or(Duration::ZERO, |end| state.now().until(end)),
    }))
}

fn remember(state: &mut Recorder, call: &Call, grant_id: &str, lease: Option<Duration>) {
    let now = state.now().at;
    let request = Request {
        id: call.request_id.clone(),
        fingerprint: call.fingerprint(),
        account: call.provider.clone(),
        grant_id: grant_id.to_owned(),
        lease_end: lease.map(|length| now + length),
        // A grant whose slot is gone must not be given again.
        until: now + lease.map_or(REMEMBER_FOR, |length| length.min(REMEMBER_FOR)),
    };
    state.write(Record::Remembered(Box::new(request.into())));
}

fn check_caps(
    quotas: &mut Quotas,
    call: &Call,
    target: AccountId,
    candidate: &Candidate,
) -> Result<(), CallError> {
    if !call.request_id.is_empty() {
        let remembered = quotas.state.requests.count(&call.provider);
        quotas.check_cap(Cap::RequestIds, remembered, target, None)?;
    }
    for (set, key, check) in candidate.counters() {
        let Some(mut set) = quotas.state.set(set) else {
            continue;
        };
        let (cap, count) = match set.get(key) {
            Some(counter) => (Cap::LogEntries, counter.entries()),
            None => (Cap::Counters, set.counter_count()),
        };
        quotas.check_cap(cap, count, check.account, Some(check.position))?;
    }
    Ok(())
}

/// The entries that a limit reads. The rest would only lengthen the id.
fn only<T: Clone>(
    all: &BTreeMap<String, T>,
    is_read: impl Fn(&str) -> bool,
) -> Cow<'_, BTreeMap<String, T>> {
    if all.keys().all(|name| is_read(name)) {
        return Cow::Borrowed(all);
    }
    let read = all.iter().filter(|(name, _)| is_read(name));
    Cow::Owned(
        read.map(|(name, value)| (name.clone(), value.clone()))
            .collect(),
    )
}
