//! Checking a report, and acting on each part of it.

use std::time::Duration;

use super::response::Response;
use super::{external, settle, throttle};
use crate::config::MAX_NAME_BYTES;
use crate::ledger::call::{CallError, Cost, Invalid, Labels, at_most, check_size};
use crate::ledger::format::grant_id;
use crate::ledger::format::v1::Receipt;
use crate::ledger::quotas::Quotas;

#[derive(Clone, Debug, Default)]
pub struct Report {
    pub provider: String,
    /// Empty for feedback alone.
    pub grant_id: String,
    pub labels: Labels,
    pub cost: Cost,
    pub unused: bool,
    pub in_progress: bool,
    pub response: Response,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Reported {
    /// How long calls with the same labels stay paused.
    pub paused: Duration,
    pub lease: Duration,
}

pub(crate) fn report(quotas: &mut Quotas, report: &Report) -> Result<Reported, CallError> {
    let receipt = read_receipt(report)?;
    let receipt = receipt.as_ref();
    let (name, labels) = match receipt {
        Some(receipt) => (&*receipt.provider, &*receipt.labels),
        None => (&*report.provider, &report.labels),
    };
    let provider = quotas.accounts.find(name)?;
    if receipt.is_none() && quotas.accounts[provider].policy.is_pool() {
        return Err(Invalid::FeedbackForPool(report.provider.clone()).into());
    }

    let mut lease = Duration::ZERO;
    match receipt.filter(|receipt| receipt.stamp.serial < quotas.state.next_grant) {
        Some(receipt) if report.in_progress => lease = settle::renew(quotas, provider, receipt),
        Some(receipt) => {
            let real_cost = (!report.unused).then_some(&report.cost);
            settle::settle(quotas, provider, receipt, real_cost);
        }
        None => {}
    }
    quotas.state.end_operation();
    let paused = throttle::follow(quotas, provider, labels, receipt, &report.response);
    external::charge(quotas, provider, labels, receipt, &report.response);
    Ok(Reported { paused, lease })
}

fn read_receipt(report: &Report) -> Result<Option<Receipt<'static>>, Invalid> {
    check_size(&report.cost, &report.labels)?;
    if report.unused && report.in_progress {
        return Err(Invalid::UnusedInProgress);
    }
    if report.grant_id.is_empty() {
        let settles = report.unused || !report.cost.is_empty();
        return if settles {
            Err(Invalid::NothingToSettle)
        } else {
            Ok(None)
        };
    }
    let receipt = grant_id::decode(&report.grant_id)?;
    check_size(&receipt.cost, &receipt.labels).map_err(|_| Invalid::GrantId)?;
    let named = report.provider.as_str();
    if named.is_empty() {
        return Err(Invalid::NoProvider);
    }
    if named != receipt.provider && receipt.pool.as_deref() != Some(named) {
        at_most("the length of provider", named.len(), MAX_NAME_BYTES)?;
        return Err(Invalid::WrongProvider {
            granted: receipt.provider.into_owned(),
            reported: named.to_owned(),
        });
    }
    Ok(Some(receipt))
}
