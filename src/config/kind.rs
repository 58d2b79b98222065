//! How a rate is enforced: the `kind` key and the keys that go with it.

use std::time::Duration;

use jiff::civil::{DateTime, Time};
use jiff::tz::TimeZone;

use super::document::Node;
use super::duration::{DAY, WEEK, format_duration};
use super::error::{ConfigError, Location, Result};
use super::fields::Fields;
use super::policy::{Kind, Period, Schedule, UNKNOWN_AMOUNT};
use super::rate::{Rate, Window, parse_amount};
use super::text::quoted;

const KINDS: [&str; 3] = ["sliding", "bucket", "calendar"];

/// `node` is the rate's.
pub(super) fn kind(
    rate: &Rate,
    margin: Duration,
    node: Node<'_>,
    fields: &Fields<'_>,
) -> Result<Kind> {
    let location = node.location();
    let name = fields.read("kind", |node| node.parse(kind_name))?;
    let name = name.unwrap_or("sliding");
    for (key, its_kind) in [
        ("burst", "bucket"),
        ("timezone", "calendar"),
        ("starts", "calendar"),
    ] {
        if name != its_kind {
            let fix = format!("remove it, or set kind = \"{its_kind}\"");
            fields.forbid(&[key], &format!("on a {name} limit"), &fix)?;
        }
    }
    if name != "bucket" {
        node.parse(|text| rate.refuse_fraction(text))?;
    }
    if rate.amount == UNKNOWN_AMOUNT {
        fields.forbid(
            &["burst"],
            "without an amount",
            "remove it, or write a number in the rate",
        )?;
    }
    Ok(match name {
        "bucket" => Kind::Bucket {
            window: rate
                .whole_window(fixed_window(rate.window, location)?)
                .ok_or_else(|| {
                    location.error(
                        "this fraction is too fine",
                        "round it, or use a longer window",
                    )
                })?,
            burst: fields
                .read("burst", |node| node.parse(parse_amount))?
                .unwrap_or(rate.amount.div_ceil(rate.divisor)),
        },
        "calendar" => {
            let period = period(rate.window, margin, location)?;
            let timezone = fields.read("timezone", |node| node.parse(timezone))?;
            let offset = fields.read("starts", |node| node.parse(|text| offset(text, period)))?;
            Kind::Calendar(Schedule {
                period,
                timezone: timezone.unwrap_or(TimeZone::UTC),
                offset: offset.unwrap_or_default(),
            })
        }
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
    let divides_a_day =
        length.subsec_nanos() == 0 && DAY.as_secs().is_multiple_of(length.as_secs());
    if !divides_a_day && length != WEEK {
        return Err(location.error(
            format!(
                "a calendar limit cannot reset every {}",
                format_duration(length)
            ),
            "use a month, a week, or whole seconds that divide a day; or remove kind for a sliding \
             window",
        ));
    }
    if margin >= length {
        return Err(location.error(
            format!(
                "a margin of {} covers this limit's whole period",
                format_duration(margin)
            ),
            format!("set a margin under {}", format_duration(length)),
        ));
    }
    Ok(Period::Every(length))
}

/// Any boundary of the same schedule gives the same offset, and so keeps the limit's history.
fn offset(text: &str, period: Period) -> Result<Duration> {
    let start = text.trim().parse::<DateTime>().ok();
    // The parser would drop a UTC offset, and the boundary would be hours out.
    let has_zone = text
        .trim()
        .get(10..)
        .is_some_and(|time| time.contains(['+', '-', '[']));
    let start = start.filter(|it| !has_zone && it.subsec_nanosecond() == 0).ok_or_else(|| {
        let fix = "write one boundary, as in 2026-01-03 or \"2026-01-03 09:30\", and its zone in timezone";
        ConfigError::new(format!("{} is not a date with an optional time", quoted(text)), fix)
    })?;
    let time = start.time().duration_since(Time::midnight()).unsigned_abs();
    let after_days = |days: i8| DAY * days.unsigned_abs().into() + time;
    Ok(match period {
        Period::Month => after_days(start.day() - 1),
        Period::Every(WEEK) => after_days(start.weekday().to_monday_zero_offset()),
        Period::Every(length) => Duration::from_secs(time.as_secs() % length.as_secs()),
    })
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
