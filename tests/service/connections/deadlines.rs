//! Peers that stop halfway, and peers that are only quiet.

use std::time::Duration;

use futures_util::future::join_all;
use prost::Message;
use tonic::Code;

use super::*;
use crate::security::certificates::{connect, secured};
use crate::security::raw::{ACQUIRE, HEALTH, STREAM, first_message, framed, prefix};
use crate::support::{Ask, Stream, assert_fails, done, served, tagged};

async fn assert_half_calls_end(server: &Server) {
    let raw = Raw::connect(&server.grpc).await;
    let cases = [
        (ACQUIRE, Bytes::new()),
        (ACQUIRE, vec![0].into()),
        (ACQUIRE, prefix(9).into()),
        (ACQUIRE, framed(&call("other").encode_to_vec())),
        (STREAM, prefix(9).into()),
        (HEALTH, Bytes::new()),
        ("/grpc.health.v1.Health/Watch", framed(&[])),
        ("/quota.v1.QuotaService/Report", prefix(9).into()),
        ("/quota.v1.QuotaService/GetStatus", prefix(9).into()),
        ("/quota.v1.AdminService/Reset", prefix(9).into()),
    ];
    join_all(cases.iter().map(async |(path, body)| {
        let (response, _request) = begin(&raw, path, body).await;
        let answer = soon(first_message(response)).await;
        assert_fails(answer, Code::DeadlineExceeded, "within 10s");
    }))
    .await;
    raw.call(HEALTH, framed(&[])).await.unwrap();
}

async fn assert_half_http_requests_end(server: &Server) {
    let half_a_body = async {
        let reply = until_closed(connect_and_send(&server.http, HALF_A_BODY).await).await;
        assert!(reply.starts_with("HTTP/1.1 408"), "{reply}");
        assert!(reply.contains("DEADLINE_EXCEEDED"), "{reply}");
    };
    let slow_body = async {
        let head = b"POST /v1/report HTTP/1.1\r\ncontent-length: 9999\r\n\r\n";
        let mut socket = connect_and_send(&server.http, head).await;
        while socket.write_all(b" ").await.is_ok() {
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
    };
    tokio::join!(half_a_body, soon(slow_body));
}

async fn assert_half_handshakes_end(plain: &Server, tls: &Server) {
    let half_a_hello = [0x16, 3, 1, 2, 0, 1];
    let cases: [(&str, &[u8]); 7] = [
        (&plain.grpc, b""),
        (&plain.grpc, b"P"),
        (&plain.grpc, b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r"),
        (&plain.http, b""),
        (&plain.http, b"GET /healthz HTTP/1.1\r\nhost"),
        (&tls.grpc, &half_a_hello),
        (&tls.http, &half_a_hello),
    ];
    let halves = cases.map(async |(addr, bytes)| {
        until_closed(connect_and_send(addr, bytes).await).await;
    });
    let silent_after_tls = [&tls.grpc, &tls.http].map(async |addr| {
        until_closed(connect(&tls.setup, addr, None).await).await;
    });
    tokio::join!(join_all(halves), join_all(silent_after_tls));
}

/// A channel, a stream, a waiter on each port and a kept-alive connection say nothing `meanwhile`.
async fn assert_quiet_callers_outlast(server: &Server, meanwhile: impl Future<Output = ()>) {
    let (idle, caller) = (Raw::connect(&server.grpc).await, server.caller().await);
    let mut stream = Stream::open(&caller).await;
    let holder = caller.granted(call("api")).await;
    let mut client = caller.0.clone();
    let waiter = tokio::spawn(async move {
        let answer = client.acquire(call("api").patient()).await;
        answer.map(tonic::Response::into_inner)
    });
    caller.await_waiters("api", 1).await;
    let body = r#"{"provider": "api", "max_wait_ms": 3600000}"#;
    let http_waiter = server.send("POST /v1/acquire", &[], body).await;
    let mut kept_alive = connect_and_send(&server.http, HEALTHZ).await;
    assert!(kept_alive.read(&mut [0; 1000]).await.unwrap() > 0);

    meanwhile.await;

    idle.call(HEALTH, framed(&[])).await.unwrap();
    stream.send([tagged(1, call("other"))]);
    assert!(stream.answer(1).await.unwrap().granted());
    caller.report(done(&holder)).await;
    caller.report(done(&served(waiter).await)).await;
    assert!(until_closed(http_waiter).await.starts_with("HTTP/1.1 200"));
    kept_alive.write_all(HEALTHZ).await.unwrap();
    assert!(kept_alive.read(&mut [0; 1000]).await.unwrap() > 0);
}

/// One test, so that the deadline is waited for once.
#[tokio::test]
async fn what_stops_halfway_is_ended_and_what_is_only_quiet_is_kept() {
    let plain = Setup::new(CONFIG).start();
    let tls = secured().args(&["--tls-cert", "server.pem", "--tls-key", "server.key"]);
    let tls = tls.start();
    assert_quiet_callers_outlast(&plain, async {
        tokio::join!(
            assert_half_calls_end(&plain),
            assert_half_http_requests_end(&plain),
            assert_half_handshakes_end(&plain, &tls),
        );
    })
    .await;
    assert_eq!(plain.caller().await.used("other").await, [1]);
}

#[tokio::test]
#[ignore = "takes over a minute"]
async fn quiet_callers_outlast_a_load_balancers_minute_and_half_a_frame_does_not() {
    let server = Setup::new(CONFIG).start();
    let half_a_frame = connect_and_send(&server.grpc, b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0").await;
    assert_quiet_callers_outlast(&server, async {
        let minute = tokio::time::sleep(Duration::from_secs(65));
        tokio::join!(minute, until_closed(half_a_frame));
    })
    .await;
}
