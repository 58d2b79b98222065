//! Why Redis did not do what was asked. None of these holds a password.

use redis::{ConnectionAddr, ErrorKind, RedisError};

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
    /// `--store` does not fit the server that it names.
    #[error("{0}")]
    Misconfigured(String),
    #[error("Redis is a read-only replica; --store must lead to the primary")]
    Replica,
    #[error("Redis did not answer in time")]
    Silent,
    #[error("Redis does not have the script")]
    NoScript,
    #[error("Redis failed: {0}")]
    Other(String),
}

/// Redis has no error code for these, so each is known by words in its message.
const MISCONFIGURATIONS: [(&str, &str); 5] = [
    (
        "unexpected symbol near '#'",
        "this Redis is too old; run Redis 7.0 or later, or Valkey",
    ),
    (
        "unknown command 'evalsha'",
        "this server runs no scripts; if it is a sentinel, write --store as \
         redis+sentinel://HOSTS/PRIMARY",
    ),
    (
        "cluster support disabled",
        "this server is not part of a Redis Cluster; start --store with redis://",
    ),
    ("not allowed in cluster mode", CLUSTER_NODE),
    (
        "db index is out of range",
        "Redis has no database with the number in --store",
    ),
];
const CLUSTER_NODE: &str = "this server is part of a Redis Cluster; start --store with \
                            redis+cluster://, and name no database";
/// How Redis 7.0, and later versions, word a refusal by the ACL inside a script.
const FORBIDDEN_IN_SCRIPT: [&str; 2] = ["the user executing the script", "acl failure in script"];

impl RedisFault {
    /// Whether it lasts until someone changes the flags, the server or the build.
    pub fn is_permanent(&self) -> bool {
        matches!(self, Self::NewerFormat(_) | Self::Misconfigured(_))
    }

    /// Whether a new connection might fare better, by reaching another server or logging in again.
    pub(super) fn needs_new_connection(&self) -> bool {
        matches!(
            self,
            Self::Misconfigured(_) | Self::Replica | Self::Silent | Self::Other(_)
        )
    }

    pub(super) fn cluster_node() -> Self {
        Self::Misconfigured(CLUSTER_NODE.into())
    }

    pub(super) fn forbidden(what: &str) -> Self {
        Self::Misconfigured(format!("the Redis user's ACL lacks a permission: {what}"))
    }

    /// For a question about the primary called `name`.
    pub(super) fn from_sentinel(sentinel: &ConnectionAddr, name: &str, error: RedisError) -> Self {
        let text = text_of(&error);
        if is_login_refused(&error) {
            Self::Misconfigured(format!(
                "the sentinel at {sentinel} refused the login; check sentinel_user and \
                 sentinel_password in --store"
            ))
        } else if error.code() == Some("NOPERM") {
            Self::Misconfigured(format!(
                "the ACL of the sentinel at {sentinel} must allow sentinel|master and \
                 sentinel|get-master-addr-by-name"
            ))
        } else if text.contains("unknown command") {
            Self::Misconfigured(format!(
                "the server at {sentinel} is not a sentinel; give the sentinels' ports, or start \
                 --store with redis://"
            ))
        } else if text.contains("No such master") {
            Self::Other(format!(
                "the sentinel at {sentinel} monitors no primary named {name:?}"
            ))
        } else {
            Self::Other(format!("cannot ask the sentinel at {sentinel}: {text}"))
        }
    }

    fn from_text(text: String) -> Self {
        let lowercase = text.to_lowercase().replace('`', "'");
        let says = |words: &str| lowercase.contains(words);
        match MISCONFIGURATIONS.iter().find(|(words, _)| says(words)) {
            Some((_, cause)) => Self::Misconfigured((*cause).into()),
            None if FORBIDDEN_IN_SCRIPT.into_iter().any(says) => Self::forbidden(&text),
            None => Self::Other(text),
        }
    }
}

impl From<RedisError> for RedisFault {
    fn from(error: RedisError) -> Self {
        let detail = error.detail().unwrap_or("?");
        match error.code() {
            Some("DEPOSED") => Self::Deposed,
            Some("GAP") => Self::Gap,
            Some("OOM") => Self::Full,
            Some("NOSCRIPT") => Self::NoScript,
            Some("NEWERFORMAT") => Self::NewerFormat(detail.into()),
            Some("READONLY" | "MASTERDOWN") => Self::Replica,
            Some("NOPERM") => Self::forbidden(detail),
            _ if is_login_refused(&error) => Self::Misconfigured(
                "Redis refused the login; check the user and password in --store".into(),
            ),
            _ if error.is_timeout() => Self::Silent,
            _ => Self::from_text(text_of(&error)),
        }
    }
}

fn is_login_refused(error: &RedisError) -> bool {
    matches!(error.code(), Some("NOAUTH" | "WRONGPASS"))
        || error.kind() == ErrorKind::AuthenticationFailed
}

/// Redis quotes the arguments of a command that it does not know, such as AUTH, so they are cut.
fn text_of(error: &RedisError) -> String {
    let text = error.to_string();
    text.split(", with args").next().unwrap_or_default().into()
}
