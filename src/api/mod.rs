//! The ports: gRPC and HTTP over one [`Service`].

mod admin;
mod auth;
mod body;
mod connection;
mod cores;
mod deadline;
mod grpc;
mod health;
mod http;
mod json;
mod listen;
mod messages;
mod metrics;
mod page;
mod port;
mod reads;
mod router;
mod stream;
pub mod unary;
mod waiter;

use std::sync::Arc;

use axum::middleware::from_fn_with_state;
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

pub(crate) use self::auth::{Role, Tokens};
use self::connection::Connections;
use self::cores::Cores;
use self::port::Port;
use self::router::Router;
use crate::arbiter::Settings;
use crate::net::Tls;
use crate::service::Service;

/// The largest gRPC message or HTTP body.
const MAX_MESSAGE_BYTES: usize = 1 << 20;

/// The ports, and what guards them.
pub(crate) struct Listeners {
    pub grpc: TcpListener,
    pub http: Option<TcpListener>,
    /// gRPC health alone, never over TLS.
    pub health: Option<TcpListener>,
    pub tls: Option<Tls>,
    pub tokens: Tokens,
    /// For all connections and their calls together.
    pub max_memory_bytes: usize,
}

/// Serves until `draining` is cancelled, and then until the calls under way are answered.
pub(crate) async fn serve(
    listeners: Listeners,
    service: Service,
    settings: watch::Receiver<Settings>,
    draining: CancellationToken,
) -> anyhow::Result<()> {
    let (tls, tokens) = (listeners.tls.as_ref(), Arc::new(listeners.tokens));
    let router = Router::new(&service, tokens.clone(), tls.is_some(), &draining)?;
    let probe = Router::health_only(&service, &draining);
    let connections = Connections::new(listeners.max_memory_bytes);
    let routes = http::routes(service, settings, connections.clone());
    let routes = routes.layer(from_fn_with_state(tokens, auth::web::guard));
    let cores = Cores::start()?;
    let accept = |listener, port| listen::accept(listener, port, &cores, &connections, &draining);
    tokio::join!(
        accept(Some(listeners.grpc), Port::grpc(router, tls)),
        accept(listeners.http, Port::http(routes, tls)),
        accept(listeners.health, Port::grpc(probe, None)),
    );
    Ok(())
}
