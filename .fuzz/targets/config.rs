#![no_main]

use quota_arbiter::config::{Source, describe, parse};
use quota_arbiter::ledger::time::Now;
use quota_arbiter::ledger::{Budget, Caps, Labels, Ledger, StatusRead};

libfuzzer_sys::fuzz_target!(|text: &str| {
    match parse(Some(Source { name: "fuzz", text }), &[]) {
        Ok(policy) => {
            assert!(!describe(&policy).is_empty());
            let (labels, now) = (Labels::new(), Now::default());
            let mut ledger = Ledger::open(None, policy.into(), Caps::default(), now);
            assert!(ledger.read_status(&mut StatusRead::new("", &labels), Budget::UNLIMITED, now));
        }
        Err(error) => assert!(error.to_string().starts_with("fuzz")),
    }
});
