//! What an operator should read in the log.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use crate::config::format_duration;
use crate::ledger::accounts::AccountId;
use crate::ledger::call::Cap;
use crate::ledger::time::{Instant, MINUTE, Now};

const REPEAT_AFTER: Duration = MINUTE;
const MAX_QUOTED_CHARS: usize = 64;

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
    Header {
        provider: String,
        limit: String,
        header: String,
        /// `None` if it was needed, and missing.
        text: Option<String>,
    },
    CappedPause {
        provider: String,
        asked: Duration,
        pause: Duration,
    },
    OutOfCredit {
        provider: String,
    },
    /// A throttle for one scope has paused them all.
    WidePause {
        provider: String,
        /// `None` if the cause is the cap on scopes.
        missing_label: Option<String>,
    },
    /// An operator's amounts, whose limit has been replaced or removed.
    RetiredAmounts {
        provider: String,
        count: usize,
    },
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Topic {
    /// With whether it is reached.
    Cap(Cap, bool),
    Header,
    CappedPause,
    OutOfCredit,
    WidePause,
}

/// An account, the position of its limit, and what is wrong.
type Subject = (AccountId, Option<usize>, Topic);

impl Warning {
    pub(crate) fn header(provider: &str, limit: &str, header: &str, text: Option<&str>) -> Self {
        Self::Header {
            provider: provider.to_owned(),
            limit: limit.to_owned(),
            header: header.to_owned(),
            text: text.map(|text| text.chars().take(MAX_QUOTED_CHARS).collect()),
        }
    }
}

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
            Self::Header {
                provider,
                limit,
                header,
                text,
            } => {
                write!(
                    f,
                    "limit {limit:?} of {provider:?} cannot read the header {header}"
                )?;
                match text {
                    Some(list) if list.contains(',') => {
                        write!(f, ", {list:?}; for a list, set header_position")
                    }
                    Some(text) => write!(f, ", {text:?}"),
                    None => f.write_str(", which a success lacked, so its amount stays unknown"),
                }
            }
            Self::CappedPause {
                provider,
                asked,
                pause,
            } => write!(
                f,
                "{provider:?} asked for a pause of {}, which max_pause has cut to {}",
                format_duration(*asked),
                format_duration(*pause),
            ),
            Self::OutOfCredit { provider } => write!(
                f,
                "{provider:?} is out of credit; calls are denied until a probe succeeds, or you run resume"
            ),
            Self::WidePause {
                provider,
                missing_label,
            } => {
                write!(
                    f,
                    "one throttle has paused every call to {provider:?}, since "
                )?;
                match missing_label {
                    Some(label) => write!(
                        f,
                        "its report lacks the pause_per label {label:?}; send the grant_id, or that label"
                    ),
                    None => f.write_str("it is at its cap of paused scopes; raise --max-counters"),
                }
            }
            Self::RetiredAmounts { provider, count } => write!(
                f,
                "a limit of {provider:?} was removed or now counts something else, so {count} amounts \
                 from set-limit no longer apply; set them again, or undo the change within 7 days"
            ),
            Self::ClockStep { length, is_forward } => write!(
                f,
                "the wall clock stepped {} by {}; calendar limits follow it, and the others do not",
                if *is_forward { "forward" } else { "back" },
                format_duration(Duration::from_secs(length.as_secs())),
            ),
        }
    }
}
