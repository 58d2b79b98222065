//! A view of the quotas, read a slice at a time. It charges nothing.

use std::time::Duration;

use super::accounts::AccountId;
use super::admission::{override_amount, override_for};
use super::budget::{Budget, Item};
use super::call::{CallError, Cost, Labels, UNKNOWN_WAIT, check_size};
use super::meter::Amount;
use super::quotas::Quotas;
use super::state::{
    AmountSource, CounterKey, CurrentSet, Recorder, Scan, Terms, Walk, credit_key, key,
};
use super::stats::Tally;
use super::time::Instant;
use super::waiting::Waiting;
use crate::config::Limit;

/// How many of a limit's counters are searched for the fullest.
const MAX_SEARCHED: usize = 1_000;

#[derive(Clone, Debug)]
pub struct AccountStatus {
    pub name: String,
    pub members: Vec<String>,
    pub limits: Vec<LimitStatus>,
    pub waiters: usize,
    /// Zero if not paused, and [`Duration::MAX`] until resumed.
    pub paused: Duration,
    pub paused_scopes: usize,
    pub is_out_of_credit: bool,
    /// In calls a second, or 0 without a pace.
    pub adapted_rate: f64,
    pub adapted_scopes: usize,
    pub is_enforced: bool,
    pub tally: Tally,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LimitStatus {
    pub name: String,
    pub unit: String,
    pub capacity: u64,
    pub used: u64,
    pub retry_after: Duration,
    pub labels: Labels,
    pub counters: usize,
    pub source: AmountSource,
    pub is_enforced: bool,
}

/// An account's limits are read at one moment, and different accounts at different moments.
pub struct StatusRead<'a> {
    provider: &'a str,
    labels: &'a Labels,
    /// The last name that it has come to.
    name: String,
    /// Of the next account.
    paused: PausedScopes,
    result: Result<Vec<AccountStatus>, CallError>,
}

impl<'a> StatusRead<'a> {
    /// An empty `provider` stands for all.
    pub fn new(provider: &'a str, labels: &'a Labels) -> Self {
        let result = check_size(&Cost::new(), labels).map(|()| Vec::new());
        Self {
            provider,
            labels,
            name: String::new(),
            paused: PausedScopes::default(),
            result: result.map_err(Into::into),
        }
    }

    pub fn finish(self) -> Result<Vec<AccountStatus>, CallError> {
        self.result
    }

    /// Says whether the read is done.
    pub(super) fn step(
        &mut self,
        quotas: &mut Quotas,
        waiting: &mut Waiting,
        mut budget: Budget,
    ) -> bool {
        let Ok(accounts) = &mut self.result else {
            return true;
        };
        while budget.is_left() {
            let id = match self.provider {
                "" => quotas.accounts.after(&self.name).map(Ok),
                name => self.name.is_empty().then(|| quotas.accounts.find(name)),
            };
            let id = match id {
                Some(Ok(id)) => id,
                Some(Err(error)) => {
                    self.result = Err(error);
                    return true;
                }
                None => return true,
            };
            budget.spend(Item::Lookup, 1);
            if !self
                .paused
                .count_more(&quotas.state, &quotas.accounts[id].name, &mut budget)
            {
                continue;
            }
            self.name.clone_from(&quotas.accounts[id].name);
            let paused_scopes = std::mem::take(&mut self.paused).count;
            if quotas.accounts[id].is_in_force {
                let status = account_status(quotas, waiting, id, self.labels, &mut budget);
                accounts.push(AccountStatus {
                    paused_scopes,
                    ..status
                });
            }
        }
        false
    }
}

#[derive(Default)]
struct PausedScopes {
    count: usize,
    throttles: Scan,
    by_labels: Scan,
}

impl PausedScopes {
    /// Says whether all are counted.
    fn count_more(&mut self, state: &Recorder, account: &str, budget: &mut Budget) -> bool {
        let (pauses, now) = (state.pauses.get(account), state.now().at);
        let throttles = self.throttles.next(pauses.map(|it| &it.throttles), budget);
        let throttles = throttles.into_iter().map(|(key, it)| (key, &it.until));
        let all = throttles.chain(self.by_labels.next(pauses.map(|it| &it.by_labels), budget));
        self.count += all
            .filter(|(key, until)| !key.is_empty() && **until > now)
            .count();
        self.throttles.is_done && self.by_labels.is_done
    }
}

