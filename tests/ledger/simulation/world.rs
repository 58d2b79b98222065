//! Callers, a network and a server that all misbehave, around the real ledger.

use std::collections::BTreeMap;

use fastrand::Rng;

use super::provider::{MAX_CALL_MS, MAX_TOKENS, Visit};
use crate::rig::*;

pub const NAMES: [&str; 3] = ["a", "b", "pool"];

enum Event {
    Call,
    Cancel(Ticket),
    Report(Report),
    /// The answer was lost, and the caller asks again before the margin is out.
    Retry(Call, Grant, u64),
}

pub struct World {
    rig: Rig,
    random: Rng,
    margin: u64,
    /// By time, and then by when they were planned.
    events: BTreeMap<(u64, u64), Event>,
    planned: u64,
    /// With the time by which each must be answered.
    waiting: BTreeMap<Ticket, (Call, u64)>,
    /// One under way, and the entry in which it began.
    snapshot: Option<(Snapshot, usize)>,
    config: String,
    /// One under way. It adds a limit that holds back no call, or takes that away again.
    reload: Option<Reload>,
    /// For each of [`NAMES`].
    pub visits: [Vec<Visit>; 3],
}

impl World {
    pub fn new(config: &str, margin: u64, random: Rng) -> Self {
        let mut world = Self {
            rig: Rig::new(config),
            random,
            margin,
            events: BTreeMap::new(),
            planned: 0,
            waiting: BTreeMap::new(),
            snapshot: None,
            config: config.to_owned(),
            reload: None,
            visits: Default::default(),
        };
        // Half of the runs begin within the margin of a calendar boundary.
        let lead = [margin, 30_000][world.random.usize(0..2)];
        let (mut at, pace) = (
            60_000 - world.random.u64(0..=lead),
            world.random.u64(50..400),
        );
        for _ in 0..400 {
            // Lulls let the limits empty, so that bursts meet them whole.
            let lull = u64::from(world.random.u8(0..40) == 0) * 5_000;
            at += world.random.u64(0..2) * world.random.u64(0..pace) + lull;
            world.plan(at, Event::Call);
        }
        world
    }

    pub fn run(&mut self) {
        loop {
            let wake = self.rig.ledger.next_wake();
            let wake = wake.map(|wake| wake.since(START).as_nanos().div_ceil(1_000_000) as u64);
            let event = self.events.keys().next().map(|(at, _)| *at);
            let Some(at) = wake.into_iter().chain(event).min() else {
                break;
            };
            self.rig.now.at = self.rig.now.at.max(START + Duration::from_millis(at));
            if event != Some(at) {
                self.rig.commit();
            } else if let Some((_, event)) = self.events.pop_first() {
                self.happen(event);
            }
            self.take_answers();
            self.disturb_server();
        }
        assert!(self.waiting.is_empty(), "a waiter was never answered");
    }

    fn plan(&mut self, at: u64, event: Event) {
        self.planned += 1;
        self.events.insert((at, self.planned), event);
    }

    fn happen(&mut self, event: Event) {
        match event {
            Event::Call => self.call(),
            Event::Cancel(ticket) if self.waiting.contains_key(&ticket) => {
                assert!(self.rig.with(|ledger, now| ledger.cancel(ticket, now)));
                self.waiting.remove(&ticket);
            }
            Event::Cancel(_) => {}
            Event::Report(report) => _ = self.rig.report(report),
            Event::Retry(call, grant, granted_at) => {
                assert_eq!(self.rig.granted(call.clone()).id, grant.id, "charged twice");
                self.visit(&call, &grant, granted_at);
            }
        }
    }

    fn random_call(&mut self) -> Call {
        let random = &mut self.random;
        self.planned += 1;
        let defer = self.planned.is_multiple_of(5);
        Call {
            defer,
            ..to(NAMES[random.usize(0..3)])
        }
        .tokens(random.u64(1..=MAX_TOKENS))
        .user(&random.u8(0..3).to_string())
        .wait_s(random.u64(0..2) * random.u64(0..12))
        .priority(random.i32(-1..2))
        .id(&self.planned.to_string())
    }

    fn call(&mut self) {
        let (call, now) = (self.random_call(), self.rig.ms());
        match self.rig.try_ask(call.clone()).unwrap() {
            Outcome::Decided(Decision::Granted(grant)) => self.answer(call, grant),
            Outcome::Decided(Decision::Denied(denial)) => assert!(!denial.retry_after.is_zero()),
            Outcome::Waiting(ticket) => {
                let deadline = now + call.max_wait.as_millis() as u64;
                self.waiting.insert(ticket, (call, deadline));
                if self.random.u8(0..5) == 0 {
                    let at = self.random.u64(now..=deadline);
                    self.plan(at, Event::Cancel(ticket));
                }
            }
        }
    }

