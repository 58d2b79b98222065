//! A store whose commits take any time, while callers act only on their answers.

use super::provider::{Limit, MAX_CALL_MS, Visit};
use super::{account, for_each_seed};
use crate::rig::*;

#[test]
fn no_provider_refuses_a_call_however_slow_the_store() {
    for_each_seed(|mut random| {
        let (limit, margin) = (Limit::random(&mut random), random.u64(0..100));
        let mut rig = Rig::new(&account("api", margin, std::slice::from_ref(&limit)));
        let (mut visits, mut unsent, mut ms) = (Vec::new(), 0, 0);
        for _ in 0..600 {
            let (entries, began) = (rig.take_entries(), rig.now);
            let sent = std::mem::take(&mut unsent);
            let end = ms + [1, 20, random.u64(1..400), random.u64(1..3_000)][random.usize(0..4)];
            while ms < end {
                let outcome = rig.ledger.acquire(tokens(1).user("0"), rig.now).unwrap();
                unsent += usize::from(matches!(outcome, Outcome::Decided(Decision::Granted(_))));
                ms = end.min(ms + random.u64(0..60));
                rig.now.at = START + Duration::from_millis(ms);
            }
            rig.ledger.committed(&entries, began, rig.now);
            visits.extend((0..sent).map(|_| {
                let arrives = ms + margin * random.u64(0..2);
                Visit {
                    arrives,
                    ends: arrives + MAX_CALL_MS,
                    user: 0,
                    estimate: 1,
                    actual: 1,
                }
            }));
        }
        assert!(visits.len() > 1, "nothing was granted under {limit:?}");
        visits.sort_by_key(|visit| visit.arrives);
        let refused = limit.first_refused(&visits);
        assert!(refused.is_none(), "{limit:?} refused {refused:?}");
    });
}
