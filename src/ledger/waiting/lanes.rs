//! With `fair_by`, only the oldest call of each lane, its head, is in the queue. The others get
//! their place when they become the head, so a call that gives up has cost its tenant nothing.

use std::collections::{BTreeMap, BTreeSet};

use super::demand::Id;
use super::fair::{Share, VirtualTime};
use super::waiters::Rank;
use crate::ledger::call::Ticket;

#[derive(Default)]
pub(crate) struct Lanes {
    lengths: BTreeMap<Id, usize>,
    /// By lane and arrival.
    followers: BTreeSet<(Id, Ticket, Ticket)>,
    /// By [`Share::series`] and finish.
    heads: BTreeSet<(Id, VirtualTime, Ticket)>,
}

impl Lanes {
    pub(crate) fn count(&self) -> usize {
        self.lengths.len()
    }

    pub(crate) fn length(&self, lane: Id) -> usize {
        self.lengths.get(&lane).copied().unwrap_or(0)
    }

    /// Takes the next head, of lanes that are given up.
    pub(crate) fn pop_head(&mut self) -> Option<Ticket> {
        self.heads.pop_first().map(|(.., ticket)| ticket)
    }

    /// The finish with which a new call would rank.
    pub(crate) fn finish(&self, share: &Share) -> VirtualTime {
        match self.length(share.lane) {
            0 => share.finish(),
            _ => VirtualTime::NEVER,
        }
    }

    pub(crate) fn first_follower(&self, lane: Id) -> Option<Ticket> {
        let mut all = self
            .followers
            .range((lane, 0, 0)..=(lane, Ticket::MAX, Ticket::MAX));
        all.next().map(|(.., ticket)| *ticket)
    }

    pub(crate) fn last_head(&self, series: Id) -> Option<(VirtualTime, Ticket)> {
        let mut all = (self.heads)
            .range((series, VirtualTime::default(), 0)..(series, VirtualTime::NEVER, 0));
        all.next_back().map(|&(_, finish, ticket)| (finish, ticket))
    }

    pub(crate) fn insert(&mut self, share: &Share, rank: Rank) {
        *self.lengths.entry(share.lane).or_default() += 1;
        match rank.is_follower() {
            true => self
                .followers
                .insert((share.lane, rank.arrival, rank.ticket)),
            false if share.is_set_aside => false,
            false => self.heads.insert((share.series, rank.finish, rank.ticket)),
        };
    }

    pub(crate) fn remove(&mut self, share: &Share, rank: Rank) {
        match self.lengths.get_mut(&share.lane) {
            Some(length) if *length > 1 => *length -= 1,
            _ => drop(self.lengths.remove(&share.lane)),
        }
        self.followers
            .remove(&(share.lane, rank.arrival, rank.ticket));
        self.heads.remove(&(share.series, rank.finish, rank.ticket));
    }
}
