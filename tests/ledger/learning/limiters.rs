//! The ways in which providers count. Times are in seconds.

use std::collections::VecDeque;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    FixedWindow,
    /// A fixed window that opens with the first call after the last.
    WindowFromFirstCall,
    SlidingLog,
    /// This window's count, and a falling share of the last one's.
    SlidingCounter,
    /// The same, with refused calls counted too.
    CounterOfAttempts,
    Bucket,
    /// A bucket that holds one call.
    NoBurst,
}

pub const KINDS: [Kind; 7] = [
    Kind::FixedWindow,
    Kind::WindowFromFirstCall,
    Kind::SlidingLog,
    Kind::SlidingCounter,
    Kind::CounterOfAttempts,
    Kind::Bucket,
    Kind::NoBurst,
];

pub struct Limiter {
    kind: Kind,
    pub amount: f64,
    window: f64,
    start: f64,
    count: f64,
    previous: f64,
    log: VecDeque<(f64, f64)>,
}

impl Limiter {
    /// `phase` is the share of a window that has passed at time 0.
    pub fn new(kind: Kind, amount: f64, window: f64, phase: f64) -> Self {
        let phase = if kind == Kind::WindowFromFirstCall {
            1.0
        } else {
            phase
        };
        let (start, log) = (-phase * window, VecDeque::new());
        Self {
            kind,
            amount,
            window,
            start,
            count: 0.0,
            previous: 0.0,
            log,
        }
    }

    /// Takes the cost, or gives the wait that the provider would name.
    pub fn take(&mut self, at: f64, cost: f64) -> Result<(), f64> {
        let size = if self.kind == Kind::NoBurst {
            cost
        } else {
            self.amount
        };
        let excess = self.used(at) + cost - size;
        if excess <= 1e-9 || self.kind == Kind::CounterOfAttempts {
            self.add(at, cost);
        }
        match self.kind {
            _ if excess <= 1e-9 => Ok(()),
            Kind::Bucket | Kind::NoBurst => Err(excess * self.window / self.amount),
            Kind::SlidingLog => Err(self.log[0].0 + self.window - at),
            Kind::SlidingCounter if self.previous > 0.0 && self.count + cost <= size => {
                Err(excess.min(cost) * self.window / self.previous)
            }
            _ => Err(self.reset(at)),
        }
    }

    /// Counts a cost that is not refused. In a bucket it may be negative.
    pub fn add(&mut self, at: f64, cost: f64) {
        self.used(at);
        self.count = (self.count + cost).max(0.0);
        if self.kind == Kind::SlidingLog {
            self.log.push_back((at, cost));
        }
    }

    pub fn remaining(&mut self, at: f64) -> f64 {
        (self.amount - self.used(at)).max(0.0).floor()
    }

    /// A smaller bucket is empty, and not in debt.
    pub fn resize(&mut self, at: f64, amount: f64) {
        self.used(at);
        self.amount = amount;
        if self.kind == Kind::Bucket {
            self.count = self.count.min(amount);
        }
    }

    pub fn reset(&self, at: f64) -> f64 {
        self.start + self.window - at
    }

    fn used(&mut self, at: f64) -> f64 {
        let passed = (at - self.start) / self.window;
        match self.kind {
            Kind::Bucket | Kind::NoBurst => {
                (self.start, self.count) = (at, (self.count - passed * self.amount).max(0.0));
            }
            Kind::SlidingLog => {
                while self
                    .log
                    .front()
                    .is_some_and(|(then, _)| then + self.window <= at)
                {
                    self.count -= self.log.pop_front().unwrap().1;
                }
            }
            _ if passed < 1.0 => {}
            Kind::WindowFromFirstCall => (self.start, self.count) = (at, 0.0),
            _ => {
                self.previous = if passed < 2.0 { self.count } else { 0.0 };
                (self.start, self.count) = (self.start + passed.floor() * self.window, 0.0);
            }
        }
        match self.kind {
            Kind::SlidingCounter | Kind::CounterOfAttempts => {
                self.count + (self.previous * self.reset(at) / self.window).floor()
            }
            _ => self.count,
        }
    }
}
