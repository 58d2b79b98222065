//! Serving one connection: its handshake, its protocol and its graceful end.

use std::io;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::time::Duration;

use hyper::server::conn::{http1, http2};
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;

use super::router::Router;
use crate::net::Tls;

/// Each waiter is a stream, and one backend may keep thousands on one connection.
const MAX_STREAMS: u32 = 16_384;
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
/// Pings find dead peers, whose waiters would otherwise be granted quota that nobody uses.
const PING_EVERY: Duration = Duration::from_secs(20);
const PING_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Port {
    tls: Option<TlsAcceptor>,
    protocol: Protocol,
}

enum Protocol {
    Grpc(http2::Builder<TokioExecutor>, Router),
    Http(http1::Builder, axum::Router),
}

impl Port {
    pub fn grpc(router: Router, tls: Option<&Tls>) -> Self {
        let mut builder = http2::Builder::new(TokioExecutor::new());
        builder
            .timer(TokioTimer::new())
            .auto_date_header(false)
            .keep_alive_interval(PING_EVERY)
            .keep_alive_timeout(PING_TIMEOUT)
            .max_concurrent_streams(MAX_STREAMS)
            // Waiters are cancelled in bursts, which the default of 20 answers with GOAWAY.
            .max_pending_accept_reset_streams(MAX_STREAMS as usize);
        Self {
            tls: tls.map(|tls| tls.acceptor("h2")),
            protocol: Protocol::Grpc(builder, router),
        }
    }

    pub fn http(routes: axum::Router, tls: Option<&Tls>) -> Self {
        let mut builder = http1::Builder::new();
        builder.timer(TokioTimer::new());
        Self {
            tls: tls.map(|tls| tls.acceptor("http/1.1")),
            protocol: Protocol::Http(builder, routes),
        }
    }

    pub async fn serve(self: Arc<Self>, socket: TcpStream, draining: CancellationToken) {
        // It fails only on a socket that is already closed.
        let _ = socket.set_nodelay(true);
        // Pings begin only once a peer has spoken, so a silent one would stay for good.
        let spoke = tokio::time::timeout(HANDSHAKE_TIMEOUT, socket.readable());
        let Some(Ok(_)) = draining.run_until_cancelled(spoke).await else {
            return;
        };
        let Some(tls) = &self.tls else {
            return self.speak(socket, draining).await;
        };
        let peer = socket.peer_addr().ok().map(tracing::field::display);
        let handshake = tokio::time::timeout(HANDSHAKE_TIMEOUT, tls.accept(socket));
        let Some(shaken) = draining.run_until_cancelled(handshake).await else {
            return;
        };
        match shaken.map_err(io::Error::from).and_then(|shaken| shaken) {
            Ok(socket) => self.speak(socket, draining).await,
            Err(error) => tracing::debug!(peer, %error, "a TLS handshake failed"),
        }
    }

    async fn speak<S>(&self, socket: S, draining: CancellationToken)
    where
        S: AsyncRead + AsyncWrite + Unpin + Send + 'static,
    {
        let socket = TokioIo::new(socket);
        match &self.protocol {
            Protocol::Grpc(builder, router) => {
                let connection = builder.serve_connection(socket, router.clone());
                drive(connection, http2::Connection::graceful_shutdown, draining).await;
            }
            Protocol::Http(builder, routes) => {
                let routes = TowerToHyperService::new(routes.clone());
                let connection = builder.serve_connection(socket, routes);
                drive(connection, http1::Connection::graceful_shutdown, draining).await;
            }
        }
    }
}

async fn drive<C>(connection: C, close: fn(Pin<&mut C>), draining: CancellationToken)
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
