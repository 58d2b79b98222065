//! The calls that wait, by ticket and by `request_id`.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::fair::{Share, VirtualTime};
use crate::ledger::accounts::AccountId;
use crate::ledger::admission::Candidates;
use crate::ledger::call::{Call, Invalid, Ticket};
use crate::ledger::time::{Instant, Now};

/// The least is served first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Rank {
    pub priority: Reverse<i32>,
    /// The same for all calls, without `fair_by`.
    pub finish: VirtualTime,
    /// Of equals, a tenant without a backlog goes first, and so waits for one round only.
    pub was_follower: bool,
    /// A duplicate shares this with the call that it repeats.
    pub arrival: Ticket,
    pub ticket: Ticket,
}

pub(crate) struct Waiter {
    pub call: Call,
    /// The provider or pool that the call named.
    pub target: AccountId,
    pub candidates: Candidates,
    pub rank: Rank,
    pub share: Option<Share>,
    pub arrived_at: Instant,
}

#[derive(Default)]
pub(crate) struct Waiters {
    by_ticket: BTreeMap<Ticket, Box<Waiter>>,
    by_request_id: BTreeMap<String, BTreeSet<Ticket>>,
    counts: BTreeMap<AccountId, usize>,
}

impl Rank {
    /// Whether it is behind the head of its lane, and so not in the queue.
    pub(crate) fn is_follower(self) -> bool {
        self.finish == VirtualTime::NEVER
    }
}

impl Waiter {
    pub(crate) fn deadline(&self) -> Instant {
        self.arrived_at + self.call.max_wait
    }

    /// A call with no `max_wait` has only waited for the server to catch up.
    pub(crate) fn waited(&self, now: Now) -> Duration {
        match self.call.max_wait.is_zero() {
            true => Duration::ZERO,
            false => now.at.since(self.arrived_at),
        }
    }
}

impl Waiters {
    pub(crate) fn len(&self) -> usize {
        self.by_ticket.len()
    }

    pub(crate) fn count(&self, account: AccountId) -> usize {
        self.counts.get(&account).copied().unwrap_or(0)
    }

    pub(crate) fn get(&self, ticket: Ticket) -> Option<&Waiter> {
        self.by_ticket.get(&ticket).map(Box::as_ref)
    }

    pub(crate) fn get_mut(&mut self, ticket: Ticket) -> Option<&mut Waiter> {
        self.by_ticket.get_mut(&ticket).map(Box::as_mut)
    }

    #[inline(always)]
    pub(crate) fn rank(&self, call: &Call, ticket: Ticket) -> Result<Rank, Invalid> {
        let arrival = match call.request_id.is_empty() {
            true => ticket,
            false => self.arrival_of_same_request(call)?.unwrap_or(ticket),
        };
        Ok(Rank {
            priority: Reverse(call.priority),
            finish: VirtualTime::default(),
            was_follower: false,
            arrival,
            ticket,
        })
    }

    fn arrival_of_same_request(&self, call: &Call) -> Result<Option<Ticket>, Invalid> {
        let same_id = self.by_request_id.get(&call.request_id);
        match same_id.and_then(|tickets| self.get(*tickets.first()?)) {
            Some(first) if first.call.fingerprint() != call.fingerprint() => {
                Err(Invalid::ReusedRequestId(call.request_id.clone()))
            }
            first => Ok(first.map(|first| first.rank.arrival)),
        }
    }

    pub(crate) fn insert(&mut self, waiter: Waiter) {
        let (ticket, request_id) = (waiter.rank.ticket, &waiter.call.request_id);
        if !request_id.is_empty() {
            self.by_request_id
                .entry(request_id.clone())
                .or_default()
                .insert(ticket);
        }
        *self.counts.entry(waiter.target).or_default() += 1;
        self.by_ticket.insert(ticket, Box::new(waiter));
    }

    pub(crate) fn remove(&mut self, ticket: Ticket) -> Option<Waiter> {
        let waiter = self.by_ticket.remove(&ticket)?;
        self.counts
            .entry(waiter.target)
            .and_modify(|count| *count -= 1);
        if let Some(tickets) = self.by_request_id.get_mut(&waiter.call.request_id) {
            tickets.remove(&ticket);
            if tickets.is_empty() {
                self.by_request_id.remove(&waiter.call.request_id);
            }
        }
        Some(*waiter)
    }

    pub(crate) fn remove_first(&mut self) -> Option<Ticket> {
        let ticket = *self.by_ticket.first_key_value()?.0;
        self.remove(ticket).map(|_| ticket)
    }

    pub(crate) fn take_tickets_with(&mut self, request_id: &str) -> Option<BTreeSet<Ticket>> {
        self.by_request_id.remove(request_id)
    }
}
