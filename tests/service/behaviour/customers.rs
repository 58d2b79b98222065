//! Pause, Resume and Reset for one customer.

use quota_arbiter::wire::v1::Reason;
use tonic::Code::InvalidArgument;

use super::Backend;
use crate::support::*;

on_every_backend!(
    a_pause_with_labels_holds_only_that_customer,
    resume_with_labels_ends_only_that_customer_s_throttle,
    reset_with_labels_forgets_only_that_customer_s_counters,
    labels_that_pick_nothing_are_refused_and_change_nothing,
);

async fn a_pause_with_labels_holds_only_that_customer(backend: Backend) {
    let service = backend.start(TENANTS).await;
    let caller = service.caller().await;
    for labels in [ACME, &[("tenant", "late")]] {
        service
            .instance()
            .pause_for("api", labels, 0)
            .await
            .unwrap();
    }
    assert_eq!(caller.denied(tenant("acme")).await.reason(), Reason::Paused);
    caller.granted(tenant("other")).await;
    let status = caller.status("api").await;
    assert_eq!((status.paused, status.paused_scopes), (false, 2));
    assert!(caller.statuses("api", ACME).await.unwrap()[0].paused);

    let waiter = caller.enqueue(tenant("acme").patient()).await;
    service.instance().resume_for("api", ACME).await.unwrap();
    served(waiter).await;
    service.instance().resume("api").await.unwrap();
    caller.denied(tenant("late")).await;
}

async fn resume_with_labels_ends_only_that_customer_s_throttle(backend: Backend) {
    let config = "providers.api = { limits = ['9/hour'], pause_per = ['tenant'] }";
    let service = backend.start(config).await;
    let caller = service.caller().await;
    for name in ["acme", "other"] {
        let grant = caller.granted(tenant(name)).await;
        caller
            .report(responded(&grant, 429, &[("retry-after", "300")]))
            .await;
    }
    service.instance().resume_for("api", ACME).await.unwrap();
    caller.granted(tenant("acme")).await;
    caller.denied(tenant("other")).await;
}

/// There are more counters than one slice searches.
async fn reset_with_labels_forgets_only_that_customer_s_counters(backend: Backend) {
    const USERS: u64 = 1_000;
    let config =
        "providers.api.limits = [{ rate = '1/hour', per = ['tenant', 'user'] }, '9999/hour']";
    let service = backend.start(config).await;
    let caller = service.caller().await;
    let mut stream = Stream::open(&caller).await;
    let mut grants_to = async |name| {
        let call = |user: u64| tagged(user, tenant(name).label("user", &user.to_string()));
        stream.send((0..USERS).map(call));
        let mut grants = 0;
        for user in 0..USERS {
            grants += u64::from(stream.answer(user).await.unwrap().granted());
        }
        grants
    };
    for name in ["acme", "other", "third"] {
        assert_eq!(grants_to(name).await, USERS);
    }
    service.instance().reset_for("api", ACME).await.unwrap();
    assert_eq!(caller.used("api").await[1], 3 * USERS);
    assert_eq!(grants_to("acme").await, USERS);
    assert_eq!(grants_to("other").await, 0);
}

async fn labels_that_pick_nothing_are_refused_and_change_nothing(backend: Backend) {
    let service = backend.start(TENANTS).await;
    let caller = service.caller().await;
    caller.granted(tenant("acme")).await;
    service.instance().pause_for("api", ACME, 0).await.unwrap();
    for (labels, words) in [
        (&[("tenat", "acme")][..], "no label \"tenat\""),
        (&[("tenant", "")], "is empty"),
        (&[("tenant", "acme"), ("user", "ann")], "no label \"user\""),
    ] {
        let server = service.instance();
        assert_fails(
            server.pause_for("api", labels, 0).await,
            InvalidArgument,
            words,
        );
        assert_fails(
            server.resume_for("api", labels).await,
            InvalidArgument,
            words,
        );
        assert_fails(
            server.reset_for("api", labels).await,
            InvalidArgument,
            words,
        );
    }
    // A customer who has made no call is no mistake.
    let idle = &[("tenant", "idle")];
    service.instance().reset_for("api", idle).await.unwrap();
    service.instance().resume_for("api", idle).await.unwrap();

    let status = caller.status("api").await;
    assert_eq!((status.paused, status.paused_scopes), (false, 1));
    assert_eq!(caller.limit("api", ACME).await.used(), 1);
}
