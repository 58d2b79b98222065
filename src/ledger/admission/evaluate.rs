//! What stands between a call and a grant.

use std::time::Duration;

use smallvec::SmallVec;

use super::candidate::{Candidate, Check, Constraint};
use crate::config::Kind;
use crate::ledger::accounts::{Account, Accounts};
use crate::ledger::adapt;
use crate::ledger::call::{Denial, Reason, UNKNOWN_WAIT};
use crate::ledger::quotas::Quotas;
use crate::ledger::state::{Recorder, credit_key};
use crate::ledger::time::{Instant, NANOSECOND};

pub(crate) enum Evaluation {
    /// The position of the first candidate that nothing holds back.
    Clear(usize),
    Held(Held),
}

/// The obstacles of each candidate. Each has at least one.
pub(crate) struct Held(pub SmallVec<[Obstacles; 1]>);

type Obstacles = SmallVec<[Obstacle; 2]>;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Obstacle {
    /// The position of its check.
    pub check: usize,
    pub reason: Reason,
    /// How long it stands if nothing else happens.
    pub wait: Duration,
    certainty: WaitCertainty,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum WaitCertainty {
    /// Nothing but an operator can shorten it.
    Certain,
    /// A refund or a cancellation may shorten it.
    Likely,
    /// It may end at any moment.
    Unknown,
}

impl Obstacle {
    fn retry_after(&self) -> Duration {
        match self.certainty {
            WaitCertainty::Unknown => self.wait.min(UNKNOWN_WAIT),
            WaitCertainty::Certain | WaitCertainty::Likely => self.wait,
        }
    }
}

impl Held {
    /// Whether some candidate may be clear within this time.
    pub(crate) fn is_worth_waiting(&self, time_left: Duration) -> bool {
        let outlasts = |it: &Obstacle| {
            it.certainty == WaitCertainty::Certain && it.wait > time_left
                || it.reason == Reason::OutOfCredit
        };
        !time_left.is_zero()
            && !self
                .0
                .iter()
                .all(|obstacles| obstacles.iter().any(outlasts))
    }

    /// It names the longest obstacle of the candidate that clears first.
    pub(crate) fn denial(&self, accounts: &Accounts, candidates: &[Candidate]) -> Denial {
        let longest = self
            .0
            .iter()
            .zip(candidates)
            .filter_map(|(obstacles, candidate)| {
                let obstacle = obstacles.iter().rev().max_by_key(|it| it.retry_after())?;
                Some((obstacle, &candidate.checks[obstacle.check]))
            });
        let Some((obstacle, check)) = longest.min_by_key(|(it, _)| it.retry_after()) else {
            unreachable!("a held call has a candidate, and each candidate an obstacle");
        };
        Denial {
            provider: accounts[check.account].name.clone(),
            limit: match (&check.constraint, obstacle.reason) {
                (Constraint::Pause(..), Reason::RateLimit) => adapt::LIMIT_NAME.to_owned(),
                _ => check.limit_name(accounts),
            },
            reason: obstacle.reason,
            retry_after: obstacle.retry_after(),
        }
    }
}

/// `blocked_until` tells whether a waiter ahead of this call blocks a counter, and for how long.
pub(crate) fn evaluate(
    quotas: &mut Quotas,
    candidates: &[Candidate],
    blocked_until: impl Fn(&Constraint) -> Option<Instant>,
) -> Evaluation {
    let mut held = SmallVec::new();
    for (position, candidate) in candidates.iter().enumerate() {
        let mut obstacles = Obstacles::new();
        for (at, check) in candidate.checks.iter().enumerate() {
            if let Some((reason, wait, certainty)) = obstacle(quotas, check, &blocked_until) {
                obstacles.push(Obstacle {
                    check: at,
                    reason,
                    wait,
                    certainty,
                });
            }
        }
        if obstacles.is_empty() {
            return Evaluation::Clear(position);
        }
        held.push(obstacles);
    }
    Evaluation::Held(Held(held))
}

fn obstacle(
    Quotas {
        accounts, state, ..
    }: &mut Quotas,
    check: &Check,
    blocked_until: impl Fn(&Constraint) -> Option<Instant>,
) -> Option<(Reason, Duration, WaitCertainty)> {
    let now = state.now();
    let (mut counters, key) = match &check.constraint {
        Constraint::Counter(set, key) => (state.set(*set)?, key),
        Constraint::Pause(account, key) => return pause(state, &accounts[*account], key),
    };
    let wait = counters.wait(key, check.cost);
    if wait.is_zero() {
        (check.cost > 0).then_some(())?;
        let wait = now.until(blocked_until(&check.constraint)?).max(NANOSECOND);
        return Some((Reason::Queued, wait, WaitCertainty::Likely));
    }
    let limit = check.limit(accounts)?;
    Some(match limit.kind {
        Kind::InFlight { .. } => (Reason::InFlight, wait, WaitCertainty::Unknown),
        _ if counters.awaits_amount(key) => (Reason::InFlight, wait, WaitCertainty::Unknown),
        _ if limit.refund => (Reason::RateLimit, wait, WaitCertainty::Likely),
        _ => (Reason::RateLimit, wait, WaitCertainty::Certain),
    })
}

/// What holds back all calls in a pause scope: a pause, spent credit or the pace of `adapt`.
#[inline]
fn pause(
    state: &Recorder,
    account: &Account,
    key: &str,
) -> Option<(Reason, Duration, WaitCertainty)> {
    let (now, end) = (state.now(), state.pause_end(&account.name, key));
    if !account.policy.responses.is_empty()
        && let Some(probe) =
            next_probe(state, account, key).filter(|probe| *probe > end.max(now.at))
    {
        return Some((
            Reason::OutOfCredit,
            now.until(probe),
            WaitCertainty::Certain,
        ));
    }
    let pacer = account
        .policy
        .adapt
        .then(|| state.pacer(&account.name, key));
    let due = pacer
        .flatten()
        .map_or(Instant::ZERO, |it| it.learned.next_at);
    match end {
        Instant::NEVER => Some((Reason::Paused, now.until(end), WaitCertainty::Unknown)),
        _ if end > now.at => Some((Reason::Paused, now.until(end), WaitCertainty::Certain)),
        _ => (due > now.at).then(|| (Reason::RateLimit, now.until(due), WaitCertainty::Likely)),
    }
}

fn next_probe(state: &Recorder, account: &Account, scope: &str) -> Option<Instant> {
    let pauses = state.pauses.get(&account.name)?;
    (!pauses.out_of_credit.is_empty()).then_some(())?;
    let key = credit_key(&account.policy.pause_per, scope);
    Some(state.out_of_credit(&account.name, &key)?.1.next_probe)
}
