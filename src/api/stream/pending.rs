//! A stream's calls between their hearing and their answer.

use std::collections::HashMap;
use std::sync::Arc;
use std::task::{Context, Poll};

use futures_util::future::{BoxFuture, join_all};
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use tokio_util::sync::CancellationToken;
use tonic::{Code, Status};

use crate::api::Desk;
use crate::arbiter::{Arbiter, Commit, Progress};
use crate::cluster::Cluster;
use crate::wire::v1::{self, answer};

type Calls = Vec<(u64, v1::AcquireRequest)>;
type Reply = Result<v1::AcquireResponse, Status>;

#[derive(Default)]
pub struct Pending {
    answers: FuturesUnordered<BoxFuture<'static, Ready>>,
    /// How many calls are in batches.
    batched: usize,
    /// How to withdraw each waiter, by tag.
    waiting: HashMap<u64, Box<dyn Fn() + Send>>,
}

enum Ready {
    Batch(Vec<v1::Answer>),
    /// It has no reply if it was withdrawn.
    Waiter(u64, Option<Reply>),
}

impl Pending {
    pub fn is_empty(&self) -> bool {
        self.answers.is_empty()
    }

    pub fn batched(&self) -> usize {
        self.batched
    }

    pub fn is_waiting(&self, tag: u64) -> bool {
        self.waiting.contains_key(&tag)
    }

    pub fn add(&mut self, desk: &Desk, calls: Calls) {
        match desk {
            _ if calls.is_empty() => {}
            Desk::Direct(arbiter) => self.decide(arbiter, calls),
            Desk::Relayed(cluster) => {
                // Only a waiter is likely to outlast this owner, and so to need the relay.
                let may_wait = calls.iter().any(|(_, call)| call.max_wait_ms > 0);
                match cluster.own_arbiter().filter(|_| !may_wait) {
                    Some(arbiter) => self.decide(&arbiter, calls),
                    None => self.relay(cluster, calls),
                }
            }
        }
    }

    pub fn refuse(&mut self, tag: u64, why: Status) {
        self.add_batch(1, std::future::ready(vec![answer(tag, Err(why))]));
    }

    pub fn withdraw(&self, tag: u64) {
        self.waiting.get(&tag).inspect(|withdraw| withdraw());
    }

    pub fn withdraw_all(&self) {
        self.waiting.values().for_each(|withdraw| withdraw());
    }

    /// Adds what is ready next to `answers`, and says whether there was any.
    pub fn take_ready(
        &mut self,
        context: &mut Context<'_>,
        answers: &mut Vec<v1::Answer>,
        withdrawn: impl FnOnce() -> Status,
    ) -> bool {
        match self.answers.poll_next_unpin(context) {
            Poll::Ready(Some(Ready::Batch(batch))) => {
                self.batched -= batch.len();
                match answers.is_empty() {
                    true => *answers = batch,
                    false => answers.extend(batch),
                }
            }
            Poll::Ready(Some(Ready::Waiter(tag, reply))) => {
                self.waiting.remove(&tag);
                answers.push(answer(tag, reply.unwrap_or_else(|| Err(withdrawn()))));
            }
            Poll::Ready(None) | Poll::Pending => return false,
        }
        true
    }

    fn decide(&mut self, arbiter: &Arc<Arbiter>, calls: Calls) {
        let (mut answers, mut waits) = (Vec::with_capacity(calls.len()), Vec::new());
        let calls = calls.into_iter().map(|(tag, call)| (tag, call.into()));
        let commit = arbiter.submit_all(calls, |tag, progress| match progress {
            Ok(Progress::Decided(decision)) => answers.push(answer(tag, Ok(decision.into()))),
            Ok(Progress::Waiting(wait)) => waits.push((tag, wait)),
            Err(error) => answers.push(answer(tag, Err(error.into()))),
        });
        for (tag, wait) in waits {
            let (arbiter, ticket) = (arbiter.clone(), wait.ticket());
            let reply = async {
                let answer = wait.answer().await?;
                Some(answer.map(Into::into).map_err(Into::into))
            };
            self.add_waiter(tag, reply, move || arbiter.cancel(ticket));
        }
        self.add_batch(answers.len(), await_commit(answers, commit));
    }

    fn relay(&mut self, cluster: &Arc<Cluster>, calls: Calls) {
        let mut batch = Vec::with_capacity(calls.len());
        for (tag, call) in calls {
            let withdrawn = (call.max_wait_ms > 0).then(CancellationToken::new);
            let (cluster, signal) = (cluster.clone(), withdrawn.clone());
            let reply = started(async move { cluster.acquire(call, signal).await });
            match withdrawn {
                None => batch.push(reply.map(move |reply| answer(tag, reply))),
                Some(withdrawn) => {
                    let reply = reply.map(|reply| match reply {
                        Err(why) if why.code() == Code::Cancelled => None,
                        reply => Some(reply),
                    });
                    self.add_waiter(tag, reply, move || withdrawn.cancel());
                }
            }
        }
        self.add_batch(batch.len(), join_all(batch));
    }

    fn add_waiter(
        &mut self,
        tag: u64,
        reply: impl Future<Output = Option<Reply>> + Send + 'static,
        withdraw: impl Fn() + Send + 'static,
    ) {
        self.waiting.insert(tag, Box::new(withdraw));
        let ready = reply.map(move |reply| Ready::Waiter(tag, reply));
        self.answers.push(ready.boxed());
    }

    fn add_batch(
        &mut self,
        count: usize,
        answers: impl Future<Output = Vec<v1::Answer>> + Send + 'static,
    ) {
        self.batched += count;
        self.answers.push(answers.map(Ready::Batch).boxed());
    }
}

fn answer(tag: u64, reply: Reply) -> v1::Answer {
    let result = Some(reply.into());
    v1::Answer { tag, result }
}

/// Takes the call's first step now, so that calls reach the owner in their order.
fn started(call: impl Future<Output = Reply>) -> impl Future<Output = Reply> {
    let mut call = Box::pin(call);
    match (&mut call).now_or_never() {
        Some(reply) => std::future::ready(reply).left_future(),
        None => call.right_future(),
    }
}

async fn await_commit(mut answers: Vec<v1::Answer>, commit: Commit) -> Vec<v1::Answer> {
    let is_grant = |answer: &v1::Answer| match &answer.result {
        Some(answer::Result::Response(response)) => response.granted(),
        _ => false,
    };
    if answers.iter().any(is_grant)
        && let Err(error) = commit.wait().await
    {
        for lost in answers.iter_mut().filter(|answer| is_grant(answer)) {
            *lost = answer(lost.tag, Err(error.clone().into()));
        }
    }
    answers
}
