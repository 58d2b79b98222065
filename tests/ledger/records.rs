//! Whatever a store or a caller hands back is read or refused, and never a panic.

use crate::rig::*;

const CONFIG: &str = "
[providers.api]
pause_per = ['user']
adapt = true
responses = [{ status = 402, out_of_credit = true }]
limits = [
  { rate = '50/min', remaining_header = 'left', reset_header = 'reset' },
  { rate = '900/min', unit = 'tokens', per = ['user'], refund = true },
  { rate = '900/hour', unit = 'tokens', kind = 'bucket', refund = true, limit_header = 'limit' },
  { rate = '9M/month', kind = 'calendar', starts = '2026-01-03', pace = true },
  { rate = '90/day', kind = 'calendar', timezone = 'Asia/Tokyo' },
  { in_flight = 9 },
  { name = 'own', rate = '9/min', kind = 'bucket', per = ['user'], overrides = [{ match = { user = 'a' }, rate = '20/min' }] },
]";

/// Every kind of record, before and after a snapshot.
fn busy_rig() -> (Rig, Grant) {
    let mut rig = Rig::new(CONFIG);
    for round in 0..2 {
        rig.compact();
        let ask = |user| tokens(40).user(user).id(&format!("{user}{round}"));
        let grants = ["a", "b", "c", "d"].map(|user| rig.at(rig.ms() + 700).granted(ask(user)));
        rig.report(spent(&grants[0], 10 + 60 * round));
        rig.report(running(&grants[1]));
        rig.report(responded(
            &grants[2],
            429,
            &[("left", "20"), ("reset", "30"), ("limit", "800")],
        ));
        rig.control("api", Control::Pause(Some(Duration::from_nanos(1))));
        rig.command(call().user("b"), set_limit("own", 5, Some(MINUTE)))
            .unwrap();
        for control in [
            Control::Resume,
            Control::Reset,
            Control::Pause(Some(SECOND)),
        ] {
            rig.command(call().user("c"), control).unwrap();
        }
    }
    let labels = call().user("z").labels;
    rig.report(Report {
        labels,
        provider: "api".into(),
        response: Response::new(402, [].into(), Duration::ZERO),
        ..Report::default()
    });
    rig.reload(&CONFIG.replace("50/min", "60/2min"));
    let grant = rig.at(9_000).granted(tokens(5).user("e"));
    (rig, grant)
}

fn damage(bytes: &mut Vec<u8>, random: &mut fastrand::Rng) {
    let at = random.usize(0..bytes.len());
    match random.u8(0..4) {
        0 => bytes[at] = random.u8(..),
        1 => bytes[at] = 0,
        2 => bytes.truncate(at + 1),
        // The largest number in place of another.
        _ => drop(bytes.splice(at..=at, [0xff; 9].into_iter().chain([1]))),
    }
}

#[test]
fn a_damaged_journal_is_refused_or_gives_a_ledger_that_works() {
    let (sound, grant) = busy_rig();
    let mut opened = 0;
    for seed in 0..3_000 {
        let (mut random, mut journal) = (fastrand::Rng::with_seed(seed), sound.journal.clone());
        for _ in 0..random.u8(1..3) {
            damage(
                &mut journal[random.usize(0..sound.journal.len())],
                &mut random,
            );
        }
        let Ok(replayed) = replay(&journal) else {
            continue;
        };
        opened += 1;
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
            let (now, caps) = (sound.now, Caps::default());
            let mut ledger = Ledger::open(replayed, policy(CONFIG), caps, now);
            // The damage may have made an amount too small for it.
            let asked = ledger.acquire(tokens(40).user("a").wait_s(9), now);
            assert!(matches!(asked, Ok(_) | Err(CallError::NeverFits { .. })));
            ledger.report(&spent(&grant, 1), now).unwrap();
            let labels = Labels::new();
            assert!(ledger.read_status(&mut StatusRead::new("", &labels), Budget::UNLIMITED, now));
            ledger.sweep(&mut Sweep::default(), Budget::UNLIMITED, now);
            let mut snapshot = ledger.begin_snapshot(now);
            assert!(ledger.continue_snapshot(&mut snapshot, Budget::UNLIMITED, now));
        }));
        assert!(outcome.is_ok(), "seed {seed}");
    }
    assert!((300..2_700).contains(&opened), "{opened}");
}

#[test]
fn a_journal_cut_short_opens_only_once_its_snapshot_is_whole() {
    let journal = busy_rig().0.journal;
    let opens: Vec<_> = (1..=journal.len())
        .map(|kept| replay(&journal[..kept]).is_ok())
        .collect();
    assert!(
        !opens[0] && opens[opens.len() - 1] && opens.is_sorted(),
        "{opens:?}"
    );
}

#[test]
fn a_damaged_grant_id_settles_nothing() {
    let (mut rig, grant) = busy_rig();
    for at in 0..grant.id.len() {
        let (mut changed, mut short) = (unused(&grant), unused(&grant));
        let other = if grant.id[at..].starts_with('A') {
            "B"
        } else {
            "A"
        };
        changed.grant_id.replace_range(at..=at, other);
        short.grant_id.truncate(at);
        for report in [changed, short] {
            assert!(rig.with(|ledger, now| ledger.report(&report, now)).is_err());
        }
    }
}
