//! Each way to make the server hold memory, against a small `--max-request-memory`.
#![cfg(target_os = "linux")]

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use prost::Message;
use quota_arbiter::wire::v1::AcquireStreamRequest;
use rustix::process::{Resource, Rlimit};
use tonic::Code;

use super::*;
use crate::security::caps::memory_mib;
use crate::security::raw::{ACQUIRE, HEALTH, STREAM, first_message, framed, prefix};
use crate::support::{Ask, Stream, Valkey, assert_fails, done, outcome, tagged, until};

const CAP_MIB: usize = 32;
const REFUSAL: &str = "cap of 32 MiB of memory";

struct Capped {
    server: Server,
    mib_at_rest: usize,
}

impl Capped {
    async fn start(config: &str) -> Self {
        Self::start_from(Setup::new(config)).await
    }

    async fn start_from(setup: Setup) -> Self {
        let setup = setup.args(&["--max-request-memory", &CAP_MIB.to_string()]);
        let server = setup.start_ready().await;
        assert_others_are_served(&server).await;
        Self {
            mib_at_rest: memory_mib(&server, "VmRSS"),
            server,
        }
    }

    async fn metric(&self, name: &str) -> usize {
        let scrape = self.server.fetch("GET /metrics", "").await.body;
        let value = scrape.lines().find_map(|line| line.strip_prefix(name));
        value.unwrap().trim().parse().unwrap()
    }

    async fn assert_holds(&self) {
        self.server.logged("--max-request-memory").await;
        assert_others_are_served(&self.server).await;
        let taken = memory_mib(&self.server, "VmHWM") - self.mib_at_rest;
        println!("{taken} MiB taken");
        assert!(taken < 2 * CAP_MIB, "{taken} MiB");
    }
}

#[tokio::test]
async fn large_requests_are_refused_while_others_that_never_end_hold_the_memory() {
    let capped = Capped::start(CONFIG).await;
    let (server, raw) = (&capped.server, Raw::connect(&capped.server.grpc).await);
    let (whole, mut calls) = (framed(&vec![0; MIB]), Vec::new());
    for _ in 0..3 * CAP_MIB {
        calls.push(begin(&raw, ACQUIRE, &whole).await);
    }
    let (last, _request) = calls.pop().unwrap();
    let refused = soon(first_message(last)).await;
    assert_fails(refused, Code::ResourceExhausted, REFUSAL);
    let large = " ".repeat(MIB / 2) + r#"{"provider": "other"}"#;
    let reply = server.fetch("POST /v1/acquire", &large).await;
    assert_eq!(reply.status, 503);
    assert!(reply.body.contains(REFUSAL), "{reply:?}");
    assert!(capped.metric("quota_memory_refusals_total").await > 1);
    assert!(capped.metric("quota_request_memory_bytes").await > CAP_MIB * MIB / 2);
    assert!(capped.metric("quota_connections").await > 1);
    capped.assert_holds().await;

    drop((calls, raw));
    let is_served = async || server.fetch("POST /v1/acquire", &large).await.status == 200;
    until("room for a large request", is_served).await;
}

#[tokio::test]
async fn streamed_waiters_count_with_their_labels_and_their_caller_can_still_report() {
    let capped = Capped::start(CONFIG).await;
    let caller = capped.server.caller().await;
    let (holder, mut stream) = (
        caller.granted(call("api")).await,
        Stream::open(&caller).await,
    );
    let (waiter, count) = (waiter_with_unused_labels(), 2000);
    for tag in 0..count {
        stream.send([tagged(tag, waiter.clone())]);
    }
    let first_refused = stream.try_next().await.unwrap().unwrap();
    let waiting = first_refused.tag;
    assert!(waiting > 500, "{waiting}");
    assert_fails(outcome(first_refused), Code::ResourceExhausted, REFUSAL);
    while stream.try_next().await.unwrap().unwrap().tag < count - 1 {}
    capped.assert_holds().await;

    let (other, refused) = (capped.server.caller().await, call("api").patient());
    assert_fails(
        caller.try_ask(refused.clone()).await,
        Code::ResourceExhausted,
        REFUSAL,
    );
    other.enqueue(refused).await;
    caller.granted(call("other")).await;
    caller.report(done(&holder)).await;
    assert!(stream.answer(0).await.unwrap().granted());
}