fn account_status(
    quotas: &mut Quotas,
    waiting: &mut Waiting,
    id: AccountId,
    labels: &Labels,
    budget: &mut Budget,
) -> AccountStatus {
    // So that a read just after a report shows the waiter that it let in.
    waiting.catch_up(quotas, quotas.accounts.group(id));
    let Quotas {
        accounts,
        state,
        stats,
        ..
    } = quotas;
    let (account, now) = (&accounts[id], state.now());
    let limits = account
        .limits()
        .filter_map(|(limit, set)| Some(limit_status(limit, state.set(set)?, labels, budget)));
    let limits = limits.collect();
    let key = key::of(&account.policy.pause_per, labels).unwrap_or_default();
    let pacers = state.pacers.get(&account.name).into_iter().flatten();
    let pacers = pacers.inspect(|_| budget.spend(Item::LogEntry, 1));
    let adapted_scopes = pacers
        .filter(|(key, it)| !key.is_empty() && it.learned.until > now.at)
        .count();
    let credit = state
        .out_of_credit(&account.name, &credit_key(&account.policy.pause_per, &key))
        .map(drop);
    AccountStatus {
        name: account.name.clone(),
        members: account.policy.members.clone(),
        limits,
        waiters: waiting.count(id),
        paused: match state.last_pause_end(&account.name, &key, labels) {
            Instant::NEVER => Duration::MAX,
            end => now.until(end),
        },
        paused_scopes: 0,
        is_out_of_credit: credit.is_some(),
        adapted_rate: (state.pacer(&account.name, &key))
            .map_or(0.0, |it| it.learned.calls_a_second()),
        adapted_scopes,
        is_enforced: account.policy.enforce,
        tally: stats.tally(id).clone(),
    }
}

fn limit_status(
    limit: &Limit,
    mut set: CurrentSet<'_>,
    labels: &Labels,
    budget: &mut Budget,
) -> LimitStatus {
    budget.spend(Item::Lookup, 2);
    let key = key::of(&limit.per, labels).unwrap_or_else(|_| fullest(&mut set, budget));
    let is_in_flight = set.definition.rule.is_in_flight() || set.awaits_amount(&key);
    let overridden = shown_override(limit, &mut set, &key, labels);
    let (amount, source) = set.amount_with(&key, overridden);
    let wait = set.wait(
        &key,
        1,
        Terms {
            overridden,
            ..Terms::default()
        },
    );
    LimitStatus {
        name: limit.name.clone(),
        unit: limit.unit.clone(),
        capacity: amount.capacity,
        source,
        is_enforced: limit.enforce,
        used: set.used(&key),
        retry_after: if is_in_flight {
            wait.min(UNKNOWN_WAIT)
        } else {
            wait
        },
        labels: key::labels(&limit.per, &key),
        counters: if limit.per.is_empty() {
            0
        } else {
            set.counter_count()
        },
    }
}

/// The override that the labels pick or, if they say nothing of that, that of the counter's latest call.
fn shown_override(
    limit: &Limit,
    set: &mut CurrentSet<'_>,
    key: &str,
    labels: &Labels,
) -> Option<Amount> {
    limit.overrides.first()?;
    let mut names = limit.overrides.iter().flat_map(|it| it.matches.keys());
    let is_asked = names.any(|name| labels.contains_key(name) && !limit.per.contains(name));
    if let Some(counter) = set
        .get(key)
        .filter(|counter| !is_asked && !counter.is_idle())
    {
        return counter.overridden();
    }
    let labels = labels
        .clone()
        .into_iter()
        .chain(key::labels(&limit.per, key));
    override_amount(limit, override_for(limit, &labels.collect())?)
}

fn fullest(set: &mut CurrentSet<'_>, budget: &mut Budget) -> CounterKey {
    let (mut walk, mut most) = (Walk::default(), 0.0);
    // While all are idle, any amount that a header has stated says more than the configured one.
    let mut fullest = set
        .amount_after(None)
        .map(|(key, _)| key.to_owned())
        .unwrap_or_default();
    for _ in 0..MAX_SEARCHED {
        let Some((key, counter)) = set.next(&mut walk) else {
            break;
        };
        budget.spend(Item::Lookup, 1);
        let share = counter.used() as f64 / counter.capacity() as f64;
        if share > most {
            most = share;
            key.clone_into(&mut fullest);
        }
    }
    fullest
}
