//! What a set of counters counts, and how.

use std::time::Duration;

use crate::config::Limit;
use crate::ledger::call::Labels;
use crate::ledger::format::Record;
use crate::ledger::format::v1::{self, Serial, SetId};
use crate::ledger::meter::{Amount, Rule};
use crate::ledger::time::{Instant, nanos};

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Definition {
    pub account: String,
    pub unit: String,
    pub per: Vec<String>,
    pub matches: Labels,
    pub rule: Rule,
    /// As configured. Decisions read [`super::CurrentSet::amount`].
    pub amount: Amount,
    /// Earlier grants were not charged here by name, so they have nothing here to end.
    pub first_grant: Serial,
    /// When its limit left the configuration. The set stays until its usage has expired.
    pub retired_at: Option<Instant>,
}

impl Definition {
    pub(crate) fn new(account: &str, limit: &Limit, first_grant: Serial) -> Self {
        Self {
            account: account.to_owned(),
            unit: limit.unit.clone(),
            per: limit.per.clone(),
            matches: limit.matches.clone(),
            rule: Rule::of(limit),
            amount: Amount {
                rate: limit.amount,
                capacity: limit.capacity(),
            },
            first_grant,
            retired_at: None,
        }
    }

    /// History belongs to what is counted, not to a limit's name, position or amount.
    pub(crate) fn shares_history_with(&self, other: &Self) -> bool {
        (&self.account, &self.unit, &self.per, &self.matches)
            == (&other.account, &other.unit, &other.per, &other.matches)
            && self.rule.has_window_of(&other.rule)
    }

    pub(crate) fn into_record(self, set: SetId) -> Record<'static> {
        let definition = Box::new(v1::Definition {
            account: self.account,
            unit: self.unit,
            per: self.per,
            matches: self.matches,
            kind: self.rule.kind.into(),
            amount: self.amount.rate,
            capacity: self.amount.capacity,
            span: nanos(self.rule.span),
            margin: nanos(self.rule.margin),
            first_grant: self.first_grant,
            retired_at: self.retired_at.map(Instant::as_nanos),
        });
        Record::Defined { set, definition }
    }
}

impl From<v1::Definition> for Definition {
    fn from(stored: v1::Definition) -> Self {
        Self {
            account: stored.account,
            unit: stored.unit,
            per: stored.per,
            matches: stored.matches,
            rule: Rule {
                kind: stored.kind.into(),
                span: Duration::from_nanos(stored.span),
                margin: Duration::from_nanos(stored.margin),
            },
            amount: Amount {
                rate: stored.amount,
                capacity: stored.capacity,
            },
            first_grant: stored.first_grant,
            retired_at: stored.retired_at.map(Instant::from_nanos),
        }
    }
}