#[tokio::test]
async fn unary_waiters_count_with_or_without_labels() {
    for (waiter, count) in [
        (waiter_with_unused_labels(), 500),
        (call("api").patient(), 5000),
    ] {
        let capped = Capped::start(CONFIG).await;
        capped.server.caller().await.granted(call("api")).await;
        let (message, mut answers) = (framed(&waiter.encode_to_vec()), FuturesUnordered::new());
        let connections = [
            Raw::connect(&capped.server.grpc).await,
            Raw::connect(&capped.server.grpc).await,
        ];
        for raw in connections.iter().cycle().take(2 * count) {
            let (response, mut request) = raw.open(ACQUIRE).await.unwrap();
            request.send_data(message.clone(), true).unwrap();
            answers.push(first_message(response));
        }
        for _ in 0..count / 4 {
            let refused = soon(answers.next()).await.unwrap();
            assert_fails(refused, Code::ResourceExhausted, REFUSAL);
        }
        capped.assert_holds().await;
    }
}

#[tokio::test]
async fn the_headers_of_calls_that_send_no_message_count() {
    let capped = Capped::start(CONFIG).await;
    let raw = Raw::connect(&capped.server.grpc).await;
    let raw = (0..100).fold(raw, |raw, _| raw.with("x-padding", "x"));
    let mut calls = Vec::new();
    for _ in 0..1500 {
        calls.push(begin(&raw, HEALTH, &Bytes::new()).await);
    }
    let (last, _request) = calls.pop().unwrap();
    let refused = soon(first_message(last)).await;
    assert_fails(refused, Code::ResourceExhausted, REFUSAL);
    capped.assert_holds().await;
}

#[tokio::test]
async fn statuses_that_are_not_read_count() {
    let provider = |n| format!("\nproviders.{n:x>120}.limits = ['1/s']");
    let config = CONFIG.to_owned() + &(0..1000).map(provider).collect::<String>();
    let capped = Capped::start(&config).await;
    let (raw, mut answers) = (Raw::connect(&capped.server.grpc).await, Vec::new());
    for _ in 0..400 {
        let (response, mut request) = raw.open("/quota.v1.QuotaService/GetStatus").await.unwrap();
        request.send_data(framed(&[]), true).unwrap();
        answers.push(response);
    }
    let refused = soon(first_message(answers.pop().unwrap())).await;
    assert_fails(refused, Code::ResourceExhausted, REFUSAL);
    capped.assert_holds().await;
    assert_eq!(capped.server.fetch("GET /metrics", "").await.status, 200);
}

#[tokio::test]
async fn streams_that_are_not_read_count_with_their_windows_and_answers() {
    let capped = Capped::start(CONFIG).await;
    let calls = (0..1000).map(|tag| tagged(tag, call("other"))).collect();
    let message = framed(&AcquireStreamRequest { calls }.encode_to_vec());
    let (messages, mut kept) = (Bytes::from(message.repeat(60)), Vec::new());
    for _ in 0..75 {
        let raw = Raw::connect(&capped.server.grpc).await;
        kept.push((begin(&raw, STREAM, &messages).await, raw));
    }
    capped.assert_holds().await;
}

#[tokio::test]
async fn when_shares_add_up_to_the_cap_the_largest_connections_are_closed() {
    let capped = Capped::start(CONFIG).await;
    let small = Raw::connect(&capped.server.grpc).await;
    let (within_a_share, mut kept) = (Bytes::from(prefix(250 << 10)), Vec::new());
    for _ in 0..150 {
        let raw = Raw::connect(&capped.server.grpc).await;
        kept.push((begin(&raw, ACQUIRE, &within_a_share).await, raw));
    }
    let words = "closing connections: over --max-request-memory";
    capped.server.logged(words).await;
    assert!(capped.metric("quota_closed_connections_total").await > 0);
    capped.assert_holds().await;
    small.call(HEALTH, framed(&[])).await.unwrap();
}

