//! One connection to a namespace. After a failure the next request makes a new one, which is how
//! READONLY, MOVED and a restart are all handled.

use std::time::Duration;

use redis::aio::{ConnectionLike, MultiplexedConnection};
use redis::cluster_async::ClusterConnection;
use redis::cluster_routing::{Route, SingleNodeRoutingInfo, SlotAddr};
use redis::{
    Arg, AsyncConnectionConfig, Client, Cmd, FromRedisValue, Pipeline, RedisError, ToRedisArgs,
    Value,
};

use super::endpoint::Endpoint;
use super::script::Script;
use super::{Redis, RedisFault};
use crate::journal::NEWEST_FORMAT;

/// For a small request, with connecting.
const TIMEOUT: Duration = Duration::from_secs(1);
const SMALL_BYTES: usize = 8 << 10;
const REPLICA_TIMEOUT: Duration = Duration::from_millis(700);
/// A large request gets this much longer, twice that after a timeout, and so on up to the most. So
/// an entry gets through on a slow link too.
const TIME_PER_KIB: Duration = Duration::from_millis(8);
const MOST_TIME_PER_KIB: Duration = Duration::from_millis(256);

pub(crate) struct Connection {
    pub redis: Redis,
    /// How many replicas must confirm each request.
    replicas: u32,
    open: Option<Open>,
    time_per_kib: Duration,
}

enum Open {
    Node(MultiplexedConnection),
    Cluster(ClusterConnection),
}

impl Connection {
    pub(crate) fn new(redis: &Redis, replicas: u32) -> Self {
        Self {
            redis: redis.clone(),
            replicas,
            open: None,
            time_per_kib: TIME_PER_KIB,
        }
    }

    /// If the sentinels have named another primary, hands over the connection to the old one.
    pub(crate) fn take_replaced(&mut self) -> Option<Self> {
        let open = Some(self.open.take_if(|_| self.redis.endpoint.has_moved())?);
        let mut replaced = Self {
            open,
            ..Self::new(&self.redis, 0)
        };
        replaced.redis.endpoint.ignore_move();
        Some(replaced)
    }

    pub(crate) async fn run<T: FromRedisValue>(
        &mut self,
        script: &Script,
        args: impl ToRedisArgs,
    ) -> Result<T, RedisFault> {
        match self.send(self.eval("EVALSHA", &script.hash, &args)).await {
            Err(RedisFault::NoScript) => self.send(self.eval("EVAL", script.source, &args)).await,
            reply => reply,
        }
    }

    /// For a script that is safe to repeat: a connection that went stale costs no failure.
    pub(crate) async fn run_or_retry<T: FromRedisValue>(
        &mut self,
        script: &Script,
        args: impl ToRedisArgs,
    ) -> Result<T, RedisFault> {
        let was_open = self.open.is_some();
        match self.run(script, &args).await {
            Err(RedisFault::Silent) => Err(RedisFault::Silent),
            Err(_) if was_open && self.open.is_none() => self.run(script, &args).await,
            reply => reply,
        }
    }

    async fn send<T: FromRedisValue>(&mut self, command: Cmd) -> Result<T, RedisFault> {
        let transfer = self.time_per_kib * excess_kib(&command);
        let exchange = self.exchange(command, REPLICA_TIMEOUT + transfer);
        let reply = tokio::time::timeout(TIMEOUT + transfer, exchange).await;
        let reply = reply.unwrap_or(Err(RedisFault::Silent));
        self.time_per_kib = match reply {
            Err(RedisFault::Silent) => MOST_TIME_PER_KIB.min(2 * self.time_per_kib),
            _ => TIME_PER_KIB,
        };
        if reply.as_ref().is_err_and(RedisFault::needs_new_connection) {
            self.open = None;
        }
        parse(reply?)
    }

    fn eval(&self, name: &str, script: &str, args: impl ToRedisArgs) -> Cmd {
        let mut command = redis::cmd(name);
        let keys = (2, &*self.redis.head_key, &*self.redis.journal_key);
        command.arg(script).arg(keys).arg(NEWEST_FORMAT).arg(args);
        command
    }

    async fn exchange(
        &mut self,
        command: Cmd,
        replica_timeout: Duration,
    ) -> Result<Value, RedisFault> {
        if self.redis.endpoint.has_moved() {
            self.open = None;
        }
        let open = match &mut self.open {
            Some(open) => open,
            None => self.open.insert(connect(&mut self.redis.endpoint).await?),
        };
        let explain = |error| self.redis.endpoint.explain(error);
        if self.replicas == 0 {
            let reply = match open {
                Open::Node(node) => node.req_packed_command(&command).await,
                Open::Cluster(cluster) => cluster.req_packed_command(&command).await,
            };
            return reply.and_then(Value::extract_error).map_err(explain);
        }
        // WAIT must go to the same node on the same connection, and shares the round trip.
        let mut pipeline = Pipeline::new();
        pipeline.add_command(command);
        pipeline
            .cmd("WAIT")
            .arg(self.replicas)
            .arg(replica_timeout.as_millis() as u64);
        let replies = match open {
            Open::Node(node) => node.req_packed_commands(&pipeline, 0, 2).await,
            Open::Cluster(cluster) => {
                let route = Route::with_key(&*self.redis.head_key, SlotAddr::Master);
                let node = SingleNodeRoutingInfo::SpecificNode(route);
                cluster.route_pipeline(pipeline, 0, 2, node).await
            }
        };
        let replies = replies.map(Value::Array).and_then(Value::extract_error);
        let (reply, confirmed) = parse(replies.map_err(explain)?)?;
        let wanted = self.replicas;
        match confirmed < wanted {
            true => Err(RedisFault::Unreplicated { confirmed, wanted }),
            false => Ok(reply),
        }
    }
}

async fn connect(endpoint: &mut Endpoint) -> Result<Open, RedisFault> {
    let client = match endpoint {
        Endpoint::Cluster(client) => {
            return Ok(Open::Cluster(client.get_async_connection().await?));
        }
        Endpoint::Single(client) => Client::clone(client),
        Endpoint::Sentinel(servers, primary) => {
            let named = primary.wait_for(Option::is_some).await;
            let named = named.ok().and_then(|named| named.clone());
            servers.client(&named.unwrap_or(Err(RedisFault::Silent))?)?
        }
    };
    let config = AsyncConnectionConfig::new().set_response_timeout(None);
    let node = client.get_multiplexed_async_connection_with_config(&config);
    Ok(Open::Node(node.await?))
}

/// By how much the command is larger than a small one.
fn excess_kib(command: &Cmd) -> u32 {
    let sizes = command.args_iter().map(|arg| match arg {
        Arg::Simple(bytes) => bytes.len(),
        _ => 0,
    });
    let bytes = sizes.sum::<usize>().saturating_sub(SMALL_BYTES);
    (bytes >> 10).try_into().unwrap_or(u32::MAX)
}

fn parse<T: FromRedisValue>(reply: Value) -> Result<T, RedisFault> {
    Ok(T::from_redis_value(reply).map_err(RedisError::from)?)
}
