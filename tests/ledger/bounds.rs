//! Caps refuse new state and evict none, and no amount overflows.

use crate::rig::*;

const CAPS: Caps = Caps {
    waiters: 2,
    counters: 2,
    log_entries: 3,
    request_ids: 2,
    pause_scopes: 2,
};

#[track_caller]
fn assert_at_cap(outcome: Result<Outcome, CallError>) {
    assert!(
        matches!(outcome, Err(CallError::AtCap { .. })),
        "{outcome:?}"
    );
}

#[test]
fn counters_are_refused_at_the_cap_and_dropped_when_idle() {
    let mut rig = Rig::capped(&api("{ rate = '1/min', per = ['user'] }"), CAPS);
    let grant = rig.granted(call().user("a"));
    rig.granted(call().user("b"));
    assert_at_cap(rig.try_ask(call().user("c")));
    rig.denied(call().user("a"));
    rig.report(done(&grant));
    rig.at(60_000).sweep();
    rig.granted(call().user("c"));
}

#[test]
fn stated_amounts_count_against_the_cap_on_counters() {
    let limit = "{ rate = '?/s', per = ['user'], limit_header = 'limit' }";
    let mut rig = Rig::capped(&api(limit), CAPS);
    for user in ["a", "b"] {
        let grant = rig.granted(call().user(user));
        rig.report(responded(&grant, 200, &[("limit", "5")]));
    }
    rig.at(60_000).sweep();
    assert_at_cap(rig.try_ask(call().user("c")));
    rig.granted(call().user("a"));
}

#[test]
fn waiters_request_ids_and_log_entries_have_caps_for_each_provider() {
    let config = format!("{}\nproviders.other.limits = ['9/min']", api("'2/min'"));
    let mut rig = Rig::capped(&config, CAPS);
    rig.burst(call(), 2);
    rig.waiting(call().wait_s(99));
    rig.waiting(call().wait_s(99));
    assert_at_cap(rig.try_ask(call().wait_s(99)));
    rig.granted(to("other").id("1"));
    rig.granted(to("other").id("2"));
    assert_at_cap(rig.try_ask(to("other").id("3")));
    rig.granted(to("other"));
    assert_at_cap(rig.try_ask(to("other")));
    assert_eq!(rig.used("other"), [3]);
}

#[test]
fn a_throttle_past_the_cap_on_scopes_pauses_them_all() {
    let config = "providers.api = { pause_per = ['user'], limits = ['99/s'] }";
    let mut rig = Rig::capped(config, CAPS);
    for user in ["a", "b", "c"] {
        let grant = rig.granted(call().user(user));
        rig.report(responded(&grant, 429, &[]));
    }
    assert_eq!(rig.denied(call().user("d")).reason, Reason::Paused);
}

#[test]
fn the_largest_amounts_saturate_in_every_kind() {
    for kind in ["sliding", "bucket", "calendar"] {
        let limit =
            format!("{{ rate = '1000000000000000/day', unit = 'tokens', kind = '{kind}' }}");
        let mut rig = Rig::new(&api(&limit));
        assert!(rig.try_ask(tokens(u64::MAX)).is_err());
        for grant in [(); 3].map(|()| rig.granted(tokens(1))) {
            rig.report(spent(&grant, u64::MAX));
        }
        let forever = Call {
            max_wait: Duration::MAX,
            ..tokens(1)
        };
        rig.compact().crash().waiting(forever);
        assert_eq!(rig.used("api"), [u64::MAX], "{kind}");
    }
}

#[test]
fn a_cap_is_announced_well_before_it_refuses_and_once_a_minute() {
    let caps = Caps {
        counters: 10,
        ..Caps::default()
    };
    let mut rig = Rig::capped(&api("{ name = 'ip', rate = '5/h', per = ['user'] }"), caps);
    let mut ask = |ms, users: std::ops::Range<u32>| {
        users.for_each(|n| drop(rig.at(ms).try_ask(call().user(&n.to_string()))));
        std::mem::take(&mut rig.warnings).join("\n")
    };
    let warning = |state, refusal| {
        format!(
            "limit \"ip\" of \"api\" is {state} its cap of 10 label combinations for \
             one limit (--max-counters); calls that need one more {refusal}"
        )
    };
    assert_eq!(ask(0, 0..7), "");
    assert_eq!(ask(0, 7..10), warning("near", "will be refused there"));
    assert_eq!(ask(0, 10..20), warning("at", "are refused"));
    assert_eq!(ask(59_999, 10..20), "");
    assert_eq!(ask(60_000, 10..20), warning("at", "are refused"));
}

#[test]
fn a_replay_sweeps_again_when_an_entry_comes_during_its_sweep() {
    let config = api("{ rate = '1/s', per = ['user'] }");
    let mut rig = Rig::new(&config);
    for user in 0..3000 {
        rig.granted(call().user(&user.to_string()));
    }
    let (mut replay, fed) = (Replay::default(), rig.journal.len());
    (rig.journal.iter()).for_each(|entry| replay.feed(entry).unwrap());
    assert!(!replay.sweep());
    rig.at(2000).granted(call().user("late"));
    (rig.journal[fed..].iter()).for_each(|entry| replay.feed(entry).unwrap());
    while !replay.sweep() {}

    let state = replay.finish().unwrap();
    rig.ledger = Ledger::open(state, policy(&config), Caps::default(), rig.now);
    rig.commit();
    assert_eq!(
        rig.status("api", &Labels::default())[0].limits[0].counters,
        1
    );
}
