//! Asking the sentinels which server is the primary.
//!
//! After a planned failover the old primary takes writes for several seconds more, so every
//! instance must leave it promptly. All sentinels are asked, each over one lasting connection, and
//! the answer with the highest configuration epoch wins.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::time::Duration;

use futures_util::future::join_all;
use parking_lot::Mutex;
use redis::aio::MultiplexedConnection;
use redis::{AsyncConnectionConfig, Client, RedisError, RedisResult};
use tokio::sync::watch;

use super::RedisFault;
use super::url::Address;

const ASK_EVERY: Duration = Duration::from_millis(200);
const RETRY_EVERY: Duration = Duration::from_secs(1);
const TIMEOUT: Duration = Duration::from_secs(2);
/// A sentinel's last answer counts until it has failed this often, so that losing the only
/// up-to-date sentinel does not lead back to a replaced primary before that has been demoted.
const FAILURES_TO_FORGET: u32 = 10;

/// The primary's address. `None` until a sentinel has named one, or all have failed to.
pub(super) type Primary = watch::Receiver<Option<Result<Address, RedisFault>>>;

type Answer = Result<Named, RedisFault>;

struct Named {
    epoch: u64,
    address: Address,
}

struct Sentinel {
    client: Client,
    connection: Option<MultiplexedConnection>,
}

/// Asks about the primary called `name` for as long as the result, or a clone of it, exists.
pub(super) fn follow(sentinels: Vec<Client>, name: &str) -> Primary {
    let (primary, receiver) = watch::channel(None);
    let name = name.to_owned();
    tokio::spawn(async move {
        let answers: Mutex<Vec<_>> = Mutex::new(sentinels.iter().map(|_| None).collect());
        let (answers, primary) = (&answers, &primary);
        let polls = sentinels.into_iter().enumerate().map(|(index, client)| {
            let connection = None;
            Sentinel { client, connection }.poll(&name, move |answer| {
                let mut answers = answers.lock();
                answers[index] = Some(answer);
                primary.send_if_modified(|known| update(known, choose(&answers)));
            })
        });
        tokio::select! {
            _ = join_all(polls) => {}
            () = primary.closed() => {}
        }
    });
    receiver
}

/// The newest primary. Without one, a fault once all have failed: a passing one if there is any.
fn choose(answers: &[Option<Answer>]) -> Option<Result<Address, RedisFault>> {
    let named = answers.iter().flatten().flatten();
    if let Some(newest) = named.min_by_key(|named| Reverse(named.epoch)) {
        return Some(Ok(newest.address.clone()));
    }
    let faults = answers.iter().map(|answer| answer.as_ref()?.as_ref().err());
    let faults: Vec<&RedisFault> = faults.collect::<Option<_>>()?;
    let fault = faults
        .into_iter()
        .min_by_key(|fault| fault.is_permanent())?;
    Some(Err(fault.clone()))
}

/// Says whether `known` changed. While the sentinels name no primary, the last one stays in use.
fn update(
    known: &mut Option<Result<Address, RedisFault>>,
    found: Option<Result<Address, RedisFault>>,
) -> bool {
    let is_change =
        *known != found && (matches!(found, Some(Ok(_))) || !matches!(known, Some(Ok(_))));
    if is_change {
        *known = found;
    }
    is_change
}

impl Sentinel {
    /// It never returns.
    async fn poll(mut self, name: &str, report: impl Fn(Answer)) {
        let mut failures_left = 0;
        loop {
            let answer = self.ask(name).await;
            let pause = if answer.is_ok() {
                ASK_EVERY
            } else {
                RETRY_EVERY
            };
            failures_left = match answer {
                Ok(_) => FAILURES_TO_FORGET,
                Err(_) => failures_left.saturating_sub(1),
            };
            if answer.is_ok() || failures_left == 0 {
                report(answer);
            }
            tokio::time::sleep(pause).await;
        }
    }

    async fn ask(&mut self, name: &str) -> Answer {
        let answer = self.query(name).await;
        answer.map_err(|error: RedisError| {
            if error.code().is_none_or(|code| code == "NOAUTH") {
                self.connection = None;
            }
            RedisFault::from_sentinel(self.client.get_connection_info().addr(), name, error)
        })
    }

    async fn query(&mut self, name: &str) -> RedisResult<Named> {
        let connection = match &mut self.connection {
            Some(connection) => connection,
            None => {
                let config = AsyncConnectionConfig::new()
                    .set_connection_timeout(Some(TIMEOUT))
                    .set_response_timeout(Some(TIMEOUT));
                let opened = self
                    .client
                    .get_multiplexed_async_connection_with_config(&config);
                self.connection.insert(opened.await?)
            }
        };
        let sentinel = |subcommand: &str| redis::cmd("SENTINEL").arg(subcommand).arg(name).take();
        // The address in these fields stays the old one until every replica has followed.
        let fields: HashMap<String, String> = sentinel("MASTER").query_async(connection).await?;
        let epoch = fields
            .get("config-epoch")
            .and_then(|text| text.parse().ok());
        let address = sentinel("GET-MASTER-ADDR-BY-NAME");
        Ok(Named {
            epoch: epoch.unwrap_or(0),
            address: address.query_async(connection).await?,
        })
    }
}
