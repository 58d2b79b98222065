//! Accepting connections. Each is then served by its [`Port`].

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::connection::Connections;
use super::cores::Cores;
use super::port::Port;

const AFTER_FAILED_ACCEPT: Duration = Duration::from_millis(100);

/// Accepts until `draining`, and then waits for the connections to end.
pub(crate) async fn accept(
    listener: Option<TcpListener>,
    port: Port,
    cores: &Cores,
    connections: &Arc<Connections>,
    draining: &CancellationToken,
) {
    let Some(listener) = listener else { return };
    let (port, mut tasks) = (Arc::new(port), JoinSet::new());
    while let Some(accepted) = draining.run_until_cancelled(listener.accept()).await {
        while tasks.try_join_next().is_some() {}
        match accepted.and_then(|(socket, _)| socket.into_std()) {
            Ok(socket) => {
                let (port, draining, core) = (port.clone(), draining.clone(), cores.least_busy());
                let (registration, counted) = (connections.add(), core.clone());
                let serve = async move {
                    let _counted = counted;
                    match TcpStream::from_std(socket) {
                        Ok(socket) => {
                            let serve =
                                pin!(port.serve(socket, &registration.connection, &draining));
                            registration.run(serve).await;
                        }
                        Err(error) => tracing::warn!(%error, "cannot serve a connection"),
                    }
                };
                tasks.spawn_on(serve, &core);
                // Connections that were closed to make room give back their files.
                tokio::task::yield_now().await;
            }
            Err(error) => {
                tracing::warn!(%error, "cannot accept a connection");
                tokio::time::sleep(AFTER_FAILED_ACCEPT).await;
            }
        }
    }
    drop(listener);
    while tasks.join_next().await.is_some() {}
}
