//! How a rate is enforced: the `kind` key and the keys that go with it.

use std::time::Duration;

use jiff::tz::TimeZone;

use super::duration::{DAY, HOUR, MINUTE, format_duration};
use super::error::{ConfigError, Location, Result};
use super::fields::Fields;
use super::policy::{Kind, Period};
use super::rate::{Rate, Window, parse_amount};
use super::text::quoted;

const KINDS: [&str; 3] = ["sliding", "bucket", "calendar"];

/// `location` is the rate's.
pub(super) fn kind(
    rate: &Rate,
    margin: Duration,
    location: Location<'_>,
    fields: &Fields<'_>,
) -> Result<Kind> {
    let name = fields.read("kind", |node| node.parse(kind_name))?;
    let name = name.unwrap_or("sliding");
    for (key, its_kind) in [("burst", "bucket"), ("timezone", "calendar")] {
        if name != its_kind {
            let fix = format!("remove it, or set kind = \"{its_kind}\"");
            fields.forbid(&[key], &format!("on a {name} limit"), &fix)?;
        }
    }
    Ok(match name {
        "bucket" => Kind::Bucket {
            window: fixed_window(rate.window, location)?,
            burst: fields
                .read("burst", |node| node.parse(parse_amount))?
                .unwrap_or(rate.amount),
        },
        "calendar" => Kind::Calendar {
            period: period(rate.window, margin, location)?,
            timezone: fields
                .read("timezone", |node| node.parse(timezone))?
                .unwrap_or(TimeZone::UTC),
        },
        _ => Kind::Sliding {
            window: fixed_window(rate.window, location)?,
        },
    })
}

fn kind_name(text: &str) -> Result<&'static str> {
    let known = |kind: &&str| kind.eq_ignore_ascii_case(text.trim());
    KINDS.into_iter().find(known).ok_or_else(|| {
        ConfigError::new(
            format!("unknown kind {}", quoted(text)),
            "use sliding, bucket or calendar, or the in_flight key for calls at once",
        )
    })
}

pub(super) fn fixed_window(window: Window, location: Location<'_>) -> Result<Duration> {
    match window {
        Window::Fixed(window) => Ok(window),
        Window::Month => Err(location.error(
            "a month has no fixed length",
            "use a window of 31 days, or a limit with kind = \"calendar\" in the config file",
        )),
    }
}

fn period(window: Window, margin: Duration, location: Location<'_>) -> Result<Period> {
    // A margin is at most a day, so a month needs no check of it.
    let Window::Fixed(length) = window else {
        return Ok(Period::Month);
    };
    let period = match length {
        MINUTE => Period::Minute,
        HOUR => Period::Hour,
        DAY => Period::Day,
        _ => {
            return Err(location.error(
                format!(
                    "a calendar limit cannot reset every {}",
                    format_duration(length)
                ),
                "use one minute, hour, day or month, or remove kind for a sliding window",
            ));
        }
    };
    if margin >= length {
        return Err(location.error(
            format!(
                "a margin of {} covers this limit's whole period",
                format_duration(margin)
            ),
            format!("set a margin under {}", format_duration(length)),
        ));
    }
    Ok(period)
}

fn timezone(text: &str) -> Result<TimeZone> {
    let zone = TimeZone::get(text.trim()).ok();
    zone.filter(|zone| zone.iana_name().is_some())
        .ok_or_else(|| {
            // A suggestion could mislead: the name nearest to PST is EST.
            ConfigError::new(
                format!("unknown time zone {}", quoted(text)),
                "use an IANA name, such as America/Los_Angeles, Europe/Berlin or UTC",
            )
        })
}
