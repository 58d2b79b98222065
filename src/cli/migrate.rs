//! Copying the SQLite store's history into an unused Redis namespace.

use anyhow::{Context, bail, ensure};

use super::store::{Storage, Store};
use crate::arbiter::Clock;
use crate::journal::Journal;
use crate::journal::redis::Watcher;

const IN_USE: &str = "this namespace is in use or holds a history; migrate before any instance \
                      starts on it, or give another --namespace";

pub async fn run(storage: &Storage) -> anyhow::Result<String> {
    let Store::Redis(url) = storage.store()? else {
        bail!("give --store the Redis to copy to, such as redis://HOST:PORT");
    };
    let dir = &storage.data_dir;
    let nothing = || format!("there is no history in {dir:?}; give --data-dir the server's folder");
    ensure!(dir.is_dir(), nothing());
    // As one entry, it arrives whole or not at all.
    let mut history = Vec::new();
    let (stored, replayed) = storage.read_sqlite(|entry| history.extend_from_slice(entry))?;
    let clock = Clock::start(replayed.with_context(nothing)?.written_at());

    let mut watcher = Watcher::new(&storage.redis(&url)?);
    let head = watcher.look().await?;
    ensure!(head.is_unused(), IN_USE);
    let claim = watcher.claim(&head, "a migration").await?;
    let mut lease = claim.context(IN_USE)?.lease;
    let copied = async {
        lease.renew(clock.steady().as_nanos()).await?;
        let mut writer = lease.writer();
        writer.raise_format(stored.format()).await?;
        anyhow::Ok(writer.append(&history).await?)
    };
    let copied = copied.await;
    lease.release().await?;
    copied?;
    Ok(format!("copied the history in {dir:?} to {url:?}\n"))
}
