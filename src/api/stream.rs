//! `AcquireStream`: batches of calls in, answers out as they are ready.
//!
//! Calls are read only while answers are taken, so a client that stops reading is no longer read.

use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use futures_util::stream::BoxStream;
use futures_util::{Stream, StreamExt};
use tokio_util::sync::CancellationToken;
use tonic::{Status, Streaming};

use super::deadline;
use crate::arbiter::{Clock, SHUTTING_DOWN};
use crate::ledger::Decision;
use crate::ledger::time::Instant;
use crate::service::{Action, Error, ErrorKind, PendingCalls};
use crate::wire::{ErrorCodes, v1};

const MAX_CALLS_A_MESSAGE: usize = 1024;
/// Calls, other than waiters, that may be unanswered before no more are read.
const MAX_UNANSWERED: usize = 4096;
/// Ready answers are gathered into one message up to about this many.
const GATHER_ANSWERS: usize = 256;

const NO_ACTION: &str = "this call has neither a request nor cancel = true; set one";

pub struct Answers {
    /// Absent once the caller has finished, or `ending` is set.
    calls: Option<BoxStream<'static, Result<v1::AcquireStreamRequest, Error>>>,
    /// The error that ends the stream, after every answer that is due.
    ending: Option<Error>,
    /// When every wait must end, on a clock that started with the stream.
    wait_end: Option<(Instant, Clock)>,
    codes: ErrorCodes,
    pending: PendingCalls,
}

impl Answers {
    /// Once `closing` is cancelled, no more calls are read.
    pub fn new(
        pending: PendingCalls,
        calls: Streaming<v1::AcquireStreamRequest>,
        max_wait: Option<Duration>,
        closing: CancellationToken,
        codes: ErrorCodes,
    ) -> Self {
        let closed = closing.clone();
        let shutdown_error = futures_util::stream::once(async move {
            closed.is_cancelled().then(|| Err(SHUTTING_DOWN.into()))
        });
        let calls = calls
            .map(|message| message.map_err(Error::from))
            .take_until(closing.cancelled_owned())
            .chain(shutdown_error.filter_map(std::future::ready));
        Self {
            calls: Some(calls.boxed()),
            ending: None,
            wait_end: max_wait.map(|max_wait| (Instant::ZERO + max_wait, Clock::default())),
            codes,
            pending,
        }
    }

    fn read(&mut self, context: &mut Context<'_>) {
        while self.pending.batched() < MAX_UNANSWERED
            && let Some(calls) = &mut self.calls
            && let Poll::Ready(message) = calls.poll_next_unpin(context)
        {
            match message.map(|message| self.submit(message?.calls)) {
                Some(Ok(())) => {}
                Some(Err(error)) => {
                    (self.calls, self.ending) = (None, Some(error));
                    self.pending.withdraw_all();
                }
                None => self.calls = None,
            }
        }
    }

    fn submit(&mut self, calls: Vec<v1::Call>) -> Result<(), Error> {
        if calls.len() > MAX_CALLS_A_MESSAGE {
            let count = calls.len();
            let message = format!(
                "a message holds {count} calls; send at most {MAX_CALLS_A_MESSAGE} in each"
            );
            return Err(Error::new(ErrorKind::AtCap, message));
        }
        let max_wait = self.wait_end.map(|(end, clock)| end.since(clock.steady()));
        let actions = calls.into_iter().map(|call| decode(call, max_wait));
        self.pending.submit(actions);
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
            let encode = |tag, reply| encode(tag, reply, this.ending.as_ref(), this.codes);
            if !this.pending.take_ready(context, &mut answers, encode) {
                break;
            }
        }
        if !answers.is_empty() {
            Poll::Ready(Some(Ok(v1::AcquireStreamResponse { answers })))
        } else if this.calls.is_none() && this.pending.is_empty() {
            let ending = this.ending.take();
            Poll::Ready(ending.map(|error| Err(error.into_status(this.codes))))
        } else {
            Poll::Pending
        }
    }
}

fn decode(v1::Call { tag, action }: v1::Call, max_wait: Option<Duration>) -> (u64, Action) {
    let action = match action {
        Some(v1::call::Action::Request(mut request)) => {
            deadline::shorten(&mut request.max_wait_ms, max_wait);
            Action::Acquire(request.into())
        }
        Some(v1::call::Action::Cancel(true)) => Action::Withdraw,
        Some(v1::call::Action::Cancel(false)) | None => {
            Action::Fail(Error::new(ErrorKind::Invalid, NO_ACTION))
        }
    };
    (tag, action)
}

/// A waiter that was withdrawn because the stream is ending is told why it ends.
fn encode(
    tag: u64,
    reply: Result<Decision, Error>,
    ending: Option<&Error>,
    codes: ErrorCodes,
) -> v1::Answer {
    let result = Some(match reply {
        Ok(decision) => v1::answer::Result::Response(decision.into()),
        Err(error) => {
            let cause = ending.filter(|_| error.kind() == ErrorKind::Withdrawn);
            v1::answer::Result::Error(cause.cloned().unwrap_or(error).into_answer(codes))
        }
    });
    v1::Answer { tag, result }
}
