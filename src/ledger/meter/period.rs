//! Where calendar periods end.

use std::time::Duration;

use jiff::civil::{Date, DateTime};
use jiff::{SignedDuration, ToSpan};

use super::rule::{Kind, Rule};
use crate::config::{Period, Schedule};
use crate::ledger::time::{DAY, HOUR, Instant, Now, SECOND, nanos};

/// A Monday's midnight, from which periods of a fixed length are counted.
const FIRST_BOUNDARY: DateTime = DateTime::constant(1969, 12, 1, 0, 0, 0, 0);

/// The end of the period that holds `wall`.
pub(crate) fn period_end(rule: &Rule, wall: Instant) -> Instant {
    let Kind::Calendar(schedule) = &rule.kind else {
        return Instant::NEVER;
    };
    let local = schedule.timezone.to_datetime(wall.timestamp());
    let end = match schedule.period {
        // Counted in real time, so that an hour which the clocks repeat is a period of its own.
        Period::Every(length) if length <= HOUR => {
            return wall + time_left(schedule, local, length);
        }
        Period::Every(length) => local.checked_add(time_left(schedule, local, length)).ok(),
        Period::Month => month_around(schedule, local).map(|(_, end)| end),
    };
    let end = end.and_then(|end| schedule.timezone.to_timestamp(end).ok());
    let end = end.and_then(|end| end.as_nanosecond().try_into().ok());
    // Where clocks go back over a boundary, its first time has passed while its second has not.
    (end.map(Instant::from_nanos).filter(|end| *end > wall))
        .unwrap_or_else(|| wall + time_left(schedule, local, HOUR))
}

/// The window, or the length of the month that holds `wall`.
pub(crate) fn window_at(rule: &Rule, wall: Instant) -> Duration {
    let month = match &rule.kind {
        Kind::Calendar(schedule) if schedule.period == Period::Month => {
            month_around(schedule, schedule.timezone.to_datetime(wall.timestamp()))
        }
        _ => None,
    };
    month.map_or(rule.span, |(start, end)| {
        end.duration_since(start).unsigned_abs()
    })
}

/// Whether a call that is answered at `answered` may reach the provider in a later period than it
/// could have if it had been answered when it was `decided`.
pub(crate) fn lands_in_later_period(rule: &Rule, decided: Now, answered: Now) -> bool {
    let [first, last] = [decided, answered].map(|time| time.wall() + rule.margin);
    // Every period ends on a whole second, which is far quicker to test.
    let second = |wall: Instant| wall.as_nanos() / nanos(SECOND);
    second(first) < second(last) && period_end(rule, first) <= last
}

fn time_left(schedule: &Schedule, local: DateTime, length: Duration) -> Duration {
    let passed = local.duration_since(FIRST_BOUNDARY).unsigned_abs();
    let passed = nanos(passed.saturating_sub(schedule.offset)) % nanos(length).max(1);
    length - Duration::from_nanos(passed)
}

/// The boundaries before and after `local`. A month too short for the day has it on its last.
fn month_around(schedule: &Schedule, local: DateTime) -> Option<(DateTime, DateTime)> {
    let (days, seconds) = (
        schedule.offset.as_secs() / DAY.as_secs(),
        schedule.offset.as_secs() % DAY.as_secs(),
    );
    let boundary = |months: i8| {
        let month: Date = local
            .date()
            .first_of_month()
            .checked_add(months.months())
            .ok()?;
        let day = i8::try_from(days + 1).ok()?.min(month.days_in_month());
        let midnight = DateTime::from(month.with().day(day).build().ok()?);
        midnight
            .checked_add(SignedDuration::from_secs(seconds as i64))
            .ok()
    };
    match boundary(0)? {
        own if own <= local => Some((own, boundary(1)?)),
        own => Some((boundary(-1)?, own)),
    }
}
