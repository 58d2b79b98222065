//! An empty RPC on the server's own stack: what transport alone costs.

use std::convert::Infallible;
use std::time::Duration;

use hyper::body::Incoming;
use hyper::server::conn::http2;
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use quota_arbiter::api::unary;
use quota_arbiter::wire::v1::{AcquireRequest, AcquireResponse};
use tokio::net::TcpListener;

/// The benchmark starts itself with this argument to be that server.
pub const ARGUMENT: &str = "serve-empty-rpc";

pub async fn serve(addr: &str) {
    let listener = TcpListener::bind(addr).await.unwrap();
    let mut builder = http2::Builder::new(TokioExecutor::new());
    builder
        .timer(TokioTimer::new())
        .auto_date_header(false)
        .keep_alive_interval(Duration::from_secs(20));
    let service = service_fn(|request: http::Request<Incoming>| {
        let body = request.into_body();
        Box::pin(async {
            let reply = unary::read(body)
                .await
                .map(|_: AcquireRequest| AcquireResponse {
                    granted: Some(true),
                    ..Default::default()
                });
            Ok::<_, Infallible>(unary::respond(reply.map(unary::encode)))
        })
    });
    loop {
        let (socket, _) = listener.accept().await.unwrap();
        socket.set_nodelay(true).unwrap();
        tokio::spawn(builder.serve_connection(TokioIo::new(socket), service));
    }
}
