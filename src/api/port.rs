//! Serving one connection: its handshake, its protocol and its graceful end.

use std::convert::Infallible;
use std::io;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::time::Duration;

use futures_util::TryFutureExt;
use futures_util::future::BoxFuture;
use http::{Request, Response};
use hyper::body::Incoming;
use hyper::server::conn::{http1, http2};
use hyper::service::Service;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;

use super::connection::{
    Connection, CountedBody, Executor, MAX_HEAD_BYTES, Purpose, RECEIVE_TIMEOUT, Socket,
};
use super::grpc;
use super::messages::{Messages, WINDOW_BYTES};
use super::router::Router;
use crate::net::Tls;

/// Each waiter is an open call, and one backend may keep thousands on one connection.
const MAX_OPEN_CALLS: u32 = 16_384;
/// Pings find dead peers, whose waiters would otherwise be granted quota that nobody uses.
const PING_EVERY: Duration = Duration::from_secs(20);
const PING_TIMEOUT: Duration = Duration::from_secs(10);
/// Longer than a load balancer's usual 60 s, so that it never reuses a connection as it closes.
const HTTP_IDLE_TIMEOUT: Duration = Duration::from_secs(75);

pub(crate) struct Port {
    tls: Option<TlsAcceptor>,
    protocol: Protocol,
}

enum Protocol {
    Grpc(Router),
    Http(axum::Router),
}

impl Port {
    pub(crate) fn grpc(router: Router, tls: Option<&Tls>) -> Self {
        Self {
            tls: tls.map(|tls| tls.acceptor("h2")),
            protocol: Protocol::Grpc(router),
        }
    }

    pub(crate) fn http(routes: axum::Router, tls: Option<&Tls>) -> Self {
        Self {
            tls: tls.map(|tls| tls.acceptor("http/1.1")),
            protocol: Protocol::Http(routes),
        }
    }

    pub(crate) async fn serve(
        &self,
        socket: TcpStream,
        connection: &Arc<Connection>,
        draining: &CancellationToken,
    ) {
        // It fails only on a socket that is already closed.
        let _ = socket.set_nodelay(true);
        // A silent peer gets no buffers, and does not hold up a shutdown.
        let first_byte = tokio::time::timeout(RECEIVE_TIMEOUT, socket.readable());
        let Some(Ok(_)) = draining.run_until_cancelled(first_byte).await else {
            return;
        };
        match &self.tls {
            None => self.serve_calls(socket, connection, draining).await,
            // Boxed, so that a plain connection does not carry its size.
            Some(tls) => Box::pin(self.serve_tls(tls, socket, connection, draining)).await,
        }
    }

    async fn serve_tls(
        &self,
        tls: &TlsAcceptor,
        socket: TcpStream,
        connection: &Arc<Connection>,
        draining: &CancellationToken,
    ) {
        let peer = socket.peer_addr().ok().map(tracing::field::display);
        let handshake = tokio::time::timeout(RECEIVE_TIMEOUT, tls.accept(socket));
        let Some(secured) = draining.run_until_cancelled(handshake).await else {
            return;
        };
        match secured.map_err(io::Error::from).and_then(|secured| secured) {
            Ok(socket) => self.serve_calls(socket, connection, draining).await,
            Err(error) => tracing::debug!(peer, %error, "a TLS handshake failed"),
        }
    }

    async fn serve_calls<S>(
        &self,
        socket: S,
        connection: &Arc<Connection>,
        draining: &CancellationToken,
    ) where
        S: AsyncRead + AsyncWrite + Unpin + Send + 'static,
    {
        match &self.protocol {
            Protocol::Grpc(router) => {
                let socket = TokioIo::new(Socket::http2(socket, connection.clone()));
                let service = OnConnection(router.clone(), connection.clone());
                let served = http2_builder(connection).serve_connection(socket, service);
                drive(served, http2::Connection::graceful_shutdown, draining).await;
            }
            Protocol::Http(routes) => {
                let socket = TokioIo::new(Socket::http1(socket, connection.clone()));
                let routes = TowerToHyperService::new(routes.clone());
                let service = OnConnection(routes, connection.clone());
                let served = http1_builder().serve_connection(socket, service);
                drive(served, http1::Connection::graceful_shutdown, draining).await;
            }
        }
    }
}

/// Routes, with the connection that their calls count against.
struct OnConnection<Routes>(Routes, Arc<Connection>);

impl Service<Request<Incoming>> for OnConnection<Router> {
    type Response = Response<tonic::body::Body>;
    type Error = Infallible;
    type Future = grpc::Reply;

    fn call(&self, request: Request<Incoming>) -> Self::Future {
        self.0.call(Messages::of(request, &self.1.memory))
    }
}

