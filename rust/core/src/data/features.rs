//! Reads a table through a schema, as the encoded values that trees compare.

use std::ops::Range;

use super::column::Encoding;
use super::numeric_slice::{Element, with_slice};
use super::table::Layout;
use super::{Kind, NumericSlice, Schema, SparseRows, Table};
use crate::error::ensure;
use crate::{Error, Result};

/// A view of a table in which every value is encoded as an `f64`, according to its column's
/// [`Kind`]. A missing value is NaN. Infinity is passed through, and the caller must reject it.
#[derive(Clone, Copy, Debug)]
pub struct Features<'a> {
    table: &'a Table<'a>,
    schema: &'a Schema,
}

impl<'a> Features<'a> {
    /// Returns an error if `table` is not compatible with `schema`.
    pub fn new(table: &'a Table<'a>, schema: &'a Schema) -> Result<Self> {
        schema.check_column_count(table.column_count())?;
        if let (Some(_), Some((column, _))) =
            (table.as_sparse(), schema.iter_encoded_columns().next())
        {
            return Err(Error::Data(format!(
                "{} is not of kind 'number', the only kind that a sparse table supports",
                schema.describe_column(column)
            )));
        }
        ensure!(
            table.as_sparse().is_none() || schema.missing_codes().is_empty(),
            Data,
            "the model reads {:?} as missing values, which needs a dense table",
            schema.missing_codes()
        );
        for (column, kind) in schema.iter_encoded_columns() {
            let is_ambiguous = matches!(kind, Kind::Category { levels, .. }
                if levels.has_numeric_text() && !levels.has_numbers())
                && (table.get_column(column))
                    .is_some_and(|input| input.encoding == Encoding::Values);
            ensure!(
                !is_ambiguous,
                Data,
                "{} has string levels that look like numbers, so its numbers could be values or \
                 level indices; pass strings to predict_values, or call with_level_indices",
                schema.describe_column(column)
            );
        }
        Ok(Self { table, schema })
    }

    /// The number of rows.
    pub fn row_count(&self) -> usize {
        self.table.row_count()
    }

    /// The number of columns.
    pub fn column_count(&self) -> usize {
        self.table.column_count()
    }

    /// The underlying table.
    pub fn table(&self) -> &'a Table<'a> {
        self.table
    }

