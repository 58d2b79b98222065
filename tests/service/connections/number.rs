//! More connections than the cap, which a low limit on open files brings within reach.

use super::*;
use crate::support::{Ask, Stream, done, served, tagged};

const FILES: &str = "-n 300";
const MORE_THAN_FIT: usize = 400;

#[tokio::test]
async fn half_open_connections_give_way_to_new_ones_and_idle_ones_stay() {
    let server = start_limited(FILES);
    let mut kept_alive = connect_and_send(&server.http, HEALTHZ).await;
    assert!(kept_alive.read(&mut [0; 1000]).await.unwrap() > 0);
    let mut sockets = Vec::new();
    for _ in 0..MORE_THAN_FIT / 2 {
        sockets.push(connect_and_send(&server.http, HALF_A_BODY).await);
        sockets.push(connect_and_send(&server.grpc, b"P").await);
    }
    assert_others_are_served(&server).await;
    server.logged("too many connections").await;
    // Past its deadline, it would have got a 408.
    assert_eq!(until_closed(sockets.remove(0)).await, "");
    kept_alive.write_all(HEALTHZ).await.unwrap();
    assert!(kept_alive.read(&mut [0; 1000]).await.unwrap() > 0);
    assert!(!server.logs().contains("cannot accept"));
}

#[tokio::test]
async fn idle_connections_give_way_to_new_ones_and_waiters_and_streams_stay() {
    let server = start_limited(FILES);
    let caller = server.caller().await;
    let holder = caller.granted(call("api")).await;
    let waiter = caller.enqueue(call("api").patient()).await;
    let mut stream = Stream::open(&server.caller().await).await;
    let mut sockets = Vec::new();
    for _ in 0..MORE_THAN_FIT {
        let mut socket = connect_and_send(&server.http, HEALTHZ).await;
        assert!(soon(socket.read(&mut [0; 1000])).await.unwrap() > 0);
        sockets.push(socket);
    }
    assert_others_are_served(&server).await;
    assert_eq!(until_closed(sockets.remove(0)).await, "");
    stream.send([tagged(1, call("other"))]);
    assert!(stream.answer(1).await.unwrap().granted());
    caller.report(done(&holder)).await;
    served(waiter).await;
}

#[tokio::test]
async fn waiters_cannot_shut_out_the_health_checks_and_the_first_keeps_its_place() {
    let server = start_limited(FILES);
    let caller = server.caller().await;
    let holder = caller.granted(call("api")).await;
    let _keeps_its_connection_busy = Stream::open(&caller).await;
    let body = r#"{"provider": "api", "max_wait_ms": 3600000}"#;
    let first = server.send("POST /v1/acquire", &[], body).await;
    caller.await_waiters("api", 1).await;
    let mut sockets = Vec::new();
    // A round may be accepted after the good caller, so it is less than the tenth that is spared.
    for _ in 0..MORE_THAN_FIT / 10 {
        for _ in 0..10 {
            sockets.push(server.send("POST /v1/acquire", &[], body).await);
        }
        assert_others_are_served(&server).await;
    }
    server.logged("too many connections").await;
    caller.report(done(&holder)).await;
    assert!(until_closed(first).await.starts_with("HTTP/1.1 200"));
}
