//! What is learned from a provider's responses.

use quota_arbiter::wire::v1::{AmountSource, Reason, ReportRequest};

use super::Backend;
use crate::support::*;

on_every_backend!(
    a_profile_takes_its_amounts_from_headers_and_stops_without_credit,
    a_throttle_sets_a_pace_until_a_reset,
    a_body_may_say_what_is_left,
);

async fn a_profile_takes_its_amounts_from_headers_and_stops_without_credit(backend: Backend) {
    let service = backend.start("providers.api.api = 'openai'").await;
    let (caller, gpt) = (
        service.caller().await,
        call("api").label("model", "gpt").cost("tokens", 10),
    );
    let first = caller.granted(gpt.clone()).await;
    assert_eq!(caller.denied(gpt.clone()).await.reason(), Reason::InFlight);
    assert_eq!(
        caller.status("api").await.limits[0].source(),
        AmountSource::Unknown
    );
    let headers = [
        ("x-ratelimit-limit-requests", "3"),
        ("x-ratelimit-limit-tokens", "900"),
    ];
    caller.report(responded(&first, 200, &headers)).await;
    let limits = service.caller().await.status("api").await.limits;
    assert_eq!(
        (limits[0].source(), limits[0].capacity, limits[1].capacity),
        (AmountSource::Header, 3, 900)
    );

    let body = r#"{"error": {"code": "insufficient_quota", "message": "hush"}}"#.into();
    let refused = responded(&caller.granted(gpt.clone()).await, 429, &[]);
    caller.report(ReportRequest { body, ..refused }).await;
    let denial = service.caller().await.denied(gpt.patient()).await;
    assert_eq!(denial.reason(), Reason::OutOfCredit);
    assert!(caller.status("api").await.out_of_credit);
    assert!(
        service
            .instances
            .iter()
            .all(|server| !server.logs().contains("hush"))
    );
}

async fn a_throttle_sets_a_pace_until_a_reset(backend: Backend) {
    let service = backend
        .start("providers.api = { adapt = true, limits = ['60/hour'] }")
        .await;
    let caller = service.caller().await;
    let refused = responded(
        &caller.granted(call("api")).await,
        429,
        &[("retry-after-ms", "1")],
    );
    caller.report(refused).await;
    caller.granted(call("api").patient()).await;
    assert_eq!(
        service.caller().await.denied(call("api")).await.limit,
        "adapt"
    );
    assert_eq!(
        (caller.status("api").await.adapted_rate * 3600.0).round(),
        60.0
    );
    let table = service.instance().cli(&["status"]).stdout;
    assert!(String::from_utf8_lossy(&table).contains("adapt: a call every"));
    service.instance().reset("api").await.unwrap();
    assert_eq!(caller.burst(call("api"), 3).await, 3);
}

async fn a_body_may_say_what_is_left(backend: Backend) {
    let service = backend
        .start("providers.api.limits = [{ name = 'n', rate = '100/hour' }]")
        .await;
    let report = r#"{"provider": "api", "remaining": {"n": 2}}"#;
    let reply = service.instance().fetch("POST /v1/report", report).await;
    assert_eq!(reply.json()["too_late"], false);
    assert_eq!(service.caller().await.burst(call("api"), 9).await, 2);
}