impl Service<Request<Incoming>> for OnConnection<TowerToHyperService<axum::Router>> {
    type Response = Response<CountedBody<axum::body::Body>>;
    type Error = Infallible;
    type Future = BoxFuture<'static, Result<Self::Response, Infallible>>;

    fn call(&self, mut request: Request<Incoming>) -> Self::Future {
        let (call, memory) = (self.1.open_call(), &self.1.memory);
        let held = memory.reserve(Purpose::Other, 0);
        request.extensions_mut().insert(memory.clone());
        Box::pin(self.0.call(request).map_ok(move |response| {
            drop(call);
            response.map(|body| CountedBody::new(body, held))
        }))
    }
}

fn http2_builder(connection: &Arc<Connection>) -> http2::Builder<Executor> {
    let mut builder = http2::Builder::new(Executor(connection.clone()));
    builder
        .timer(TokioTimer::new())
        .auto_date_header(false)
        .keep_alive_interval(PING_EVERY)
        .keep_alive_timeout(PING_TIMEOUT)
        .initial_stream_window_size(WINDOW_BYTES as u32)
        .max_concurrent_streams(MAX_OPEN_CALLS)
        // Waiters are cancelled in bursts, which the default of 20 answers with GOAWAY.
        .max_pending_accept_reset_streams(MAX_OPEN_CALLS as usize);
    builder
}

fn http1_builder() -> http1::Builder {
    let mut builder = http1::Builder::new();
    builder
        .timer(TokioTimer::new())
        // hyper counts this from the last answer. A head that has begun is the socket's to time.
        .header_read_timeout(HTTP_IDLE_TIMEOUT)
        .max_buf_size(MAX_HEAD_BYTES);
    builder
}

async fn drive<C>(connection: C, close: fn(Pin<&mut C>), draining: &CancellationToken)
where
    C: Future<Output = hyper::Result<()>>,
{
    let mut connection = pin!(connection);
    let ended = match draining.run_until_cancelled(connection.as_mut()).await {
        Some(ended) => ended,
        None => {
            close(connection.as_mut());
            connection.await
        }
    };
    if let Err(error) = ended {
        tracing::debug!(%error, "a connection failed");
    }
}

#[cfg(test)]
mod tests {
    use axum::routing::get;
    use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream};
    use tokio::task::JoinHandle;
    use tokio::time::sleep;

    use super::*;
    use crate::api::connection::Connections;

    const REQUEST: &[u8] = b"GET / HTTP/1.1\r\n\r\n";

    fn connect(answer_bytes: usize) -> (DuplexStream, JoinHandle<()>) {
        let (client, server) = tokio::io::duplex(1000);
        let routes = axum::Router::new().route("/", get("x".repeat(answer_bytes)));
        let task = tokio::spawn(async move {
            let (port, registration) = (Port::http(routes, None), Connections::new(1 << 30).add());
            let draining = CancellationToken::new();
            (registration.run(pin!(port.serve_calls(
                server,
                &registration.connection,
                &draining
            ))))
            .await;
        });
        (client, task)
    }

    async fn ask(client: &mut DuplexStream) {
        client.write_all(REQUEST).await.unwrap();
        assert!(client.read(&mut [0; 1000]).await.unwrap() > 0);
    }

    async fn assert_closes_after(task: JoinHandle<()>, seconds: u64) {
        sleep(Duration::from_secs(seconds - 1)).await;
        assert!(!task.is_finished());
        sleep(Duration::from_secs(2)).await;
        assert!(task.is_finished());
    }

    #[tokio::test(start_paused = true)]
    async fn an_idle_connection_is_kept_for_75_seconds_after_each_answer() {
        let (mut client, task) = connect(0);
        for _ in 0..3 {
            sleep(Duration::from_secs(9)).await;
            ask(&mut client).await;
            sleep(Duration::from_secs(60)).await;
        }
        assert_closes_after(task, 15).await;
    }

    #[tokio::test(start_paused = true)]
    async fn each_head_has_10_seconds_from_its_first_byte() {
        let (mut client, task) = connect(0);
        sleep(Duration::from_secs(1)).await;
        ask(&mut client).await;
        sleep(Duration::from_secs(30)).await;
        for byte in &REQUEST[..3] {
            client.write_u8(*byte).await.unwrap();
            sleep(Duration::from_secs(2)).await;
        }
        assert_closes_after(task, 4).await;
    }

    #[tokio::test(start_paused = true)]
    async fn a_peer_that_reads_nothing_for_30_seconds_is_closed() {
        let (mut client, task) = connect(100_000);
        ask(&mut client).await;
        sleep(Duration::from_secs(20)).await;
        client.read_exact(&mut [0; 2000]).await.unwrap();
        assert_closes_after(task, 30).await;
    }
}
