//! One combination of label values, as the key of a counter or a pause.

use crate::ledger::call::Labels;

/// Each value after its length, so that no text can pass for another combination.
/// Without labels it is empty, and stands for the whole provider.
pub(crate) type CounterKey = String;

/// Fails with the first of `names` that has no value.
#[inline(always)]
pub(crate) fn of<'a>(names: &'a [String], labels: &Labels) -> Result<CounterKey, &'a String> {
    match names.iter().find(|name| value(name, labels).is_none()) {
        Some(missing) => Err(missing),
        None if names.is_empty() => Ok(CounterKey::new()),
        None => Ok(join(names, labels).into()),
    }
}

/// Apart and boxed, so that a call without labels keeps its key in registers.
#[inline(never)]
fn join(names: &[String], labels: &Labels) -> Box<str> {
    let mut key = CounterKey::new();
    for value in names.iter().filter_map(|name| value(name, labels)) {
        key.extend([itoa::Buffer::new().format(value.len()), ":", value]);
    }
    key.into()
}

/// An empty value is what an unset variable looks like, so it counts as missing.
pub(crate) fn value<'a>(name: &str, labels: &'a Labels) -> Option<&'a str> {
    labels
        .get(name)
        .map(String::as_str)
        .filter(|value| !value.is_empty())
}

pub(crate) fn labels(names: &[String], mut key: &str) -> Labels {
    let values = std::iter::from_fn(|| {
        let (length, rest) = key.split_once(':')?;
        let (value, rest) = rest.split_at_checked(length.parse().ok()?)?;
        key = rest;
        Some(value.to_owned())
    });
    names.iter().cloned().zip(values).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_that_look_like_separators_stay_apart() {
        let names = ["a".to_owned(), "b".to_owned()];
        let pair =
            |a: &str, b: &str| Labels::from([("a".into(), a.into()), ("b".into(), b.into())]);
        let (one, other) = (pair("x1:y", "é"), pair("x", "y2:é"));
        assert_ne!(of(&names, &one), of(&names, &other));
        assert_eq!(labels(&names, &of(&names, &one).unwrap()), one);
        assert_eq!(labels(&names, &of(&names, &other).unwrap()), other);
    }
}
