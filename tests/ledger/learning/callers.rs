//! Callers that always have another call to make, and report each response.

use std::collections::BTreeMap;
use std::ops::Range;

use fastrand::Rng;

use crate::rig::*;

pub struct Callers {
    pub count: usize,
    /// From a grant to the call's arrival.
    pub travel: Range<f64>,
    /// The shares of reports that are lost, and that are sent twice.
    pub lost: f64,
    pub doubled: f64,
    /// The server is killed about this often.
    pub crash_every: f64,
}

impl Default for Callers {
    fn default() -> Self {
        Self {
            count: 8,
            travel: 0.001..0.003,
            lost: 0.0,
            doubled: 0.0,
            crash_every: f64::INFINITY,
        }
    }
}

/// A report without its grant, and how many seconds after the call's arrival it is sent.
pub struct Reply(pub Report, pub f64);

impl Reply {
    pub fn new(
        status: u32,
        headers: impl IntoIterator<Item = (String, String)>,
        body: &str,
    ) -> Self {
        let response = Response::new(status, headers.into_iter().collect(), Duration::ZERO);
        Self(
            Report {
                response: response.with_body(body.into()),
                ..Report::default()
            },
            0.003,
        )
    }

    pub fn after(self, seconds: f64) -> Self {
        Self(self.0, seconds)
    }
}

pub fn header(name: &str, value: impl ToString) -> (String, String) {
    (name.to_owned(), value.to_string())
}

enum Event {
    Arrive(Call, Grant),
    /// With whether its caller then goes on.
    Report(Report, bool),
    Ask,
    Crash,
}

fn within(random: &mut Rng, range: &Range<f64>) -> f64 {
    range.start + random.f64() * (range.end - range.start)
}

impl Callers {
    /// `provider` gets the seconds from the start at which a call arrives.
    pub fn run(
        &self,
        (config, seconds): (&str, f64),
        random: &mut Rng,
        mut next_call: impl FnMut(&mut Rng) -> Call,
        mut provider: impl FnMut(f64, &Call, &mut Rng) -> Reply,
    ) -> Rig {
        let (mut rig, mut waiting) = (Rig::new(config), BTreeMap::new());
        let (mut events, mut planned) = (BTreeMap::new(), 0);
        let mut plan = |events: &mut BTreeMap<_, _>, at: f64, event| {
            planned += 1;
            if at < seconds {
                events.insert((START + Duration::from_secs_f64(at), planned), event);
            }
        };
        (0..self.count).for_each(|_| plan(&mut events, 0.0, Event::Ask));
        plan(
            &mut events,
            self.crash_every * 2.0 * random.f64(),
            Event::Crash,
        );
        let end = START + Duration::from_secs_f64(seconds);
        loop {
            // A timer wakes up to a millisecond late.
            let wake = rig
                .ledger
                .next_wake()
                .map(|at| at + Duration::from_micros(random.u64(..1000)));
            let first = events.keys().next().map(|(at, _)| *at);
            let Some(next) = wake.into_iter().chain(first).min().filter(|at| *at < end) else {
                return rig;
            };
            rig.now.at = rig.now.at.max(next);
            let (at, mut decided) = (rig.now.at.since(START).as_secs_f64(), Vec::new());
            match (first == Some(next)).then(|| events.pop_first().unwrap().1) {
                None => rig.commit(),
                Some(Event::Ask) => {
                    let call = next_call(random).wait_s(100_000_000);
                    match rig.try_ask(call.clone()).unwrap() {
                        Outcome::Decided(decision) => decided.push((call, decision)),
                        Outcome::Waiting(ticket) => drop(waiting.insert(ticket, call)),
                    }
                }
                Some(Event::Arrive(call, grant)) => {
                    let Reply(report, delay) = provider(at, &call, random);
                    let report = Report {
                        provider: grant.provider,
                        grant_id: grant.id,
                        ..report
                    };
                    if random.f64() < self.doubled {
                        plan(
                            &mut events,
                            at + delay + 2.0 * random.f64(),
                            Event::Report(report.clone(), false),
                        );
                    }
                    let is_lost = random.f64() < self.lost;
                    plan(
                        &mut events,
                        at + delay,
                        if is_lost {
                            Event::Ask
                        } else {
                            Event::Report(report, true)
                        },
                    );
                }
                Some(Event::Report(report, goes_on)) => {
                    rig.report(report);
                    if goes_on {
                        plan(&mut events, at, Event::Ask);
                    }
                }
                Some(Event::Crash) => {
                    if random.bool() {
                        rig.compact();
                    }
                    for (ticket, (_, answer)) in std::mem::take(&mut rig.answers) {
                        decided.push((waiting.remove(&ticket).unwrap(), answer.unwrap()));
                    }
                    rig.crash();
                    std::mem::take(&mut waiting)
                        .into_keys()
                        .for_each(|_| plan(&mut events, at, Event::Ask));
                    plan(
                        &mut events,
                        at + self.crash_every * 2.0 * random.f64(),
                        Event::Crash,
                    );
                }
            }
            for (ticket, (_, answer)) in std::mem::take(&mut rig.answers) {
                decided.push((waiting.remove(&ticket).unwrap(), answer.unwrap()));
            }
            for (call, decision) in decided {
                match decision {
                    Decision::Granted(grant) => {
                        plan(
                            &mut events,
                            at + within(random, &self.travel),
                            Event::Arrive(call, grant),
                        );
                    }
                    Decision::Denied(denial) => {
                        plan(
                            &mut events,
                            at + denial.retry_after.as_secs_f64(),
                            Event::Ask,
                        );
                    }
                }
            }
        }
    }
}
