//! The waiters of accounts that pools link, and the work that is due for them.

use std::collections::BTreeSet;
use std::ops::Range;

use super::demand::{Demands, paid_checks};
use super::fair::{Share, VirtualTime};
use super::lanes::Lanes;
use super::queue::{Place, Queue};
use super::waiters::Waiter;
use crate::config::Kind;
use crate::ledger::accounts::AccountId;
use crate::ledger::admission::Constraint;
use crate::ledger::call::{Grant, Ticket};
use crate::ledger::quotas::Quotas;
use crate::ledger::state::{CounterKey, Recorder};
use crate::ledger::time::Instant;

type Deadline = (Instant, Ticket);

#[derive(Default)]
pub(crate) struct Group {
    pub queue: Queue,
    pub lanes: Lanes,
    pub demands: Demands,
    /// The deadline of each waiter in the queue or in a lane.
    deadlines: BTreeSet<Deadline>,
    /// Waiters whose request another call has been granted.
    pub duplicates: Vec<(BTreeSet<Ticket>, Grant)>,
    /// Waiters that a reload took out of the queue.
    unqueued: Vec<(Lanes, BTreeSet<Deadline>)>,
    /// Waiters that a pause or a reload may have left with no chance.
    to_review: Option<Range<Deadline>>,
    pub has_calendar: bool,
}

/// In the order in which they are done. The tickets may have left meanwhile.
pub(crate) enum Task {
    ShareGrant(Ticket, Grant),
    Requeue(Ticket),
    /// The queue has done a step of its own.
    Bookkeeping,
    /// Grant it, or note what holds it.
    Serve(Place),
    /// Answer it if its time is up, or it has no chance.
    Review(Ticket),
}

impl Group {
    pub(crate) fn is_empty(&self) -> bool {
        self.deadlines.is_empty() && self.unqueued.is_empty()
    }

    /// When the next task is due. A time in the past means at once.
    pub(crate) fn due_at(&self) -> Instant {
        match self.to_review {
            Some(_) => Instant::ZERO,
            None => self.out_of_date_at(),
        }
    }

    /// Until then, the queue says truly who blocks which counter.
    pub(crate) fn out_of_date_at(&self) -> Instant {
        if !self.duplicates.is_empty() || !self.unqueued.is_empty() {
            return Instant::ZERO;
        }
        let deadline = self.deadlines.first().map_or(Instant::NEVER, |(at, _)| *at);
        self.queue.due_at().min(deadline)
    }

    pub(crate) fn last_deadline(&self) -> Instant {
        self.deadlines.last().map_or(Instant::ZERO, |(at, _)| *at)
    }

    pub(crate) fn insert(&mut self, waiter: &mut Waiter, quotas: &mut Quotas) {
        let is_fair = quotas
            .accounts
            .is_fair(quotas.accounts.group(waiter.target));
        let earlier = waiter
            .share
            .filter(|it| !waiter.rank.is_follower() && !it.is_set_aside);
        waiter.share = is_fair.then(|| self.share_of(waiter, quotas));
        // A head that is queued anew keeps its place.
        if let Some((share, earlier)) = waiter.share.as_mut().zip(earlier) {
            (share.clock, share.start) = (earlier.clock, earlier.start);
        }
        let finish = waiter.share.map(|share| self.lanes.finish(&share));
        (waiter.rank.finish, waiter.rank.was_follower) = (finish.unwrap_or_default(), false);
        self.demands.add(&waiter.candidates, waiter.call.priority);
        self.enqueue(waiter);
        let mut limits =
            paid_checks(&waiter.candidates).filter_map(|it| it.limit(&quotas.accounts));
        self.has_calendar |= limits.any(|limit| matches!(limit.kind, Kind::Calendar { .. }));
        self.deadlines
            .insert((waiter.deadline(), waiter.rank.ticket));
    }

    /// Returns the waiter, if any, that [`Self::promote`] must put in its place, with its `start`.
    pub(crate) fn remove(
        &mut self,
        waiter: &Waiter,
        is_granted: bool,
    ) -> Option<(Ticket, Option<VirtualTime>)> {
        let (rank, priority) = (waiter.rank, waiter.call.priority);
        self.deadlines.take(&(waiter.deadline(), rank.ticket))?;
        self.dequeue(waiter);
        self.demands.remove(&waiter.candidates, priority);
        let share = waiter.share.filter(|_| !rank.is_follower())?;
        if is_granted {
            self.demands
                .advance_clocks(&waiter.candidates, priority, rank.finish, rank.finish);
        }
        let unused = (!is_granted && !share.is_set_aside).then_some(share.start);
        // Or a tenant whose calls give up, each in a lane of its own, would fall ever further back.
        let last = || {
            let (finish, ticket) = unused.and_then(|_| self.lanes.last_head(share.series))?;
            (finish > rank.finish).then_some(ticket)
        };
        Some((self.lanes.first_follower(share.lane).or_else(last)?, unused))
    }

