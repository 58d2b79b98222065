//! gRPC by hand on HTTP/2, so that a test controls every byte and need not read.

use bytes::Bytes;
use h2::SendStream;
use h2::client::{Builder, ResponseFuture, SendRequest};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::task::JoinHandle;
use tonic::Status;

use crate::support::soon;

pub const ACQUIRE: &str = "/quota.v1.QuotaService/Acquire";
pub const STREAM: &str = "/quota.v1.QuotaService/AcquireStream";
pub const HEALTH: &str = "/grpc.health.v1.Health/Check";

pub struct Raw {
    sender: SendRequest<Bytes>,
    pub connection: JoinHandle<Result<(), h2::Error>>,
    pub headers: Vec<(&'static str, String)>,
}

impl Raw {
    pub async fn connect(addr: &str) -> Self {
        Self::over(TcpStream::connect(addr).await.unwrap(), Builder::new()).await
    }

    pub async fn over<S>(socket: S, builder: Builder) -> Self
    where
        S: AsyncRead + AsyncWrite + Unpin + Send + 'static,
    {
        let (sender, connection) = builder.handshake(socket).await.unwrap();
        Self {
            sender,
            connection: tokio::spawn(connection),
            headers: Vec::new(),
        }
    }

    pub fn with(mut self, name: &'static str, value: &str) -> Self {
        self.headers.push((name, value.into()));
        self
    }

    pub async fn open(&self, path: &str) -> Result<(ResponseFuture, SendStream<Bytes>), h2::Error> {
        let mut request = http::Request::post(format!("http://localhost{path}"));
        if self.headers.iter().all(|(name, _)| *name != "content-type") {
            request = request.header("content-type", "application/grpc");
        }
        for (name, value) in &self.headers {
            request = request.header(*name, value);
        }
        let mut sender = soon(self.sender.clone().ready()).await?;
        sender.send_request(request.body(()).unwrap(), false)
    }

    /// Sends `body` whole, and reads as far as the first message or the status.
    pub async fn call(&self, path: &str, body: Bytes) -> Result<Bytes, Status> {
        let (response, mut request) = self.open(path).await.unwrap();
        // The server may have answered already.
        let _ = request.send_data(body, true);
        soon(first_message(response)).await
    }
}

impl Drop for Raw {
    fn drop(&mut self) {
        self.connection.abort();
    }
}

pub async fn first_message(response: ResponseFuture) -> Result<Bytes, Status> {
    let (head, mut body) = response.await.map_err(broken)?.into_parts();
    assert_eq!(head.status, 200);
    if let Some(data) = body
        .data()
        .await
        .transpose()
        .map_err(broken)?
        .filter(|data| !data.is_empty())
    {
        return Ok(data.slice(5..));
    }
    let last = body
        .trailers()
        .await
        .map_err(broken)?
        .unwrap_or(head.headers);
    Err(Status::from_header_map(&last).unwrap())
}

/// A message's prefix, which says that `length` bytes follow.
pub fn prefix(length: usize) -> Vec<u8> {
    [&[0][..], &(length as u32).to_be_bytes()].concat()
}

pub fn framed(message: &[u8]) -> Bytes {
    [&prefix(message.len()), message].concat().into()
}

fn broken(error: h2::Error) -> Status {
    Status::unknown(error.to_string())
}
