//! Finding a provider's real limit, in a seeded simulation: callers with a backlog, the real ledger,
//! and providers that share no code with it.

mod adapt;
mod callers;
mod headers;
mod limiters;
mod recipes;

use fastrand::Rng;

/// `SIMULATION_SEEDS` overrides the number.
fn seeds(count: u64) -> impl Iterator<Item = Rng> {
    let count = std::env::var("SIMULATION_SEEDS").map_or(count, |count| count.parse().unwrap());
    (0..count).map(Rng::with_seed)
}

/// What a provider has seen within a stretch of time, in seconds.
#[derive(Debug, Default)]
struct Score {
    from: f64,
    until: f64,
    calls: u32,
    refusals: u32,
    accepted_cost: f64,
}

impl Score {
    fn between(from: f64, until: f64) -> Self {
        Self {
            from,
            until,
            ..Self::default()
        }
    }

    fn add(&mut self, at: f64, cost: f64, is_accepted: bool) {
        if (self.from..self.until).contains(&at) {
            self.calls += 1;
            self.refusals += u32::from(!is_accepted);
            self.accepted_cost += if is_accepted { cost } else { 0.0 };
        }
    }

    /// Percentages: of the calls refused, and of a quota of `rate` a second used.
    fn percent(&self, rate: f64) -> (f64, f64) {
        let refused = f64::from(self.refusals) / f64::from(self.calls.max(1));
        (
            100.0 * refused,
            100.0 * self.accepted_cost / (rate * (self.until - self.from)),
        )
    }

    #[track_caller]
    fn assert(&self, rate: f64, most_refused: f64, least_used: f64) {
        let (refused, used) = self.percent(rate);
        assert!(
            refused <= most_refused && used >= least_used,
            "{refused:.1}% refused, {used:.1}% used: {self:?}"
        );
    }
}
