//! What an operator should read in the log.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use crate::config::format_duration;
use crate::ledger::accounts::AccountId;
use crate::ledger::call::Cap;
use crate::ledger::time::{Instant, MINUTE, Now};

const REPEAT_AFTER: Duration = MINUTE;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Warning {
    Cap {
        provider: String,
        limit: Option<String>,
        cap: usize,
        what: &'static str,
        is_reached: bool,
    },
    ClockStep {
        length: Duration,
        is_forward: bool,
    },
}

/// An account, the position of its limit, a cap, and whether that is reached.
type Subject = (AccountId, Option<usize>, Cap, bool);

#[derive(Default)]
pub(crate) struct Warnings {
    pub new: Vec<Warning>,
    quiet_until: BTreeMap<Subject, Instant>,
}

impl Warnings {
    pub(crate) fn add_unless_recent(
        &mut self,
        subject: Subject,
        now: Now,
        warning: impl FnOnce() -> Warning,
    ) {
        let quiet_until = self.quiet_until.entry(subject).or_default();
        if *quiet_until <= now.at {
            *quiet_until = now.at + REPEAT_AFTER;
            self.new.push(warning());
        }
    }
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cap {
                provider,
                limit,
                cap,
                what,
                is_reached,
            } => {
                if let Some(limit) = limit {
                    write!(f, "limit {limit:?} of ")?;
                }
                let (state, refusal) = match is_reached {
                    true => ("at", "are refused"),
                    false => ("near", "will be refused there"),
                };
                write!(
                    f,
                    "{provider:?} is {state} its cap of {cap} {what}; calls that need one more {refusal}"
                )
            }
            Self::ClockStep { length, is_forward } => write!(
                f,
                "the wall clock stepped {} by {}; calendar limits follow it, and the others do not",
                if *is_forward { "forward" } else { "back" },
                format_duration(Duration::from_secs(length.as_secs())),
            ),
        }
    }
}
