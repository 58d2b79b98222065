//! Limits that are tried out with `enforce = false`.

use quota_arbiter::wire::v1::Reason;
use serde_json::json;

use super::Backend;
use crate::support::*;

on_every_backend!(
    an_unenforced_limit_counts_and_names_itself_in_the_grant,
    an_unenforced_provider_yields_only_to_an_operator,
);

async fn an_unenforced_limit_counts_and_names_itself_in_the_grant(backend: Backend) {
    let config =
        "providers.api.limits = [{ name = 'trial', rate = '1/hour', enforce = false }, '3/hour']";
    let service = backend.start(config).await;
    let caller = service.caller().await;
    assert!(caller.granted(call("api")).await.would_deny.is_empty());
    assert_eq!(caller.granted(call("api")).await.would_deny, ["trial"]);
    let body = r#"{"provider": "api"}"#;
    let grant = service.instance().fetch("POST /v1/acquire", body).await;
    assert_eq!(grant.json()["would_deny"], json!(["trial"]));
    assert_eq!(caller.denied(call("api")).await.limit, "3/hour");

    let limits = caller.status("api").await.limits;
    let shown = Vec::from_iter(limits.iter().map(|it| (it.used(), it.unenforced)));
    assert_eq!(shown, [(3, true), (3, false)]);
}

async fn an_unenforced_provider_yields_only_to_an_operator(backend: Backend) {
    let config =
        "providers.api = { limits = ['9/hour'], enforce = false, labels = { plan = ['free'] } }";
    let service = backend.start(config).await;
    let caller = service.caller().await;
    let mistyped = caller.granted(call("api").label("plan", "fere")).await;
    assert_eq!(mistyped.would_deny, ["labels"]);

    let free = call("api").label("plan", "free");
    let grant = caller.granted(free.clone()).await;
    caller
        .report(responded(&grant, 429, &[("retry-after", "300")]))
        .await;
    assert_eq!(caller.granted(free.clone()).await.would_deny, ["pause"]);
    service.instance().pause("api", 0).await.unwrap();
    assert_eq!(caller.denied(free).await.reason(), Reason::Paused);
}
