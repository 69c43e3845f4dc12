//! A borrowed, strided column of numbers.

use super::encoder::Encoder;
use super::numeric_slice::{Element, with_slice};
use super::{Clock, Kind, Labels, NumericSlice, TimeUnit, Value};
use crate::Result;
use crate::error::ensure;

/// One column of a table.
#[derive(Clone, Copy, Debug)]
pub struct Column<'a> {
    pub(super) values: NumericSlice<'a>,
    row_count: usize,
    offset: usize,
    stride: isize,
    /// Nonzero for each row whose value is missing.
    missing_mask: Option<&'a [u8]>,
    time_unit: Option<TimeUnit>,
    pub(super) encoding: Encoding,
}

/// The meaning of the numbers in a column.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Encoding {
    /// Input values. Those of a categorical column are looked up in its levels.
    Values,
    /// Level indices if the column is categorical, and otherwise input values.
    LevelIndices,
    /// Results of [`Kind::encode_value`].
    Encoded,
}

impl<'a> Column<'a> {
    /// Creates a column of contiguous values.
    pub fn new(values: impl Into<NumericSlice<'a>>) -> Self {
        let values = values.into();
        Self::from_validated_parts(values, values.len(), 0, 1)
    }

    /// Creates a column whose row `i` is `values[offset + i * stride]`.
    pub fn from_strided(
        values: NumericSlice<'a>,
        row_count: usize,
        offset: usize,
        stride: isize,
    ) -> Result<Self> {
        values.check_bounds(offset, &[(row_count, stride)])?;
        Ok(Self::from_validated_parts(
            values, row_count, offset, stride,
        ))
    }

    #[inline]
    pub(super) fn from_validated_parts(
        values: NumericSlice<'a>,
        row_count: usize,
        offset: usize,
        stride: isize,
    ) -> Self {
        Self {
            values,
            row_count,
            offset,
            stride,
            missing_mask: None,
            time_unit: None,
            encoding: Encoding::Values,
        }
    }

    /// Marks the rows where `mask` is true as missing, as NaN does in a floating-point column.
    pub fn with_missing(self, mask: &'a [bool]) -> Result<Self> {
        self.with_missing_bytes(bytemuck::cast_slice(mask))
    }

    /// Like [`Column::with_missing`], for a `mask` in which any nonzero byte is true.
    pub fn with_missing_bytes(self, mask: &'a [u8]) -> Result<Self> {
        ensure!(
            mask.len() == self.row_count,
            Data,
            "the missing mask has length {}; expected the column's row count, {}",
            mask.len(),
            self.row_count
        );
        Ok(Self {
            missing_mask: Some(mask),
            ..self
        })
    }

    /// Declares the unit of a time column's values. The default is the unit in the schema.
    pub fn with_time_unit(self, unit: TimeUnit) -> Self {
        Self {
            time_unit: Some(unit),
            ..self
        }
    }

    /// Declares that the values are results of [`Kind::encode_value`].
    pub fn with_encoded_values(self) -> Self {
        Self {
            encoding: Encoding::Encoded,
            ..self
        }
    }

    /// Declares that a categorical column holds level indices, and not the levels themselves.
    pub fn with_level_indices(mut self) -> Self {
        if self.encoding == Encoding::Values {
            self.encoding = Encoding::LevelIndices;
        }
        self
    }

    /// The number of rows.
    pub fn row_count(&self) -> usize {
        self.row_count
    }

    /// Iterates over the rows as numbers or, with a `clock`, as times in the column's unit.
    pub fn iter_values(
        &self,
        clock: Option<Clock>,
    ) -> impl ExactSizeIterator<Item = Value<'static>> + Clone {
        (0..self.row_count).map(move |row| self.get_value(row, clock))
    }

    /// Calls `visit_code` with each row's dictionary code, or with `None` if the value is negative,
    /// missing or not an integer.
    #[doc(hidden)]
    #[inline]
    pub fn for_each_code(&self, mut visit_code: impl FnMut(Option<usize>)) {
        with_slice!(self.values, values => for row in 0..self.row_count {
            let integer = values[self.get_index(row)].to_integer();
            let code = integer.and_then(|code| code.try_into().ok());
            visit_code(code.filter(|_| !self.is_missing(row)));
        });
    }

    #[inline(always)]
    fn is_missing(&self, row: usize) -> bool {
        self.missing_mask.is_some_and(|mask| mask[row] != 0)
    }

    /// Returns the index of `row` in `values`.
    #[inline(always)]
    fn get_index(&self, row: usize) -> usize {
        self.offset.wrapping_add_signed(row as isize * self.stride)
    }

    /// Returns the value of `row` as a number or, with a `clock`, as a time in the column's unit.
    #[inline]
    pub(super) fn get_value(&self, row: usize, clock: Option<Clock>) -> Value<'static> {
        if self.is_missing(row) {
            return Value::Missing;
        }
        let unit_length = i128::from(self.time_unit.map_or(1, TimeUnit::to_nanoseconds));
        with_slice!(self.values, values => {
            let element = values[self.get_index(row)];
            match (element.to_integer(), clock) {
                (Some(count), Some(clock)) => Value::Time(count * unit_length, clock),
                (Some(integer), None) => Value::Integer(integer),
                (None, _) => Value::Float(element.to_f64()),
            }
        })
    }

    /// Returns the index of the level that equals the value of `row`, or NaN if there is none.
    /// Infinity is returned unchanged, so that the caller rejects it.
    #[inline(never)]
    fn find_level(&self, levels: &Labels, row: usize) -> f64 {
        match self.get_value(row, self.time_unit.map(|_| Clock::Wall)) {
            Value::Float(value) if value.is_infinite() => value,
            value => (levels.find_index(&value)).map_or(f64::NAN, |index| index as f64),
        }
    }

    /// Writes the encoded values of `rows` to `out`.
    #[inline(always)]
    pub(super) fn encode_rows<'o>(
        &self,
        kind: &Kind,
        rows: impl Iterator<Item = usize>,
        out: impl Iterator<Item = &'o mut f64>,
    ) {
        let pairs = rows.zip(out);
        let kind = match (kind, self.encoding) {
            (Kind::Category { levels, .. }, Encoding::Values) if levels.has_numbers() => {
                return pairs.for_each(|(row, out)| *out = self.find_level(levels, row));
            }
            // Level indices are always range-checked, because trees use them in lookup tables.
            (Kind::Category { .. }, _) => kind,
            (_, Encoding::Encoded) => &Kind::Number,
            _ => kind,
        };
        if matches!(kind, Kind::Number) && self.missing_mask.is_none() {
            return with_slice!(self.values, values => {
                pairs.for_each(|(row, out)| *out = values[self.get_index(row)].to_f64());
            });
        }
        let encoder = Encoder::new(kind, self.time_unit);
        with_slice!(self.values, values => pairs.for_each(|(row, out)| {
            *out = match self.is_missing(row) {
                true => f64::NAN,
                false => encoder.encode_element(values[self.get_index(row)]),
            };
        }));
    }
}