    fn take_answers(&mut self) {
        for (ticket, (at, answer)) in std::mem::take(&mut self.rig.answers) {
            let (call, deadline) = self.waiting.remove(&ticket).expect("an answer for nobody");
            assert!(at <= deadline, "answered after its deadline");
            if let Decision::Granted(grant) = answer.unwrap() {
                self.answer(call, grant);
            }
        }
    }

    fn answer(&mut self, call: Call, grant: Grant) {
        let now = self.rig.ms();
        let soon = now + self.random.u64(0..=self.margin);
        match self.random.u8(0..20) {
            0 => {}
            1 => self.plan(soon, Event::Report(unused(&grant))),
            2 | 3 => self.plan(soon, Event::Retry(call, grant, now)),
            _ => self.visit(&call, &grant, now),
        }
    }

    /// The extremes of the margin are what breaks a limiter, so they are the likeliest delays.
    fn visit(&mut self, call: &Call, grant: &Grant, granted_at: u64) {
        let (random, delays) = (&mut self.random, self.rig.ms()..=granted_at + self.margin);
        let arrives = [*delays.start(), *delays.end(), random.u64(delays)][random.usize(0..3)];
        let estimate = call.cost["tokens"];
        let visit = Visit {
            arrives,
            ends: arrives + random.u64(1..=MAX_CALL_MS),
            user: call.labels["user"].parse().unwrap(),
            estimate,
            actual: random.u64(0..=estimate),
        };
        for (name, visits) in NAMES.iter().zip(&mut self.visits) {
            if [&call.provider, &grant.provider]
                .iter()
                .any(|own| own == name)
            {
                visits.push(visit);
            }
        }
        let status = if random.u8(0..50) == 0 { 429 } else { 200 };
        let report = Report {
            response: responded(grant, status, &[]).response,
            ..spent(grant, visit.actual)
        };
        if random.bool() {
            self.plan(arrives, Event::Report(running(grant)));
        }
        // None, one or several; on time, late or far too late.
        for _ in 0..self.random.u8(0..4) {
            let delay = [0, 300, 9_000, 700_000][self.random.usize(0..4)];
            let at = visit.ends + self.random.u64(0..=delay);
            self.plan(at, Event::Report(report.clone()));
        }
    }

    fn disturb_server(&mut self) {
        if let Some((snapshot, first)) = &mut self.snapshot
            && self.rig.with(|ledger, now| {
                ledger.continue_snapshot(snapshot, Budget::of_log_entries(40), now)
            })
        {
            self.rig.journal.drain(..*first);
            self.snapshot = None;
        }
        if let Some(reload) = &mut self.reload
            && self
                .rig
                .with(|ledger, now| ledger.reload(reload, TINY, now))
        {
            self.reload = None;
        }
        self.take_answers();
        match self.random.u8(0..200) {
            0 | 1 => self.crash(),
            2 => self.fail_a_commit(),
            3..8 => self.rig.sweep(),
            8..12 if self.snapshot.is_none() => {
                let first = self.rig.journal.len();
                self.snapshot = Some((self.rig.with(Ledger::begin_snapshot), first));
            }
            12..16 if self.reload.is_none() => {
                let added = ["", "{ name = 'wide', rate = '1M/7min' },"][self.random.usize(0..2)];
                let config = self
                    .config
                    .replace("limits = [", &format!("limits = [{added}"));
                self.reload = Some(self.rig.begin_reload(&config));
            }
            _ => {}
        }
        self.take_answers();
    }

    /// What comes back must be what was there, but for a last call that was never committed.
    fn crash(&mut self) {
        self.drop_waiters();
        let before = self.usage();
        let uncommitted = self.random_call();
        self.rig.ledger.acquire(uncommitted, self.rig.now).unwrap();
        self.rig.crash();
        (self.snapshot, self.reload) = (None, None);
        assert_eq!(self.usage(), before, "the replay differs");
    }

    fn fail_a_commit(&mut self) {
        self.drop_waiters();
        let before = self.usage();
        let call = self.random_call().wait_s(0);
        self.rig.ledger.acquire(call, self.rig.now).unwrap();
        let entries = self.rig.take_entries();
        self.rig.ledger.revoke(&entries, self.rig.now);
        self.rig.store(entries);
        assert_eq!(self.usage(), before, "a failed commit drained quota");
    }

    fn drop_waiters(&mut self) {
        self.rig
            .ledger
            .dismiss_waiters(&quota_arbiter::arbiter::SHUTTING_DOWN, self.rig.now);
        assert_eq!(self.rig.ledger.take_answers().len(), self.waiting.len());
        self.waiting.clear();
        self.events
            .retain(|_, event| !matches!(event, Event::Cancel(_)));
    }

    fn usage(&mut self) -> Vec<(u64, Duration, Duration)> {
        let mut usage = Vec::new();
        for user in ["0", "1", "2"] {
            let labels = call().user(user).labels;
            for account in self.rig.status("", &labels) {
                let limits = account.limits.iter().filter(|limit| limit.name != "wide");
                usage.extend(limits.map(|limit| (limit.used, limit.retry_after, account.paused)));
            }
        }
        usage
    }
}
