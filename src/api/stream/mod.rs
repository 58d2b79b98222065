//! `AcquireStream`: batches of calls in, answers out as they are ready.
//!
//! Calls are read only while answers are taken, so a client that stops reading stops itself.

mod pending;

use std::collections::BTreeSet;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use futures_util::stream::BoxStream;
use futures_util::{Stream, StreamExt};
use tokio_util::sync::CancellationToken;
use tonic::{Status, Streaming};

use self::pending::Pending;
use super::{Desk, ProviderAccess, deadline};
use crate::arbiter::{Clock, SHUTTING_DOWN};
use crate::cluster::withdrawal;
use crate::ledger::time::Instant;
use crate::wire::v1::{self, call::Action};

const MAX_CALLS_A_MESSAGE: usize = 1024;
/// Calls, other than waiters, that may be unanswered before no more are read.
const MAX_UNANSWERED: usize = 4096;
/// Ready answers are gathered into one message up to about this many.
const GATHER_ANSWERS: usize = 256;

const TAG_IN_USE: &str = "a waiting call has this tag; give each call its own";
const NO_ACTION: &str = "this call has neither a request nor cancel = true; set one";

pub struct Answers {
    desk: Desk,
    /// Absent once the caller has finished, or `ending` is set.
    calls: Option<BoxStream<'static, Result<v1::AcquireStreamRequest, Status>>>,
    /// The stream's last word, after every answer that is due.
    ending: Option<Status>,
    /// How long calls may wait, from when the stream opened.
    patience: Option<(Instant, Clock)>,
    scope: ProviderAccess,
    pending: Pending,
}

impl Answers {
    pub fn new(
        desk: Desk,
        calls: Streaming<v1::AcquireStreamRequest>,
        patience: Option<Duration>,
        closing: CancellationToken,
        scope: ProviderAccess,
    ) -> Self {
        let closed = closing.clone();
        let farewell = futures_util::stream::once(async move {
            closed.is_cancelled().then(|| Err(SHUTTING_DOWN.into()))
        });
        let calls = calls
            .take_until(closing.cancelled_owned())
            .chain(farewell.filter_map(std::future::ready));
        Self {
            desk,
            calls: Some(calls.boxed()),
            ending: None,
            patience: patience.map(|patience| (Instant::ZERO + patience, Clock::default())),
            scope,
            pending: Pending::default(),
        }
    }

    fn read(&mut self, context: &mut Context<'_>) {
        while self.pending.batched() < MAX_UNANSWERED
            && let Some(calls) = &mut self.calls
            && let Poll::Ready(message) = calls.poll_next_unpin(context)
        {
            match message.map(|message| self.hear(message?.calls)) {
                Some(Ok(())) => {}
                Some(Err(status)) => {
                    (self.calls, self.ending) = (None, Some(status));
                    self.pending.withdraw_all();
                }
                None => self.calls = None,
            }
        }
    }

    fn hear(&mut self, calls: Vec<v1::Call>) -> Result<(), Status> {
        if calls.len() > MAX_CALLS_A_MESSAGE {
            let count = calls.len();
            return Err(Status::resource_exhausted(format!(
                "a message holds {count} calls; send at most {MAX_CALLS_A_MESSAGE} in each"
            )));
        }
        let patience = self
            .patience
            .map(|(patience, clock)| patience.since(clock.steady()));
        let (mut run, mut may_wait) = (Vec::with_capacity(calls.len()), BTreeSet::new());
        for v1::Call { tag, action } in calls {
            match action {
                Some(Action::Request(mut request)) => {
                    deadline::shorten(&mut request.max_wait_ms, patience);
                    let admitted = match self.pending.is_waiting(tag) || may_wait.contains(&tag) {
                        true => Err(Status::invalid_argument(TAG_IN_USE)),
                        false => self.scope.admit(&mut request),
                    };
                    match admitted {
                        Ok(()) => {
                            may_wait.extend((request.max_wait_ms > 0).then_some(tag));
                            run.push((tag, request));
                        }
                        Err(why) => self.pending.refuse(tag, why),
                    }
                }
                Some(Action::Cancel(true)) => {
                    self.pending.add(&self.desk, std::mem::take(&mut run));
                    self.pending.withdraw(tag);
                }
                Some(Action::Cancel(false)) | None => {
                    self.pending
                        .refuse(tag, Status::invalid_argument(NO_ACTION));
                }
            }
        }
        self.pending.add(&self.desk, run);
        Ok(())
    }
}

impl Stream for Answers {
    type Item = Result<v1::AcquireStreamResponse, Status>;

    fn poll_next(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let (this, mut answers) = (self.get_mut(), Vec::new());
        // Each finished batch makes room to read another, so reading comes round again.
        while answers.len() < GATHER_ANSWERS {
            this.read(context);
            let withdrawn = || this.ending.clone().unwrap_or_else(withdrawal);
            if !this.pending.take_ready(context, &mut answers, withdrawn) {
                break;
            }
        }
        if !answers.is_empty() {
            Poll::Ready(Some(Ok(v1::AcquireStreamResponse { answers })))
        } else if this.calls.is_none() && this.pending.is_empty() {
            Poll::Ready(this.ending.take().map(Err))
        } else {
            Poll::Pending
        }
    }
}
