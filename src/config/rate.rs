//! Rates as people type them: an amount, perhaps what it counts, and a window.

use std::time::Duration;

use super::duration::{self, DAY, HOUR, MINUTE, SECOND};
use super::error::{ConfigError, Result};
use super::lexer::{Number, Token, tokenize};
use super::naming::window_name;
use super::policy::{MAX_AMOUNT, REQUESTS, UNKNOWN_AMOUNT};
use super::text::quoted;

pub(super) const MAX_WINDOW: Duration = DAY.saturating_mul(31);

const FIX: &str = "write one amount and one window, as in 5/min or 150/10s";
const PER: &[&str] = &["/", "per", "every", "each", "a", "an", "in"];
const MONTH: &[&str] = &["mo", "month", "months"];
const MULTIPLIERS: [(&[&str], u64); 3] = [
    (&["k", "thousand"], 1_000),
    (&["m", "million"], 1_000_000),
    (&["b", "billion"], 1_000_000_000),
];
/// There is no `tps`: its t stands for transactions as often as for tokens.
const ABBREVIATIONS: [(&[&str], &str, Duration); 6] = [
    (&["rps", "qps"], REQUESTS, SECOND),
    (&["rpm", "qpm"], REQUESTS, MINUTE),
    (&["rph", "qph"], REQUESTS, HOUR),
    (&["rpd", "qpd"], REQUESTS, DAY),
    (&["tpm"], "tokens", MINUTE),
    (&["tpd"], "tokens", DAY),
];

#[derive(Debug, PartialEq)]
pub(super) struct Rate {
    pub amount: u64,
    /// The rate is `amount / divisor` in each window. It is 1 for a whole number.
    pub divisor: u64,
    /// What the text says it counts, in lower case: `tokens` for `30k Tokens/min`.
    pub unit: Option<String>,
    pub window: Window,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Window {
    Fixed(Duration),
    Month,
}

impl Rate {
    /// The window in which the amount is whole: 2 s for `0.5/s`.
    pub(super) fn whole_window(&self, window: Duration) -> Option<Duration> {
        let whole = window.checked_mul(self.divisor.try_into().ok()?)?;
        Some(whole).filter(|whole| *whole <= MAX_WINDOW)
    }

    /// For a limit that counts whole calls in a window.
    pub(super) fn refuse_fraction(&self, text: &str) -> Result<()> {
        let rewrite = match self.window {
            _ if self.divisor == 1 => return Ok(()),
            Window::Fixed(window) => self.whole_window(window),
            Window::Month => None,
        };
        let fix = rewrite.map_or("round it".to_owned(), |window| {
            let unit = self.unit.as_ref().map(|unit| format!(" {unit}"));
            let (unit, window) = (unit.unwrap_or_default(), window_name(window));
            format!(
                "write {}{unit}/{window}, or use kind = \"bucket\"",
                self.amount
            )
        });
        Err(ConfigError::new(
            format!("{} has a fractional amount", quoted(text)),
            fix,
        ))
    }
}

pub(super) fn parse_rate(text: &str) -> Result<Rate> {
    let not_a_rate = || ConfigError::new(format!("{} is not a rate", quoted(text)), FIX);
    let tokens = tokenize(text, FIX)?;
    let (amount, divisor, rest) = match &tokens[..] {
        [Token::Word("?"), rest @ ..] => (UNKNOWN_AMOUNT, 1, rest),
        tokens => take_amount(tokens, text, FIX)?,
    };
    let (unit, window) = match rest.iter().position(|token| token.is_any(PER)) {
        Some(at) => {
            let (words, after) = (&rest[..at], &rest[at + 1..]);
            if after.is_empty() || words.iter().any(|word| matches!(word, Token::Number(_))) {
                return Err(not_a_rate());
            }
            (unit(words), window(after, text)?)
        }
        None => ABBREVIATIONS
            .iter()
            .find(|(words, ..)| matches!(rest, [word] if word.is_any(words)))
            .map(|&(_, unit, window)| (Some(unit.to_owned()), Window::Fixed(window)))
            .ok_or_else(not_a_rate)?,
    };
    Ok(Rate {
        amount,
        divisor,
        unit,
        window,
    })
}

/// An amount on its own, such as `40` or `30k`.
pub fn parse_amount(text: &str) -> Result<u64> {
    let fix = "write a whole number, as in 40";
    match take_amount(&tokenize(text, fix)?, text, fix)? {
        (amount, 1, []) => Ok(amount),
        (.., []) => Err(ConfigError::new(
            format!("{} has a fractional amount", quoted(text)),
            fix,
        )),
        _ => Err(ConfigError::new(
            format!("{} is not an amount", quoted(text)),
            fix,
        )),
    }
}

fn take_amount<'a>(
    tokens: &'a [Token<'a>],
    text: &str,
    fix: &str,
) -> Result<(u64, u64, &'a [Token<'a>])> {
    let error = |cause: &str, fix: &str| ConfigError::new(format!("{} {cause}", quoted(text)), fix);
    let [Token::Number(number), rest @ ..] = tokens else {
        return Err(error("does not start with an amount", fix));
    };
    let multiplier = MULTIPLIERS
        .iter()
        .find(|(words, _)| rest.first().is_some_and(|word| word.is_any(words)));
    let ((amount, divisor), rest) = match multiplier {
        Some(&(_, multiplier)) => (number.fraction_times(multiplier), &rest[1..]),
        None => (number.unambiguous()?.fraction_times(1), rest),
    };
    match u64::try_from(amount) {
        Ok(amount @ 1..=MAX_AMOUNT) => Ok((amount, divisor, rest)),
        Ok(0) => Err(error("would allow nothing", "use an amount of at least 1")),
        _ => Err(error(
            "has too large an amount",
            &format!("use at most {MAX_AMOUNT}"),
        )),
    }
}

fn unit(words: &[Token<'_>]) -> Option<String> {
    let words = words.iter().filter_map(|token| match token {
        Token::Word(word) => Some(word.to_lowercase()),
        Token::Number(_) => None,
    });
    Some(words.collect::<Vec<_>>().join("_")).filter(|unit| !unit.is_empty())
}

fn window(tokens: &[Token<'_>], text: &str) -> Result<Window> {
    let error = |cause: &str, fix: &str| ConfigError::new(format!("{} {cause}", quoted(text)), fix);
    if tokens.iter().any(|token| token.is_any(&["/", "per"])) {
        let fix = "give each limit one window, and put labels in its per key: per = [\"user\"]";
        return Err(error("has more than one / or per", fix));
    }
    let mut tokens = tokens.to_vec();
    if let [Token::Word(_)] = tokens[..] {
        tokens.insert(0, Token::Number(Number::ONE));
    }
    if let [Token::Number(count), unit] = tokens[..] {
        count.unambiguous()?;
        if let Token::Word("M") = unit {
            return Err(error("could mean minutes or months", "write min or month"));
        }
        if unit.is_any(MONTH) {
            return match count.times(1) {
                Some(1) => Ok(Window::Month),
                _ => Err(error("is not for one month", "use one month, or days")),
            };
        }
    }
    let window = duration::sum_parts(&tokens, text)?;
    if window.is_zero() || window > MAX_WINDOW {
        return Err(error(
            "has a window out of range",
            "use one from 1 ms to 31 days",
        ));
    }
    Ok(Window::Fixed(window))
}
