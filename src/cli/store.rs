//! `--store` and the flags that go with it.

use std::fmt;
use std::path::PathBuf;

use anyhow::{Context, anyhow, bail, ensure};
use clap::Args;
use clap::builder::BoolishValueParser;

use crate::journal::redis::{Namespace, Redis, RedisUrl};
use crate::journal::{Sqlite, Stored};
use crate::ledger::{DurableState, Replay, ReplayError};

#[derive(Args)]
pub(crate) struct Storage {
    /// Where grants are recorded: sqlite, memory (a restart forgets all usage), or a URL such as
    /// redis://HOST:PORT, which several instances may share
    // Parsed by hand, since clap's errors would quote a password.
    #[arg(long, env = "QUOTA_STORE", hide_env_values = true)]
    #[arg(default_value = "sqlite")]
    store: String,
    /// The SQLite store's folder
    #[arg(long, env = "QUOTA_DATA_DIR", value_name = "DIR")]
    #[arg(default_value = "quota-data")]
    pub data_dir: PathBuf,
    /// Sync each SQLite commit to disk before answering, so that a power cut loses no grant
    #[arg(long, env = "QUOTA_SYNC", value_parser = BoolishValueParser::new())]
    pub sync: bool,
    /// Instances on one Redis with the same namespace share their quotas [default: default]
    #[arg(long, env = "QUOTA_NAMESPACE", value_name = "NAME")]
    namespace: Option<Namespace>,
    /// Answer a grant only once this many Redis replicas have it
    #[arg(
        long,
        env = "QUOTA_WAIT_REPLICAS",
        value_name = "N",
        default_value = "0"
    )]
    wait_replicas: u32,
}

pub(crate) enum Store {
    Sqlite,
    Memory,
    Redis(Box<RedisUrl>),
}

impl Storage {
    pub(crate) fn store(&self) -> anyhow::Result<Store> {
        let store = match self.store.trim().to_ascii_lowercase().as_str() {
            "sqlite" => Store::Sqlite,
            "memory" => Store::Memory,
            _ => Store::Redis(Box::new(
                self.store
                    .parse()
                    .map_err(|why| anyhow!("bad --store: {why}"))?,
            )),
        };
        // Instances that were meant to share a quota would each grant all of it.
        ensure!(
            matches!(store, Store::Redis(_)) || self.namespace.is_none() && self.wait_replicas == 0,
            "--namespace and --wait-replicas need --store redis://..."
        );
        ensure!(
            matches!(store, Store::Sqlite) || !self.sync,
            "--sync is only for --store sqlite"
        );
        Ok(store)
    }

    /// Locks the folder, and replays its journal.
    pub(crate) fn read_sqlite(&self) -> anyhow::Result<(Stored, Option<DurableState>)> {
        let (mut replay, mut fed) = (Replay::default(), Ok(()));
        let stored = Sqlite::read(&self.data_dir, |entry| {
            fed = replay.feed(entry);
            fed.as_ref().copied().map_err(ToString::to_string)
        });
        if let Err(newer @ ReplayError::Newer(_)) = fed {
            bail!("cannot open the journal in {:?}: {newer}", self.data_dir);
        }
        let stored = stored?;
        let replayed = replay.finish().map_err(|error| stored.damaged(error))?;
        if stored.lost_commits() > 0 {
            tracing::error!(
                data_dir = %self.data_dir.display(),
                lost_commits = stored.lost_commits(),
                "the journal has lost its latest commits: journal.db-wal was damaged, cut short or \
                 removed, or the power failed. Their grants are forgotten and can be given again; \
                 to be safe, pause each provider for its longest window"
            );
        }
        Ok((stored, replayed))
    }

    pub(crate) fn redis(&self, url: &RedisUrl) -> anyhow::Result<Redis> {
        let namespace = self.namespace.clone().unwrap_or_default();
        Redis::new(url, &namespace, self.wait_replicas).context("bad --store")
    }
}

impl fmt::Display for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Sqlite => f.write_str("sqlite"),
            Self::Memory => f.write_str("memory"),
            Self::Redis(url) => write!(f, "{url:?}"),
        }
    }
}
