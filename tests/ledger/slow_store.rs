//! A grant counts from its answer, so the store's delay never comes out of the margin.

use crate::rig::*;

/// Grants the call now, and has the journal take until `ms` to store it.
fn grant_slowly(rig: &mut Rig, call: Call, ms: u64) {
    let outcome = rig.ledger.acquire(call, rig.now);
    assert!(matches!(
        outcome,
        Ok(Outcome::Decided(Decision::Granted(_)))
    ));
    let entries = rig.take_entries();
    rig.now.at = START + Duration::from_millis(ms);
    rig.store(entries);
}

#[test]
fn each_kind_has_room_again_exactly_one_delay_later() {
    for limit in [
        "'1/s'",
        "{ rate = '1/s', kind = 'bucket' }",
        "{ in_flight = 1, lease = '1s' }",
    ] {
        let mut rig = Rig::new(&api(limit));
        grant_slowly(&mut rig, call(), 400);
        assert_eq!(rig.denied_ms(call()), 1_000, "{limit}");
        assert_eq!(rig.crash().denied_ms(call()), 1_000, "{limit}");
        rig.compact().crash().at(1_399).denied(call());
        rig.at(1_400).granted(call());
    }
}

#[test]
fn a_grant_that_is_answered_in_the_next_period_counts_there() {
    let mut rig = Rig::new(&api("{ rate = '2/min', kind = 'calendar' }"));
    grant_slowly(rig.at(59_900), call(), 60_300);
    assert_eq!(rig.burst(call(), 9), 1);
}

#[test]
fn a_delay_causes_no_commit_of_its_own_until_the_next_sweep() {
    let mut rig = Rig::new(&api("'9/s'"));
    grant_slowly(&mut rig, call(), 20);
    assert!(!rig.ledger.is_commit_due());
    rig.ledger
        .sweep(&mut Sweep::default(), Budget::SLICE, rig.now);
    assert!(rig.ledger.is_commit_due());
}

#[test]
fn a_grant_is_late_once_its_own_margin_has_passed_since_the_decision() {
    let late_by = |ms| {
        let mut rig = Rig::new(
            "providers.tight = { margin = '50ms', limits = ['9/min'] }
             providers.loose = { margin = '1s', limits = ['9/min'] }
             providers.none = { margin = '0s', limits = ['9/min'] }",
        );
        for provider in ["tight", "loose"] {
            rig.ledger.acquire(to(provider), rig.now).unwrap();
        }
        grant_slowly(&mut rig, to("none"), ms);
        let accounts = rig.status("", &Labels::new());
        Vec::from_iter(accounts.iter().map(|account| account.tally.late_grants))
    };
    assert_eq!(late_by(50), [0, 0, 0]);
    assert_eq!(late_by(51), [0, 0, 1]);
    assert_eq!(late_by(1001), [1, 0, 1]);
}
