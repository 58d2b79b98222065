//! One name for several providers.

use super::Backend;
use crate::support::{Ask, SHIPPED, call, done, responded, served};

on_every_backend!(
    a_pool_overflows_to_its_next_member_and_keeps_each_user_polite,
    a_full_pool_gives_its_shortest_wait,
    a_member_that_the_cost_can_never_fit_is_passed_over,
    a_pool_s_waiter_takes_the_first_member_to_have_room,
    a_spread_pool_fills_its_members_evenly,
    a_rule_makes_a_pool_pass_over_a_member_that_fails,
);

const UNEVEN: &str = "
    providers.small.limits = ['10 tokens/day']
    providers.large.limits = ['100 tokens/hour']
    pools.any.providers = ['small', 'large']";

async fn a_pool_overflows_to_its_next_member_and_keeps_each_user_polite(backend: Backend) {
    let service = backend.start(SHIPPED).await;
    let from = |user| call("image").label("ip", &format!("192.0.2.{user}"));
    let mut chosen = Vec::new();
    for user in 0..5 {
        let caller = service.caller().await;
        for _ in 0..3 {
            chosen.push(caller.granted(from(user)).await.provider);
        }
        let denial = caller.denied(from(user)).await;
        assert_eq!(denial.provider, "image");
        assert_eq!(denial.limit, "3/min per ip");
    }
    assert_eq!(chosen[..5], ["providerA"; 5]);
    assert_eq!(chosen[5..], ["providerB"; 10]);

    let caller = service.caller().await;
    assert_eq!(caller.denied(from(5)).await.provider, "providerA");
    assert_eq!(caller.status("image").await.limits[0].counters, 5);
}

async fn a_full_pool_gives_its_shortest_wait(backend: Backend) {
    let service = backend.start(UNEVEN).await;
    let caller = service.caller().await;
    assert_eq!(caller.burst(call("any").cost("tokens", 10), 20).await, 11);
    let denial = caller.denied(call("any").cost("tokens", 1)).await;
    assert_eq!(denial.provider, "large");
    assert!(denial.retry_after_ms <= 3_601_000);
}

async fn a_member_that_the_cost_can_never_fit_is_passed_over(backend: Backend) {
    let service = backend.start(UNEVEN).await;
    let caller = service.caller().await;
    let grant = caller.granted(call("any").cost("tokens", 11)).await;
    assert_eq!(grant.provider, "large");
    assert_eq!(caller.used("small").await, [0]);
}

async fn a_pool_s_waiter_takes_the_first_member_to_have_room(backend: Backend) {
    let config = "
        providers.a.limits = [{ in_flight = 1, lease = '1h' }]
        providers.b.limits = [{ in_flight = 1, lease = '1h' }]
        pools.any.providers = ['a', 'b']";
    let service = backend.start(config).await;
    let caller = service.caller().await;
    caller.granted(call("a")).await;
    let second = caller.granted(call("any")).await;
    let waiter = caller.enqueue(call("any").patient()).await;
    service.caller().await.report(done(&second)).await;
    assert_eq!(served(waiter).await.provider, "b");
}

async fn a_spread_pool_fills_its_members_evenly(backend: Backend) {
    let config = "
        providers.a.limits = ['10/hour']
        providers.b.limits = ['30/hour']
        pools.any = { providers = ['a', 'b'], strategy = 'spread' }";
    let service = backend.start(config).await;
    let caller = service.caller().await;
    assert_eq!(caller.burst(call("any"), 20).await, 20);
    assert_eq!(
        [caller.used("a").await, caller.used("b").await],
        [[5], [15]]
    );
    assert_eq!(caller.burst(call("any"), 30).await, 20);
}

async fn a_rule_makes_a_pool_pass_over_a_member_that_fails(backend: Backend) {
    let config = "
        providers.a = { limits = ['99/hour'], responses = [{ status = '5xx', pause = '5min' }] }
        providers.b.limits = ['5/hour']
        providers.c.limits = ['99/hour']
        pools.any.providers = ['a', 'b', 'c']";
    let service = backend.start(config).await;
    let caller = service.caller().await;
    let mut chosen = String::new();
    for _ in 0..10 {
        let grant = caller.granted(call("any")).await;
        let status = if grant.provider == "a" { 503 } else { 200 };
        caller.report(responded(&grant, status, &[])).await;
        chosen += &grant.provider;
    }
    assert_eq!(chosen, "abbbbbcccc");
}
