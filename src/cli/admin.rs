//! The subcommands that call `AdminService`.

use anyhow::{bail, ensure};
use tonic::Code;

use super::args::{Admin, Scope, Target};
use super::connection::{Connection, TIMEOUT, connect, reply};
use super::table::duration;
use crate::config::printable;
use crate::ledger::Labels;
use crate::wire::v1;
use crate::wire::v1::admin_service_client::AdminServiceClient;

type Client = AdminServiceClient<Connection>;

/// Says what was done.
pub(super) async fn run(command: Admin) -> anyhow::Result<String> {
    let done = match command {
        Admin::Pause { scope, duration_ms } => {
            let (mut client, provider, labels) = open(scope).await?;
            let done = format!(
                "paused {} {}",
                name(&provider, &labels),
                length(duration_ms, "resumed")
            );
            let request = v1::PauseRequest {
                provider,
                labels,
                duration_ms: duration_ms.unwrap_or(0),
            };
            reply(client.pause(request).await).map(|_| done)
        }
        Admin::Resume(scope) => {
            let (mut client, provider, labels) = open(scope).await?;
            let done = format!("resumed {}", name(&provider, &labels));
            reply(client.resume(v1::ResumeRequest { provider, labels }).await).map(|_| done)
        }
        Admin::Reset(scope) => {
            let (mut client, provider, labels) = open(scope).await?;
            let done = format!("reset {}", name(&provider, &labels));
            reply(client.reset(v1::ResetRequest { provider, labels }).await).map(|_| done)
        }
        Admin::SetLimit {
            scope,
            limit,
            amount,
            burst,
            ttl_ms,
        } => {
            let (mut client, provider, labels) = open(scope).await?;
            let (name, length) = (name(&provider, &labels), length(ttl_ms, "cleared"));
            let done = format!("set {limit} of {name} to {amount} {length}");
            let request = v1::SetLimitRequest {
                provider,
                limit,
                labels,
                amount,
                burst: burst.unwrap_or(0),
                ttl_ms: ttl_ms.unwrap_or(0),
            };
            reply(client.set_limit(request).await).map(|_| done)
        }
        Admin::ClearLimit { scope, limit } => {
            let (mut client, provider, labels) = open(scope).await?;
            let done = format!("cleared {limit} of {}", name(&provider, &labels));
            let request = v1::ClearLimitRequest {
                provider,
                limit,
                labels,
            };
            reply(client.clear_limit(request).await).map(|_| done)
        }
    };
    Ok(printable(&done?))
}

/// Connects to a server that will heed the scope's labels.
async fn open(scope: Scope) -> anyhow::Result<(Client, String, Labels)> {
    let (Target { provider, server }, mut labels) = (scope.target, Labels::new());
    for (name, value) in scope.label {
        ensure!(
            !labels.contains_key(&name),
            "--label {name:?} is given twice, so nothing was done; run one command for each value"
        );
        labels.insert(name, value);
    }
    let mut client = Client::new(connect(&server, TIMEOUT).await?);
    if !labels.is_empty() {
        check_knows_labels(&mut client, &provider).await?;
    }
    Ok((client, provider, labels))
}

/// The first release ignores a command's labels, and would apply it to every customer. ClearLimit
/// came with them, and changes nothing here, since no limit has an empty name.
async fn check_knows_labels(client: &mut Client, provider: &str) -> anyhow::Result<()> {
    let probe = v1::ClearLimitRequest {
        provider: provider.to_owned(),
        ..Default::default()
    };
    match client.clear_limit(probe).await {
        Err(status) if status.code() == Code::InvalidArgument => Ok(()),
        Err(status) if status.code() == Code::Unimplemented => bail!(
            "the server or its cluster's owner is an older build that does not know --label, \
             so nothing was done; upgrade every instance first"
        ),
        other => reply(other).map(drop),
    }
}

fn name(provider: &str, labels: &Labels) -> String {
    let labels = labels
        .iter()
        .map(|(name, value)| format!(" {name}={value}"));
    format!("{provider}{}", labels.collect::<String>())
}

fn length(ms: Option<u32>, end: &str) -> String {
    ms.map_or_else(
        || format!("until {end}"),
        |ms| format!("for {}", duration(ms)),
    )
}
