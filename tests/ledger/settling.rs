//! Reports: costs, leases, request ids and back-off.

use crate::rig::*;

const REFUNDING: &str = "{ rate = '1000/min', unit = 'tokens', refund = true }";

#[test]
fn excess_is_charged_at_the_report_even_into_debt() {
    let mut rig = Rig::new(&api("{ rate = '1000/min', unit = 'tokens' }"));
    let grant = rig.granted(tokens(100));
    rig.at(30_000).report(spent(&grant, 1_500));
    assert_eq!(rig.used("api"), [1_500]);
    assert_eq!(rig.denied_ms(tokens(1)), 60_000);
}

#[test]
fn only_a_refunding_limit_gives_back_but_an_unused_grant_returns_everywhere() {
    let limits = format!("{REFUNDING}, {{ rate = '1000/hour', unit = 'tokens' }}, '9/min'");
    let mut rig = Rig::new(&api(&limits));
    let [sent, unsent] = [(); 2].map(|()| rig.granted(tokens(400)));
    rig.report(spent(&sent, 100));
    assert_eq!(rig.used("api"), [500, 800, 2]);
    rig.report(unused(&unsent));
    assert_eq!(rig.used("api"), [100, 400, 1]);
}

#[test]
fn a_refund_never_reaches_a_later_window() {
    for kind in ["sliding", "calendar"] {
        let limit =
            format!("{{ rate = '1000/min', unit = 'tokens', refund = true, kind = '{kind}' }}");
        let mut rig = Rig::new(&api(&limit));
        let old = rig.granted(tokens(1000));
        rig.at(60_000).granted(tokens(1000));
        rig.report(spent(&old, 0));
        assert_eq!(rig.used("api"), [1000], "{kind}");
    }
}

#[test]
fn a_grant_is_settled_once_and_within_ten_minutes() {
    let mut rig = Rig::new(&api(
        "{ rate = '1000/hour', unit = 'tokens', refund = true }",
    ));
    let [early, late] = [(); 2].map(|()| rig.granted(tokens(400)));
    rig.at(600_000).report(spent(&early, 300));
    rig.compact().crash().report(spent(&early, 0));
    rig.at(600_001).report(spent(&late, 0));
    assert_eq!(rig.used("api"), [700]);
}

#[test]
fn a_renewed_lease_holds_its_slot_and_can_be_settled_at_any_age() {
    let mut rig = Rig::new(&api("{ in_flight = 1, lease = '5min' }"));
    let grant = rig.granted(call());
    for minute in [4, 8, 12] {
        assert_eq!(
            rig.at(minute * 60_000).report(running(&grant)).lease,
            5 * MINUTE
        );
        rig.crash().denied(call());
    }
    rig.report(done(&grant));
    rig.granted(call());
}

#[test]
fn a_request_id_holds_for_five_seconds_and_until_its_report() {
    let mut rig = Rig::new(&api("'9/min'"));
    let first = rig.granted(call().id("x"));
    assert_eq!(
        rig.at(4_999).compact().crash().granted(call().id("x")),
        first
    );
    assert!(rig.try_ask(tokens(5).id("x")).is_err());
    let second = rig.at(5_000).granted(call().id("x"));
    rig.report(done(&second));
    rig.granted(call().id("x"));
    assert_eq!(rig.used("api"), [3]);
}

#[test]
fn the_back_off_doubles_to_a_minute_and_a_later_success_resets_it() {
    let mut rig = Rig::new(&api("'99/s'"));
    for (status, seconds) in [1, 2, 4, 8, 16, 32, 60, 60]
        .map(|s| (429, s))
        .into_iter()
        .chain([(200, 0), (429, 1)])
    {
        let grant = rig.granted(call());
        assert_eq!(
            rig.report(responded(&grant, status, &[])).paused,
            seconds * SECOND
        );
        rig.at(rig.ms() + u64::from(seconds) * 1000);
    }
}

#[test]
fn feedback_never_loosens() {
    let mut rig = Rig::new(&api("{ rate = '10/min', remaining_header = 'left' }"));
    let grants = [(); 3].map(|()| rig.granted(call()));
    rig.report(responded(
        &grants[2],
        429,
        &[("retry-after", "20"), ("left", "2")],
    ));
    rig.report(responded(
        &grants[1],
        429,
        &[("retry-after", "1"), ("left", "3")],
    ));
    rig.report(responded(&grants[0], 200, &[("left", "9")]));
    assert_eq!((rig.denied_ms(call()), rig.used("api")), (20_000, vec![8]));
}

#[test]
fn grants_that_the_journal_failed_to_take_drain_nothing() {
    let mut rig = Rig::new(&api(&format!("'2/min', {REFUNDING}, {{ in_flight = 2 }}")));
    rig.granted(tokens(100));
    rig.at(1).granted(tokens(500).id("x"));
    let failed = rig.entries.clone();
    rig.with(|ledger, now| ledger.revoke(&failed, now));
    assert_eq!(rig.used("api"), [1, 100, 1]);
    rig.crash().granted(tokens(900).id("x"));
}
