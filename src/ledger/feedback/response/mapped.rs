//! The headers that the configuration maps to a limit.

use std::time::Duration;

use jiff::Timestamp;

use super::{Response, value};
use crate::config::HeaderMapping;

/// What a response says of one limit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Figures {
    pub count: Option<Count>,
    pub amount: Option<u64>,
    /// From now: zero if it has passed, and not capped.
    pub reset: Option<Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Count {
    Remaining(u64),
    Used(u64),
}

/// A number, and the one after its slash.
type Fraction = (u64, Option<u64>);

impl Response {
    /// `None` if the response is about another quota. `unreadable` gets the name and the text of
    /// each header that is there, but cannot be read.
    pub fn figures(
        &self,
        mapping: &HeaderMapping,
        wall: Timestamp,
        mut unreadable: impl FnMut(&str, &str),
    ) -> Option<Figures> {
        let is_met =
            |(name, wanted): &(String, String)| self.text(name).trim().eq_ignore_ascii_case(wanted);
        mapping.matches.iter().all(is_met).then_some(())?;
        let mut read = |header: &Option<String>, read: &dyn Fn(&str) -> Option<Fraction>| {
            let header = header.as_deref()?;
            let text = self.headers.get(header)?;
            let figure = member(text, mapping.position).and_then(read);
            figure.or_else(|| {
                unreadable(header, text);
                None
            })
        };
        let remaining = read(&mapping.remaining, &fraction).map(|(left, _)| Count::Remaining(left));
        let used = read(&mapping.used, &fraction).map(|figure| match figure {
            (used, Some(amount)) => Count::Remaining(amount.saturating_sub(used)),
            (used, None) => Count::Used(used),
        });
        let positive =
            |text: &str| fraction(text).filter(|(top, bottom)| bottom.unwrap_or(*top) > 0);
        let amount = read(&mapping.limit, &positive).map(|(top, bottom)| bottom.unwrap_or(top));
        let reset = mapping.reset.as_ref().and_then(|header| {
            let (text, now) = (self.headers.get(header)?, self.date(wall));
            let listed = mapping
                .position
                .and_then(|at| value::reset(member(text, Some(at))?));
            let wait = listed.map(|reset| reset.wait(now));
            wait.or_else(|| self.longest(header, value::reset, now))
                .or_else(|| {
                    unreadable(header, text);
                    None
                })
        });
        Some(Figures {
            count: remaining.or(used),
            amount,
            reset,
        })
    }
}

/// Without a position, a list is readable only if it repeats one value.
fn member(text: &str, position: Option<usize>) -> Option<&str> {
    let mut members = text.split(',').map(str::trim);
    match position {
        Some(position) => members.nth(position.checked_sub(1)?),
        None => members
            .next()
            .filter(|first| members.all(|other| other == *first)),
    }
}

/// `38`, `38/40` or `name=38/40`, before any parameters.
fn fraction(text: &str) -> Option<Fraction> {
    let text = text.split(';').next()?.rsplit('=').next()?;
    Some(match text.split_once('/') {
        Some((top, bottom)) => (
            value::count(top.trim())?,
            Some(value::count(bottom.trim())?),
        ),
        None => (value::count(text.trim())?, None),
    })
}
