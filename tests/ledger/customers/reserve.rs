//! Chat beside batch work.

use fastrand::Rng;

use crate::rig::*;

/// How many of 18 chat calls a minute are denied, and how many batch calls go, in ten minutes.
fn beside_a_backlog(limit: &str, chat_wait_s: u64, seed: u64) -> (usize, usize) {
    let (mut rig, mut random) = (Rig::new(&api(limit)), Rng::with_seed(seed));
    (0..1_500).for_each(|_| drop(rig.try_ask(call().wait_s(9_999))));
    let mut denied = 0;
    for step in 0..180 {
        rig.at(step * 3_333 + random.u64(0..3_333));
        let outcome = rig
            .try_ask(call().priority(10).wait_s(chat_wait_s))
            .unwrap();
        denied += usize::from(matches!(outcome, Outcome::Decided(Decision::Denied(_))));
    }
    let answers = rig.at(602_000).answers.values();
    let (granted, late): (Vec<_>, Vec<_>) =
        answers.partition(|(_, it)| matches!(it, Ok(Decision::Granted(_))));
    (denied + late.len(), granted.len())
}

#[test]
fn priority_calls_within_the_reserve_are_never_denied() {
    for kind in ["sliding", "bucket", "calendar"] {
        for seed in 0..5 {
            let limit = format!("{{ rate = '100/min', kind = '{kind}', reserve = '20%' }}");
            let (denied, batch) = beside_a_backlog(&limit, 0, seed);
            assert!(denied == 0 && batch >= 600, "{kind}: {denied}, {batch}");
        }
    }
    assert!(beside_a_backlog("'100/min'", 0, 0).0 > 90);
}

#[test]
fn with_pace_a_priority_call_waits_for_one_gap() {
    assert_eq!(
        beside_a_backlog("{ rate = '100/min', pace = true }", 2, 0).0,
        0
    );
}

#[test]
fn a_cost_that_fits_only_with_the_reserve_needs_priority() {
    let mut rig = Rig::new(&api(
        "{ rate = '100/min', unit = 'tokens', reserve = '20%' }",
    ));
    let error = rig.try_ask(tokens(81)).unwrap_err();
    assert!(error.to_string().contains("reserve"), "{error}");
    rig.granted(tokens(100).priority(1));
}
