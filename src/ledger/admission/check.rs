//! One pause or limit, as it applies to one call.

use crate::config::{Kind, Limit, REQUESTS, Reserve};
use crate::ledger::accounts::{Account, AccountId, Accounts};
use crate::ledger::call::{Call, CallError, Cap, Cost, Invalid, Labels};
use crate::ledger::meter::Amount;
use crate::ledger::quotas::Quotas;
use crate::ledger::state::{CounterKey, Recorder, SetId, Terms, key};

/// A constraint, as it applies to one call.
#[derive(Debug)]
pub(crate) struct Check {
    pub constraint: Constraint,
    pub account: AccountId,
    /// The limit's position and the call's cost in its unit. Both are 0 for a pause.
    pub position: usize,
    pub cost: u64,
    /// The position of the override that the call matches.
    overridden: Option<u8>,
    reserve: Reserve,
}

/// Something that can hold a call back.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Constraint {
    Pause(AccountId, CounterKey),
    /// An operator's pause for some labels.
    LabelPause(AccountId, CounterKey),
    Counter(SetId, CounterKey),
}

impl Check {
    pub(super) fn of_pause(account: AccountId, constraint: Constraint) -> Self {
        Self {
            constraint,
            account,
            position: 0,
            cost: 0,
            overridden: None,
            reserve: Reserve::NONE,
        }
    }

    /// `None` if the limit does not apply to the call.
    #[inline(always)]
    pub(super) fn of_limit(
        id: AccountId,
        account: &Account,
        position: usize,
        call: &Call,
    ) -> Result<Option<Self>, Invalid> {
        let limit = &account.policy.limits[position];
        let key = key_in(limit, &call.labels)
            .map_err(|label| missing_label(account, format!("limit {:?}", limit.name), label))?;
        let Some(key) = key else { return Ok(None) };
        let cost = cost_in(limit, &call.cost).ok_or_else(|| Invalid::MissingUnit {
            provider: account.name.clone(),
            limit: limit.name.clone(),
            unit: limit.unit.clone(),
        })?;
        Ok(Some(Self {
            constraint: Constraint::Counter(account.sets[position], key),
            account: id,
            position,
            cost,
            overridden: override_for(limit, &call.labels),
            reserve: match call.priority > 0 || cost == 0 {
                true => Reserve::NONE,
                false => limit.reserve,
            },
        }))
    }

    #[inline]
    pub(crate) fn terms(&self, accounts: &Accounts) -> Terms {
        Terms {
            overridden: (self.overridden).and_then(|at| override_amount(self.limit(accounts)?, at)),
            reserve: self.reserve,
        }
    }

    #[inline]
    pub(super) fn charged_counter(&self) -> Option<(SetId, &str, &Self)> {
        match &self.constraint {
            Constraint::Counter(set, key) if self.cost > 0 => Some((*set, key, self)),
            _ => None,
        }
    }

    /// Whether the state has room for its charge.
    #[inline]
    pub(super) fn check_caps(&self, quotas: &mut Quotas) -> Result<(), CallError> {
        let found = self.charged_counter();
        let Some((mut set, key)) =
            found.and_then(|(set, key, _)| Some((quotas.state.set(set)?, key)))
        else {
            return Ok(());
        };
        let (cap, count) = match set.get(key).map(|counter| counter.entries()) {
            Some(entries) => (Cap::LogEntries, entries),
            // An amount outlives its counter.
            None if set.awaits_amount(key) && !set.amounts.by_header.contains_key(key) => (
                Cap::Counters,
                set.counter_count().max(set.amounts.by_header.len()),
            ),
            None => (Cap::Counters, set.counter_count()),
        };
        quotas.check_cap(cap, count, self.account, Some(self.position))
    }

    /// Whether its counter may have another override than this call's.
    #[inline]
    pub(super) fn may_change_override(&self, state: &Recorder) -> bool {
        self.overridden.is_some() || state.has_had_overrides
    }

    /// A counter on which the call costs nothing. Only a debt holds it back.
    pub(crate) fn is_free(&self) -> bool {
        self.cost == 0 && matches!(self.constraint, Constraint::Counter(..))
    }

    pub(crate) fn limit<'a>(&self, accounts: &'a Accounts) -> Option<&'a Limit> {
        match self.constraint {
            Constraint::Counter(..) => accounts[self.account].policy.limits.get(self.position),
            Constraint::Pause(..) | Constraint::LabelPause(..) => None,
        }
    }

    /// What it adds to a line of calls. A pause counts calls.
    pub(crate) fn cost_in_line(&self) -> u64 {
        self.cost.max(1)
    }

    /// The labels that divide its limit, or its provider's pauses.
    pub(crate) fn per<'a>(&self, accounts: &'a Accounts) -> &'a [String] {
        let pause_per = &accounts[self.account].policy.pause_per;
        self.limit(accounts).map_or(pause_per, |limit| &limit.per)
    }

    /// Whether it lets calls go at a rate, as the pace of `adapt` does too.
    pub(crate) fn is_rate(&self, accounts: &Accounts) -> bool {
        match self.constraint {
            Constraint::Counter(..) => self.limit(accounts).is_some_and(Limit::is_rate),
            Constraint::Pause(..) => accounts[self.account].policy.adapt,
            Constraint::LabelPause(..) => false,
        }
    }

    /// Empty for a pause.
    pub(crate) fn limit_name(&self, accounts: &Accounts) -> String {
        self.limit(accounts)
            .map(|limit| limit.name.clone())
            .unwrap_or_default()
    }
}

#[cold]
pub(super) fn missing_label(account: &Account, needed_by: String, label: &str) -> Invalid {
    Invalid::MissingLabel {
        provider: account.name.clone(),
        needed_by,
        label: label.to_owned(),
    }
}

/// The position of the first override that the labels match.
#[inline]
pub(crate) fn override_for(limit: &Limit, labels: &Labels) -> Option<u8> {
    let position = limit.overrides.iter().position(|it| {
        let mut conditions = it.matches.iter();
        conditions.all(|(name, wanted)| key::value(name, labels).is_some_and(|it| wanted.has(it)))
    });
    position?.try_into().ok()
}

pub(crate) fn override_amount(limit: &Limit, position: u8) -> Option<Amount> {
    let found = limit.overrides.get(usize::from(position))?;
    Some(Amount {
        rate: found.amount,
        capacity: found.capacity,
    })
}

/// Which of the limit's counters the labels pick: none if it does not apply to them.
/// Fails with a label that is needed to tell.
#[inline(always)]
pub(crate) fn key_in<'a>(
    limit: &'a Limit,
    labels: &Labels,
) -> Result<Option<CounterKey>, &'a String> {
    let mut applies = true;
    for (name, wanted) in &limit.matches {
        applies &= wanted.has(key::value(name, labels).ok_or(name)?);
    }
    applies.then(|| key::of(&limit.per, labels)).transpose()
}

pub(crate) fn cost_in(limit: &Limit, cost: &Cost) -> Option<u64> {
    match limit.kind {
        Kind::InFlight { .. } => Some(1),
        _ => cost
            .get(&limit.unit)
            .copied()
            .or((limit.unit == REQUESTS).then_some(1)),
    }
}
