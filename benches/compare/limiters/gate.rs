//! What a trial's callers ask before each call.

use std::time::Duration;

use quota_arbiter::wire::v1::quota_service_client::QuotaServiceClient;
use quota_arbiter::wire::v1::{AcquireRequest, ReportRequest};
use redis::aio::MultiplexedConnection;
use tokio::time::sleep;
use tonic::transport::Channel;

use super::WINDOW;
use super::http::Response;
use crate::load::{grpc, lua};
use crate::servers::Server;

/// The arbiter's default for this window.
const MARGIN: Duration = Duration::from_millis(50);

#[derive(Clone)]
pub enum Gate {
    Arbiter(QuotaServiceClient<Channel>),
    Lua {
        store: MultiplexedConnection,
        hash: String,
        limit: u32,
    },
}

impl Gate {
    pub async fn arbiter(server: &Server) -> Self {
        let channel = Channel::from_shared(format!("http://{}", server.addr)).unwrap();
        Self::Arbiter(QuotaServiceClient::new(channel.connect().await.unwrap()))
    }

    pub async fn lua(valkey: &Server, limit: u32) -> Self {
        let client = redis::Client::open(format!("redis://{}", valkey.addr)).unwrap();
        let mut store = client.get_multiplexed_async_connection().await.unwrap();
        store.set_response_timeout(WINDOW);
        let hash = lua::install(&valkey.addr);
        Self::Lua { store, hash, limit }
    }

    /// Waits for a grant, and gives its id if it has one.
    pub async fn acquire(&mut self, key: &str) -> String {
        loop {
            match self.ask(key).await {
                Ok(grant_id) => return grant_id,
                Err(wait) => sleep(wait).await,
            }
        }
    }

    async fn ask(&mut self, key: &str) -> Result<String, Duration> {
        match self {
            Self::Arbiter(client) => {
                let request = AcquireRequest {
                    max_wait_ms: 60_000,
                    ..grpc::call(key)
                };
                let response = client.acquire(request).await.unwrap().into_inner();
                match response.granted() {
                    true => Ok(response.grant_id),
                    false => Err(Duration::from_millis(response.retry_after_ms.into())),
                }
            }
            Self::Lua { store, hash, limit } => {
                let window = (WINDOW + MARGIN).as_micros() as u64;
                let mut command = redis::cmd("EVALSHA");
                command.arg((&*hash, 1, key, *limit, window, fastrand::u64(..)));
                match command.query_async(store).await.unwrap() {
                    0 => Ok(String::new()),
                    wait => Err(Duration::from_micros(wait)),
                }
            }
        }
    }

    /// The Lua log takes no feedback.
    pub async fn report(&mut self, key: &str, grant_id: String, response: Response) {
        if let Self::Arbiter(client) = self {
            let request = ReportRequest {
                provider: key.into(),
                grant_id,
                http_status: response.status,
                headers: response.headers.into_iter().collect(),
                ..Default::default()
            };
            client.report(request).await.unwrap();
        }
    }
}
