//! The subcommands that call a running server.

use std::error::Error;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, anyhow};
use tonic::service::interceptor::InterceptedService;
use tonic::transport::Channel;
use tonic::{Response, Status};
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_check_response::ServingStatus;
use tonic_health::pb::health_client::HealthClient;

use super::args::{Remote, Server, Target};
use super::print;
use super::table::{self, duration};
use crate::config::{format_duration, printable};
use crate::net::Dialer;
use crate::wire::v1::admin_service_client::AdminServiceClient;
use crate::wire::v1::quota_service_client::QuotaServiceClient;
use crate::wire::{from_millis, millis, v1};

/// `EX_TEMPFAIL` of sysexits.h.
const DENIED: u8 = 75;
const TIMEOUT: Duration = Duration::from_secs(5);
const TLS_HINT: &str = "--addr must be the gRPC port; \
                        a server with TLS needs https:// or --tls-ca, one with mutual TLS also \
                        --client-cert and --client-key, and one without TLS none of them";

type Connection = InterceptedService<Channel, Dialer>;

pub(crate) async fn run(command: Remote) -> anyhow::Result<ExitCode> {
    let done = match command {
        Remote::Acquire {
            target: Target { provider, server },
            cost,
            label,
            wait,
        } => {
            let request = v1::AcquireRequest {
                provider,
                cost: cost.into_iter().collect(),
                labels: label.into_iter().collect(),
                max_wait_ms: millis(wait.unwrap_or_default()),
                ..Default::default()
            };
            return acquire(&server, request).await;
        }
        Remote::Health(server) => return health(&server).await,
        Remote::Status {
            provider,
            label,
            json,
            server,
        } => {
            let request = v1::GetStatusRequest {
                provider: provider.unwrap_or_default(),
                labels: label.into_iter().collect(),
            };
            let client = QuotaServiceClient::new(connect(&server, TIMEOUT).await?);
            let status = reply(
                client
                    .max_decoding_message_size(usize::MAX)
                    .get_status(request)
                    .await,
            )?;
            if json {
                serde_json::to_string_pretty(&status)?
            } else {
                table::of(&status)
            }
        }
        Remote::Pause {
            target: Target { provider, server },
            duration_ms,
        } => {
            let length = duration_ms.map_or("until resumed".to_owned(), |ms| {
                format!("for {}", duration(ms))
            });
            let done = format!("paused {} {length}", printable(&provider));
            let request = v1::PauseRequest {
                provider,
                duration_ms: duration_ms.unwrap_or(0),
            };
            reply(admin(&server).await?.pause(request).await).map(|_| done)?
        }
        Remote::Resume(Target { provider, server }) => {
            let done = format!("resumed {}", printable(&provider));
            reply(
                admin(&server)
                    .await?
                    .resume(v1::ResumeRequest { provider })
                    .await,
            )
            .map(|_| done)?
        }
        Remote::Reset(Target { provider, server }) => {
            let done = format!("reset {}", printable(&provider));
            reply(
                admin(&server)
                    .await?
                    .reset(v1::ResetRequest { provider })
                    .await,
            )
            .map(|_| done)?
        }
    };
    print(&format!("{done}\n"))?;
    Ok(ExitCode::SUCCESS)
}

async fn acquire(server: &Server, request: v1::AcquireRequest) -> anyhow::Result<ExitCode> {
    let channel = connect(server, TIMEOUT + from_millis(request.max_wait_ms)).await?;
    let response = reply(QuotaServiceClient::new(channel).acquire(request).await)?;
    let (provider, limit) = (printable(&response.provider), printable(&response.limit));
    if response.granted() {
        print(&format!("granted {provider}\n"))?;
        return Ok(ExitCode::SUCCESS);
    }
    let cause = match response.reason() {
        v1::Reason::Paused => format!("{provider} is paused"),
        v1::Reason::OutOfCredit => format!("{provider} is out of credit"),
        v1::Reason::Queued => format!("others are waiting for {limit} of {provider}"),
        _ => format!("{limit} of {provider} has no room"),
    };
    print(&format!(
        "denied: {cause}; retry in {}\n",
        duration(response.retry_after_ms)
    ))?;
    Ok(ExitCode::from(DENIED))
}

async fn health(server: &Server) -> anyhow::Result<ExitCode> {
    let mut client = HealthClient::new(connect(server, TIMEOUT).await?);
    let status = reply(client.check(HealthCheckRequest::default()).await)?.status();
    print(&format!("{}\n", status.as_str_name()))?;
    Ok(if status == ServingStatus::Serving {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}

async fn admin(server: &Server) -> anyhow::Result<AdminServiceClient<Connection>> {
    Ok(AdminServiceClient::new(connect(server, TIMEOUT).await?))
}

async fn connect(server: &Server, timeout: Duration) -> anyhow::Result<Connection> {
    let (addr, dialer) = (&server.addr, server.credentials.dialer()?);
    let endpoint = dialer
        .endpoint(addr)
        .context("bad --addr")?
        .timeout(timeout);
    // Unlike tonic's own timeout for connecting, this one covers the TLS handshake.
    let connected = tokio::time::timeout(TIMEOUT, endpoint.connect()).await;
    let cause = match connected {
        Ok(Ok(channel)) => return Ok(InterceptedService::new(channel, dialer)),
        Ok(Err(error)) => explain(&anyhow!(error)),
        Err(_) => format!("no answer in {}", format_duration(TIMEOUT)),
    };
    Err(anyhow!("cannot reach a server at {addr}: {cause}"))
}

fn reply<T>(result: Result<Response<T>, Status>) -> anyhow::Result<T> {
    result
        .map(Response::into_inner)
        .map_err(|status| match status.source() {
            Some(_) if !status.message().contains("Timeout") => {
                anyhow!("the connection failed: {}", explain(&anyhow!(status)))
            }
            _ => anyhow!("{} ({:?})", status.message(), status.code()),
        })
}

/// Sides that disagree about TLS see only garbage or a closed connection.
fn explain(error: &anyhow::Error) -> String {
    let cause = error.root_cause().to_string();
    let is_plain = ["refused", "lookup", "certificate"];
    match is_plain.iter().any(|word| cause.contains(word)) {
        true => cause,
        false => format!("{cause}; {TLS_HINT}"),
    }
}
