//! An operator's controls over HTTP.

use serde_json::{Value, json};

use super::{Backend, Service};
use crate::support::*;

on_every_backend!(
    each_route_acts_on_one_customer,
    no_slip_in_the_json_reaches_every_customer,
);

async fn post(service: &Service, command: &str, body: Value) -> Reply {
    let route = format!("POST /v1/admin/{command}");
    service.instance().fetch(&route, &body.to_string()).await
}

async fn each_route_acts_on_one_customer(backend: Backend) {
    let service = backend.start(TENANTS).await;
    let caller = service.caller().await;
    caller.granted(tenant("other")).await;
    for (command, mut body, grants) in [
        ("pause", json!({ "durationMs": HOUR_MS }), 0),
        ("resume", json!({}), 2),
        (
            "set-limit",
            json!({ "limit": "each", "amount": "5", "ttl_ms": HOUR_MS }),
            3,
        ),
        ("reset", json!({}), 5),
        ("clear-limit", json!({ "limit": "each" }), 0),
        ("reset", json!({}), 2),
    ] {
        (body["provider"], body["labels"]) = (json!("api"), json!({ "tenant": 42 }));
        let reply = post(&service, command, body).await;
        assert_eq!((reply.status, reply.json()), (200, json!({})), "{command}");
        assert_eq!(caller.burst(tenant("42"), 9).await, grants, "{command}");
    }
    assert_eq!(caller.burst(tenant("other"), 9).await, 1);

    post(&service, "reset", json!({ "provider": "api" })).await;
    assert_eq!(caller.burst(tenant("other"), 9).await, 2);
    let long = json!({ "provider": "api", "limit": "each", "ttl_ms": 7_776_000_000_u64 });
    let reply = post(&service, "set-limit", long).await;
    assert_eq!(reply.status, 400);
    assert!(
        reply.body.contains("ttl_ms") && reply.body.contains("49 days"),
        "{reply:?}"
    );
    let read = service.instance().fetch("GET /v1/admin/reset", "").await;
    assert_eq!(read.status, 405);
}

async fn no_slip_in_the_json_reaches_every_customer(backend: Backend) {
    let service = backend.start(TENANTS).await;
    let caller = service.caller().await;
    caller.granted(tenant("acme")).await;
    service.instance().pause_for("api", ACME, 0).await.unwrap();
    for (field, value, words) in [
        ("labels", json!({ "tenant": null }), "null"),
        ("labels", json!({ "tenant": "" }), "empty"),
        ("labels", json!({ "tenant": ["acme", "other"] }), "a list"),
        ("labels", json!(null), "null"),
        ("labels", json!({}), "empty"),
        ("labels", json!([]), "empty"),
        ("labels", json!(""), "expected a map"),
        ("label", json!({ "tenant": "acme" }), "unknown field"),
        ("label", json!(null), "unknown field"),
        ("tenant", json!([]), "unknown field"),
    ] {
        for command in ["pause", "resume", "reset"] {
            let reply = post(
                &service,
                command,
                json!({ "provider": "api", field: value }),
            )
            .await;
            assert_eq!(reply.status, 400, "{command} with {field}: {value}");
            assert!(reply.body.contains(words), "{reply:?}");
        }
    }
    let status = caller.status("api").await;
    assert_eq!((status.paused, status.paused_scopes), (false, 1));
    assert_eq!(caller.used("api").await, [1]);
}
