//! Infers a column's [`Kind`]. The result depends only on the values, not on their storage type, so
//! a table has the same schema in any data frame library.

use super::numeric_slice::{Element, with_slice};
use super::parse::{parse_number, parse_number_or_time, parse_time};
use super::{Clock, Column, Kind, NumericSlice, TimeUnit, Value};
use crate::{Error, Result};

/// An `f64` represents every integer up to this magnitude exactly.
const MAX_EXACT_INTEGER: i128 = 1 << 53;

/// The minimum and maximum of a set of integers.
#[derive(Clone, Copy)]
struct IntegerRange {
    min: i128,
    max: i128,
}

impl IntegerRange {
    const EMPTY: Self = Self {
        min: i128::MAX,
        max: i128::MIN,
    };

    fn include_value(&mut self, value: i128) {
        (self.min, self.max) = (self.min.min(value), self.max.max(value));
    }

    /// Returns the point of the range that is closest to zero, so that a single outlier cannot cost
    /// the other values their precision. Returns 0 if a shift gains no precision, which keeps
    /// thresholds readable and lets more tables share a schema.
    fn choose_origin(self) -> i128 {
        let Self { min, max } = self;
        let closest = min.max(max.min(0));
        let is_inexact = min < -MAX_EXACT_INTEGER || max > MAX_EXACT_INTEGER;
        let gains_precision = closest.unsigned_abs() > MAX_EXACT_INTEGER as u128
            || max.saturating_sub(min) <= MAX_EXACT_INTEGER;
        if is_inexact && gains_precision {
            closest
        } else {
            0
        }
    }
}

impl Kind {
    /// Returns whether a column without a declared type is categorical. That is the case if it
    /// holds only strings, unless all are ISO 8601 times or, with `parse_numbers`, all are numbers.
    pub fn is_categorical<'a>(
        values: impl Iterator<Item = Value<'a>>,
        parse_numbers: bool,
    ) -> bool {
        let (mut are_numbers, mut are_times, mut is_empty) = (parse_numbers, true, true);
        for value in values.filter(|value| !value.is_missing()) {
            let Value::Text(text) = value else {
                return false;
            };
            if are_numbers || are_times {
                let parsed = parse_number_or_time(&text);
                is_empty &= parsed == Some(Value::Missing);
                are_numbers &= matches!(parsed, Some(Value::Integer(_) | Value::Float(_)));
                are_times &= matches!(parsed, Some(Value::Time(..) | Value::Missing));
            }
        }
        is_empty || !(are_numbers || are_times)
    }

    /// Infers the kind of a non-categorical column of numbers, times, or strings that denote
    /// either.
    pub fn infer<'a>(values: impl Iterator<Item = Value<'a>> + Clone) -> Result<Self> {
        let values = values.filter(|value| !value.is_missing());
        let first_present = (values.clone())
            .map(|value| match &value {
                Value::Text(text) => parse_number_or_time(text).unwrap_or(value),
                _ => value,
            })
            .find(|value| !value.is_missing());
        if let Some(Value::Time(_, clock)) = first_present {
            let times = values.map(|value| match &value {
                Value::Text(text) => parse_time(text).unwrap_or(value),
                _ => value,
            });
            return infer_time_kind(times, clock);
        }
        let mut range = IntegerRange::EMPTY;
        for value in values {
            let number = match &value {
                Value::Text(text) => parse_number(text),
                Value::Time(..) => None,
                number => Some(number.clone()),
            };
            match number {
                Some(Value::Integer(integer)) => range.include_value(integer),
                // A small float would lose its precision if a large origin were subtracted.
                Some(Value::Float(float)) if float.abs() <= MAX_EXACT_INTEGER as f64 => {
                    range.include_value(0)
                }
                Some(_) => {}
                None => {
                    return Err(Error::Data(format!(
                        "could not convert {value} to a number; clean the column, or name it in \
                         categorical_features"
                    )));
                }
            }
        }
        Ok(match range.choose_origin() {
            0 => Self::Number,
            origin => Self::Integer { origin },
        })
    }
}

/// Infers the kind of a time column. Its unit is the longest one that divides every value.
fn infer_time_kind<'a>(values: impl Iterator<Item = Value<'a>>, clock: Clock) -> Result<Kind> {
    let get_length = |index: usize| i128::from(TimeUnit::ALL[index].to_nanoseconds());
    let mut unit_index = TimeUnit::ALL.len() - 1;
    let mut range = IntegerRange::EMPTY;
    for value in values.filter(|value| !value.is_missing()) {
        let nanoseconds = match value {
            Value::Time(nanoseconds, actual_clock) if actual_clock == clock => nanoseconds,
            _ => return Err(value.build_type_error(clock.describe_type())),
        };
        while nanoseconds % get_length(unit_index) != 0 {
            unit_index -= 1;
        }
        range.include_value(nanoseconds);
    }
    let (unit, length) = (TimeUnit::ALL[unit_index], get_length(unit_index));
    let origin = IntegerRange {
        min: range.min / length,
        max: range.max / length,
    }
    .choose_origin();
    let origin = origin.clamp(i64::MIN.into(), i64::MAX.into()) as i64;
    Ok(match clock {
        Clock::Elapsed => Kind::Duration { unit, origin },
        _ => Kind::Timestamp {
            unit,
            origin,
            zoned: clock == Clock::Utc,
        },
    })
}

impl Column<'_> {
    /// Like [`Kind::infer`] for the column's values, which are times if there is a `clock`. The
    /// values are not read if the element type determines the result.
    pub fn infer_kind(&self, clock: Option<Clock>) -> Result<Kind> {
        match clock {
            Some(clock) => infer_time_kind(self.iter_values(Some(clock)), clock),
            None if self.values.may_need_origin() => Kind::infer(self.iter_values(None)),
            None => Ok(Kind::Number),
        }
    }
}

impl NumericSlice<'_> {
    /// Returns whether the element type has integers that an `f64` cannot represent exactly.
    fn may_need_origin(self) -> bool {
        matches!(self, Self::I64(_) | Self::U64(_))
    }

    /// Returns whether any element is an integer of magnitude above 2^53. This is one sequential
    /// pass, for a matrix in any layout.
    #[doc(hidden)]
    pub fn needs_origin(self) -> bool {
        let is_inexact = |integer: i128| integer.abs() > MAX_EXACT_INTEGER;
        self.may_need_origin()
            && with_slice!(self, values => {
                values.iter().any(|value| value.to_integer().is_some_and(is_inexact))
            })
    }
}
