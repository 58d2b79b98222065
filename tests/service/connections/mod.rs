//! The ports themselves: their caps and deadlines, and the protocols' specifications.

mod deadlines;
mod flood;
mod grpc_spec;
mod json_spec;
mod memory;
mod number;

use bytes::Bytes;
use h2::SendStream;
use h2::client::ResponseFuture;
use quota_arbiter::wire::v1::AcquireRequest;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tonic_health::pb::health_check_response::ServingStatus;

use crate::security::raw::Raw;
use crate::support::{Ask, Server, Setup, call, soon};

const MIB: usize = 1 << 20;
const CONFIG: &str = "
providers.other.limits = ['1000000/hour']
providers.api.limits = [{ in_flight = 1, lease = '1h' }]";
const HALF_A_BODY: &[u8] = b"POST /v1/acquire HTTP/1.1\r\ncontent-length: 20\r\n\r\n{\"provider";
const HEALTHZ: &[u8] = b"GET /healthz HTTP/1.1\r\n\r\n";

/// A server under a limit such as `-n 300`.
fn start_limited(ulimit: &str) -> Server {
    let setup = Setup::new(CONFIG);
    let mut command = setup.tool("sh");
    command.args(["-c", &format!("ulimit {ulimit}; exec quota-arbiter")]);
    setup.start_with(command)
}

/// Each on a new connection.
async fn assert_others_are_served(server: &Server) {
    server.caller().await.granted(call("other")).await;
    let acquire = server.fetch("POST /v1/acquire", r#"{"provider": "other"}"#);
    assert_eq!(acquire.await.status, 200);
    assert_eq!(server.fetch("GET /healthz", "").await.status, 200);
    assert_eq!(server.check("").await.unwrap(), ServingStatus::Serving);
}

async fn connect_and_send(addr: &str, bytes: &[u8]) -> TcpStream {
    let mut socket = TcpStream::connect(addr).await.unwrap();
    socket.write_all(bytes).await.unwrap();
    socket
}

/// All that the server sent before it closed or reset the connection.
async fn until_closed(mut socket: impl AsyncRead + Unpin) -> String {
    let mut bytes = Vec::new();
    let _ = soon(socket.read_to_end(&mut bytes)).await;
    String::from_utf8_lossy(&bytes).into()
}

/// A call whose request does not end while its `SendStream` is kept.
async fn begin(raw: &Raw, path: &str, body: &Bytes) -> (ResponseFuture, SendStream<Bytes>) {
    let (response, mut request) = raw.open(path).await.unwrap();
    if !body.is_empty() {
        // The server may have refused it already.
        let _ = request.send_data(body.clone(), false);
    }
    (response, request)
}

fn waiter_with_unused_labels() -> AcquireRequest {
    let label = |call: AcquireRequest, n| call.label(&format!("{n:0>128}"), &"x".repeat(256));
    (0..64).fold(call("api").patient(), label)
}
