//! A long queue is served in slices. That changes no answer, and holds up no other provider.

use fastrand::Rng;

use crate::rig::*;

const CROWD: usize = 3_000;

fn crowded() -> Rig {
    let config =
        api("{ rate = '9000/hour', unit = 'tokens' }, { rate = '9/hour', per = ['user'] }");
    let mut rig = Rig::new(&format!("{config}\nproviders.other.limits = ['1M/s']"));
    rig.granted(tokens(9_000).user("first"));
    (0..CROWD).for_each(|n| _ = rig.waiting(tokens(1).user(&n.to_string()).wait_s(4_000)));
    rig
}

#[test]
fn no_event_answers_a_whole_crowd_at_once() {
    let events: [fn(&mut Ledger, Now); 4] = [
        |ledger, now| run_command(ledger, call(), Control::Reset, now),
        |ledger, now| run_command(ledger, call(), Control::Pause(Some(2 * HOUR)), now),
        |ledger, now| ledger.dismiss_waiters(&quota_arbiter::arbiter::SHUTTING_DOWN, now),
        |ledger, now| {
            let mut reload = Reload::new(policy("providers.other.limits = ['1M/s']"));
            assert!(ledger.reload(&mut reload, Budget::SLICE, now));
        },
    ];
    for event in events {
        let Rig {
            mut ledger, now, ..
        } = crowded();
        event(&mut ledger, now);
        let mut answered = vec![ledger.take_answers().len()];
        while ledger.next_wake().is_some() {
            let outcome = ledger.acquire(to("other"), now);
            assert!(matches!(
                outcome,
                Ok(Outcome::Decided(Decision::Granted(_)))
            ));
            ledger.advance(Budget::SLICE, now);
            answered.push(ledger.take_answers().len());
        }
        assert_eq!(answered.iter().sum::<usize>(), CROWD);
        assert!(answered.iter().all(|count| *count <= 1_024), "{answered:?}");
    }
}

#[test]
fn a_call_that_comes_while_the_queue_is_behind_takes_no_waiters_room() {
    let mut rig = crowded();
    run_command(&mut rig.ledger, call(), Control::Reset, rig.now);
    let late = rig.waiting(tokens(9_000 - CROWD as u64 + 1).user("late"));
    assert!(matches!(rig.answers[&late], (0, Ok(Decision::Denied(_)))));
    assert_eq!(rig.used("api")[0], CROWD as u64);
}

/// Each of a series of calls: whether it was granted, with the queue served now and then or always.
fn grants(seed: u64, is_kept_up: bool) -> Vec<bool> {
    let mut random = Rng::with_seed(seed);
    let mut rig = Rig::new(&api(
        "{ rate = '90/10s', unit = 'tokens' }, { rate = '9/10s', per = ['user'] }",
    ));
    let mut outcomes = Vec::new();
    for round in 0..6 {
        rig.at(round * 10_000 + 9_999);
        rig.now.at = START + Duration::from_secs(round * 10 + 10);
        for _ in 0..50 {
            let call = tokens(random.u64(1..5)).user(&random.u8(0..9).to_string());
            let call = call.wait_s(random.u64(0..2) * 25);
            if is_kept_up {
                rig.commit();
            }
            outcomes.push(rig.ledger.acquire(call, rig.now).unwrap());
        }
        rig.commit();
    }
    rig.at(999_000);
    let is_granted = |outcome| match outcome {
        Outcome::Decided(decision) => matches!(decision, Decision::Granted(_)),
        Outcome::Waiting(ticket) => rig.served_at(ticket).is_some(),
    };
    outcomes.into_iter().map(is_granted).collect()
}

#[test]
fn the_same_calls_are_granted_whether_or_not_the_queue_is_behind() {
    for seed in 0..30 {
        assert_eq!(grants(seed, false), grants(seed, true), "seed {seed}");
    }
}
