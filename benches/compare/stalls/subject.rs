//! A server on one of the stores, and what an operator does to it.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use quota_arbiter::wire::v1::admin_service_client::AdminServiceClient;
use quota_arbiter::wire::v1::quota_service_client::QuotaServiceClient;
use quota_arbiter::wire::v1::{AcquireRequest, GetStatusRequest, LimitStatus, ProviderStatus};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tonic::transport::Channel;

use super::probe;
use crate::load::{Load, grpc};
use crate::servers::{Server, free_address};

/// An event that takes longer has failed.
pub const TIME_LIMIT: Duration = Duration::from_secs(90);
/// With two, the server has several threads, as it would in service.
const CORES: &str = "0,1";

pub type Client = QuotaServiceClient<Channel>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Store {
    Sqlite,
    Redis,
}

pub struct Subject {
    pub server: Server,
    /// When the server's process began.
    pub started: Instant,
    redis: Option<Server>,
    http: String,
    channel: Channel,
}

impl Subject {
    /// `providers` is the body of the configuration's `[providers]` table.
    pub async fn start(store: Store, providers: &str) -> Result<Self> {
        let redis = (store == Store::Redis).then(Server::valkey);
        let url =
            (redis.as_ref()).map_or("sqlite".into(), |redis| format!("redis://{}", redis.addr));
        let (http, started) = (free_address().to_string(), Instant::now());
        // On Redis, 100,000 waiters with a label need more than the default.
        let flags = [
            "--store",
            &url,
            "--http-listen",
            &http,
            "--max-request-memory",
            "1024",
        ];
        let server = Server::arbiter(&config(providers), CORES, &flags);
        let subject = Self {
            channel: channel(&server.addr).await,
            server,
            started,
            redis,
            http,
        };
        subject.await_service().await?;
        Ok(subject)
    }

    /// A `kill -9`, and a new process.
    pub async fn restart(&mut self) -> Result<()> {
        let took = self.server.restart();
        self.started = Instant::now() - took;
        self.channel = channel(&self.server.addr).await;
        self.await_service().await
    }

    async fn await_service(&self) -> Result<()> {
        // Waiting on the server, it is answered as soon as there is an owner.
        let call = AcquireRequest {
            max_wait_ms: 10_000,
            ..grpc::call(probe::PROVIDER)
        };
        let is_granted = async || Ok(self.client().acquire(call.clone()).await.is_ok());
        until(is_granted).await.context("the first grant")
    }

    pub fn client(&self) -> Client {
        QuotaServiceClient::new(self.channel.clone())
    }

    pub fn admin(&self) -> AdminServiceClient<Channel> {
        AdminServiceClient::new(self.channel.clone())
    }

    /// What the store has written to its files.
    pub fn written_bytes(&self) -> f64 {
        self.redis.as_ref().unwrap_or(&self.server).written_bytes()
    }

    /// Has the calls numbered from 0 to `count` granted.
    pub async fn fill(&self, count: usize, request: fn(usize) -> AcquireRequest) {
        let calls = || {
            let mut numbers = 0..;
            grpc::stream(move || request(numbers.next().unwrap()))
        };
        let mut load = Load::new(&self.server.addr, (1, 1000), calls).await;
        load.for_calls(count).await;
    }

    pub async fn status(&self, provider: &str) -> Result<ProviderStatus> {
        let request = GetStatusRequest {
            provider: provider.into(),
            ..Default::default()
        };
        let status = self.client().get_status(request).await?;
        Ok(status.into_inner().providers.remove(0))
    }

    pub async fn last_limit(&self, provider: &str) -> Result<LimitStatus> {
        let limit = self.status(provider).await?.limits.pop();
        limit.context("no limit")
    }

    /// Returns once the last limit of `changed` has the `capacity` that `providers` gives it.
    pub async fn reload(&self, providers: &str, changed: &str, capacity: u64) -> Result<()> {
        self.server.reload(&config(providers));
        until(async || Ok(self.last_limit(changed).await?.capacity == capacity)).await
    }

    pub async fn await_waiters(&self, provider: &str, count: usize) -> Result<()> {
        until(async || Ok(self.status(provider).await?.waiters as usize == count)).await
    }

    pub async fn get(&self, path: &str) -> Result<()> {
        let host = &self.http;
        let request = format!("GET {path} HTTP/1.1\r\nhost: {host}\r\nconnection: close\r\n\r\n");
        let (mut socket, mut reply) = (TcpStream::connect(host).await?, Vec::new());
        socket.write_all(request.as_bytes()).await?;
        socket.read_to_end(&mut reply).await?;
        ensure!(reply.starts_with(b"HTTP/1.1 200"), "GET {path} failed");
        Ok(())
    }
}

fn config(providers: &str) -> String {
    let bystander = probe::PROVIDER;
    format!("[providers]\n{bystander}.limits = ['1B/s']\n{providers}")
}

async fn channel(addr: &str) -> Channel {
    let endpoint = Channel::from_shared(format!("http://{addr}")).unwrap();
    endpoint.timeout(TIME_LIMIT).connect().await.unwrap()
}

pub async fn connect(addr: &str) -> Client {
    QuotaServiceClient::new(channel(addr).await)
}

/// Asks ever more rarely, so that asking adds little to the server's CPU.
async fn until(mut is_so: impl AsyncFnMut() -> Result<bool>) -> Result<()> {
    let start = Instant::now();
    while !is_so().await? {
        ensure!(start.elapsed() < TIME_LIMIT, "not done in {TIME_LIMIT:?}");
        tokio::time::sleep((start.elapsed() / 10).min(Duration::from_millis(50))).await;
    }
    Ok(())
}