    /// Makes it the head of its lane. `start` is that of a head which left without a grant.
    pub(crate) fn promote(
        &mut self,
        waiter: &mut Waiter,
        start: Option<VirtualTime>,
        quotas: &mut Quotas,
    ) {
        self.dequeue(waiter);
        waiter.rank.was_follower |= waiter.rank.is_follower();
        let mut share = self.share_of(waiter, quotas);
        share.start = start.unwrap_or(share.start);
        (waiter.share, waiter.rank.finish) = (Some(share), share.finish());
        self.enqueue(waiter);
    }

    /// Ranks a head that was set aside, and says whether it is free now.
    pub(crate) fn promote_if_free(&mut self, waiter: &mut Waiter, quotas: &mut Quotas) -> bool {
        let is_free = !self.share_of(waiter, quotas).is_set_aside;
        if is_free {
            self.promote(waiter, None, quotas);
        }
        is_free
    }

    pub(crate) fn contains(&self, waiter: &Waiter) -> bool {
        self.deadlines
            .contains(&(waiter.deadline(), waiter.rank.ticket))
    }

    fn share_of(&self, waiter: &Waiter, quotas: &mut Quotas) -> Share {
        Share::new(
            quotas,
            self,
            &waiter.call,
            waiter.target,
            &waiter.candidates,
        )
    }

    fn enqueue(&mut self, waiter: &Waiter) {
        if let Some(share) = &waiter.share {
            self.lanes.insert(share, waiter.rank);
            if waiter.rank.is_follower() {
                return;
            }
            // No later call may start before this one could have, whichever clock it reads.
            (self.demands).advance_clocks(
                &waiter.candidates,
                waiter.call.priority,
                share.clock,
                waiter.rank.finish,
            );
        }
        for (position, candidate) in waiter.candidates.chunks(1).enumerate() {
            let constraints = paid_checks(candidate).map(|check| check.constraint.clone());
            self.queue
                .insert((waiter.rank, position), constraints.collect());
        }
    }

    fn dequeue(&mut self, waiter: &Waiter) {
        if let Some(share) = &waiter.share {
            self.lanes.remove(share, waiter.rank);
        }
        (0..waiter.candidates.len())
            .for_each(|position| self.queue.remove((waiter.rank, position)));
    }

    /// Takes over the waiters of a group whose configuration has changed.
    pub(crate) fn requeue(&mut self, mut old: Self, state: &mut Recorder) {
        state.discard(old.deadlines.len(), (old.queue, old.demands));
        self.duplicates.append(&mut old.duplicates);
        self.unqueued.append(&mut old.unqueued);
        self.unqueued.push((old.lanes, old.deadlines));
        self.review_later(Instant::ZERO..Instant::NEVER);
    }

    /// A waiter that is paused stops blocking counters, so even a longer pause can free others.
    pub(crate) fn follow_pause(
        &mut self,
        account: AccountId,
        key: CounterKey,
        from: Instant,
        to: Instant,
    ) {
        match key.is_empty() {
            true => self.queue.release_all(),
            false => self.queue.release(&Constraint::Pause(account, key)),
        }
        // Earlier deadlines were judged already, so a storm of throttles reviews each once.
        if to != Instant::NEVER {
            self.review_later(if from < to {
                from..to
            } else {
                Instant::ZERO..to
            });
        }
    }

    pub(crate) fn follow_label_pause(&mut self, account: AccountId, key: CounterKey, to: Instant) {
        self.queue.release(&Constraint::LabelPause(account, key));
        if to != Instant::NEVER {
            self.review_later(Instant::ZERO..to);
        }
    }

    pub(crate) fn next_task(&mut self, now: Instant) -> Option<Task> {
        if let Some((tickets, grant)) = self.duplicates.last_mut() {
            let task = tickets
                .pop_first()
                .map(|ticket| Task::ShareGrant(ticket, grant.clone()));
            self.duplicates.pop_if(|(tickets, _)| tickets.is_empty());
            return task.or(Some(Task::Bookkeeping));
        }
        if let Some((lanes, deadlines)) = self.unqueued.last_mut() {
            // The heads come up twice: first, so that each is a head again.
            let next = || deadlines.pop_first().map(|(_, ticket)| ticket);
            let task = lanes.pop_head().or_else(next).map(Task::Requeue);
            self.unqueued.pop_if(|(_, deadlines)| deadlines.is_empty());
            return task.or(Some(Task::Bookkeeping));
        }
        if self.queue.release_next(now) {
            return Some(Task::Bookkeeping);
        }
        if let Some(place) = self.queue.next() {
            return Some(Task::Serve(place));
        }
        let overdue = self.deadlines.first().filter(|(at, _)| *at <= now).copied();
        overdue
            .or_else(|| self.next_to_review())
            .map(|(_, ticket)| Task::Review(ticket))
    }

    fn review_later(&mut self, deadlines: Range<Instant>) {
        let new = (deadlines.start, 0)..(deadlines.end, 0);
        let old = self.to_review.take().unwrap_or(new.clone());
        self.to_review = Some(old.start.min(new.start)..old.end.max(new.end));
    }

    fn next_to_review(&mut self) -> Option<Deadline> {
        let Range { start, end } = self.to_review.take()?;
        let &(at, ticket) = self
            .deadlines
            .range(start..)
            .next()
            .filter(|next| **next < end)?;
        self.to_review = Some((at, ticket + 1)..end);
        Some((at, ticket))
    }
}
