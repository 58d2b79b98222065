//! Tying one account's new limits to counters: those that count the same thing, or else new ones.

use super::backfill::Backfill;
use crate::config;
use crate::ledger::accounts::AccountId;
use crate::ledger::adapt;
use crate::ledger::budget::Budget;
use crate::ledger::format::Record;
use crate::ledger::quotas::Quotas;
use crate::ledger::state::{Definition, Recorder, SetId};
use crate::ledger::stats::Warning;
use crate::ledger::time::Instant;

/// As `retired_at`, it marks a new set whose backfill has not ended.
const UNFINISHED: Option<Instant> = Some(Instant::ZERO);

pub(crate) struct Binding {
    account: AccountId,
    policy: config::Account,
    /// For each limit: its set, and whether that was being charged already.
    sets: Vec<(SetId, Definition, bool)>,
    /// The account's sets that no new limit has.
    unclaimed: Vec<SetId>,
    backfills: Vec<Backfill>,
}

impl Binding {
    pub(crate) fn new(
        Quotas {
            accounts, state, ..
        }: &mut Quotas,
        account: AccountId,
        policy: config::Account,
    ) -> Self {
        let name = &accounts[account].name;
        let mut known = state.sets.of_account(name).to_vec();
        let mut unclaimed = known.clone();
        let claims = policy.limits.iter().map(|limit| {
            let wanted = Definition::new(name, limit, state.next_grant);
            (claim(state, &mut unclaimed, &wanted), wanted)
        });
        let claims: Vec<_> = claims.collect();
        known.retain(|set| {
            state
                .sets
                .definition(*set)
                .is_some_and(|it| it.retired_at != UNFINISHED)
        });

        let (mut sets, mut backfills) = (Vec::new(), Vec::new());
        for (claimed, wanted) in claims {
            let set = claimed.unwrap_or_else(|| state.sets.unused_id());
            let uncounted_since = state
                .sets
                .definition(set)
                .map_or(UNFINISHED, |it| it.retired_at);
            if let Some(since) = uncounted_since {
                let others = known.iter().filter(|other| **other != set);
                let others = others.map(|other| (*other, unclaimed.contains(other)));
                let backfill = Backfill::new(state, set, wanted.clone(), since, others);
                if uncounted_since == UNFINISHED {
                    let retired_at = backfill.as_ref().and(UNFINISHED);
                    create(
                        state,
                        set,
                        Definition {
                            retired_at,
                            ..wanted.clone()
                        },
                    );
                }
                backfills.extend(backfill);
            }
            sets.push((set, wanted, uncounted_since.is_none()));
        }
        Self {
            account,
            policy,
            sets,
            unclaimed,
            backfills,
        }
    }

    /// Gives itself back until the account's new limits are in force.
    pub(crate) fn step(mut self, quotas: &mut Quotas, budget: &mut Budget) -> Option<Self> {
        let state = &mut quotas.state;
        for (set, change) in state.usage_changes.take().unwrap_or_default() {
            for backfill in &mut self.backfills {
                backfill.follow(state, set, &change);
            }
        }
        if !self
            .backfills
            .iter_mut()
            .all(|backfill| backfill.step(state, budget))
        {
            state.usage_changes = Some(Vec::new());
            return Some(self);
        }
        let ids = self.sets.iter().map(|(set, ..)| *set).collect();
        let is_in_force = |set: &SetId| {
            state
                .sets
                .definition(*set)
                .is_some_and(|it| it.retired_at.is_none())
        };
        let mut has_changed = self.unclaimed.iter().any(is_in_force);
        for (set, mut wanted, was_counting) in self.sets {
            has_changed |= !was_counting;
            let current = state.sets.definition(set);
            let counting = current.filter(|_| was_counting);
            wanted.first_grant = counting.map_or(state.next_grant, |it| it.first_grant);
            if current != Some(&wanted) {
                has_changed = true;
                state.define(set, wanted);
                state.end_operation();
            }
        }
        let dropped = self.unclaimed.iter().filter_map(|set| {
            let set = state.set(*set)?;
            (set.definition.retired_at.is_none()).then(|| set.amounts.by_operator.len())
        });
        if let count @ 1.. = dropped.sum() {
            let provider = quotas.accounts[self.account].name.clone();
            (quotas.stats.warnings.new).push(Warning::RetiredAmounts { provider, count });
        }
        retire(state, &self.unclaimed);
        if has_changed || !self.policy.adapt {
            adapt::forget_all(state, &quotas.accounts[self.account].name);
        }
        quotas.accounts.put_in_force(self.account, self.policy, ids);
        None
    }
}

/// Two limits may count the same thing. Each then keeps its own counters.
fn claim(state: &Recorder, unclaimed: &mut Vec<SetId>, wanted: &Definition) -> Option<SetId> {
    let sets = unclaimed.iter().enumerate();
    let alike = sets.filter_map(|(at, set)| Some((at, state.sets.definition(*set)?)));
    let alike = alike.filter(|(_, known)| known.shares_history_with(wanted));
    let (best, _) = alike.min_by_key(|(_, known)| {
        (
            known.retired_at.is_some(),
            (&known.rule, known.amount) != (&wanted.rule, wanted.amount),
        )
    })?;
    Some(unclaimed.remove(best))
}

fn create(state: &mut Recorder, set: SetId, definition: Definition) {
    // Replay may still hold an expired set that had this id, and a crash may have left half a copy.
    state.write(Record::Cleared { set });
    let mut others = state.sets.of_account(&definition.account).iter();
    let lost_at = others.find_map(|other| state.sets.assumed_full_since(*other));
    state.define(set, definition);
    if let Some(since) = lost_at {
        state.write(Record::AssumedFull {
            set,
            since: since.into(),
        });
    }
    state.end_operation();
}

pub(crate) fn retire(state: &mut Recorder, sets: &[SetId]) {
    for &set in sets {
        if let Some(counting) = state
            .sets
            .definition(set)
            .filter(|it| it.retired_at.is_none())
        {
            let retired_at = Some(state.now().at);
            let retired = Definition {
                retired_at,
                ..counting.clone()
            };
            state.define(set, retired);
            state.end_operation();
        }
    }
}
