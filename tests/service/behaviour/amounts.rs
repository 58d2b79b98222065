//! One customer's own amount: from `overrides`, or from SetLimit.

use quota_arbiter::wire::v1::{AmountSource, SetLimitRequest};
use tonic::Code::{InvalidArgument, NotFound};

use super::Backend;
use crate::support::*;

on_every_backend!(
    a_set_amount_keeps_the_usage_and_lasts_until_it_is_cleared,
    a_raised_amount_serves_a_waiter_and_outlasts_a_reset,
    a_set_amount_ends_with_its_ttl,
    a_bucket_takes_a_burst,
    an_amount_that_names_no_single_counter_is_refused,
    a_change_of_plan_keeps_the_usage_and_a_set_amount_comes_first,
    a_value_that_is_not_declared_is_refused,
);

const PLANS: &str = "[providers.api]
    labels = { plan = ['free', 'pro*'] }
    [[providers.api.limits]]
    name = 'each'
    rate = '10/day'
    per = ['tenant']
    overrides = [{ match = { plan = 'pro*' }, rate = '20/day' }]";

async fn a_set_amount_keeps_the_usage_and_lasts_until_it_is_cleared(backend: Backend) {
    let service = backend.start(TENANTS).await;
    let caller = service.caller().await;
    assert_eq!(caller.burst(tenant("acme"), 9).await, 2);
    service
        .instance()
        .set_limit(amount("api", "each", ACME, 5))
        .await
        .unwrap();
    assert_eq!(caller.burst(tenant("acme"), 9).await, 3);
    assert_eq!(caller.burst(tenant("other"), 9).await, 2);
    let limit = caller.limit("api", ACME).await;
    assert_eq!(
        (limit.capacity, limit.source()),
        (5, AmountSource::SetLimit)
    );

    for _ in 0..2 {
        service
            .instance()
            .clear_limit("api", "each", ACME)
            .await
            .unwrap();
        let limit = caller.limit("api", ACME).await;
        assert_eq!((limit.used(), limit.capacity), (5, 2));
        assert_eq!(limit.source(), AmountSource::Configuration);
    }
}

async fn a_raised_amount_serves_a_waiter_and_outlasts_a_reset(backend: Backend) {
    let service = backend.start(TENANTS).await;
    let caller = service.caller().await;
    caller.burst(tenant("acme"), 2).await;
    let waiter = caller.enqueue(tenant("acme").patient()).await;
    service
        .instance()
        .set_limit(amount("api", "each", ACME, 3))
        .await
        .unwrap();
    served(waiter).await;
    for labels in [ACME, &[]] {
        service.instance().reset_for("api", labels).await.unwrap();
        assert_eq!(caller.burst(tenant("acme"), 9).await, 3);
    }
}

async fn a_set_amount_ends_with_its_ttl(backend: Backend) {
    let service = backend.start(TENANTS).await;
    let caller = service.caller().await;
    let lowered = |ttl_ms| SetLimitRequest {
        ttl_ms,
        ..amount("api", "each", ACME, 1)
    };
    service
        .instance()
        .set_limit(lowered(HOUR_MS))
        .await
        .unwrap();
    assert_eq!(caller.burst(tenant("acme"), 9).await, 1);

    // Only the end of the amount can let this waiter in before the test's patience ends.
    let waiter = caller.enqueue(tenant("acme").patient()).await;
    service.instance().set_limit(lowered(200)).await.unwrap();
    served(waiter).await;
    let limit = caller.limit("api", ACME).await;
    assert_eq!((limit.used(), limit.capacity), (2, 2));
}

async fn a_bucket_takes_a_burst(backend: Backend) {
    let config =
        "providers.api.limits = [{ name = 'all', rate = '9/day', kind = 'bucket', burst = 3 }]";
    let service = backend.start(config).await;
    let caller = service.caller().await;
    for (burst, capacity) in [(0, 3), (7, 7)] {
        let request = SetLimitRequest {
            burst,
            ..amount("api", "all", &[], 20)
        };
        service.instance().set_limit(request).await.unwrap();
        assert_eq!(caller.limit("api", &[]).await.capacity, capacity);
    }
}

async fn an_amount_that_names_no_single_counter_is_refused(backend: Backend) {
    let service = backend.start(TENANTS).await;
    let valid = amount("api", "each", ACME, 5);
    for (request, code, words) in [
        (amount("apo", "each", ACME, 5), NotFound, "nearest"),
        (
            amount("api", "eahc", ACME, 5),
            InvalidArgument,
            r#"["each"]"#,
        ),
        (amount("api", "each", &[], 5), InvalidArgument, "tenant"),
        (
            amount("api", "each", &[("tenant", "")], 5),
            InvalidArgument,
            "empty",
        ),
        (
            amount("api", "each", &[("tenat", "acme")], 5),
            InvalidArgument,
            "tenat",
        ),
        (amount("api", "each", ACME, 0), InvalidArgument, "from 1 to"),
        (
            amount("api", "each", ACME, u64::MAX),
            InvalidArgument,
            "from 1 to",
        ),
        (
            SetLimitRequest { burst: 5, ..valid },
            InvalidArgument,
            "no bucket",
        ),
    ] {
        assert_fails(service.instance().set_limit(request).await, code, words);
    }
    let cleared = service.instance().clear_limit("api", "each", &[]).await;
    assert_fails(cleared, InvalidArgument, "tenant");
    assert_eq!(service.caller().await.limit("api", ACME).await.capacity, 2);
}

async fn a_change_of_plan_keeps_the_usage_and_a_set_amount_comes_first(backend: Backend) {
    let service = backend.start(PLANS).await;
    let caller = service.caller().await;
    let on = |plan| tenant("acme").label("plan", plan);
    assert_eq!(caller.burst(on("free"), 30).await, 10);
    assert_eq!(caller.burst(on("pro-yearly"), 30).await, 10);
    let limit = caller.limit("api", ACME).await;
    assert_eq!(
        (limit.capacity, limit.source()),
        (20, AmountSource::Override)
    );

    service
        .instance()
        .set_limit(amount("api", "each", ACME, 23))
        .await
        .unwrap();
    assert_eq!(caller.burst(on("pro"), 30).await, 3);
}

async fn a_value_that_is_not_declared_is_refused(backend: Backend) {
    let service = backend.start(PLANS).await;
    let caller = service.caller().await;
    let mistyped = caller.try_ask(tenant("acme").label("plan", "Pro")).await;
    assert_fails(mistyped, InvalidArgument, r#"cannot be "Pro""#);
    assert_eq!(caller.used("api").await, [0]);
}
