//! Work that a port does for one caller: dropping its calls, and encoding a long answer.

use prost::Message;

use super::bystander::{assert_no_stall, assert_once_below, longest_stall};
use super::{config, cpu, cpu_for};
use crate::security::raw::{ACQUIRE, Raw, framed};
use crate::support::{Ask, Setup, call};

const WAITERS: u32 = 16_000;
const PROVIDERS: usize = 1_000;

#[tokio::test]
async fn others_are_served_when_a_connection_full_of_unary_waiters_closes() {
    let server = Setup::new(&config("api.limits = ['1/hour']")).start();
    let caller = server.caller().await;
    caller.granted(call("api")).await;
    let waiter = framed(&call("api").patient().encode_to_vec());
    let queue = async || {
        let (raw, mut calls) = (Raw::connect(&server.grpc).await, Vec::new());
        for _ in 0..WAITERS {
            let (response, mut request) = raw.open(ACQUIRE).await.unwrap();
            request.send_data(waiter.clone(), true).unwrap();
            calls.push((response, request));
        }
        caller.await_waiters("api", WAITERS).await;
        (raw, calls)
    };
    let before = cpu(&server);
    let mut first = Some(queue().await);
    let most = (cpu(&server) - before) / 10;
    assert_once_below(most, async |_| {
        let (raw, _calls) = match first.take() {
            Some(queued) => queued,
            None => queue().await,
        };
        let disconnect = async {
            drop(raw);
            caller.await_waiters("api", 0).await;
        };
        longest_stall(&server, disconnect).await
    })
    .await;
}

#[tokio::test]
async fn others_are_served_while_the_status_of_many_providers_is_encoded() {
    let limits: String = (1..=16).map(|hours| format!("'9/{hours}h',")).collect();
    let provider = |number| format!("api-{number}.limits = [{limits}]\n");
    let server = Setup::new(&config(&(0..PROVIDERS).map(provider).collect::<String>())).start();
    for route in ["GET /v1/status", "GET /metrics"] {
        let read = async || assert!(server.fetch(route, "").await.body.contains("api-999"));
        let most = cpu_for(&server, read()).await / 3;
        assert_no_stall(&server, most, async |_| read().await).await;
    }
}
