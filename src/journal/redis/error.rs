//! Why Redis did not do what was asked. None of these holds a password.

use redis::{ErrorKind, RedisError};

use crate::journal::NEWEST_FORMAT;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum RedisFault {
    #[error("another instance has taken over")]
    Deposed,
    #[error("Redis has lost entries of the journal")]
    Gap,
    #[error("Redis is at its maxmemory; raise it, or free some")]
    Full,
    #[error("{confirmed} of the {wanted} replicas in --wait-replicas confirmed a write in time")]
    Unreplicated { confirmed: u32, wanted: u32 },
    #[error(
        "the journal in Redis has format {0}, and this build reads up to {NEWEST_FORMAT}; \
         run a newer build"
    )]
    NewerFormat(String),
    #[error("Redis refused the login; check the user and password in --store")]
    Login,
    #[error("Redis did not answer in time")]
    Silent,
    #[error("Redis does not have the script")]
    NoScript,
    #[error("Redis failed: {0}")]
    Other(String),
}

impl From<RedisError> for RedisFault {
    fn from(error: RedisError) -> Self {
        match (error.code(), error.kind()) {
            (Some("DEPOSED"), _) => Self::Deposed,
            (Some("GAP"), _) => Self::Gap,
            (Some("OOM"), _) => Self::Full,
            (Some("NOSCRIPT"), _) => Self::NoScript,
            (Some("NEWERFORMAT"), _) => Self::NewerFormat(error.detail().unwrap_or("?").into()),
            (Some("NOAUTH" | "WRONGPASS"), _) | (_, ErrorKind::AuthenticationFailed) => Self::Login,
            _ => {
                // Redis quotes the arguments of a command that it does not know, such as AUTH.
                let text = error.to_string();
                Self::Other(text.split(", with args").next().unwrap_or_default().into())
            }
        }
    }
}
