//! The numbers and words that rates and durations are made of.

use super::error::{ConfigError, Result};
use super::text::quoted;

#[derive(Clone, Copy)]
pub(super) enum Token<'a> {
    Number(Number<'a>),
    /// Letters, a slash or a question mark.
    Word(&'a str),
}

impl Token<'_> {
    pub(crate) fn is_any(&self, words: &[&str]) -> bool {
        matches!(self, Self::Word(word) if words.iter().any(|w| w.eq_ignore_ascii_case(word)))
    }
}

/// Splits at spaces and wherever digits meet letters. `fix` says what the text should look like.
pub(super) fn tokenize<'a>(text: &'a str, fix: &str) -> Result<Vec<Token<'a>>> {
    let mut tokens = Vec::new();
    let mut rest = text.trim();
    while let Some(first) = rest.chars().next() {
        let run = |belongs: fn(char) -> bool| rest.find(|c| !belongs(c)).unwrap_or(rest.len());
        let end;
        if first.is_ascii_digit() || first == '.' {
            end =
                run(|c| c.is_ascii_digit() || matches!(c, '.' | '_') || is_thousands_separator(c));
            tokens.push(Token::Number(Number::parse(rest[..end].trim_end())?));
        } else {
            end = match first {
                '/' | '?' => 1,
                _ if first.is_alphabetic() => run(|c| c.is_alphabetic() || c == '_'),
                _ => {
                    let cause = format!("unexpected {first:?} in {}", quoted(text));
                    return Err(ConfigError::new(cause, fix));
                }
            };
            tokens.push(Token::Word(&rest[..end]));
        }
        rest = rest[end..].trim_start();
    }
    Ok(tokens)
}

fn is_thousands_separator(c: char) -> bool {
    matches!(c, ',' | '\'' | '’') || c.is_whitespace()
}

/// An exact decimal: `digits / divisor`.
#[derive(Clone, Copy)]
pub(super) struct Number<'a> {
    pub text: &'a str,
    digits: u64,
    divisor: u64,
}

impl<'a> Number<'a> {
    pub(crate) const ONE: Self = Self {
        text: "1",
        digits: 1,
        divisor: 1,
    };

    fn parse(text: &'a str) -> Result<Self> {
        let (whole, fraction) = text.split_once('.').unwrap_or((text, "0"));
        let groups: Vec<&str> = whole.split(is_thousands_separator).collect();
        let whole_is_clear = groups.len() == 1 || are_thousands(&groups);
        if !whole_is_clear || fraction.is_empty() || !fraction.bytes().all(|b| b.is_ascii_digit()) {
            return Err(ConfigError::new(
                format!("the number {} is unclear", quoted(text)),
                "write thousands as in 1500 or 1,500, and a fraction with a point, as in 1.5",
            ));
        }
        let fraction = fraction.trim_end_matches('0');
        let digits = format!("0{}{fraction}", groups.concat()).replace('_', "");
        let divisor = fraction.bytes().try_fold(1u64, |n, _| n.checked_mul(10));
        match (digits.parse(), divisor) {
            (Ok(digits), Some(divisor)) => Ok(Self {
                text,
                digits,
                divisor,
            }),
            _ => Err(ConfigError::new(
                format!("the number {} has too many digits", quoted(text)),
                "use a smaller or rounder one",
            )),
        }
    }

    /// The product, if it is a whole number.
    pub(crate) fn times(self, unit: u64) -> Option<u128> {
        let (product, divisor) = (
            u128::from(self.digits) * u128::from(unit),
            u128::from(self.divisor),
        );
        product.is_multiple_of(divisor).then(|| product / divisor)
    }

    /// The product in lowest terms, as a numerator and a denominator.
    pub(crate) fn fraction_times(self, unit: u64) -> (u128, u64) {
        let (mut top, mut bottom) = (u128::from(self.digits) * u128::from(unit), self.divisor);
        // The divisor is a power of ten.
        for factor in [2, 5] {
            while bottom.is_multiple_of(factor) && top.is_multiple_of(factor.into()) {
                (top, bottom) = (top / u128::from(factor), bottom / factor);
            }
        }
        (top, bottom)
    }

    /// Refuses `1.500`, which is fifteen hundred in much of the world.
    pub(crate) fn unambiguous(self) -> Result<Self> {
        match self.text.split_once('.') {
            Some((whole, fraction)) if are_thousands(&[whole, fraction]) => {
                let decimal = self.text.trim_end_matches('0').trim_end_matches('.');
                Err(ConfigError::new(
                    format!("{} could mean {whole}{fraction} or {decimal}", self.text),
                    "write it as a whole number, without the point",
                ))
            }
            _ => Ok(self),
        }
    }
}

fn are_thousands(groups: &[&str]) -> bool {
    matches!(groups, [first, rest @ ..] if (1..=3).contains(&first.len())
        && !first.starts_with('0')
        && rest.iter().all(|group| group.len() == 3))
}
