//! An operator's command: how an arbiter executes it, its log line, and how it is forwarded.

use std::sync::Arc;
use std::time::Duration;

use super::request::OwnerRequest;
use crate::arbiter::{Arbiter, CommandError};
use crate::cluster::Link;
use crate::ledger::{Command, Control};
use crate::wire::{Error, exact_millis, rpc, v1};

impl OwnerRequest for Command {
    type Reply = ();

    /// A second reset would forget the grants made since the first.
    fn is_repeatable(&self) -> bool {
        self.control != Control::Reset
    }

    async fn execute(&self, arbiter: &Arc<Arbiter>) -> Result<(), Error> {
        // In a task, so that a caller who hangs up leaves no command half done, or unlogged.
        let task = tokio::spawn(run(arbiter.clone(), self.clone()));
        task.await.unwrap_or_else(|error| Err(unfinished(error)))
    }

    async fn forward(&self, link: &Link) -> Result<(), Error> {
        let Self {
            provider,
            labels,
            control,
        } = self.clone();
        match control {
            Control::Pause(length) => {
                let request = v1::PauseRequest {
                    provider,
                    labels,
                    duration_ms: ms_or_0(length),
                };
                link.call(rpc::PAUSE, request).await
            }
            Control::Resume => {
                link.call(rpc::RESUME, v1::ResumeRequest { provider, labels })
                    .await
            }
            Control::Reset => {
                link.call(rpc::RESET, v1::ResetRequest { provider, labels })
                    .await
            }
            Control::SetLimit {
                limit,
                amount,
                burst,
                ttl,
            } => {
                let request = v1::SetLimitRequest {
                    provider,
                    limit,
                    labels,
                    amount,
                    burst: burst.unwrap_or(0),
                    ttl_ms: ms_or_0(ttl),
                };
                link.call(rpc::SET_LIMIT, request).await
            }
            Control::ClearLimit { limit } => {
                let request = v1::ClearLimitRequest {
                    provider,
                    limit,
                    labels,
                };
                link.call(rpc::CLEAR_LIMIT, request).await
            }
        }
    }
}

async fn run(arbiter: Arc<Arbiter>, command: Command) -> Result<(), Error> {
    arbiter
        .control(&command)
        .await
        .map_err(|error| match error {
            CommandError::Refused(error) => error.into(),
            CommandError::Interrupted(error) => unfinished(error),
        })?;
    log(&command);
    Ok(())
}

fn unfinished(cause: impl std::fmt::Display) -> Error {
    Error::unavailable(format!("the command may be partly done: {cause}"))
}

/// Names and labels are written with `?`, which escapes what could forge a line.
fn log(
    Command {
        provider,
        labels,
        control,
    }: &Command,
) {
    let labels = (!labels.is_empty()).then(|| tracing::field::debug(labels));
    match control {
        Control::Pause(length) => {
            let duration_ms = ms_or_0(*length);
            tracing::info!(?provider, labels, duration_ms, "paused by an operator");
        }
        Control::Resume => tracing::info!(?provider, labels, "resumed by an operator"),
        Control::Reset => tracing::info!(?provider, labels, "reset by an operator"),
        Control::SetLimit {
            limit,
            amount,
            burst,
            ttl,
        } => {
            let ttl_ms = ttl.map(exact_millis);
            tracing::info!(
                ?provider,
                ?limit,
                labels,
                amount,
                burst,
                ttl_ms,
                "limit set by an operator"
            );
        }
        Control::ClearLimit { limit } => {
            tracing::info!(?provider, ?limit, labels, "limit cleared by an operator");
        }
    }
}

fn ms_or_0(length: Option<Duration>) -> u32 {
    length.map_or(0, exact_millis)
}
