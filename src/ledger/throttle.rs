//! Acting on a provider's response. It only ever tightens, since responses arrive out of order.

use super::Ledger;
use super::accounts::AccountId;
use super::books::{Record, SetId};
use super::call::Labels;
use super::meter::{Kind, is_current};
use super::receipt::Receipt;
use super::route::{Gate, scope_in};
use super::scope::{self, Scope};
use super::time::{NEVER, Nanos, nanos};
use super::verdict::HINT;
use crate::config::Limit;
use crate::ledger::feedback::{Response, Signal};

/// Use of the account by someone who does not ask us.
struct Foreign {
    amount: u64,
    until: Option<Nanos>,
}

impl Ledger {
    /// Gives how long calls with these labels stay paused.
    pub(super) fn take_feedback(
        &mut self,
        provider: AccountId,
        labels: &Labels,
        grant: Option<&Receipt>,
        response: &Response,
    ) -> Nanos {
        let account = &self.accounts[provider];
        let scope = scope::of(&account.policy.pause_per, labels).unwrap_or_default();
        let earlier_end = self.books.pause_end(&account.name, &scope);
        let has_paused = self.throttle(provider, &scope, grant, response);

        for position in 0..self.accounts[provider].sets.len() {
            let account = &self.accounts[provider];
            let (limit, set) = (&account.policy.limits[position], account.sets[position]);
            if !has_paused && limit.remaining_header.is_none() {
                continue;
            }
            let Ok(Some(scope)) = scope_in(limit, labels) else {
                continue;
            };
            if let Some(Foreign { amount, until }) =
                self.foreign_use(&limit.clone(), set, &scope, grant, response)
            {
                self.write(Record::Learned {
                    set,
                    scope: &scope,
                    amount,
                    until,
                });
            } else if !has_paused {
                continue;
            }
            // A waiter that is paused now stops blocking the counter.
            self.room.queue.reconsider(&Gate::Counter(set, scope));
        }

        let end = self.books.pause_end(&self.accounts[provider].name, &scope);
        if end == NEVER {
            return HINT;
        }
        if has_paused {
            // Earlier deadlines were judged already, so a storm of throttles reviews each once.
            self.review_deadlines(earlier_end..end);
        }
        self.now.until(end)
    }

    /// Says whether a pause began or grew.
    fn throttle(
        &mut self,
        provider: AccountId,
        scope: &Scope,
        grant: Option<&Receipt>,
        response: &Response,
    ) -> bool {
        let account = &self.accounts[provider];
        let signal = response.signal(self.now.timestamp(), account.policy.max_pause);
        if matches!(signal, Signal::Pause(_) | Signal::BackOff) {
            self.tallies[provider].throttles += 1;
        }
        let throttles = self
            .books
            .pauses
            .get(&account.name)
            .map(|pauses| &pauses.throttles);
        let is_past_cap = throttles.is_some_and(|known| {
            known.len() >= self.caps.pause_scopes && !known.contains_key(scope)
        });
        let scope = if is_past_cap { "" } else { scope };
        let before = throttles
            .and_then(|known| known.get(scope))
            .copied()
            .unwrap_or_default();
        let grant = grant.map(|receipt| receipt.stamp.serial);
        let throttle = before.after(signal, grant, self.books.next_grant, self.now);
        if throttle != before {
            self.write(Record::Throttled {
                account: &account.name.clone(),
                scope,
                throttle,
            });
        }
        throttle.until > before.until
    }

    /// What the provider counts beyond our own count. Its figure dates from the call's arrival, so
    /// it is compared with ours at the grant: later grants and expiries then play no part.
    fn foreign_use(
        &mut self,
        limit: &Limit,
        id: SetId,
        scope: &str,
        grant: Option<&Receipt>,
        response: &Response,
    ) -> Option<Foreign> {
        let remaining = response.remaining(limit.remaining_header.as_ref()?)?;
        let (now, set) = (self.now, self.books.sets.get_mut(&id)?);
        let is_at_cap = set.counters.len() >= self.caps.counters;
        let (used, learned_late) = match set.get(scope, now) {
            Some((counter, rule)) => (counter.used(rule, now), counter.learned_late()),
            None if is_at_cap => return None,
            None => (0, 0),
        };
        let rule = &set.definition.rule;
        if grant.is_some_and(|receipt| !is_current(rule, receipt.stamp.time, now)) {
            return None;
        }
        let reading =
            grant.and_then(|receipt| receipt.readings.iter().find(|reading| reading.set == id));
        let known = reading.map_or(used, |then| {
            then.used
                .saturating_add(learned_late.saturating_sub(then.learned_late))
        });
        let amount = rule
            .capacity
            .saturating_sub(known)
            .saturating_sub(remaining);

        let reset = limit
            .reset_header
            .as_ref()
            .filter(|_| rule.kind != Kind::Bucket);
        let reset = reset
            .and_then(|header| response.reset(header, now.timestamp()))
            .map(nanos);
        let until = reset.map(|reset| now.after(reset.min(rule.reach())));
        (amount > 0 && reset != Some(0)).then_some(Foreign { amount, until })
    }
}
