//! Unruly callers against a server with capped memory. Each gets a clear answer, others are still
//! served, and the memory comes back.

use bytes::Bytes;
use futures_util::future::join_all;
use prost::Message;
use quota_arbiter::wire::v1::{AcquireStreamRequest, Call};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tonic::Code;

use super::raw::{ACQUIRE, Raw, STREAM, framed, prefix};
use crate::support::*;

const MIB: usize = 1 << 20;
const CAP_MIB: usize = 768;
const CONFIG: &str = "
providers.other.limits = ['1000000/hour']
providers.users.limits = [{ rate = '1/hour', per = ['user'] }]
providers.api.limits = [{ in_flight = 1, lease = '1h' }]";

/// Past the cap an allocation fails, and that ends the process.
fn capped() -> Server {
    let setup = Setup::new(CONFIG);
    let mut command = setup.tool("sh");
    let script = format!("ulimit -d {}; exec quota-arbiter", CAP_MIB << 10);
    command.args(["-c", &script]);
    setup.start_with(command)
}

pub fn memory_mib(server: &Server, field: &str) -> usize {
    let path = format!("/proc/{}/status", server.pid().as_raw_nonzero());
    let status = std::fs::read_to_string(path).unwrap();
    let line = status.lines().find(|line| line.starts_with(field)).unwrap();
    let kib: usize = line.split_whitespace().nth(1).unwrap().parse().unwrap();
    kib >> 10
}

/// Others are served, until at least half of what was taken since `before` has been given back.
async fn assert_recovers(server: &Server, before_mib: usize) {
    let (peak, caller) = (memory_mib(server, "VmHWM"), server.caller().await);
    assert!(peak < CAP_MIB, "{peak} MiB");
    until("the memory back", async || {
        caller.granted(call("other")).await;
        memory_mib(server, "VmRSS") <= (before_mib + 16).max((before_mib + peak) / 2)
    })
    .await;
}

#[tokio::test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs /proc")]
async fn oversized_and_malformed_messages_are_refused_by_name() {
    let server = capped();
    let (before, raw) = (
        memory_mib(&server, "VmRSS"),
        Raw::connect(&server.grpc).await,
    );
    let many_labels = (0..65).fold(call("other"), |call, n| call.label(&n.to_string(), "x"));
    let long_label = call("users").label("user", &"x".repeat(MIB / 2));
    let cases = [
        (
            Bytes::from(prefix(u32::MAX as usize)),
            Code::OutOfRange,
            "too large",
        ),
        (framed(&vec![0; MIB + 1]), Code::OutOfRange, "too large"),
        (framed(&[0xff; 40]), Code::Internal, "failed to decode"),
        (framed(&[0x0a, 2, 0xc3, 0x28]), Code::Internal, "not UTF-8"),
        (Bytes::new(), Code::Internal, "ended before"),
        (Bytes::from(prefix(9)), Code::Internal, "ended before"),
        (Bytes::from(vec![0; 10]), Code::Internal, "more than one"),
        (
            Bytes::from(vec![1, 0, 0, 0, 0]),
            Code::Internal,
            "compressed",
        ),
        (
            framed(&many_labels.encode_to_vec()),
            Code::InvalidArgument,
            "number of labels",
        ),
        (
            framed(&long_label.encode_to_vec()),
            Code::InvalidArgument,
            "label value",
        ),
    ];
    for (body, code, words) in cases.iter().cycle().take(60) {
        assert_fails(raw.call(ACQUIRE, body.clone()).await, *code, words);
    }
    let reply = server.fetch("POST /v1/acquire", &"[".repeat(MIB)).await;
    assert_eq!(reply.json()["error"]["code"], "INVALID_ARGUMENT");
    for port in [&server.grpc, &server.http] {
        let mut socket = TcpStream::connect(port).await.unwrap();
        socket.write_all(&[0xff; 1000]).await.unwrap();
        // Closed or reset: either ends the read.
        let _ = soon(socket.read_to_end(&mut Vec::new())).await;
    }
    assert_recovers(&server, before).await;
}

#[tokio::test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs /proc")]
async fn ten_thousand_waiters_cancelled_at_once_leave_their_connection_usable() {
    let server = capped();
    let (before, caller) = (memory_mib(&server, "VmRSS"), server.caller().await);
    caller.granted(call("api")).await;
    let raw = Raw::connect(&server.grpc).await;
    let waiting = framed(&call("api").patient().encode_to_vec());
    let mut waiters = Vec::new();
    for _ in 0..10_000 {
        let (response, mut request) = raw.open(ACQUIRE).await.unwrap();
        request.send_data(waiting.clone(), true).unwrap();
        waiters.push((response, request));
    }
    caller.await_waiters("api", 10_000).await;
    caller.granted(call("other")).await;
    drop(waiters);
    caller.await_waiters("api", 0).await;
    let other = framed(&call("other").encode_to_vec());
    raw.call(ACQUIRE, other).await.unwrap();
    assert_recovers(&server, before).await;
}

#[tokio::test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs /proc")]
async fn a_client_that_stops_reading_is_no_longer_read() {
    let server = capped();
    let (before, raw) = (
        memory_mib(&server, "VmRSS"),
        Raw::connect(&server.grpc).await,
    );
    let calls: Vec<Call> = (0..1000).map(|tag| tagged(tag, call("other"))).collect();
    let message = framed(&AcquireStreamRequest { calls }.encode_to_vec());
    let (unread, mut request) = raw.open(STREAM).await.unwrap();
    for _ in 0..1000 {
        request.send_data(message.clone(), false).unwrap();
    }
    let (caller, mut used, mut still) = (server.caller().await, Vec::new(), 0);
    until("the stream to stall", async || {
        let earlier = std::mem::replace(&mut used, caller.used("other").await);
        still = if earlier == used && used != [0] {
            still + 1
        } else {
            0
        };
        still == 50
    })
    .await;
    assert!(used[0] < 50_000, "{used:?} of a million calls were decided");
    caller.granted(call("api")).await;
    drop((unread, request));
    assert_recovers(&server, before).await;
}

#[tokio::test]
#[ignore = "slow in a debug build"]
async fn a_million_label_values_fill_one_limit_and_no_other() {
    let server = capped();
    let (before, caller) = (memory_mib(&server, "VmRSS"), server.caller().await);
    let mut stream = Stream::open(&caller).await;
    let user = |n: u64| call("users").label("user", &n.to_string());
    for first in (0..1_000_000).step_by(1000) {
        stream.send((first..first + 1000).map(|n| tagged(n, user(n))));
        for n in first..first + 1000 {
            assert!(stream.answer(n).await.unwrap().granted());
        }
    }
    let refused = caller.try_ask(user(1_000_000)).await;
    assert_fails(
        refused,
        Code::ResourceExhausted,
        "1000000 label combinations",
    );
    caller.denied(user(0)).await;
    caller.granted(call("other")).await;
    server.reset("users").await.unwrap();
    assert_recovers(&server, before).await;
}

#[tokio::test]
async fn streams_past_their_cap_are_refused_until_one_ends() {
    let server = Setup::new(CONFIG).start();
    let caller = server.caller().await;
    let mut streams = join_all((0..2048).map(|_| Stream::open(&caller))).await;
    let one_more = async || {
        let calls = futures_util::stream::empty();
        caller.0.clone().acquire_stream(calls).await
    };
    assert_fails(one_more().await, Code::ResourceExhausted, "2048 streams");
    caller.granted(call("other")).await;
    streams.pop();
    until("a free place", async || one_more().await.is_ok()).await;
}