    /// The schema that encodes the values.
    pub fn schema(&self) -> &'a Schema {
        self.schema
    }

    /// Returns the sparse matrix, or `None` if the table is dense.
    pub fn as_sparse(&self) -> Option<&'a SparseRows<'a>> {
        self.table.as_sparse()
    }

    /// Returns whether the table is a row-major matrix, for which reading by column is slower.
    pub fn is_row_major(&self) -> bool {
        matches!(self.table.layout, Layout::Matrix { strides: [row_stride, column_stride], .. }
            if row_stride.abs() > column_stride.abs())
    }

    /// Returns the encoded value at `row` and `column`.
    #[inline]
    pub fn get_value(&self, row: usize, column: usize) -> f64 {
        let mut value = 0.0;
        self.read_values(column, std::iter::once(row), std::iter::once(&mut value));
        value
    }

    /// Writes the encoded values of `column` for a range of `rows` to `out`.
    pub fn read_column(&self, column: usize, rows: Range<usize>, out: &mut [f64]) {
        self.read_values(column, rows, out.iter_mut());
    }

    /// Writes the encoded values of `column` for the row indices in `rows` to `out`.
    pub fn gather_column(&self, column: usize, rows: &[u32], out: &mut [f64]) {
        self.gather_column_from_iter(column, rows.iter().map(|&row| row as usize), out);
    }

    /// Like [`Features::gather_column`], for an iterator of row indices.
    #[doc(hidden)]
    #[inline(always)]
    pub fn gather_column_from_iter(
        &self,
        column: usize,
        rows: impl Iterator<Item = usize>,
        out: &mut [f64],
    ) {
        self.read_values(column, rows, out.iter_mut());
    }

    /// Borrows `rows` if the table is a contiguous row-major `f32` matrix that needs no encoding.
    pub(crate) fn borrow_f32_rows(&self, rows: Range<usize>) -> Option<&'a [f32]> {
        match self.locate_contiguous_rows(rows)? {
            (NumericSlice::F32(values), range) => Some(&values[range]),
            _ => None,
        }
    }

    /// Like [`Features::borrow_f32_rows`], for an `f64` matrix.
    pub(crate) fn borrow_f64_rows(&self, rows: Range<usize>) -> Option<&'a [f64]> {
        match self.locate_contiguous_rows(rows)? {
            (NumericSlice::F64(values), range) => Some(&values[range]),
            _ => None,
        }
    }

    fn locate_contiguous_rows(
        &self,
        rows: Range<usize>,
    ) -> Option<(NumericSlice<'a>, Range<usize>)> {
        let Layout::Matrix {
            values,
            offset,
            strides,
        } = self.table.layout
        else {
            return None;
        };
        let column_count = self.column_count();
        let is_borrowable = strides == [column_count as isize, 1]
            && self.schema.iter_encoded_columns().len() == 0
            && self.schema.missing_codes().is_empty();
        is_borrowable.then_some((
            values,
            offset + rows.start * column_count..offset + rows.end * column_count,
        ))
    }

    /// Writes all encoded values of `rows` to `out`, in row-major order. Blocks of a few thousand
    /// values are fastest.
    #[inline(always)]
    pub fn read_rows(&self, rows: Range<usize>, out: &mut [f64]) {
        let column_count = self.column_count();
        let mut unread_columns = None;
        match self.table.layout {
            Layout::Matrix {
                values,
                offset,
                strides: [row_stride, 1],
            } if self.schema.missing_codes().is_empty() => with_slice!(values, values => {
                for (row, out) in rows.clone().zip(out.chunks_exact_mut(column_count)) {
                    let values = &values[offset.wrapping_add_signed(row as isize * row_stride)..];
                    for (out, value) in out.iter_mut().zip(values) {
                        *out = value.to_f64();
                    }
                }
            }),
            _ => unread_columns = Some(0..column_count),
        }
        let read_column = |column| self.read_column_into_rows(column, rows.clone(), out);
        match unread_columns {
            Some(columns) => columns.for_each(read_column),
            None => (self.schema.iter_encoded_columns())
                .map(|(column, _)| column)
                .for_each(read_column),
        }
    }

    fn read_column_into_rows(&self, column: usize, rows: Range<usize>, out: &mut [f64]) {
        let out = out.iter_mut().skip(column).step_by(self.column_count());
        self.read_values(column, rows, out);
    }

    #[inline(always)]
    pub(crate) fn read_values<'o>(
        &self,
        column: usize,
        rows: impl Iterator<Item = usize>,
        out: impl Iterator<Item = &'o mut f64>,
    ) {
        if !self.schema.missing_codes().is_empty() {
            (rows.zip(out)).for_each(|(row, out)| *out = self.read_with_missing_codes(row, column));
        } else if let Some(input) = self.table.get_column(column) {
            input.encode_rows(self.schema.get_kind(column), rows, out);
        } else if let Some(sparse) = self.as_sparse() {
            (rows.zip(out)).for_each(|(row, out)| *out = sparse.get_value(row, column));
        }
    }

    /// Reads one value of a dense table. It is not inlined, to keep `read_values` small.
    #[inline(never)]
    fn read_with_missing_codes(&self, row: usize, column: usize) -> f64 {
        let (kind, mut value) = (self.schema.get_kind(column), f64::NAN);
        if let Some(input) = self.table.get_column(column) {
            input.encode_rows(kind, std::iter::once(row), std::iter::once(&mut value));
        }
        match self.schema.is_missing_code(kind, value) {
            true => f64::NAN,
            false => value,
        }
    }

    /// Builds the error that names the row and column of the first infinite value in `rows`.
    #[cold]
    pub(crate) fn build_infinity_error(&self, rows: Range<usize>) -> Error {
        let location = rows.into_iter().find_map(|row| {
            let column = self.find_infinite_column(row)?;
            Some(format!(
                ", in {} at row {row}",
                self.schema.describe_column(column)
            ))
        });
        Error::Data(format!(
            "Input X contains infinity{}. Use NaN for a missing value.",
            location.unwrap_or_default()
        ))
    }

    fn find_infinite_column(&self, row: usize) -> Option<usize> {
        let Some(sparse) = self.as_sparse() else {
            return (0..self.column_count())
                .find(|&column| self.get_value(row, column).is_infinite());
        };
        let mut first_column = None;
        sparse.for_each_stored(row, |column, value| {
            first_column = first_column.or(value.is_infinite().then_some(column));
        });
        first_column
    }
}
