//! The log lines that say what happened to a customer.

use quota_arbiter::wire::v1::{ReportRequest, SetLimitRequest};
use serde_json::Value;

use crate::support::*;

const SCOPED: &str = "providers.api = { limits = ['9/hour'], pause_per = ['tenant'] }";

fn throttle(label: &str, value: &str) -> ReportRequest {
    ReportRequest {
        provider: "api".into(),
        labels: texts(&[(label, value)]),
        retry_after_ms: HOUR_MS,
        ..Default::default()
    }
}

#[tokio::test]
async fn each_command_that_took_effect_has_one_line() {
    let server = Setup::new(TENANTS).start();
    let request = SetLimitRequest {
        ttl_ms: HOUR_MS,
        ..amount("api", "each", ACME, 5)
    };
    server.set_limit(request).await.unwrap();
    server
        .set_limit(amount("api", "each", ACME, 0))
        .await
        .unwrap_err();
    assert!(
        server
            .cli(&["pause", "api", "--label", "tenant=acme"])
            .status
            .success()
    );
    server.clear_limit("api", "each", ACME).await.unwrap();
    server.resume("api").await.unwrap();
    server.logged("resumed by").await;

    let logs = server.logs();
    let lines = logs.lines().filter(|line| line.contains("by an operator"));
    let events: Vec<Value> = lines.map(|it| serde_json::from_str(it).unwrap()).collect();
    let [set, paused, cleared, resumed] = &events.try_into().unwrap();
    assert_eq!(set["message"], "limit set by an operator");
    assert_eq!(
        (&set["amount"], &set["ttl_ms"]),
        (&5.into(), &HOUR_MS.into())
    );
    for event in [set, paused, cleared] {
        assert_eq!(event["labels"], r#"{"tenant": "acme"}"#);
    }
    assert_eq!(resumed.get("labels"), None);
}

#[tokio::test]
async fn a_throttle_with_a_mistyped_label_says_that_it_paused_everyone() {
    let server = Setup::new(SCOPED).start();
    let caller = server.caller().await;
    caller.report(throttle("tenat", "acme")).await;
    caller.denied(tenant("other")).await;
    server.logged("one throttle has paused every call").await;
    assert!(server.logs().contains("lacks the pause_per label"));
}

#[tokio::test]
async fn the_cap_on_paused_scopes_is_that_on_counters_and_passing_it_is_logged() {
    let server = Setup::new(SCOPED).args(&["--max-counters", "2"]).start();
    let caller = server.caller().await;
    for name in ["first", "second", "third"] {
        caller.granted(tenant("other")).await;
        caller.report(throttle("tenant", name)).await;
    }
    caller.denied(tenant("other")).await;
    server.logged("at its cap of paused scopes").await;
}
