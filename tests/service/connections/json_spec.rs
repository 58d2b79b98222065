//! Request bodies, as the proto3 JSON mapping has them.

use serde_json::json;

use crate::support::{Reply, Server, Setup};

const CONFIG: &str =
    "providers.api.limits = [{ rate = '1000 input_tokens/hour', per = ['userId'] }]";

async fn acquire(server: &Server, fields: &str) -> Reply {
    let body = format!(r#"{{"provider": "api", "labels": {{"userId": "007"}}, {fields}}}"#);
    server.fetch("POST /v1/acquire", &body).await
}

async fn used(server: &Server) -> serde_json::Value {
    let status = server.fetch("GET /v1/status?labels.userId=007", "").await;
    status.json()["providers"][0]["limits"][0]["used"].take()
}

#[tokio::test]
async fn an_integer_may_be_a_string_or_have_a_fraction_or_an_exponent() {
    let server = Setup::new(CONFIG).start();
    let twos = ["2", r#""2""#, "2.0", "2e0", "0.2E1", r#""2.0""#, r#""2e0""#];
    for two in twos {
        let fields = format!(
            r#""cost": {{"input_tokens": {two}}}, "max_wait_ms": {two}, "priority": "-2.0""#
        );
        let reply = acquire(&server, &fields).await;
        assert_eq!(reply.status, 200, "{fields}: {reply:?}");
    }
    assert_eq!(used(&server).await, 2 * twos.len());
    let largest = r#""cost": {"input_tokens": "18446744073709551615"}"#;
    let reply = acquire(&server, largest).await;
    assert!(reply.body.contains("18446744073709551615"), "{reply:?}");
    assert_eq!(reply.json()["error"]["code"], "OUT_OF_RANGE");
}

#[tokio::test]
async fn fields_may_be_in_lower_camel_case_and_map_keys_are_left_alone() {
    let server = Setup::new(CONFIG).start();
    let fields = r#""cost": {"input_tokens": 9}, "maxWaitMs": 5, "requestId": "12""#;
    let grant = acquire(&server, fields).await.json();
    assert_eq!(acquire(&server, fields).await.json(), grant);
    let report = json!({
        "provider": "api", "grantId": grant["grant_id"], "cost": { "input_tokens": "14" },
        "inProgress": false, "httpStatus": "429", "retryAfterMs": 7000.0,
    });
    let reply = server.fetch("POST /v1/report", &report.to_string()).await;
    assert_eq!(reply.json()["paused_ms"], 7000);
    assert_eq!(used(&server).await, 14);
}

#[tokio::test]
async fn what_the_mapping_does_not_allow_is_refused_by_name() {
    let server = Setup::new(CONFIG).start();
    let cases = [
        (r#""cost": {"input_tokens": 2.5}"#, "cost.input_tokens"),
        (r#""cost": {"input_tokens": "-1"}"#, "cost.input_tokens"),
        (r#""cost": {"input_tokens": 1e20}"#, "cost.input_tokens"),
        (r#""cost": {"input_tokens": 1e300}"#, "cost.input_tokens"),
        (r#""maxWaitMs": "4294967296""#, "max_wait_ms"),
        (r#""priority": """#, "priority"),
        (r#""priority": " 2""#, "priority"),
        (r#""priority": "0x2""#, "priority"),
        (r#""priority": "NaN""#, "priority"),
        (r#""priority": true"#, "priority"),
        (r#""MaxWaitMs": 1"#, "unknown field"),
        (r#""maxWaitMs": 1, "max_wait_ms": 2"#, "duplicate field"),
    ];
    for (fields, words) in cases {
        let reply = acquire(&server, fields).await;
        assert_eq!(reply.status, 400, "{fields}");
        assert!(reply.body.contains(words), "{fields}: {reply:?}");
    }
    assert_eq!(used(&server).await, 0);
}
