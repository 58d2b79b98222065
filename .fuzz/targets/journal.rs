#![no_main]

use quota_arbiter::config::parse;
use quota_arbiter::ledger::{Budget, Call, Caps, Labels, Ledger, Replay, StatusRead, Sweep};

libfuzzer_sys::fuzz_target!(|entry: &[u8]| {
    let mut replay = Replay::default();
    let Ok(Some(replayed)) = replay.feed(entry).and_then(|()| replay.finish()) else {
        return;
    };
    let (policy, now) = (parse(None, &["api=50/min".into()]), replayed.written_at());
    let mut ledger = Ledger::open(Some(replayed), policy.unwrap().into(), Caps::default(), now);
    let provider = "api".into();
    let call = Call {
        provider,
        ..Call::default()
    };
    ledger.acquire(call, now).unwrap();
    let labels = Labels::new();
    assert!(ledger.read_status(&mut StatusRead::new("", &labels), Budget::UNLIMITED, now));
    ledger.sweep(&mut Sweep::default(), Budget::UNLIMITED, now);
    let mut snapshot = ledger.begin_snapshot(now);
    assert!(ledger.continue_snapshot(&mut snapshot, Budget::UNLIMITED, now));
});
