//! The real ledger, with a fake clock and a journal in a `Vec`.

use std::collections::BTreeMap;
use std::sync::Arc;
pub use std::time::Duration;

use quota_arbiter::config::{self, Policy, Source};
pub use quota_arbiter::ledger::time::{HOUR, Instant, MINUTE, Now, SECOND};
pub use quota_arbiter::ledger::*;

/// 2026-01-15T23:00Z.
pub const START: Instant = Instant::from_nanos(1_768_518_000 * 1_000_000_000);

/// One item at a time, so that every place where a slice can end is met.
pub const TINY: Budget = Budget::of_log_entries(3);

pub struct Rig {
    pub ledger: Ledger,
    pub now: Now,
    pub journal: Vec<Vec<u8>>,
    /// Waiters' answers, with the milliseconds from the start at which they came.
    pub answers: BTreeMap<Ticket, (u64, Answer)>,
    pub warnings: Vec<String>,
    /// The last commit that had any.
    pub entries: Entries,
    policy: Arc<Policy>,
}

pub fn policy(text: &str) -> Arc<Policy> {
    let source = Source { name: "test", text };
    Arc::new(config::parse(Some(source), &[]).unwrap_or_else(|error| panic!("{error}\n{text}")))
}

/// A provider `api` with no margin.
pub fn api(limits: &str) -> String {
    format!("providers.api = {{ margin = '0s', limits = [{limits}] }}")
}

pub fn replay(journal: &[Vec<u8>]) -> Result<Option<DurableState>, ReplayError> {
    let mut replay = Replay::default();
    journal.iter().try_for_each(|entry| replay.feed(entry))?;
    replay.finish()
}

impl Rig {
    pub fn new(config: &str) -> Self {
        Self::capped(config, Caps::default())
    }

    pub fn capped(config: &str, caps: Caps) -> Self {
        let (policy, now) = (policy(config), Now { at: START, skew: 0 });
        let mut rig = Self {
            ledger: Ledger::open(None, policy.clone(), caps, now),
            now,
            journal: Vec::new(),
            answers: BTreeMap::new(),
            warnings: Vec::new(),
            entries: Entries::default(),
            policy,
        };
        rig.commit();
        rig
    }

    pub fn ms(&self) -> u64 {
        self.now.at.since(START).as_millis() as u64
    }

    /// Moves on to `ms` from the start, waking the ledger only when it asked to be.
    pub fn at(&mut self, ms: u64) -> &mut Self {
        let end = START + Duration::from_millis(ms);
        assert!(end >= self.now.at, "time cannot go back");
        while let Some(wake) = self.ledger.next_wake().filter(|wake| *wake <= end) {
            self.now.at = wake.max(self.now.at);
            self.commit();
        }
        self.now.at = end;
        self
    }

    pub fn with<T>(&mut self, act: impl FnOnce(&mut Ledger, Now) -> T) -> T {
        let result = act(&mut self.ledger, self.now);
        self.commit();
        result
    }

    /// Does the work that is due, in the smallest slices, and stores its records at once.
    pub fn commit(&mut self) {
        while !self.ledger.advance(TINY, self.now) {}
        let entries = self.take_entries();
        self.store(entries);
    }

    pub fn take_entries(&mut self) -> Entries {
        let mut entries = Entries::default();
        self.ledger.take_entries(&mut entries);
        entries
    }

    pub fn store(&mut self, entries: Entries) {
        if !entries.is_empty() {
            self.journal.extend(entries.iter().map(Vec::from));
            self.ledger.committed(&entries, self.now, self.now);
            self.entries = entries;
        }
        let warnings = self.ledger.take_warnings();
        self.warnings
            .extend(warnings.iter().map(Warning::to_string));
        for (ticket, answer) in self.ledger.take_answers() {
            let earlier = self.answers.insert(ticket, (self.ms(), answer));
            assert_eq!(earlier, None, "answered twice");
        }
    }

    pub fn try_ask(&mut self, call: Call) -> Result<Outcome, CallError> {
        self.with(|ledger, now| ledger.acquire(call, now))
    }

    #[track_caller]
    pub fn granted(&mut self, call: Call) -> Grant {
        match self.try_ask(call) {
            Ok(Outcome::Decided(Decision::Granted(grant))) => grant,
            other => panic!("not granted: {other:?}"),
        }
    }

    #[track_caller]
    pub fn denied(&mut self, call: Call) -> Denial {
        match self.try_ask(call) {
            Ok(Outcome::Decided(Decision::Denied(denial))) => denial,
            other => panic!("not denied: {other:?}"),
        }
    }

    /// The wait of a denial, as the caller gets it.
    #[track_caller]
    pub fn denied_ms(&mut self, call: Call) -> u32 {
        quota_arbiter::wire::millis(self.denied(call).retry_after)
    }

    #[track_caller]
    pub fn waiting(&mut self, call: Call) -> Ticket {
        match self.try_ask(call) {
            Ok(Outcome::Waiting(ticket)) => ticket,
            other => panic!("not waiting: {other:?}"),
        }
    }

    /// Makes the call `times` times, and counts the grants.
    pub fn burst(&mut self, call: Call, times: usize) -> usize {
        let outcomes = (0..times).map(|_| self.try_ask(call.clone()).unwrap());
        let is_grant = |outcome: &_| matches!(outcome, Outcome::Decided(Decision::Granted(_)));
        outcomes.filter(is_grant).count()
    }

