//! Measuring the events of one state, at one size and on one store.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use tokio::time::sleep;

use super::options::Options;
use super::probe::{Answers, Probe};
use super::subject::{Store, Subject, TIME_LIMIT};

/// An event goes on, in the background, until the server has used less than this share of a core
/// for two windows in a row.
const QUIET_SHARE: f64 = 0.2;
const WINDOW: Duration = Duration::from_millis(150);
/// The server's allocator gives memory back every 2 s.
const MEMORY_SETTLES: Duration = Duration::from_millis(2200);
/// A short event is repeated for this long.
const REPEAT_FOR: Duration = Duration::from_millis(700);

#[derive(Clone, Copy)]
pub struct Event {
    pub answers: Answers,
    pub peak_bytes: f64,
    pub written_bytes: f64,
    /// How often it was done. `took` and `cpu` are for all of them.
    pub times: u32,
    pub took: Duration,
    cpu: Duration,
}

impl Event {
    pub fn cpu_ms(&self) -> f64 {
        self.cpu_ms_at_least(0.0)
    }

    /// The CPU of doing it once, when all its repeats count for at least `least_ms`.
    pub fn cpu_ms_at_least(&self, least_ms: f64) -> f64 {
        (self.cpu.as_secs_f64() * 1e3).max(least_ms) / f64::from(self.times)
    }
}

pub struct Row {
    pub name: String,
    pub event: Event,
    pub needed_bytes: f64,
}

pub struct Trial<'a> {
    pub store: Store,
    pub rows: Vec<Row>,
    state: &'static str,
    options: &'a Options,
    /// The server's CPU for one of the probe's calls. Without it, only CPU is measured.
    probe_cost: Option<Duration>,
    /// The resident size of a server at rest with this state.
    needed_bytes: f64,
}

impl<'a> Trial<'a> {
    pub fn new(
        state: &'static str,
        store: Store,
        options: &'a Options,
        probe_cost: Option<Duration>,
    ) -> Self {
        Self {
            store,
            rows: Vec::new(),
            state,
            options,
            probe_cost,
            needed_bytes: f64::NAN,
        }
    }

    pub fn record(&mut self, name: &str, event: Event) {
        if self.options.has_event(self.state, name) {
            self.rows.push(Row {
                name: format!("{}/{name}", self.state),
                event,
                needed_bytes: self.needed_bytes,
            });
        }
    }

    /// Takes the server's size at rest as what its state needs.
    pub async fn weigh(&mut self, subject: &Subject) -> Result<()> {
        self.rest(subject).await?;
        self.needed_bytes = subject.server.resident_bytes();
        Ok(())
    }

    /// A restart ends with a snapshot, which is also measured alone.
    pub async fn restart(&mut self, subject: &mut Subject) -> Result<()> {
        subject.restart().await?;
        let snapshot = self.started("restart", subject).await?;
        self.record("snapshot", snapshot);
        Ok(())
    }

    /// Records the whole start of a server that has just begun to serve, and weighs it. Gives the
    /// part from its first grant on.
    pub async fn started(&mut self, name: &str, subject: &Subject) -> Result<Event> {
        let server = &subject.server;
        let (took, cpu, peak_bytes) =
            (subject.started.elapsed(), server.cpu(), server.peak_bytes());
        let serving = self.watch(subject, 0.0, async || Ok(1)).await?;
        let start = Event {
            took,
            cpu: cpu + serving.cpu,
            peak_bytes: peak_bytes.max(serving.peak_bytes),
            ..serving
        };
        self.weigh(subject).await?;
        self.record(name, start);
        Ok(serving)
    }

    /// Measures an event, and leaves it to the caller to record.
    pub async fn measure(
        &self,
        subject: &Subject,
        event: impl AsyncFnOnce() -> Result<u32>,
    ) -> Result<Event> {
        let idle_share = self.rest(subject).await?;
        self.watch(subject, idle_share, event).await
    }

