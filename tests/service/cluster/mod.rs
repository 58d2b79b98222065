//! Several instances on real Valkey or Redis servers.

mod access;
mod failover;
mod fake_owner;
mod format;
mod handover;
mod handshake;
mod load;
mod migrate;
mod misconfigured;
mod outages;
mod proxy;
mod sentinel;
mod topologies;

use quota_arbiter::wire::v1::GetStatusRequest;

use crate::support::{Server, Setup, soon, until};

const HOURLY: &str = "providers.api.limits = ['5/hour']";
const JOURNAL: &str = "quota:{default}:journal";

/// The line of docs/cluster.md that defines this user.
fn documented_user(name: &str) -> &'static str {
    let start = format!("user {name} on ");
    let mut lines = include_str!("../../../docs/cluster.md").lines();
    lines.find(|line| line.starts_with(&start)).unwrap()
}

/// Three instances. The first is the owner.
async fn trio(setup: &Setup) -> Vec<Server> {
    let owner = setup.start_ready().await;
    vec![owner, setup.start_ready().await, setup.start_ready().await]
}

async fn owner_named_by(server: &Server) -> Option<String> {
    let mut client = server.client().await;
    let status = soon(client.get_status(GetStatusRequest::default())).await;
    Some(status.ok()?.into_inner().owner)
}

/// Waits until all name one of them as the owner, and gives its position.
async fn agreed_owner(servers: &[Server]) -> usize {
    let mut agreed = None;
    until("one owner", async || {
        let names = futures_util::future::join_all(servers.iter().map(owner_named_by)).await;
        let is_named = |one: &Server| names.iter().all(|name| name.as_ref() == Some(&one.grpc));
        agreed = servers.iter().position(is_named);
        agreed.is_some()
    })
    .await;
    agreed.unwrap()
}
