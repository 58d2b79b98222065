//! Which constraints a held waiter blocks for those behind it.

use std::time::Duration;

use super::waiters::Waiter;
use crate::ledger::admission::{Constraint, Held, Obstacle};
use crate::ledger::call::Reason;
use crate::ledger::quotas::Quotas;
use crate::ledger::time::Instant;

/// For one candidate of one waiter.
pub(crate) struct Hold {
    /// What it blocks, each with the earliest time that it may stop.
    pub blocks: Vec<(Constraint, Instant)>,
    /// The pauses for some labels only that would end this hold if they began.
    pub pauses: Vec<Constraint>,
    /// When time alone may change it.
    pub wake_at: Option<Instant>,
}

impl Hold {
    /// A waiter that is paused blocks only its pause. One that is short on a `per` counter blocks
    /// only counters for those labels, so that one user at a limit holds up nobody else.
    pub(crate) fn new(quotas: &Quotas, waiter: &Waiter, candidate: usize, held: &Held) -> Self {
        let (obstacles, checks) = (&held.0[candidate], &waiter.candidates[candidate].checks);
        let per = |obstacle: &Obstacle| {
            let limit = checks[obstacle.check].limit(&quotas.accounts);
            limit.map_or(&[][..], |limit| &limit.per)
        };
        let is_pause = |it: &Obstacle| matches!(it.reason, Reason::Paused | Reason::OutOfCredit);
        let is_paused = obstacles.iter().any(is_pause);
        let labelled = obstacles.iter().filter(|it| !per(it).is_empty());
        let labels = labelled.max_by_key(|it| it.wait).map_or(&[][..], per);
        let blocking = obstacles.iter().filter(|obstacle| match is_paused {
            true => is_pause(obstacle),
            false => labels.iter().all(|label| per(obstacle).contains(label)),
        });

        // It may also leave by another candidate, or at its deadline.
        let longest = held
            .0
            .iter()
            .filter_map(|all| all.iter().map(|it| it.wait).max());
        let (soonest, now) = (
            longest.min().unwrap_or(Duration::MAX),
            quotas.state.now().at,
        );
        let until = |it: &Obstacle| waiter.deadline().min(now + it.wait.min(soonest));
        let timed = blocking.clone().filter(|it| it.reason != Reason::Queued);
        let constraints = checks.iter().map(|check| &check.constraint);
        let pauses =
            constraints.filter(|it| matches!(it, Constraint::Pause(_, key) | Constraint::LabelPause(_, key) if !key.is_empty()));
        Self {
            blocks: blocking
                .map(|it| (checks[it.check].constraint.clone(), until(it)))
                .collect(),
            pauses: pauses.cloned().collect(),
            wake_at: timed.map(|it| now + it.wait).min(),
        }
    }
}
