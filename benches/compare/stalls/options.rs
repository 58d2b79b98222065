//! The environment variables that narrow a run.

use super::events::STATES;
use super::subject::Store;

pub struct Options {
    /// Multiplies the size of every state.
    pub scale: f64,
    pub stores: Vec<Store>,
    /// Each is a state, or a state and one of its events. None stands for all.
    events: Vec<(String, Option<String>)>,
}

impl Options {
    pub fn from_env() -> Self {
        let read = |name: &str, default: &str| std::env::var(name).unwrap_or(default.into());
        let store = |name: &str| match name {
            "sqlite" => Store::Sqlite,
            "redis" => Store::Redis,
            _ => panic!("BENCH_STORES has {name:?}; there are sqlite and redis"),
        };
        let scale = read("BENCH_SCALE", "1").parse().ok();
        let (stores, events) = (
            read("BENCH_STORES", "sqlite,redis"),
            read("BENCH_EVENTS", ""),
        );
        Self {
            scale: (scale.filter(|scale| (0.01..=1.0).contains(scale)))
                .expect("BENCH_SCALE is a number from 0.01 to 1"),
            stores: stores.split(',').map(store).collect(),
            events: events.split_terminator(',').map(parse_event).collect(),
        }
    }

    pub fn has_state(&self, state: &str) -> bool {
        self.events.is_empty() || self.events.iter().any(|(name, _)| name == state)
    }

    pub fn has_event(&self, state: &str, event: &str) -> bool {
        let picks = |(name, only): &(String, Option<String>)| {
            name == state && only.as_ref().is_none_or(|only| only == event)
        };
        self.events.is_empty() || self.events.iter().any(picks)
    }
}

fn parse_event(text: &str) -> (String, Option<String>) {
    let (name, event) = match text.split_once('/') {
        Some((name, event)) => (name, Some(event)),
        None => (text, None),
    };
    let is_known = STATES
        .iter()
        .any(|state| state.name == name && event.is_none_or(|event| state.events.contains(&event)));
    let known = STATES.map(|state| (state.name, state.events));
    assert!(is_known, "BENCH_EVENTS has {text:?}; there are {known:?}");
    (name.into(), event.map(String::from))
}
