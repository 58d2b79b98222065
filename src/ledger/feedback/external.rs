//! Use of the account by someone who does not ask us, as the provider's headers show it.

use super::response::Response;
use crate::config::Limit;
use crate::ledger::accounts::AccountId;
use crate::ledger::admission::key_in;
use crate::ledger::call::Labels;
use crate::ledger::format::Record;
use crate::ledger::format::v1::Receipt;
use crate::ledger::meter::{Kind, Rule, is_current};
use crate::ledger::quotas::Quotas;
use crate::ledger::state::{CurrentSet, SetId};
use crate::ledger::time::{Instant, Now};

/// Charges each limit with what the provider counts beyond our own count.
pub(crate) fn charge(
    Quotas {
        accounts,
        state,
        caps,
        ..
    }: &mut Quotas,
    provider: AccountId,
    labels: &Labels,
    grant: Option<&Receipt<'_>>,
    response: &Response,
) {
    let now = state.now();
    for (limit, set) in accounts[provider].limits() {
        if let Some(header) = &limit.remaining_header
            && let Some(remaining) = response.remaining(header)
            && let Ok(Some(key)) = key_in(limit, labels)
            && let Some(mut counters) = state.set(set)
            && (counters.counter_count() < caps.counters || counters.get(&key).is_some())
            && let Some(expected) = expected_remaining(&mut counters, set, &key, grant, now)
        {
            let until = reset(limit, &counters.definition.rule, response, now);
            if expected > remaining && until != Some(now.at) {
                let (amount, until) = (expected - remaining, until.map(Instant::as_nanos));
                state.write(Record::Reported {
                    set,
                    key: &key,
                    amount,
                    until,
                });
            }
        }
    }
}

/// The provider's figure dates from the call's arrival, so it is compared with ours at the grant:
/// later grants and expiries then play no part. `None` if that window has passed.
fn expected_remaining(
    counters: &mut CurrentSet<'_>,
    set: SetId,
    key: &str,
    grant: Option<&Receipt<'_>>,
    now: Now,
) -> Option<u64> {
    let rule = &counters.definition.rule;
    if grant.is_some_and(|grant| !is_current(rule, grant.stamp.time.into(), now)) {
        return None;
    }
    let counter = counters.get(key);
    let (used, reported) = counter.map_or((0, 0), |it| (it.used(), it.reported_total()));
    let reading = grant.and_then(|grant| grant.readings.iter().find(|reading| reading.set == set));
    let known = reading.map_or(used, |then| {
        then.used
            .saturating_add(reported.saturating_sub(then.reported))
    });
    Some(counters.amount().capacity.saturating_sub(known))
}

/// When the provider says that its count ends. A bucket has no such moment.
fn reset(limit: &Limit, rule: &Rule, response: &Response, now: Now) -> Option<Instant> {
    let header = limit
        .reset_header
        .as_ref()
        .filter(|_| rule.kind != Kind::Bucket)?;
    let wait = response.reset(header, now.timestamp())?;
    Some(now.at + wait.min(rule.span_and_margin()))
}
