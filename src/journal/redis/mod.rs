//! The shared store. For each namespace Redis holds the journal, a stream, and its head, a hash
//! with the owner's lease. `scripts/head.lua` describes the head.
//!
//! Any instance may read the journal (`reader`), and watch the head and claim it (`watcher`). The
//! one that has claimed it renews its lease (`lease`) and appends (`writer`). Watchers time the
//! lease and no key expires, so evicting volatile keys cannot change the owner.

mod connection;
mod endpoint;
mod error;
mod holder;
mod lease;
mod reader;
mod script;
mod sentinel;
mod url;
mod watcher;
mod writer;

use std::str::FromStr;
use std::sync::Arc;

use self::connection::Connection;
use self::endpoint::Endpoint;
pub use self::error::RedisFault;
pub use self::lease::{LEASE, Lease, RENEW_EVERY};
pub use self::reader::{Extent, Reader};
use self::script::PERMISSIONS;
pub use self::url::RedisUrl;
pub use self::watcher::{Claim, Head, Watcher};
pub use self::writer::Writer;

const MAX_NAMESPACE_BYTES: usize = 128;

/// One namespace on one Redis.
#[derive(Clone)]
pub struct Redis {
    endpoint: Endpoint,
    head_key: Arc<str>,
    journal_key: Arc<str>,
    replicas: u32,
}

impl Redis {
    /// Each append will wait for this many `replicas`.
    pub fn new(url: &RedisUrl, namespace: &Namespace, replicas: u32) -> anyhow::Result<Self> {
        // The braces keep both keys in one slot of a Redis Cluster.
        let key = |name| format!("quota:{{{}}}:{name}", namespace.0).into();
        Ok(Self {
            endpoint: Endpoint::new(url)?,
            head_key: key("head"),
            journal_key: key("journal"),
            replicas,
        })
    }

    /// Fails if waiting would not help. A Redis that is merely out of reach may be on its way.
    pub async fn check(&self) -> Result<(), RedisFault> {
        let mut connection = Connection::new(self, 0);
        match connection
            .run::<Vec<String>>(&PERMISSIONS, self.replicas)
            .await
        {
            Ok(forbidden) if !forbidden.is_empty() => {
                Err(RedisFault::forbidden(&forbidden.join(", ")))
            }
            Err(fault) if fault.is_permanent() => Err(fault),
            _ => Ok(()),
        }
    }
}

/// Text that cannot break out of a key's hash tag.
#[derive(Clone, Debug)]
pub struct Namespace(String);

impl Default for Namespace {
    fn default() -> Self {
        Self("default".to_owned())
    }
}

impl FromStr for Namespace {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || "._-:/".contains(c);
        match (1..=MAX_NAMESPACE_BYTES).contains(&text.len()) && text.chars().all(is_allowed) {
            true => Ok(Self(text.to_owned())),
            false => Err(format!(
                "use 1 to {MAX_NAMESPACE_BYTES} ASCII letters, digits and . _ - : /"
            )),
        }
    }
}
