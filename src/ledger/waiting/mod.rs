//! Calls that wait for room: by priority, then by `fair` share, then by arrival.
//!
//! Each `group` of accounts has its own `queue`. A change to the state only marks what it touched;
//! `serve` does the work that follows, in slices. A call that does not wait gets a `denial`, with
//! an `estimate` of the wait behind the others, or one of the `turns`.

mod demand;
mod denial;
mod estimate;
mod fair;
mod group;
mod hold;
mod lanes;
mod queue;
mod schedule;
mod serve;
mod turns;
mod waiters;

pub(crate) use self::denial::Asking;
use self::fair::Share;
use self::schedule::Schedule;
use self::turns::Turns;
pub(crate) use self::waiters::Rank;
use self::waiters::{Waiter, Waiters};
use super::accounts::{AccountId, GroupId};
use super::admission::{Candidate, Candidates, Constraint, Held};
use super::budget::{Budget, Item};
use super::call::{Answer, Call, CallError, Cap, Denial, Grant, Invalid, Ticket};
use super::quotas::Quotas;
use super::state::Change;
use super::time::Instant;

#[derive(Default)]
pub(crate) struct Waiting {
    waiters: Waiters,
    groups: Schedule,
    /// Those who were sent away, and have yet to be told.
    dismissed: Vec<(Waiters, CallError)>,
    last_ticket: Ticket,
    pub turns: Turns,
    pub answers: Vec<(Ticket, Answer)>,
}

impl Waiting {
    pub(crate) fn count(&self, account: AccountId) -> usize {
        self.waiters.count(account)
    }

    /// A new call's place in the order.
    #[inline(always)]
    pub(crate) fn rank(&mut self, call: &Call) -> Result<Rank, Invalid> {
        self.last_ticket += 1;
        self.waiters.rank(call, self.last_ticket)
    }

    /// Puts a new call's fair share into its rank, if there are waiters to share with.
    #[inline]
    pub(crate) fn rank_by_share(
        &self,
        quotas: &mut Quotas,
        call: &Call,
        target: AccountId,
        candidates: &[Candidate],
        rank: &mut Rank,
    ) {
        let id = quotas.accounts.group(target);
        if let Some(group) = self.groups.get(id).filter(|_| quotas.accounts.is_fair(id)) {
            rank.finish =
                (group.lanes).finish(&Share::new(quotas, group, call, target, candidates));
        }
    }

    /// A call that went ahead of the waiters has used its share too.
    #[inline]
    pub(crate) fn count_share(&mut self, group: GroupId, candidates: &[Candidate], rank: Rank) {
        if rank.finish != Default::default() && !rank.is_follower() {
            self.groups.change(group, |group| {
                (group.demands).advance_clocks(
                    candidates,
                    rank.priority.0,
                    rank.finish,
                    rank.finish,
                )
            });
        }
    }

    /// `None` if the call is to wait instead.
    #[inline]
    pub(crate) fn deny_unless_waiting(
        &mut self,
        quotas: &mut Quotas,
        asking: Asking<'_>,
        held: Held,
    ) -> Option<Denial> {
        let waits = asking.waits(quotas, &self.groups, &self.turns, &held);
        (!waits).then(|| asking.deny(quotas, &self.groups, &mut self.turns, held))
    }

    /// Tells, for each counter, whether a waiter ahead of `rank` blocks it, and until when at least.
    pub(crate) fn blocking(
        &self,
        group: GroupId,
        rank: Rank,
    ) -> impl Fn(&Constraint) -> Option<Instant> {
        let group = self.groups.get(group);
        move |constraint| group?.queue.blocked_until(constraint, rank)
    }

    pub(crate) fn add(
        &mut self,
        quotas: &mut Quotas,
        call: Call,
        target: AccountId,
        candidates: Candidates,
        rank: Rank,
    ) -> Result<(), CallError> {
        // A call with no `max_wait` is here for a moment, and a full queue must not refuse it.
        let count = self.count(target) / if call.max_wait.is_zero() { 2 } else { 1 };
        quotas.check_cap(Cap::Waiters, count, target, None)?;
        let (arrived_at, group) = (quotas.state.now().at, quotas.accounts.group(target));
        let mut waiter = Waiter {
            call,
            target,
            candidates,
            rank,
            share: None,
            arrived_at,
        };
        self.groups
            .change(group, |group| group.insert(&mut waiter, quotas));
        self.waiters.insert(waiter);
        self.catch_up(quotas, group);
        Ok(())
    }

    /// Says whether it was still waiting.
    pub(crate) fn cancel(&mut self, quotas: &mut Quotas, ticket: Ticket) -> bool {
        self.remove(quotas, ticket, false).is_some()
    }

