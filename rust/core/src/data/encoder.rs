//! Encodes input values as the `f64` values that trees compare.

use super::numeric_slice::Element;
use super::parse::{parse_number, parse_number_or_time, parse_time};
use super::{Clock, Kind, Labels, TimeUnit, Value};
use crate::Result;

/// Encodes the numbers of one column.
///
/// This is not an enum with fields, because the compiler would hoist comparisons of the fields out
/// of a loop for every variant, and valgrind reports those as uses of uninitialised memory.
pub(super) struct Encoder {
    method: Method,
    origin: i128,
    /// The length of the input's time unit, in nanoseconds.
    input_unit: i128,
    /// The length of the schema's time unit, in nanoseconds.
    schema_unit: i128,
    level_count: f64,
}

enum Method {
    /// `value - origin`.
    Shift,
    /// `value * input_unit / schema_unit - origin`.
    Rescale,
    /// `value` if it is a valid level index, and otherwise NaN.
    CheckLevelIndex,
}

impl Encoder {
    /// `input_unit` is the unit of a time column's input, which defaults to the unit of `kind`.
    pub fn new(kind: &Kind, input_unit: Option<TimeUnit>) -> Self {
        let create_shift = |origin| Self {
            method: Method::Shift,
            origin,
            input_unit: 1,
            schema_unit: 1,
            level_count: 0.0,
        };
        match *kind {
            Kind::Number => create_shift(0),
            Kind::Integer { origin } => create_shift(origin),
            Kind::Timestamp { unit, origin, .. } | Kind::Duration { unit, origin } => {
                match input_unit.filter(|&input_unit| input_unit != unit) {
                    None => create_shift(origin.into()),
                    Some(input_unit) => Self {
                        method: Method::Rescale,
                        input_unit: input_unit.to_nanoseconds().into(),
                        schema_unit: unit.to_nanoseconds().into(),
                        ..create_shift(origin.into())
                    },
                }
            }
            Kind::Category { ref levels, .. } => Self {
                method: Method::CheckLevelIndex,
                level_count: levels.len() as f64,
                ..create_shift(0)
            },
        }
    }

    #[inline(always)]
    pub fn encode_element(&self, element: impl Element) -> f64 {
        match element.to_integer() {
            Some(value) => self.encode_integer(value),
            None => self.encode_float(element.to_f64()),
        }
    }

    #[inline(always)]
    pub fn encode_integer(&self, value: i128) -> f64 {
        let (origin, input_unit, schema_unit) = (self.origin, self.input_unit, self.schema_unit);
        match self.method {
            Method::Shift => to_f64(value.saturating_sub(origin)),
            Method::Rescale => {
                // The quotient is exact, so a time has the same encoding in any input unit.
                let elapsed = value
                    .saturating_mul(input_unit)
                    .saturating_sub(origin * schema_unit);
                let quotient = elapsed / schema_unit;
                to_f64(quotient) + to_f64(elapsed - quotient * schema_unit) / to_f64(schema_unit)
            }
            Method::CheckLevelIndex => {
                let index = u32::try_from(value).map_or(f64::NAN, f64::from);
                if index < self.level_count {
                    index
                } else {
                    f64::NAN
                }
            }
        }
    }

    #[inline(always)]
    fn encode_float(&self, value: f64) -> f64 {
        let (origin, input_unit, schema_unit) = (self.origin, self.input_unit, self.schema_unit);
        match self.method {
            Method::Shift => value - to_f64(origin),
            Method::Rescale => value * to_f64(input_unit) / to_f64(schema_unit) - to_f64(origin),
            Method::CheckLevelIndex => {
                let is_index = value == f64::from(value as u32) && value < self.level_count;
                if is_index || value.is_infinite() {
                    value
                } else {
                    f64::NAN
                }
            }
        }
    }
}

/// Equals `value as f64`, but uses the hardware conversion if `value` fits in an `i64`.
#[inline(always)]
fn to_f64(value: i128) -> f64 {
    i64::try_from(value).map_or_else(|_| value as f64, |narrow| narrow as f64)
}

impl Kind {
    /// Encodes `value` as the number that trees compare, for use in a column marked with
    /// [`with_encoded_values`](super::Column::with_encoded_values).
    ///
    /// A string can denote a number or an ISO 8601 time. In a categorical column it matches an
    /// equal level, or else the only level that differs just in case and outer whitespace. An
    /// unknown level is encoded as NaN, like a missing value. A value of the wrong type is an
    /// error.
    pub fn encode_value(&self, value: &Value) -> Result<f64> {
        if value.is_missing() {
            return Ok(f64::NAN);
        }
        if let Self::Category { levels, .. } = self {
            return encode_level(levels, value);
        }
        match (self.clock(), value) {
            (None, &Value::Integer(value)) => Ok(Encoder::new(self, None).encode_integer(value)),
            (None, &Value::Float(value)) => Ok(Encoder::new(self, None).encode_float(value)),
            (None, Value::Text(text)) => {
                let number =
                    parse_number(text).ok_or_else(|| value.build_type_error("a number"))?;
                self.encode_value(&number)
            }
            (Some(Clock::Utc | Clock::Wall), Value::Text(text)) => {
                let time =
                    parse_time(text).ok_or_else(|| value.build_type_error("an ISO 8601 time"))?;
                self.encode_value(&time)
            }
            (Some(expected), &Value::Time(nanoseconds, clock)) if clock == expected => {
                Ok(Encoder::new(self, Some(TimeUnit::Nanosecond)).encode_integer(nanoseconds))
            }
            (clock, _) => {
                Err(value.build_type_error(clock.map_or("a number", Clock::describe_type)))
            }
        }
    }
}

fn encode_level(levels: &Labels, value: &Value) -> Result<f64> {
    if let Some(index) = levels.find_index(value) {
        return Ok(index as f64);
    }
    // A type mismatch is an error, not an unknown level. Otherwise an entire column could silently
    // become missing, for example if postcodes are strings in training and numbers in prediction.
    match (value, levels.has_numbers(), levels.has_text()) {
        (&Value::Float(number), ..) if number.is_infinite() => Ok(number),
        (Value::Text(text), true, false) => {
            let number = parse_number_or_time(text);
            encode_level(
                levels,
                &number.ok_or_else(|| value.build_type_error("a number"))?,
            )
        }
        (Value::Text(text), ..) => {
            let index = levels.find_folded_index(text)?;
            Ok(index.map_or(f64::NAN, |index| index as f64))
        }
        (_, false, true) => Err(value.build_type_error("a string")),
        _ => Ok(f64::NAN),
    }
}
