//! Settling a grant: its real cost, and its lease.

use super::Ledger;
use super::accounts::AccountId;
use super::books::{Record, SetId};
use super::call::{Cost, Labels, at_most, check_size};
use super::error::{CallError, Invalid};
use super::meter::Stamp;
use super::receipt::Receipt;
use super::route::{Gate, cost_in, scope_in};
use super::scope::Scope;
use super::time::{Nanos, Now};
use crate::config::MAX_NAME_BYTES;
use crate::ledger::feedback::Response;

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
    pub paused: Nanos,
    pub lease: Nanos,
}

/// A counter that a grant was charged to.
struct Claim {
    set: SetId,
    scope: Scope,
    estimate: u64,
    /// What the report makes of the estimate, if the limit takes its word.
    actual: u64,
    is_slot: bool,
    is_leased: bool,
}

impl Ledger {
    pub fn report(&mut self, report: &Report, now: Now) -> Result<Reported, CallError> {
        self.advance(now);
        let receipt = read_receipt(report)?;
        let provider = self.accounts.find(
            receipt
                .as_ref()
                .map_or(&report.provider, |receipt| &receipt.provider),
        )?;
        if receipt.is_none() && !self.accounts[provider].members.is_empty() {
            return Err(Invalid::FeedbackForPool(report.provider.clone()).into());
        }

        let mut lease = 0;
        if let Some(receipt) = receipt
            .as_ref()
            .filter(|receipt| receipt.stamp.serial < self.books.next_grant)
        {
            let claims = self.claims(provider, receipt, report);
            if report.in_progress {
                lease = self.renew(receipt.stamp, &claims);
            } else if claims.iter().any(|claim| claim.is_leased)
                || self.books.settled.is_open(receipt.stamp, self.now)
            {
                self.settle(receipt.stamp, &claims);
            }
        }
        let labels = receipt
            .as_ref()
            .map_or(&report.labels, |receipt| &receipt.labels);
        let paused = self.take_feedback(provider, labels, receipt.as_ref(), &report.response);
        self.serve();
        Ok(Reported { paused, lease })
    }

    fn claims(&mut self, provider: AccountId, receipt: &Receipt, report: &Report) -> Vec<Claim> {
        let pool = receipt
            .pool
            .as_ref()
            .and_then(|pool| self.accounts.get(pool));
        let accounts = pool
            .into_iter()
            .filter(|pool| *pool != provider)
            .chain([provider]);
        let limits = accounts.flat_map(|account| self.accounts[account].limits());
        let serial = receipt.stamp.serial;
        let claims = limits.filter_map(|(limit, id)| {
            // A limit added since the grant may need a unit or label that the grant never had.
            let (scope, estimate) = (
                scope_in(limit, &receipt.labels).ok()??,
                cost_in(limit, &receipt.cost)?,
            );
            let set = self.books.sets.get_mut(&id)?;
            let rule = &set.definition.rule;
            // A log finds a charge by its time. The other meters must be sure that they have it.
            let is_missing =
                serial < set.definition.first_grant && (rule.is_calendar() || rule.is_in_flight());
            let is_slot = rule.is_in_flight() && !is_missing;
            let actual = match report.cost.get(&limit.unit) {
                _ if rule.is_in_flight() => 0,
                _ if report.unused => 0,
                Some(&actual) if actual > estimate || limit.refund => actual,
                _ => estimate,
            };
            let actual = if is_missing {
                actual.max(estimate)
            } else {
                actual
            };
            let is_leased = is_slot
                && set
                    .get(&scope, self.now)
                    .is_some_and(|(counter, _)| counter.meter.holds_slot(serial));
            Some(Claim {
                set: id,
                scope,
                estimate,
                actual,
                is_slot,
                is_leased,
            })
        });
        claims.collect()
    }

    fn settle(&mut self, grant: Stamp, claims: &[Claim]) {
        self.write(Record::Settled(grant.serial));
        for claim in claims.iter().filter(|claim| claim.actual != claim.estimate) {
            let (set, scope, amount) = (
                claim.set,
                claim.scope.as_str(),
                claim.actual.abs_diff(claim.estimate),
            );
            self.write(if claim.actual > claim.estimate {
                Record::Learned {
                    set,
                    scope,
                    amount,
                    until: None,
                }
            } else {
                Record::Refunded {
                    set,
                    scope,
                    grant,
                    amount,
                }
            });
            self.room
                .queue
                .reconsider(&Gate::Counter(set, claim.scope.clone()));
        }
    }

    /// Gives the shortest of the renewed leases. A slot that has lapsed may be another's by now.
    fn renew(&mut self, grant: Stamp, claims: &[Claim]) -> Nanos {
        if self.books.requests.by_grant.contains_key(&grant.serial) {
            self.write(Record::Started(grant.serial));
        }
        let leases = claims.iter().filter(|claim| claim.is_slot).map(|claim| {
            if !claim.is_leased {
                return 0;
            }
            self.write(Record::Renewed {
                set: claim.set,
                scope: &claim.scope,
                grant: grant.serial,
            });
            self.books
                .sets
                .get(&claim.set)
                .map_or(0, |set| set.definition.rule.span)
        });
        leases.min().unwrap_or(0)
    }
}

fn read_receipt(report: &Report) -> Result<Option<Receipt>, Invalid> {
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
    let receipt = Receipt::from_id(&report.grant_id)?;
    check_size(&receipt.cost, &receipt.labels).map_err(|_| Invalid::GrantId)?;
    if report.provider.is_empty() {
        return Err(Invalid::NoProvider);
    }
    if report.provider != receipt.provider && receipt.pool.as_ref() != Some(&report.provider) {
        at_most(
            "the length of provider",
            report.provider.len(),
            MAX_NAME_BYTES,
        )?;
        return Err(Invalid::WrongProvider {
            granted: receipt.provider,
            reported: report.provider.clone(),
        });
    }
    Ok(Some(receipt))
}
