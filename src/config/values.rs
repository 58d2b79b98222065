//! The values that a label may have, as `match` and `labels` write them.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use super::document::Node;
use super::error::Result;
use super::text::quoted;
use super::{MAX_LABEL_BYTES, MAX_NAME_BYTES};

/// In one table, over all its labels.
const MAX_VALUES: usize = 1_000;
/// A list in a name or a message is cut to this many.
const MAX_SHOWN: usize = 8;

/// By label. A call matches if it meets every one.
pub type Conditions = BTreeMap<String, Values>;

/// Texts, in which `*` stands for any text.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Values {
    exact: BTreeSet<String>,
    patterns: BTreeSet<String>,
}

impl Values {
    pub fn has(&self, value: &str) -> bool {
        self.exact.contains(value) || self.patterns.iter().any(|it| fits(it, value))
    }

    /// Its value, if it stands for just one.
    pub fn only(&self) -> Option<&str> {
        let is_single = self.exact.len() == 1 && self.patterns.is_empty();
        self.exact.first().filter(|_| is_single).map(String::as_str)
    }

    pub fn iter(&self) -> impl Iterator<Item = &str> {
        self.exact.iter().chain(&self.patterns).map(String::as_str)
    }

    /// Whether it has every value of `other`. A pattern that fits another's text covers it.
    pub fn covers(&self, other: &Self) -> bool {
        other.iter().all(|value| self.has(value))
    }

    /// Whether some value is in both.
    pub fn overlaps(&self, other: &Self) -> bool {
        let agrees = |pattern: &String| other.patterns.iter().any(|it| ends_agree(pattern, it));
        self.exact.iter().any(|value| other.has(value))
            || other.exact.iter().any(|value| self.has(value))
            || self.patterns.iter().any(agrees)
    }
}

fn fits(pattern: &str, value: &str) -> bool {
    let mut parts = pattern.split('*');
    let (first, last) = (parts.next(), parts.next_back());
    let middle = (value.strip_prefix(first.unwrap_or_default()))
        .and_then(|rest| rest.strip_suffix(last.unwrap_or_default()));
    middle.is_some_and(|middle| {
        let rest = parts.try_fold(middle, |rest, part| Some(rest.split_once(part)?.1));
        rest.is_some()
    })
}

/// Two patterns share a value unless their starts or their ends differ.
fn ends_agree(one: &str, other: &str) -> bool {
    let is_alike = |(a, b)| (a != b'*' && b != b'*').then_some(a == b);
    let starts = one.bytes().zip(other.bytes()).map_while(is_alike);
    let ends = one.bytes().rev().zip(other.bytes().rev());
    starts
        .chain(ends.map_while(is_alike))
        .all(|is_same| is_same)
}

impl FromIterator<String> for Values {
    fn from_iter<T: IntoIterator<Item = String>>(texts: T) -> Self {
        let (patterns, exact) = texts.into_iter().partition(|text| text.contains('*'));
        Self { exact, patterns }
    }
}

impl fmt::Display for Values {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let more = self.iter().nth(MAX_SHOWN).map(|_| "...");
        let shown: Vec<_> = self.iter().take(MAX_SHOWN).chain(more).collect();
        f.write_str(&shown.join("|"))
    }
}

/// `plan=free|pro`, for each label.
pub(super) fn describe(conditions: &Conditions, separator: &str) -> String {
    let pairs = conditions.iter();
    let pairs = pairs.map(|(label, values)| format!("{label}={values}"));
    pairs.collect::<Vec<_>>().join(separator)
}

pub(super) fn conditions(node: Node<'_>) -> Result<Conditions> {
    let fix = format!("write {} = {{ plan = [\"free\", \"pro\"] }}", node.key);
    let (mut conditions, mut count) = (Conditions::new(), 0);
    for entry in node.entries(&fix)? {
        let (location, items) = (entry.location(), entry.items());
        let label = location.check_length("a label's name", entry.key, MAX_NAME_BYTES)?;
        if items.is_empty() {
            let cause = format!("the list for {} is empty", quoted(&label));
            return Err(location.error(cause, "give it a value, or remove the label"));
        }
        count += items.len();
        location.check_count(MAX_VALUES, count, format!("values in {}", node.key))?;
        let what = format!("a value for {}", quoted(&label));
        conditions.insert(
            label,
            items
                .into_iter()
                .map(|item| value(item, &what))
                .collect::<Result<_>>()?,
        );
    }
    Ok(conditions)
}

fn value(node: Node<'_>, what: &str) -> Result<String> {
    let (location, text) = (node.location(), node.text()?);
    // The journal puts this character between the values of a list.
    if text.contains('\0') {
        return Err(location.error(
            format!("{what} has a NUL character"),
            "write * in its place",
        ));
    }
    location.check_length(what, text, MAX_LABEL_BYTES)
}
