//! Durations, timestamps and their parts.

use k8s_openapi::jiff::{Timestamp, civil::DateTime, tz::Offset};

use super::{Answer, Argument, Call, Scalar, boxed, failure, integer};
use crate::{model::units, schema::cel::values};

pub(super) const NAMES: &str = "duration timestamp getFullYear getMonth getDayOfYear getDayOfMonth getDate \
    getDayOfWeek getHours getMinutes getSeconds getMilliseconds";
pub(super) const SECOND: i128 = 1_000_000_000;

pub(super) fn call<'v>(call: &Call<'_, 'v>) -> Option<Answer<'v>> {
    Some(match (call.name, call.arguments) {
        ("duration", [Argument::Text(text)]) => units::duration(text).map(Scalar::Duration).map_or_else(failure, boxed),
        ("timestamp", [Argument::Text(text)]) => boxed(values::timestamp(text)?),
        // Up to the year 9000, which is within the limits of both sides.
        ("timestamp", [Argument::Int(seconds @ 0..221_845_392_000)]) => {
            boxed(Scalar::Timestamp(i128::from(*seconds) * SECOND))
        }
        ("duration", [Argument::Scalar(same @ Scalar::Duration(_))])
        | ("timestamp", [Argument::Scalar(same @ Scalar::Timestamp(_))]) => boxed((*same).clone()),
        (name, [Argument::Scalar(Scalar::Duration(length))]) => integer(whole_units(name, *length)?),
        (name, [Argument::Scalar(Scalar::Timestamp(time))]) => integer(part(name, local(*time, "UTC")?)?),
        (name, [Argument::Scalar(Scalar::Timestamp(time)), Argument::Text(zone)]) => {
            integer(part(name, local(*time, zone)?)?)
        }
        _ => return None,
    })
}

/// Rounded as in Go.
pub(super) fn in_units(nanoseconds: i128, unit: i128) -> f64 {
    (nanoseconds / unit) as f64 + (nanoseconds % unit) as f64 / unit as f64
}

/// Each is of the whole duration: `1m30s` has 90 seconds.
fn whole_units(name: &str, nanoseconds: i128) -> Option<i64> {
    Some(match name {
        "getHours" => in_units(nanoseconds, 3600 * SECOND) as i64,
        "getMinutes" => in_units(nanoseconds, 60 * SECOND) as i64,
        "getSeconds" => in_units(nanoseconds, SECOND) as i64,
        "getMilliseconds" => (nanoseconds / 1_000_000) as i64,
        _ => return None,
    })
}

/// `None` for a zone by name, which depends on the server's files.
fn local(nanoseconds: i128, zone: &str) -> Option<DateTime> {
    let zone = if zone == "UTC" { "+00:00" } else { zone };
    let (hours, minutes) = zone.strip_prefix(['+', '-']).unwrap_or(zone).split_once(':')?;
    let number =
        |text: &str, limit: i32| text.parse::<i32>().ok().filter(|it| *it < limit && !text.starts_with(['+', '-']));
    let seconds = number(hours, 24)? * 3600 + number(minutes, 60)? * 60;
    let offset = Offset::from_seconds(if zone.starts_with('-') { -seconds } else { seconds }).ok()?;
    Some(offset.to_datetime(Timestamp::from_nanosecond(nanoseconds).ok()?))
}

/// Months and days count from 0, except in `getDate`.
fn part(name: &str, time: DateTime) -> Option<i64> {
    Some(match name {
        "getFullYear" => time.year().into(),
        "getMonth" => (time.month() - 1).into(),
        "getDayOfYear" => (time.day_of_year() - 1).into(),
        "getDayOfMonth" => (time.day() - 1).into(),
        "getDate" => time.day().into(),
        "getDayOfWeek" => time.weekday().to_sunday_zero_offset().into(),
        "getHours" => time.hour().into(),
        "getMinutes" => time.minute().into(),
        "getSeconds" => time.second().into(),
        "getMilliseconds" => time.millisecond().into(),
        _ => return None,
    })
}
