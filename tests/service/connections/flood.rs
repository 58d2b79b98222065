//! A hundred connections that hold memory, against the default caps.

use futures_util::future::join_all;
use tonic::Code;

use super::*;
use crate::security::caps::memory_mib;
use crate::security::raw::{ACQUIRE, STREAM, first_message, prefix};
use crate::support::{Stream, outcome, tagged};

const CONNECTIONS: usize = 100;
const REQUESTS_EACH: usize = 20;
const WAITERS_EACH: u64 = 270;

#[tokio::test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs /proc")]
async fn a_hundred_connections_of_each_kind_are_refused_within_1_gb_while_others_are_served() {
    // Past this an allocation fails, and that ends the process.
    let server = start_limited("-d 1000000");
    let nearly_whole = Bytes::from([prefix(MIB), vec![0; MIB - 1]].concat());
    let endless_calls = async |number| {
        let raw = Raw::connect(&server.grpc).await;
        let path = [ACQUIRE, STREAM][number % 2];
        let answers = (0..REQUESTS_EACH).map(async |_| {
            let (response, _request) = begin(&raw, path, &nearly_whole).await;
            soon(first_message(response)).await.unwrap_err().code()
        });
        join_all(answers).await
    };
    let head = format!("POST /v1/acquire HTTP/1.1\r\ncontent-length: {MIB}\r\n\r\n");
    let large_half_body = [head.as_bytes(), &nearly_whole[..MIB / 2]].concat();
    let halves = async |_| {
        let (half_a_body, one_byte) = (
            connect_and_send(&server.http, &large_half_body).await,
            connect_and_send(&server.grpc, b"P").await,
        );
        tokio::join!(until_closed(half_a_body), until_closed(one_byte)).0
    };
    let flood = async {
        tokio::join!(
            join_all((0..CONNECTIONS).map(endless_calls)),
            join_all((0..CONNECTIONS).map(halves)),
        )
    };
    let mut rounds_at_the_cap = 0;
    let good_callers = async {
        server.logged("--max-request-memory").await;
        loop {
            assert_others_are_served(&server).await;
            rounds_at_the_cap += 1;
            tokio::time::sleep(std::time::Duration::from_millis(100)).await;
        }
    };
    let (codes, replies) = tokio::select! {
        ended = flood => ended,
        never = good_callers => never,
    };

    assert!(rounds_at_the_cap > 0);
    let count = |code| codes.iter().flatten().filter(|it| **it == code).count();
    let (refused, late) = (
        count(Code::ResourceExhausted),
        count(Code::DeadlineExceeded),
    );
    assert_eq!(refused + late, CONNECTIONS * REQUESTS_EACH, "{codes:?}");
    assert!(refused > late, "{refused} refused, {late} late");
    for reply in replies {
        let status = reply.split(' ').nth(1);
        assert!(matches!(status, Some("408" | "503")), "{reply}");
    }
    let peak = memory_mib(&server, "VmHWM");
    assert!(peak < 600, "{peak} MiB");
}

#[tokio::test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs /proc")]
async fn a_hundred_connections_of_large_waiters_are_refused_within_1_gb_while_others_are_served() {
    let server = start_limited("-d 1000000");
    server.caller().await.granted(call("api")).await;
    let (waiter, mut streams, mut refused) = (waiter_with_unused_labels(), Vec::new(), 0);
    for _ in 0..CONNECTIONS {
        let mut stream = Stream::open(&server.caller().await).await;
        (0..WAITERS_EACH).for_each(|tag| stream.send([tagged(tag, waiter.clone())]));
        stream.send([tagged(WAITERS_EACH, call("other"))]);
        while let Err(refusal) = outcome(stream.try_next().await.unwrap().unwrap()) {
            assert_eq!(refusal.code(), Code::ResourceExhausted);
            refused += 1;
        }
        streams.push(stream);
        assert_others_are_served(&server).await;
    }
    assert!(refused > 10_000, "{refused}");
    let peak = memory_mib(&server, "VmHWM");
    assert!(peak < 600, "{peak} MiB");
}
