//! The events that concern a long queue.

use anyhow::{Context, Result, bail};
use quota_arbiter::wire::v1::call::Action;
use quota_arbiter::wire::v1::{
    AcquireRequest, AcquireStreamRequest, Call, PauseRequest, ResumeRequest,
};
use tokio::sync::oneshot;

use super::subject::{Subject, connect};
use super::trial::Trial;
use crate::load::{Load, grpc};

const MAX_WAIT_MS: u32 = 36_000_000;
const CALLS_A_MESSAGE: usize = 100;

pub async fn run(trial: &mut Trial<'_>, size: usize) -> Result<()> {
    let subject = Subject::start(trial.store, &config(0, 0)).await?;
    subject
        .fill(1, |_| grpc::labelled("api", "user", "first"))
        .await;
    let calls = || {
        let mut users = 0..;
        grpc::stream(move || waiter(users.next().unwrap()))
    };
    let mut caller = Load::new(&subject.server.addr, (1, size), calls).await;
    let (begin, begun) = oneshot::channel();
    let wait = async {
        begun.await.unwrap();
        caller.for_calls(size).await
    };
    let arrive = async || {
        begin.send(()).unwrap();
        subject.await_waiters("api", size).await.map(|()| 1)
    };
    let events = async {
        let arrival = trial.measure(&subject, arrive).await.context("arrive")?;
        trial.weigh(&subject).await?;
        trial.record("arrive", arrival);
        while_they_wait(trial, &subject, size).await
    };
    tokio::select! {
        biased;
        ended = events => ended?,
        _ = wait => bail!("the waiters were served"),
    }
    // It owns the caller, who therefore leaves even when this event is not measured.
    let disconnect = async || {
        drop(caller);
        subject.await_waiters("api", 0).await
    };
    trial.once("disconnect", &subject, disconnect).await?;
    long_pause(trial, &subject, size).await
}

fn waiter(user: u64) -> AcquireRequest {
    AcquireRequest {
        max_wait_ms: MAX_WAIT_MS,
        ..grpc::labelled("api", "user", user)
    }
}

/// The last limit of each provider holds 100 and so many more.
fn config(other: u32, own: u32) -> String {
    let (other, own) = (100 + other, 100 + own);
    format!(
        "other.limits = ['{other}/hour']
         api.limits = ['1/hour', {{ rate = '{own}/hour', per = ['user'] }}]"
    )
}

async fn while_they_wait(trial: &mut Trial<'_>, subject: &Subject, size: usize) -> Result<()> {
    let reload = async |changed: &str, other: u32, own: u32| {
        let capacity = 100 + u64::from(other + own);
        (subject.reload(&config(other, own), changed, capacity)).await
    };
    let of_another = async |time| reload("other", time, 0).await;
    trial.repeated("reload-other", subject, of_another).await?;
    // Once only: the waiters may be judged again after the new limit shows.
    let of_their_own = async || reload("api", 0, 1).await;
    trial.once("reload-own", subject, of_their_own).await?;

    let pause = async || {
        pause_for(subject, MAX_WAIT_MS / 10).await?;
        let provider = "api".into();
        subject
            .admin()
            .resume(ResumeRequest {
                provider,
                ..Default::default()
            })
            .await?;
        Ok(())
    };
    trial.once("pause", subject, pause).await?;
    subject.await_waiters("api", size).await
}

/// A pause that outlasts every waiter's deadline, so that all are denied at once.
async fn long_pause(trial: &mut Trial<'_>, subject: &Subject, size: usize) -> Result<()> {
    subject.await_waiters("api", 0).await?;
    let call = |tag: u64| Call {
        tag,
        action: Some(Action::Request(waiter(tag))),
    };
    let calls: Vec<_> = (0..size as u64).map(call).collect();
    let messages = calls
        .chunks(CALLS_A_MESSAGE)
        .map(|calls| AcquireStreamRequest {
            calls: calls.to_vec(),
        });
    let messages = futures_util::stream::iter(messages.collect::<Vec<_>>());
    let mut client = connect(&subject.server.addr).await;
    let mut answers = client.acquire_stream(messages).await?.into_inner();
    subject.await_waiters("api", size).await?;
    let pause = async || {
        pause_for(subject, 2 * MAX_WAIT_MS).await?;
        let mut left = size;
        while left > 0 {
            left -= answers.message().await?.context("no answer")?.answers.len();
        }
        Ok(())
    };
    trial.once("long-pause", subject, pause).await
}

async fn pause_for(subject: &Subject, duration_ms: u32) -> Result<()> {
    let pause = PauseRequest {
        provider: "api".into(),
        duration_ms,
        ..Default::default()
    };
    subject.admin().pause(pause).await?;
    Ok(())
}
