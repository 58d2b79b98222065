//! This instance's part in a namespace: it follows the owner, until it can be the owner itself.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::Cluster;
use crate::arbiter::Settings;
use crate::journal::redis::{Redis, RedisFault, Watcher};
use crate::net::Dialer;
use crate::wire::Error;

/// Several times in a lease, so that one slow renewal loses nothing.
pub(super) const RENEW_EVERY: Duration = Duration::from_millis(250);

pub struct Member {
    pub cluster: Arc<Cluster>,
    pub redis: Redis,
    /// Where the others reach this instance.
    pub address: String,
    pub dialer: Dialer,
    pub settings: watch::Receiver<Settings>,
    /// From then on it gives up the lease, and takes it no more.
    pub draining: CancellationToken,
}

impl Member {
    /// Returns once `stop` is cancelled and the lease is let go, or when the journal is unreadable.
    pub async fn run(self, stop: CancellationToken) -> anyhow::Result<()> {
        let mut watcher = Watcher::new(&self.redis);
        let take_turns = async {
            while let Some(claim) = stop.run_until_cancelled(self.follow(&mut watcher)).await {
                watcher.remember(&self.lead(claim).await?);
            }
            Ok(())
        };
        tokio::select! {
            ended = take_turns => ended,
            () = self.cluster.publish_health(&self.draining) => Ok(()),
        }
    }
}

pub(super) fn outage(fault: &RedisFault) -> Error {
    Error::unavailable(format!("nothing can be granted: {fault}"))
}
