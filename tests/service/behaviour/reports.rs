//! Settling, feedback and repeated calls.

use futures_util::future::join_all;
use quota_arbiter::wire::v1::{Reason, ReportRequest};
use tonic::Code;

use super::Backend;
use crate::support::{
    Ask, HOUR_MS, ONE_SLOT, assert_fails, assert_left, call, done, responded, served, spent, timed,
};

on_every_backend!(
    a_report_settles_the_real_cost_once,
    an_unused_grant_returns_everything,
    a_report_renews_or_ends_a_lease,
    one_reported_429_pauses_every_caller_in_its_scope,
    feedback_needs_no_grant_and_is_taken_from_a_repeated_report,
    a_mapped_header_charges_what_others_have_used,
    duplicates_share_one_grant_until_it_is_reported,
    a_duplicate_joins_the_waiting_call,
);

const LLM: &str = "providers.llm.limits = [
    { name = 'keeps', rate = '1000 tokens/hour' },
    { name = 'refunds', rate = '1000 tokens/day', refund = true },
]";

async fn a_report_settles_the_real_cost_once(backend: Backend) {
    let service = backend.start(LLM).await;
    let (caller, other) = (service.caller().await, service.caller().await);
    let grant = caller.granted(call("llm").cost("tokens", 900)).await;
    for tokens in [100, 100, 5000] {
        other.report(spent(&grant, tokens)).await;
        assert_eq!(caller.used("llm").await, [900, 100]);
    }

    let grant = caller.granted(call("llm").cost("tokens", 50)).await;
    caller.report(spent(&grant, 2000)).await;
    assert_eq!(caller.used("llm").await, [2900, 2100]);
    caller.denied(call("llm").cost("tokens", 1)).await;
}

async fn an_unused_grant_returns_everything(backend: Backend) {
    let service = backend.start(LLM).await;
    let caller = service.caller().await;
    let grant = caller.granted(call("llm").cost("tokens", 1000)).await;
    let unused = ReportRequest {
        unused: true,
        ..done(&grant)
    };
    caller.report(unused).await;
    assert_eq!(caller.used("llm").await, [0, 0]);
}

async fn a_report_renews_or_ends_a_lease(backend: Backend) {
    let service = backend.start(ONE_SLOT).await;
    let caller = service.caller().await;
    let grant = caller.granted(call("api")).await;
    let running = ReportRequest {
        in_progress: true,
        ..done(&grant)
    };
    assert_eq!(caller.report(running.clone()).await.lease_ms, HOUR_MS);
    caller.denied(call("api")).await;

    caller.report(done(&grant)).await;
    caller.granted(call("api")).await;
    assert_eq!(caller.report(running).await.lease_ms, 0);
    caller.report(done(&grant)).await;
    caller.denied(call("api")).await;
}

async fn one_reported_429_pauses_every_caller_in_its_scope(backend: Backend) {
    let config = "providers.llm = { limits = [], pause_per = ['model'] }";
    let service = backend.start(config).await;
    let (caller, other) = (service.caller().await, service.caller().await);
    let model = |name| call("llm").label("model", name);
    let grant = caller.granted(model("large")).await;
    let throttle = responded(&grant, 429, &[("Retry-After", "300")]);
    let (reported, paused) = timed(caller.report(throttle)).await;
    assert_eq!(reported.paused_ms, 300_000);

    let (denial, denied) = timed(other.denied(model("large"))).await;
    assert_eq!((denial.reason(), &*denial.limit), (Reason::Paused, ""));
    assert_left(denial.retry_after_ms, 300_000, paused, denied);
    other.granted(model("small")).await;
}

async fn feedback_needs_no_grant_and_is_taken_from_a_repeated_report(backend: Backend) {
    let service = backend.start(ONE_SLOT).await;
    let caller = service.caller().await;
    let grant = caller.granted(call("api")).await;
    assert_eq!(caller.report(done(&grant)).await.paused_ms, 0);
    let again = responded(&grant, 429, &[("retry-after", "100")]);
    assert_eq!(caller.report(again).await.paused_ms, 100_000);

    let from_a_body = ReportRequest {
        provider: "api".into(),
        retry_after_ms: HOUR_MS,
        ..Default::default()
    };
    assert_eq!(caller.report(from_a_body).await.paused_ms, HOUR_MS);
}

async fn a_mapped_header_charges_what_others_have_used(backend: Backend) {
    let config = "providers.api.limits = [{ rate = '100/hour', remaining_header = 'x-left' }]";
    let service = backend.start(config).await;
    let caller = service.caller().await;
    let grant = caller.granted(call("api")).await;
    caller.granted(call("api")).await;
    let response = responded(&grant, 200, &[("X-Left", "4")]);
    caller.report(response).await;
    // The second call may have overtaken the first, and then the header counts it.
    assert_eq!(caller.burst(call("api"), 10).await, 4);
}

async fn duplicates_share_one_grant_until_it_is_reported(backend: Backend) {
    let service = backend.start("providers.api.limits = ['9/hour']").await;
    let callers = join_all((0..4).map(|_| service.caller())).await;
    let request = call("api").id("once");
    let grants = join_all(callers.iter().map(|caller| caller.granted(request.clone()))).await;
    assert!(grants.iter().all(|grant| *grant == grants[0]));
    let caller = &callers[0];
    let changed = caller.try_ask(request.clone().cost("requests", 2)).await;
    assert_fails(changed, Code::InvalidArgument, "use a new id");
    assert_eq!(caller.used("api").await, [1]);

    caller.report(done(&grants[0])).await;
    assert_ne!(caller.granted(request).await.grant_id, grants[0].grant_id);
    assert_eq!(caller.used("api").await, [2]);
}

async fn a_duplicate_joins_the_waiting_call(backend: Backend) {
    let service = backend.start(ONE_SLOT).await;
    let (caller, retrier) = (service.caller().await, service.caller().await);
    let holder = caller.granted(call("api")).await;
    let request = call("api").patient().id("once");
    let waiter = caller.enqueue(request.clone()).await;
    let (duplicate, _) = tokio::join!(retrier.granted(request), async {
        retrier.status("api").await;
        caller.report(done(&holder)).await
    });
    assert_eq!(served(waiter).await.grant_id, duplicate.grant_id);
}