/// Sends waiters on one stream, and gives it once the last has been refused.
async fn fill_with_waiters(server: &Server, waiter: AcquireRequest, count: u64) -> Stream {
    let mut stream = Stream::open(&server.caller().await).await;
    for first in (0..count).step_by(2) {
        stream.send((first..first + 2).map(|tag| tagged(tag, waiter.clone())));
    }
    loop {
        let answer = stream.try_next().await.unwrap().unwrap();
        let is_last = answer.tag == count - 1;
        assert_fails(outcome(answer), Code::ResourceExhausted, REFUSAL);
        if is_last {
            return stream;
        }
    }
}

#[tokio::test]
async fn refused_waiters_do_not_pile_up_on_a_stream() {
    let capped = Capped::start(CONFIG).await;
    let caller = capped.server.caller().await;
    caller.granted(call("api")).await;
    let (mut stream, count) = (Stream::open(&caller).await, 150_000);
    for first in (0..count).step_by(1000) {
        stream.send((first..first + 1000).map(|tag| tagged(tag, call("api").patient())));
    }
    while stream.try_next().await.unwrap().unwrap().tag < count - 1000 {}
    capped.assert_holds().await;
}

#[tokio::test]
async fn half_open_connections_do_not_cost_a_caller_its_waiters() {
    let capped = Capped::start(CONFIG).await;
    let caller = capped.server.caller().await;
    let holder = caller.granted(call("api")).await;
    let mut stream = Stream::open(&caller).await;
    stream.send((0..1000).map(|tag| tagged(tag, call("api").patient())));
    caller.await_waiters("api", 1000).await;
    // The test's own limit on open files may be as low as 1,024.
    let files = rustix::process::getrlimit(Resource::Nofile);
    let current = files.maximum;
    rustix::process::setrlimit(Resource::Nofile, Rlimit { current, ..files }).unwrap();
    let mut sockets = Vec::new();
    for _ in 0..1200 {
        sockets.push(connect_and_send(&capped.server.grpc, b"P").await);
    }
    capped.server.logged("closing connections").await;
    caller.report(done(&holder)).await;
    assert!(stream.answer(0).await.unwrap().granted());
}

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn waiters_on_a_follower_count_in_full() {
    for (waiter, count) in [
        (waiter_with_unused_labels(), 1500),
        (call("api").patient(), 22_000),
    ] {
        let valkey = Valkey::start(&[]).await;
        let _owner = Setup::new(CONFIG).on(&valkey.url()).start_ready().await;
        let follower = Capped::start_from(Setup::new(CONFIG).on(&valkey.url())).await;
        follower.server.caller().await.granted(call("api")).await;
        let _stream = fill_with_waiters(&follower.server, waiter, count).await;
        follower.assert_holds().await;
    }
}

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn an_owner_near_its_cap_still_takes_a_followers_waiters() {
    let valkey = Valkey::start(&[]).await;
    let owner = Capped::start_from(Setup::new(CONFIG).on(&valkey.url())).await;
    let follower = Setup::new(CONFIG).on(&valkey.url()).start_ready().await;
    let caller = follower.caller().await;
    caller.granted(call("api")).await;
    let _filled = fill_with_waiters(&owner.server, waiter_with_unused_labels(), 1500).await;
    let mut before = 0;
    until("the refused waiters to leave", async || {
        let waiters = caller.status("api").await.waiters;
        std::mem::replace(&mut before, waiters) == waiters
    })
    .await;
    let stream = Stream::open(&caller).await;
    stream.send((0..1000).map(|tag| tagged(tag, call("api").patient())));
    caller.await_waiters("api", before + 1000).await;
    let oversized = call("other").label("x", &"y".repeat(300_000));
    assert_fails(
        caller.try_ask(oversized).await,
        Code::InvalidArgument,
        "bytes",
    );
    assert_eq!(caller.status("api").await.waiters, before + 1000);
}
