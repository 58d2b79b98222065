//! Calls in flight, each with a lease.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::context::Context;
use crate::ledger::format::v1::Serial;
use crate::ledger::time::{Instant, MILLISECOND};

/// The rest keep their slots until the counter is next used, so that no call waits for them all.
const MAX_EXPIRED_AT_ONCE: usize = 256;

#[derive(Clone, Debug, Default)]
pub(crate) struct Slots {
    ends: BTreeMap<Serial, Instant>,
    by_end: BTreeSet<(Instant, Serial)>,
}

impl Slots {
    pub(crate) fn len(&self) -> usize {
        self.ends.len()
    }

    pub(crate) fn holds(&self, grant: Serial) -> bool {
        self.ends.contains_key(&grant)
    }

    /// How long until the next lease ends.
    pub(crate) fn wait(&self, context: &Context<'_>) -> Duration {
        match self.first_end(context) {
            Some((end, _)) if end > context.now.at => context.now.until(end),
            _ => MILLISECOND,
        }
    }

    pub(crate) fn iter_from(&self, grant: Serial) -> impl Iterator<Item = (Serial, Instant)> {
        self.ends.range(grant..).map(|(grant, end)| (*grant, *end))
    }

    pub(crate) fn lease(&mut self, grant: Serial, end: Instant) {
        self.release(grant);
        self.ends.insert(grant, end);
        self.by_end.insert((end, grant));
    }

    pub(crate) fn release(&mut self, grant: Serial) {
        if let Some(end) = self.ends.remove(&grant) {
            self.by_end.remove(&(end, grant));
        }
    }

    pub(crate) fn expire(&mut self, context: &Context<'_>) {
        for _ in 0..MAX_EXPIRED_AT_ONCE {
            match self.first_end(context) {
                Some((end, grant)) if end <= context.now.at => self.release(grant),
                _ => return,
            }
        }
    }

    /// A lease runs from its answer.
    fn first_end(&self, context: &Context<'_>) -> Option<(Instant, Serial)> {
        let (&(end, grant), lease) = (self.by_end.first()?, context.rule.span);
        Some((context.answered_at(end - lease) + lease, grant))
    }
}
