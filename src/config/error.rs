//! What is wrong, where it was typed, and how to fix it.

use std::fmt::Display;

use super::Source;
use super::text::{printable, quoted};

/// One line: `FILE:LINE: cause; the fix`.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ConfigError(String);

pub(super) type Result<T> = std::result::Result<T, ConfigError>;

impl ConfigError {
    pub(super) fn new(cause: impl Display, fix: impl Display) -> Self {
        Self(format!("{cause}; {fix}"))
    }
}

/// Where a value was typed.
#[derive(Clone, Copy)]
pub(crate) enum Location<'a> {
    File { source: Source<'a>, offset: usize },
    Flag(&'a str),
}

impl Location<'_> {
    pub(crate) fn error(self, cause: impl Display, fix: impl Display) -> ConfigError {
        self.locate(ConfigError::new(cause, fix))
    }

    /// Finding the line scans the file, so call this only for an error that is returned.
    pub(crate) fn locate(self, error: impl Display) -> ConfigError {
        ConfigError(match self {
            Self::File { source, offset } => {
                let before = source.text.bytes().take(offset);
                let line = 1 + before.filter(|&byte| byte == b'\n').count();
                format!("{}:{line}: {error}", printable(source.name))
            }
            Self::Flag(flag) => format!("--limit {}: {error}", quoted(flag)),
        })
    }

    /// Copies `text`, if it has 1 to `max_bytes` bytes.
    pub(crate) fn check_length(self, what: &str, text: &str, max_bytes: usize) -> Result<String> {
        if text.is_empty() {
            return Err(self.error(format!("{what} is empty"), "fill it in"));
        }
        if text.len() > max_bytes {
            return Err(self.error(
                format!("{what} is {} bytes long", text.len()),
                format!("shorten {} to {max_bytes}", quoted(text)),
            ));
        }
        Ok(text.to_owned())
    }

    pub(crate) fn check_count(self, max: usize, count: usize, what: impl Display) -> Result<()> {
        if count > max {
            return Err(self.error(format!("too many {what}"), format!("use at most {max}")));
        }
        Ok(())
    }
}