    /// For an event after which the state needs no more memory than before.
    pub async fn once(
        &mut self,
        name: &str,
        subject: &Subject,
        event: impl AsyncFnOnce() -> Result<()>,
    ) -> Result<()> {
        self.counted(name, subject, async || event().await.map(|()| 1))
            .await
    }

    /// For an event that leaves the state as it was. It is given its number, from 1.
    pub async fn repeated(
        &mut self,
        name: &str,
        subject: &Subject,
        mut event: impl AsyncFnMut(u32) -> Result<()>,
    ) -> Result<()> {
        let repeats = async || {
            let (start, mut times) = (Instant::now(), 0);
            while start.elapsed() < REPEAT_FOR {
                times += 1;
                event(times).await?;
            }
            Ok(times)
        };
        self.counted(name, subject, repeats).await
    }

    async fn counted(
        &mut self,
        name: &str,
        subject: &Subject,
        event: impl AsyncFnOnce() -> Result<u32>,
    ) -> Result<()> {
        if self.options.has_event(self.state, name) {
            let event = self.measure(subject, event).await;
            self.record(name, event.context(name.to_owned())?);
        }
        Ok(())
    }

    /// Lets earlier work end, and gives the share of a core that the server uses when idle.
    async fn rest(&self, subject: &Subject) -> Result<f64> {
        let server = &subject.server;
        await_quiet(|| server.cpu()).await?;
        let (start, before) = (Instant::now(), server.cpu());
        sleep(self.probe_cost.map_or(2 * WINDOW, |_| MEMORY_SETTLES)).await;
        Ok((server.cpu() - before).div_duration_f64(start.elapsed()))
    }

    async fn watch(
        &self,
        subject: &Subject,
        idle_share: f64,
        event: impl AsyncFnOnce() -> Result<u32>,
    ) -> Result<Event> {
        let server = &subject.server;
        server.reset_peak();
        let (start, before, written) = (Instant::now(), server.cpu(), subject.written_bytes());
        let probe = match self.probe_cost {
            Some(cost) => Some((Probe::start(&server.addr).await, cost)),
            None => None,
        };
        let own_cpu = || {
            let probing = probe.as_ref().map(|(probe, cost)| *cost * probe.calls());
            (server.cpu() - before).saturating_sub(probing.unwrap_or_default())
        };
        let times = event().await?;
        let took = start.elapsed() + await_quiet(own_cpu).await?;
        Ok(Event {
            times,
            took,
            cpu: own_cpu().saturating_sub(start.elapsed().mul_f64(idle_share)),
            peak_bytes: server.peak_bytes(),
            written_bytes: subject.written_bytes() - written,
            answers: probe.map(|(probe, _)| probe.finish()).unwrap_or_default(),
        })
    }
}

/// Gives how long the server stayed busy.
async fn await_quiet(cpu: impl Fn() -> Duration) -> Result<Duration> {
    let (start, mut busy_for, mut quiet_windows) = (Instant::now(), Duration::ZERO, 0);
    while quiet_windows < 2 {
        ensure!(busy_for < TIME_LIMIT, "still busy after {TIME_LIMIT:?}");
        let before = cpu();
        sleep(WINDOW).await;
        quiet_windows += 1;
        if cpu().saturating_sub(before) > WINDOW.mul_f64(QUIET_SHARE) {
            (busy_for, quiet_windows) = (start.elapsed(), 0);
        }
    }
    Ok(busy_for)
}

/// Measured on a server with nothing else to do.
pub async fn cost_of_a_probe_call(store: Store) -> Duration {
    let subject = Subject::start(store, "").await.unwrap();
    let probe = Probe::start(&subject.server.addr).await;
    sleep(WINDOW).await;
    let (cpu, calls) = (subject.server.cpu(), probe.calls());
    sleep(Duration::from_secs(2)).await;
    (subject.server.cpu() - cpu) / (probe.finish().calls - calls)
}
