//! Parses numbers and ISO 8601 times. This is the only definition of which strings denote them.

use jiff::civil::{Date, DateTime, ISOWeekDate, Time, date};
use jiff::fmt::temporal::Pieces;

use super::{Clock, TimeUnit, Value};

const EPOCH: DateTime = date(1970, 1, 1).at(0, 0, 0, 0);

/// Parses `text` as an integer if possible, and otherwise as a float.
pub fn parse_number(text: &str) -> Option<Value<'static>> {
    let text = text.trim();
    let integer = text.parse().map(Value::Integer);
    integer.or_else(|_| text.parse().map(Value::Float)).ok()
}

/// Parses `text` as a number if possible, and otherwise as a time. `20240301` is a number.
pub fn parse_number_or_time(text: &str) -> Option<Value<'static>> {
    parse_number(text).or_else(|| parse_time(text))
}

/// Parses an ISO 8601 time: as UTC if it has an offset, and otherwise as wall-clock time. A blank
/// string and `NaT`, which CSV files and pandas write for a missing time, are missing values.
pub fn parse_time(text: &str) -> Option<Value<'static>> {
    let text = text.trim();
    if matches!(text, "" | "NaT") {
        return Some(Value::Missing);
    }
    let parse_week_date = || Some(text.parse::<ISOWeekDate>().ok()?.date().into());
    let pieces = (Pieces::parse(text).ok())
        .or_else(parse_week_date)
        .or_else(|| parse_month(text))?;
    let time = pieces.time().unwrap_or(Time::midnight());
    let elapsed = pieces.date().to_datetime(time).duration_since(EPOCH);
    match (pieces.to_numeric_offset(), pieces.time_zone_annotation()) {
        (Some(offset), _) => {
            let offset = i64::from(offset.seconds()) * TimeUnit::Second.to_nanoseconds();
            Some(Value::Time(
                elapsed.as_nanos() - i128::from(offset),
                Clock::Utc,
            ))
        }
        (None, None) => Some(Value::Time(elapsed.as_nanos(), Clock::Wall)),
        // A zone name without an offset would require a time zone database.
        (None, Some(_)) => None,
    }
}

/// Parses a calendar month, such as `2024-03`, as its first day.
fn parse_month(text: &str) -> Option<Pieces<'static>> {
    let (year, month) = text.split_once('-')?;
    let is_digits = |field: &str, length| {
        field.len() == length && field.bytes().all(|byte| byte.is_ascii_digit())
    };
    if !(is_digits(year, 4) && is_digits(month, 2)) {
        return None;
    }
    let first_day = Date::new(year.parse().ok()?, month.parse().ok()?, 1).ok()?;
    Some(first_day.into())
}
