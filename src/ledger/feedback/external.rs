//! Use of the account by someone who does not ask us, as the provider's own count shows it.
//!
//! That count is from one unknown moment between a grant and its report. So only what our own calls
//! cannot explain is charged, and only what they cannot have hidden is lifted again.

use std::time::Duration;

use super::received::Received;
use super::response::Count;
use crate::config::{Limit, UNKNOWN_AMOUNT};
use crate::ledger::admission::cost_in;
use crate::ledger::call::Caps;
use crate::ledger::format::Record;
use crate::ledger::format::v1::Receipt;
use crate::ledger::meter::{Kind, Rule, is_current, period_end};
use crate::ledger::state::{CurrentCounter, Recorder, SetId};
use crate::ledger::time::{Instant, NANOSECOND, Now};

pub(super) struct ProviderCount<'a> {
    pub limit: &'a Limit,
    pub set: SetId,
    pub key: &'a str,
    pub count: Count,
    pub reset: Option<Duration>,
    /// A rule says that the limit is full now, whenever the call arrived.
    pub is_exhausted: bool,
}

pub(super) fn follow(
    state: &mut Recorder,
    caps: &Caps,
    report: &Received<'_>,
    counted: &ProviderCount<'_>,
) {
    let (now, &ProviderCount { set, key, .. }) = (state.now(), counted);
    let Some(mut counters) = state.set(set) else {
        return;
    };
    let (rule, capacity) = (&counters.definition.rule, counters.amount(key).capacity);
    let is_stale = |grant: &Receipt<'_>| !is_current(rule, grant.stamp.time.into(), now);
    let has_room = counters.counter_count() < caps.counters || counters.get(key).is_some();
    let end = end_of_charge(rule, report, counted, now);
    if !has_room || report.grant.is_some_and(is_stale) || end == Some(now.at) {
        return;
    }
    let theirs = match counted.count {
        // A debt would hold back the calls whose responses could correct it.
        Count::Used(used) => used.min(capacity),
        // A remainder of an unknown amount says how much is used only once it is nothing.
        Count::Remaining(1..) if capacity == UNKNOWN_AMOUNT && !counted.is_exhausted => return,
        Count::Remaining(left) => capacity.saturating_sub(left),
    };
    let (explained, lifts) = match (counters.get(key), report.grant) {
        (Some(counter), Some(grant)) if !counted.is_exhausted => {
            let call = OwnCall::new(counted, report, grant);
            let excess = counter
                .used()
                .saturating_sub(theirs.saturating_add(call.most_unseen(&counter, rule)));
            (
                call.most_seen(&counter),
                counter.lifts(excess, grant.stamp.serial),
            )
        }
        (counter, _) => (counter.map_or(0, |it| it.used()), Vec::new()),
    };
    if theirs > explained {
        state.charge_external(set, key, theirs - explained, end);
    }
    for (grant, amount) in lifts {
        state.write(Record::Refunded {
            set,
            key,
            grant,
            amount,
        });
    }
}

/// The reported call, on one counter.
struct OwnCall {
    granted_at: Instant,
    cost: u64,
    /// What the counter held just after the grant, less what the call has given back.
    used_then: Option<u64>,
    external_then: u64,
}

impl OwnCall {
    fn new(counted: &ProviderCount<'_>, report: &Received<'_>, grant: &Receipt<'_>) -> Self {
        let estimate = cost_in(counted.limit, &grant.cost).unwrap_or(0);
        let settled = report
            .settled_cost
            .and_then(|cost| cost_in(counted.limit, cost));
        let cost = settled
            .filter(|_| counted.limit.refund)
            .map_or(estimate, |it| it.min(estimate));
        let reading = grant.readings.iter().find(|it| it.set == counted.set);
        Self {
            granted_at: Instant::from_nanos(grant.stamp.time.at),
            cost,
            used_then: reading.map(|it| it.used.saturating_sub(estimate - cost)),
            external_then: reading.map_or(0, |it| it.reported),
        }
    }

    /// The most of the provider's count that is known to us: later calls may have overtaken this
    /// one, and earlier ones have since expired.
    fn most_seen(&self, counter: &CurrentCounter<'_>) -> u64 {
        let later = counter.logged_since(self.granted_at + NANOSECOND);
        let external = counter.external_total().saturating_sub(self.external_then);
        let since_then =
            self.used_then
                .map_or(0, |used| match counter.refill_since(self.granted_at) {
                    Some(_) => used,
                    None => used
                        .saturating_add(later.unwrap_or(0))
                        .saturating_add(external),
                });
        let refilled = counter.refill_since(self.granted_at).unwrap_or(0);
        since_then.max(counter.used().saturating_add(refilled))
    }

    /// The most of our own calls that the provider had yet to count.
    fn most_unseen(&self, counter: &CurrentCounter<'_>, rule: &Rule) -> u64 {
        match counter.logged_since(self.granted_at - rule.margin) {
            Some(recent) => recent.saturating_sub(self.cost),
            None => self
                .used_then
                .map_or(0, |then| counter.used().saturating_sub(then)),
        }
    }
}

/// When others' use ceases to count. In a bucket it is refilled like our own.
fn end_of_charge(
    rule: &Rule,
    report: &Received<'_>,
    counted: &ProviderCount<'_>,
    now: Now,
) -> Option<Instant> {
    let longest = match rule.kind {
        Kind::Bucket | Kind::InFlight => return None,
        Kind::Sliding => rule.span_and_margin(),
        Kind::Calendar(_) => period_end(rule, now.wall()).since(now.wall()),
    };
    // A throttle with nothing left says when there will be some. A rule knows better.
    let is_spent = counted.count == Count::Remaining(0) && !counted.is_exhausted;
    let stated = counted
        .reset
        .or(report.meaning.stated_wait.filter(|_| is_spent));
    Some(now.at + stated.map_or(longest, |wait| wait.min(rule.span_and_margin())))
}
