//! What a set of counters counts, and how.

use std::time::Duration;

use crate::config::{Conditions, Limit};
use crate::ledger::format::v1::{self, Serial, SetId};
use crate::ledger::format::{self, Record, v2};
use crate::ledger::meter::{Amount, Kind, Rule};
use crate::ledger::time::{Instant, nanos};

/// Format 1 has one text for each `match` label, so a list is stored with this between its values.
const SEPARATOR: &str = "\0";

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Definition {
    pub account: String,
    pub unit: String,
    pub per: Vec<String>,
    pub matches: Conditions,
    pub rule: Rule,
    /// As configured. Decisions read [`super::CurrentSet::amount`].
    pub amount: Amount,
    pub has_limit_header: bool,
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
            has_limit_header: limit.has_limit_header(),
            first_grant,
            retired_at: None,
        }
    }

    /// History belongs to what is counted, not to a limit's name, position or amount.
    pub(crate) fn shares_history_with(&self, other: &Self) -> bool {
        (&self.account, &self.unit, &self.per, &self.matches)
            == (&other.account, &other.unit, &other.per, &other.matches)
            // So amounts from a header end with its mapping.
            && self.has_limit_header == other.has_limit_header
            && self.rule.has_window_of(&other.rule)
    }

    /// In the oldest format that holds it. `buffer` is for a newer one.
    pub(crate) fn into_record(self, set: SetId, buffer: &mut Vec<u8>) -> Record<'_> {
        let is_plain =
            self.rule.kind.fits_format_1() && !self.rule.is_paced && !self.has_limit_header;
        let mut extended = v2::Defined {
            set,
            base: Vec::new(),
            calendar_offset: nanos(self.rule.kind.calendar_offset()),
            is_paced: self.rule.is_paced,
            has_limit_header: self.has_limit_header,
        };
        let definition = Box::new(v1::Definition {
            account: self.account,
            unit: self.unit,
            per: self.per,
            matches: (self.matches.into_iter())
                .map(|(label, values)| (label, Vec::from_iter(values.iter()).join(SEPARATOR)))
                .collect(),
            kind: self.rule.kind.into(),
            amount: self.amount.rate,
            capacity: self.amount.capacity,
            span: nanos(self.rule.span),
            margin: nanos(self.rule.margin),
            first_grant: self.first_grant,
            retired_at: self.retired_at.map(Instant::as_nanos),
        });
        if is_plain {
            return Record::Defined { set, definition };
        }
        format::encode(&definition, &mut extended.base);
        v2::Record::Defined(extended).encode(buffer)
    }

    pub(super) fn restore(stored: v1::Definition, extended: &v2::Defined) -> Self {
        let [span, margin, offset] =
            [stored.span, stored.margin, extended.calendar_offset].map(Duration::from_nanos);
        Self {
            account: stored.account,
            unit: stored.unit,
            per: stored.per,
            matches: (stored.matches.into_iter())
                .map(|(label, text)| (label, text.split(SEPARATOR).map(str::to_owned).collect()))
                .collect(),
            rule: Rule {
                kind: Kind::restore(stored.kind, span, offset),
                span,
                margin,
                is_paced: extended.is_paced,
            },
            amount: Amount {
                rate: stored.amount,
                capacity: stored.capacity,
            },
            has_limit_header: extended.has_limit_header,
            first_grant: stored.first_grant,
            retired_at: stored.retired_at.map(Instant::from_nanos),
        }
    }
}