    /// When the waiter was granted, if it has been.
    pub fn served_at(&self, ticket: Ticket) -> Option<u64> {
        let (ms, answer) = self.answers.get(&ticket)?;
        matches!(answer, Ok(Decision::Granted(_))).then_some(*ms)
    }

    pub fn report(&mut self, report: Report) -> Reported {
        self.with(|ledger, now| ledger.report(&report, now))
            .unwrap()
    }

    pub fn status(&mut self, provider: &str, labels: &Labels) -> Vec<AccountStatus> {
        let mut read = StatusRead::new(provider, labels);
        while !self.with(|ledger, now| ledger.read_status(&mut read, TINY, now)) {}
        read.finish().unwrap()
    }

    pub fn used(&mut self, provider: &str) -> Vec<u64> {
        let limits = self.status(provider, &Labels::new()).remove(0).limits;
        limits.iter().map(|limit| limit.used).collect()
    }

    pub fn control(&mut self, account: &str, control: Control) {
        self.command(to(account), control).unwrap();
    }

    /// For the provider and the labels of a call.
    pub fn command(&mut self, like: Call, control: Control) -> Result<(), CallError> {
        let (command, mut progress) = (command(like, control), CommandProgress::default());
        while !self.with(|ledger, now| ledger.control(&command, &mut progress, TINY, now))? {}
        Ok(())
    }

    pub fn reload(&mut self, config: &str) {
        let mut reload = self.begin_reload(config);
        while !self.with(|ledger, now| ledger.reload(&mut reload, TINY, now)) {}
    }

    pub fn begin_reload(&mut self, config: &str) -> Reload {
        self.policy = policy(config);
        Reload::new(self.policy.clone())
    }

    /// Loses all that is not in the journal.
    pub fn crash(&mut self) -> &mut Self {
        let replayed = replay(&self.journal).unwrap();
        self.ledger = Ledger::open(replayed, self.policy.clone(), Caps::default(), self.now);
        self.answers.clear();
        self.commit();
        self
    }

    /// Replaces the journal with a snapshot.
    pub fn compact(&mut self) -> &mut Self {
        self.journal.clear();
        let mut snapshot = self.with(Ledger::begin_snapshot);
        while !self.with(|ledger, now| ledger.continue_snapshot(&mut snapshot, TINY, now)) {}
        self
    }

    pub fn sweep(&mut self) {
        let mut sweep = Sweep::default();
        while !self.with(|ledger, now| ledger.sweep(&mut sweep, TINY, now)) {}
    }
}

fn command(
    Call {
        provider, labels, ..
    }: Call,
    control: Control,
) -> Command {
    Command {
        provider,
        labels,
        control,
    }
}

/// The whole command, and none of the work that follows from it.
pub fn run_command(ledger: &mut Ledger, like: Call, control: Control, now: Now) {
    let (command, mut progress) = (command(like, control), CommandProgress::default());
    while !ledger
        .control(&command, &mut progress, Budget::UNLIMITED, now)
        .unwrap()
    {}
}

pub fn set_limit(limit: &str, amount: u64, ttl: Option<Duration>) -> Control {
    Control::SetLimit {
        limit: limit.into(),
        amount,
        burst: None,
        ttl,
    }
}

pub fn to(provider: &str) -> Call {
    Call {
        provider: provider.into(),
        ..Call::default()
    }
}

pub fn call() -> Call {
    to("api")
}

pub fn tokens(amount: u64) -> Call {
    call().tokens(amount)
}

pub trait Ask {
    fn tokens(self, amount: u64) -> Self;
    fn label(self, name: &str, value: &str) -> Self;
    fn user(self, name: &str) -> Self;
    fn defer(self) -> Self;
    fn wait_s(self, seconds: u64) -> Self;
    fn priority(self, priority: i32) -> Self;
    fn id(self, request_id: &str) -> Self;
}

impl Ask for Call {
    fn tokens(mut self, amount: u64) -> Self {
        self.cost.insert("tokens".into(), amount);
        self
    }

    fn label(mut self, name: &str, value: &str) -> Self {
        self.labels.insert(name.into(), value.into());
        self
    }

    fn user(self, name: &str) -> Self {
        self.label("user", name)
    }

    fn defer(self) -> Self {
        Self {
            defer: true,
            ..self
        }
    }

    fn wait_s(mut self, seconds: u64) -> Self {
        self.max_wait = Duration::from_secs(seconds);
        self
    }

    fn priority(self, priority: i32) -> Self {
        Self { priority, ..self }
    }

    fn id(mut self, request_id: &str) -> Self {
        self.request_id = request_id.into();
        self
    }
}

pub fn done(grant: &Grant) -> Report {
    Report {
        provider: grant.provider.clone(),
        grant_id: grant.id.clone(),
        ..Report::default()
    }
}

pub fn spent(grant: &Grant, tokens: u64) -> Report {
    let cost = [("tokens".into(), tokens)].into();
    Report {
        cost,
        ..done(grant)
    }
}

pub fn unused(grant: &Grant) -> Report {
    Report {
        unused: true,
        ..done(grant)
    }
}

pub fn running(grant: &Grant) -> Report {
    Report {
        in_progress: true,
        ..done(grant)
    }
}

pub fn responded(grant: &Grant, status: u32, headers: &[(&str, &str)]) -> Report {
    let headers = headers
        .iter()
        .map(|&(name, value)| (name.into(), value.into()));
    let response = Response::new(status, headers.collect(), Duration::ZERO);
    Report {
        response,
        ..done(grant)
    }
}
