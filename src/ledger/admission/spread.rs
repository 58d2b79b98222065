//! `strategy = "spread"`: the member with the largest share of its quota left.

use std::cmp::Reverse;

use super::candidate::Candidate;
use crate::ledger::quotas::Quotas;

/// Gives a position in `candidates`, the first of which is clear. Equals take turns, so members
/// without a known amount share the calls too.
#[inline(never)]
pub(super) fn choose(
    quotas: &mut Quotas,
    candidates: &[Candidate],
    is_clear: impl Fn(&mut Quotas, &Candidate) -> bool,
) -> usize {
    let ranks = candidates
        .iter()
        .enumerate()
        .filter_map(|(position, candidate)| {
            is_clear(quotas, candidate).then_some(())?;
            let last_grant = quotas.accounts[candidate.provider].last_spread_grant;
            Some((
                Reverse(billionths_left(quotas, candidate)),
                last_grant,
                position,
            ))
        });
    ranks.min().map_or(0, |(.., position)| position)
}

/// Of the fullest of the member's own counters.
fn billionths_left(
    Quotas {
        accounts, state, ..
    }: &mut Quotas,
    candidate: &Candidate,
) -> u128 {
    const WHOLE: u128 = 1_000_000_000;
    let own = (candidate.counters()).filter(|(.., check)| check.account == candidate.provider);
    let shares = own.filter_map(|(set, key, check)| {
        let mut counters = state.set(set)?;
        let capacity = counters.capacity(key, check.terms(accounts));
        let used = WHOLE * u128::from(counters.used(key)) / u128::from(capacity.max(1));
        Some(WHOLE.saturating_sub(used))
    });
    shares.min().unwrap_or(WHOLE)
}
