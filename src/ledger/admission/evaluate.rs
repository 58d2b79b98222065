//! What stands between a call and a grant.

use std::time::Duration;

use smallvec::SmallVec;

use super::candidate::Candidate;
use super::check::{Check, Constraint};
use super::spread;
use crate::config::{Kind, Strategy};
use crate::ledger::accounts::{Account, AccountId, Accounts};
use crate::ledger::adapt;
use crate::ledger::call::{Denial, Reason, UNKNOWN_WAIT};
use crate::ledger::quotas::Quotas;
use crate::ledger::state::{Recorder, credit_key};
use crate::ledger::time::{Instant, NANOSECOND, Now};

pub(crate) enum Evaluation {
    /// The position of the candidate to grant, which nothing holds back.
    Clear(usize),
    Held(Held),
}

/// The obstacles of each candidate. Each has at least one.
#[derive(Clone)]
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
pub(super) enum WaitCertainty {
    /// Nothing but an operator can shorten it.
    Certain,
    /// A refund or a cancellation may shorten it.
    Likely,
    /// It may end at any moment.
    Unknown,
}

impl Obstacle {
    pub(crate) fn retry_after(&self) -> Duration {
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

    /// The call must wait at least this long for one check, which may have been no obstacle.
    pub(crate) fn lengthen(&mut self, candidate: usize, check: usize, wait: Duration) {
        let obstacles = &mut self.0[candidate];
        match obstacles.iter_mut().find(|it| it.check == check) {
            Some(obstacle) => obstacle.wait = obstacle.wait.max(wait),
            None if wait.is_zero() => {}
            None => obstacles.push(Obstacle {
                check,
                reason: Reason::RateLimit,
                wait,
                certainty: WaitCertainty::Likely,
            }),
        }
    }

    /// The candidate that clears first, and its longest obstacle.
    pub(crate) fn binding(&self) -> (usize, Obstacle) {
        let longest = self
            .0
            .iter()
            .enumerate()
            .filter_map(|(candidate, obstacles)| {
                let obstacle = obstacles.iter().rev().max_by_key(|it| it.retry_after())?;
                Some((candidate, *obstacle))
            });
        let Some(binding) = longest.min_by_key(|(_, it)| it.retry_after()) else {
            unreachable!("a held call has a candidate, and each candidate an obstacle");
        };
        binding
    }

    pub(crate) fn denial(&self, accounts: &Accounts, candidates: &[Candidate]) -> Denial {
        let (candidate, obstacle) = self.binding();
        let check = &candidates[candidate].checks[obstacle.check];
        Denial {
            provider: accounts[check.account].name.clone(),
            limit: match (&check.constraint, obstacle.reason) {
                (Constraint::Pause(..), Reason::RateLimit) => adapt::LIMIT_NAME.to_owned(),
                _ => check.limit_name(accounts),
            },
            reason: obstacle.reason,
            retry_after: obstacle.retry_after(),
            waited: Duration::ZERO,
        }
    }
}

/// `blocked_until` tells whether a waiter ahead of this call blocks a counter, and for how long.
pub(crate) fn evaluate(
    quotas: &mut Quotas,
    target: AccountId,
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
            if candidates.len() == 1 || quotas.accounts[target].policy.strategy == Strategy::Ordered
            {
                return Evaluation::Clear(position);
            }
            let is_clear = |quotas: &mut Quotas, candidate: &Candidate| {
                let mut checks = candidate.checks.iter();
                checks.all(|check| obstacle(quotas, check, &blocked_until).is_none())
            };
            return Evaluation::Clear(
                position + spread::choose(quotas, &candidates[position..], is_clear),
            );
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
        Constraint::Pause(id, key) => {
            let account = &accounts[*id];
            return match account.policy.enforce {
                true => pause(state, account, key),
                false => paused_until(state.pauses.get(&account.name)?.by_operator, now),
            };
        }
        Constraint::LabelPause(id, key) => {
            return paused_until(state.label_pause_end(&accounts[*id].name, key), now);
        }
    };
    let wait = counters.wait(key, check.cost, check.terms(accounts));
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
pub(super) fn pause(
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
    let paced =
        || (due > now.at).then(|| (Reason::RateLimit, now.until(due), WaitCertainty::Likely));
    paused_until(end, now).or_else(paced)
}

#[inline]
fn paused_until(end: Instant, now: Now) -> Option<(Reason, Duration, WaitCertainty)> {
    let certainty = match end {
        Instant::NEVER => WaitCertainty::Unknown,
        _ => WaitCertainty::Certain,
    };
    (end > now.at).then(|| (Reason::Paused, now.until(end), certainty))
}

fn next_probe(state: &Recorder, account: &Account, scope: &str) -> Option<Instant> {
    let pauses = state.pauses.get(&account.name)?;
    (!pauses.out_of_credit.is_empty()).then_some(())?;
    let key = credit_key(&account.policy.pause_per, scope);
    Some(state.out_of_credit(&account.name, &key)?.1.next_probe)
}