    /// Waiters that repeat a granted call get the same grant.
    pub(crate) fn share_grant(&mut self, group: GroupId, call: &Call, grant: &Grant) {
        if let Some(tickets) = self.waiters.take_tickets_with(&call.request_id) {
            self.groups.change(group, |group| {
                group.duplicates.push((tickets, grant.clone()))
            });
        }
    }

    pub(crate) fn dismiss_all(&mut self, quotas: &mut Quotas, error: &CallError) {
        let waiters = std::mem::take(&mut self.waiters);
        quotas
            .state
            .discard(waiters.len(), std::mem::take(&mut self.groups));
        self.dismissed.push((waiters, error.clone()));
        self.answer_dismissed(&mut { Budget::SLICE });
    }

    /// Waits on calendar limits were worked out on the wall clock as it stood.
    pub(crate) fn follow_clock_step(&mut self) {
        for id in self.groups.ids_with_calendar() {
            self.groups.change(id, |group| group.queue.release_all());
        }
    }

    /// Marks the waiters that the latest changes may have touched.
    #[inline]
    pub(crate) fn follow_changes(&mut self, quotas: &mut Quotas) {
        if self.groups.is_empty() {
            quotas.accounts.changed_groups.clear();
            quotas.state.changes = None;
        } else {
            self.mark_changed(quotas);
        }
    }

    #[inline(never)]
    fn mark_changed(&mut self, quotas: &mut Quotas) {
        for id in std::mem::take(&mut quotas.accounts.changed_groups) {
            if let Some(old) = self.groups.take(id) {
                let new = quotas.accounts.group(id);
                self.groups
                    .change(new, |group| group.requeue(old, &mut quotas.state));
            }
        }
        for change in quotas.state.changes.replace(Vec::new()).unwrap_or_default() {
            self.follow(quotas, change);
        }
    }

    /// When [`Self::advance`] next has something to do. It may be long past.
    pub(crate) fn next_wake(&self) -> Option<Instant> {
        match self.dismissed.is_empty() {
            true => self.groups.first_due().map(|(at, _)| at),
            false => Some(Instant::ZERO),
        }
    }

    /// Says whether nothing more is due.
    pub(crate) fn advance(&mut self, quotas: &mut Quotas, mut budget: Budget) -> bool {
        self.answer_dismissed(&mut budget);
        let now = quotas.state.now().at;
        while budget.is_left()
            && let Some((_, group)) = self.groups.first_due().filter(|(at, _)| *at <= now)
        {
            self.serve(quotas, group, &mut budget);
        }
        self.next_wake().is_none_or(|at| at > now)
    }

    fn follow(
        &mut self,
        Quotas {
            accounts, state, ..
        }: &Quotas,
        change: Change,
    ) {
        let name = match &change {
            Change::Counter(set, _) => state.sets.definition(*set).map(|it| &it.account),
            Change::Account(account)
            | Change::Scope(account, _)
            | Change::LabelPause(account, ..)
            | Change::Pause { account, .. } => Some(account),
        };
        let account = name.and_then(|name| accounts.get(name));
        let Some(account) = account.filter(|id| self.groups.get(accounts.group(*id)).is_some())
        else {
            return;
        };
        self.groups
            .change(accounts.group(account), |group| match change {
                Change::Counter(set, key) => group.queue.release(&Constraint::Counter(set, key)),
                Change::Scope(_, key) => group.queue.release(&Constraint::Pause(account, key)),
                Change::LabelPause(_, key, to) => group.follow_label_pause(account, key, to),
                Change::Account(_) => group.queue.release_all(),
                Change::Pause { key, from, to, .. } => group.follow_pause(account, key, from, to),
            });
    }

    fn remove(&mut self, quotas: &mut Quotas, ticket: Ticket, is_granted: bool) -> Option<Waiter> {
        let waiter = self.waiters.remove(ticket)?;
        self.groups
            .change(quotas.accounts.group(waiter.target), |group| {
                if let Some((next, start)) = group.remove(&waiter, is_granted)
                    && let Some(next) = self.waiters.get_mut(next)
                {
                    group.promote(next, start, quotas);
                }
            });
        Some(waiter)
    }

    fn answer_dismissed(&mut self, budget: &mut Budget) {
        while budget.is_left()
            && let Some((waiters, error)) = self.dismissed.last_mut()
        {
            budget.spend(Item::Lookup, 1);
            match waiters.remove_first() {
                Some(ticket) => self.answers.push((ticket, Err(error.clone()))),
                None => drop(self.dismissed.pop()),
            }
        }
    }
}
