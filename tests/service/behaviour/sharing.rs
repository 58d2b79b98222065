//! Dividing one quota: fair shares, reserves and turns. The ledger's tests check their arithmetic.

use futures_util::future::select_all;
use quota_arbiter::wire::v1::AcquireRequest;

use super::Backend;
use crate::support::*;

on_every_backend!(
    a_newcomer_gets_one_of_the_next_slots_despite_a_backlog,
    a_reserve_is_only_for_calls_with_priority,
    each_deferred_call_gets_a_turn_of_its_own_and_is_not_charged,
    an_answer_says_how_long_the_call_waited,
);

async fn a_newcomer_gets_one_of_the_next_slots_despite_a_backlog(backend: Backend) {
    let config =
        "providers.api = { fair_by = 'tenant', limits = [{ in_flight = 1, lease = '1h' }] }";
    let service = backend.start(config).await;
    let caller = service.caller().await;
    let mut holder = caller.granted(tenant("large")).await;
    let mut waiters = Vec::new();
    for name in ["large"; 8].into_iter().chain(["small"]) {
        let waiter = caller.enqueue(tenant(name).patient()).await;
        waiters.push(Box::pin(async move { (name, served(waiter).await) }));
    }
    let mut order = Vec::new();
    while !waiters.is_empty() {
        caller.report(done(&holder)).await;
        let name;
        ((name, holder), _, waiters) = select_all(waiters).await;
        order.push(name);
    }
    assert!(order[..2].contains(&"small"), "{order:?}");
}

async fn a_reserve_is_only_for_calls_with_priority(backend: Backend) {
    let config = "providers.api.limits = [{ rate = '10/hour', reserve = '20%' }]";
    let service = backend.start(config).await;
    let caller = service.caller().await;
    assert_eq!(caller.burst(call("api"), 20).await, 8);
    let chat = AcquireRequest {
        priority: 1,
        ..call("api")
    };
    assert_eq!(caller.burst(chat, 20).await, 2);
}

async fn each_deferred_call_gets_a_turn_of_its_own_and_is_not_charged(backend: Backend) {
    let service = backend.start("providers.api.limits = ['1/hour']").await;
    let caller = service.caller().await;
    let job = AcquireRequest {
        defer: true,
        ..call("api")
    };
    caller.granted(job.clone()).await;
    let hours = |ms: u32| (ms + HOUR_MS / 2) / HOUR_MS;
    for turn in 1..=3 {
        assert_eq!(hours(caller.denied(job.clone()).await.retry_after_ms), turn);
    }
    let body = r#"{"provider": "api", "defer": true}"#;
    let denial = service.instance().fetch("POST /v1/acquire", body).await;
    let seconds: u32 = denial.header("retry-after").unwrap().parse().unwrap();
    assert_eq!(hours(1000 * seconds), 4);
    assert_eq!(caller.used("api").await, [1]);
}

async fn an_answer_says_how_long_the_call_waited(backend: Backend) {
    let service = backend.start(ONE_SLOT).await;
    let caller = service.caller().await;
    let holder = caller.granted(call("api")).await;
    assert_eq!(holder.waited_ms, 0);

    let (waiter, began) = timed(caller.enqueue(call("api").patient())).await;
    // Forwarding rounds a wait to whole milliseconds.
    let denial = caller.denied(call("api").wait_ms(100)).await;
    assert!(denial.waited_ms >= 99, "{denial:?}");
    caller.report(done(&holder)).await;
    let waited = u128::from(served(waiter).await.waited_ms);
    let possible = 99..=began.earliest.elapsed().as_millis();
    assert!(
        possible.contains(&waited),
        "{waited} ms is not in {possible:?}"
    );
}
