//! Pools that spread, and members that fail.

use fastrand::Rng;

use crate::rig::*;

const MEMBERS: [&str; 3] = ["a", "b", "c"];

fn pool(strategy: &str, amounts: [u64; 3]) -> String {
    let members = MEMBERS.iter().zip(amounts).map(|(name, amount)| {
        format!(
            "[providers.{name}]
             margin = '0s'
             responses = [{{ status = '5xx', pause = '10s' }}]
             limits = [{{ rate = '{amount}/10s', unit = 'tokens' }}]\n"
        )
    });
    format!(
        "pools.all = {{ providers = {MEMBERS:?}, strategy = '{strategy}' }}\n{}",
        members.collect::<String>()
    )
}

#[test]
fn spread_takes_the_member_with_the_largest_share_left() {
    for seed in 0..30 {
        let mut random = Rng::with_seed(seed);
        let amounts = MEMBERS.map(|_| random.u64(10..200));
        let (mut rig, mut logs) = (
            Rig::new(&pool("spread", amounts)),
            [const { Vec::new() }; 3],
        );
        for _ in 0..300 {
            let (now, cost) = (rig.ms() + random.u64(0..300), random.u64(1..10));
            let used = logs.each_mut().map(|log: &mut Vec<(u64, u64)>| {
                log.retain(|(at, _)| at + 10_000 > now);
                log.iter().map(|(_, cost)| cost).sum::<u64>()
            });
            let share_used = |member: usize| used[member] as f64 / amounts[member] as f64;
            let with_room = (0..3).filter(|member| used[*member] + cost <= amounts[*member]);
            let least = with_room.map(share_used).reduce(f64::min);
            let chosen = match rig.at(now).try_ask(to("all").tokens(cost)).unwrap() {
                Outcome::Decided(Decision::Granted(grant)) => {
                    MEMBERS.iter().position(|it| *it == grant.provider)
                }
                _ => None,
            };
            assert_eq!(chosen.map(share_used), least, "seed {seed}");
            chosen.inspect(|member| logs[*member].push((now, cost)));
            if random.u8(0..50) == 0 {
                rig.crash();
            }
        }
    }
}

#[test]
fn the_others_take_over_from_a_member_that_fails_until_its_pause_ends() {
    for strategy in ["ordered", "spread"] {
        let mut rig = Rig::new(&pool(strategy, [999; 3]));
        let mut failed_at = Vec::new();
        for step in 0..100 {
            let grant = rig.at(step * 125).granted(to("all").tokens(1));
            if grant.provider == "a" {
                failed_at.push(rig.ms());
                rig.report(responded(&grant, 503, &[]));
            }
        }
        assert_eq!(failed_at, [0, 10_000], "{strategy}");
    }
}
