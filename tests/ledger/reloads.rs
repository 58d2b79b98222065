//! A reload runs in slices, with calls, resets and crashes between them.

use fastrand::Rng;

use crate::rig::*;

const PER_USER: &str = "{ rate = '1M/day', per = ['user'] }";

fn used_by(rig: &mut Rig, user: usize) -> Vec<u64> {
    let status = rig
        .status("api", &call().user(&user.to_string()).labels)
        .remove(0);
    status.limits.iter().map(|limit| limit.used).collect()
}

#[test]
fn new_limits_count_every_grant_once_whatever_happens_between_slices() {
    let added =
        "{ rate = '1M/2day', per = ['user'] }, '1M/3day', { rate = '1M/month', kind = 'calendar' }";
    for seed in 0..200 {
        let (mut random, mut grants) = (Rng::with_seed(seed), [0; 12]);
        let mut rig = Rig::new(&api(&format!("'1M/s', {PER_USER}")));
        let mut grant = |rig: &mut Rig, grants: &mut [u64], users| {
            let user = random.usize(0..users);
            rig.at(rig.ms() + random.u64(1..100))
                .granted(call().user(&user.to_string()));
            grants[user] += 1;
            random.u16(0..300)
        };
        (0..40).for_each(|_| _ = grant(&mut rig, &mut grants, 8));
        let mut reload = rig
            .at(9_000)
            .begin_reload(&api(&format!("{PER_USER}, {added}")));
        while !rig.with(|ledger, now| ledger.reload(&mut reload, TINY, now)) {
            match grant(&mut rig, &mut grants, 12) {
                0 => {
                    rig.crash();
                    break;
                }
                1 => {
                    rig.control("api", Control::Reset);
                    grants = [0; 12];
                }
                2..6 => _ = rig.compact(),
                6..30 => rig.sweep(),
                _ => {}
            }
        }
        let total = grants.iter().sum();
        for _ in 0..2 {
            for (user, own) in grants.into_iter().enumerate() {
                assert_eq!(
                    used_by(&mut rig, user),
                    [own, own, total, total],
                    "seed {seed}"
                );
            }
            rig.crash();
        }
    }
}

#[test]
fn a_long_history_is_merged_into_few_charges_that_never_end_early() {
    let mut rig = Rig::new(&api("'1B/30d'"));
    for n in 0..100_000 {
        rig.at(n * 10).granted(call());
    }
    let before = rig.journal.concat().len();
    rig.at(1_000_000).reload(&api("'1B/30d', '1M/hour'"));
    assert!(rig.journal.concat().len() - before < 500_000);
    for expired in [0, 1_000, 50_000, 99_000] {
        let (used, exact) = (
            rig.at(3_599_999 + expired * 10).used("api")[1],
            100_000 - expired,
        );
        assert!(
            (exact..=exact + exact / 250).contains(&used),
            "{used} for {exact}"
        );
    }
}

#[test]
fn a_pool_has_only_providers_as_members_at_every_moment() {
    let mut rig = Rig::new(
        "providers.a.limits = ['1/day']
         pools.z = { providers = ['a'], limits = [] }",
    );
    rig.granted(to("z"));
    let mut reload = rig.begin_reload(
        "providers.b.limits = ['1/day']
         pools.a = { providers = ['b'], limits = [] }
         pools.z = { providers = ['b'], limits = [] }",
    );
    let mut providers = Vec::new();
    while !rig.with(|ledger, now| ledger.reload(&mut reload, TINY, now)) {
        if let Outcome::Decided(Decision::Granted(grant)) = rig.try_ask(to("z")).unwrap() {
            providers.push(grant.provider);
        }
    }
    assert_eq!(providers, ["b"]);
}

#[test]
fn waiters_keep_their_order_when_a_new_pool_links_their_providers() {
    let providers = "providers.a = { margin = '0s', limits = ['1/10s'] }
                     providers.b = { margin = '0s', limits = ['1/10s'] }";
    let mut rig = Rig::new(&format!("{providers}\nproviders.gone.limits = ['1/10s']"));
    let early = ["a", "b", "gone"].map(|name| {
        rig.granted(to(name));
        rig.waiting(to(name).wait_s(99))
    });
    rig.reload(&format!("{providers}\npools.both.providers = ['a', 'b']"));
    let late = rig.waiting(to("both").wait_s(99));
    rig.at(99_000);
    let served = [early[0], early[1], late].map(|ticket| rig.served_at(ticket));
    assert_eq!(served, [10_000, 10_000, 20_000].map(Some));
    assert!(matches!(
        rig.answers[&early[2]],
        (0, Err(CallError::Unknown { .. }))
    ));
}

#[test]
fn a_near_name_is_found_among_thousands_whichever_end_is_mistyped() {
    let others = (0..3_000).map(|n| format!("providers.api-{n}.limits = []\n"));
    let mut rig = Rig::new(&(others.collect::<String>() + "providers.anthropic.limits = []"));
    for name in ["nthropic", "Anthropik", "antropic"] {
        let error = rig.try_ask(to(name)).unwrap_err().to_string();
        assert!(
            error.ends_with("the nearest name is \"anthropic\""),
            "{error}"
        );
    }
}
