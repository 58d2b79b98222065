//! Where calendar periods end.

use std::time::Duration;

use jiff::tz::TimeZone;

use super::rule::{Kind, Rule};
use crate::config::Period;
use crate::ledger::time::{HOUR, Instant, MINUTE, Now, nanos};

/// The end of the period that holds `wall`.
pub(crate) fn period_end(rule: &Rule, wall: Instant) -> Instant {
    let Kind::Calendar { period, timezone } = &rule.kind else {
        return Instant::NEVER;
    };
    let end = match period {
        Period::Minute => Some(next_on_clock(timezone, wall, MINUTE)),
        Period::Hour => Some(next_on_clock(timezone, wall, HOUR)),
        Period::Day | Period::Month => last_midnight(timezone, wall, *period),
    };
    // Where clocks go back over midnight, the first midnight has passed while the date has not.
    end.filter(|end| *end > wall)
        .unwrap_or_else(|| next_on_clock(timezone, wall, HOUR))
}

/// Whether a call that is answered at `answered` may reach the provider in a later period than it
/// could have if it had been answered when it was `decided`.
pub(crate) fn lands_in_later_period(rule: &Rule, decided: Now, answered: Now) -> bool {
    let [first, last] = [decided, answered].map(|time| time.wall() + rule.margin);
    // Every period ends on a whole minute, which is far quicker to test.
    let minute = |wall: Instant| wall.as_nanos() / nanos(MINUTE);
    minute(first) < minute(last) && period_end(rule, first) <= last
}

fn next_on_clock(timezone: &TimeZone, wall: Instant, length: Duration) -> Instant {
    let offset = i64::from(timezone.to_offset(wall.timestamp()).seconds()) * 1_000_000_000;
    let passed = wall.as_nanos().saturating_add_signed(offset) % nanos(length);
    wall + (length - Duration::from_nanos(passed))
}

fn last_midnight(timezone: &TimeZone, wall: Instant, period: Period) -> Option<Instant> {
    let today = timezone.to_datetime(wall.timestamp()).date();
    let last_day = match period {
        Period::Month => today.last_of_month(),
        _ => today,
    };
    let midnight = timezone.to_timestamp(last_day.tomorrow().ok()?.into());
    let nanos = midnight.ok()?.as_nanosecond().try_into();
    nanos.ok().map(Instant::from_nanos)
}
