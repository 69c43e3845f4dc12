//! A borrowed matrix in compressed sparse row (CSR) format.

use std::ops::Range;

use super::NumericSlice;
use super::numeric_slice::{Element, with_slice};
use crate::Result;
use crate::error::ensure;

/// Row offsets or column indices, in either integer type that scipy uses.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub enum Indices<'a> {
    I32(&'a [i32]),
    I64(&'a [i64]),
}

impl Indices<'_> {
    fn len(self) -> usize {
        match self {
            Self::I32(indices) => indices.len(),
            Self::I64(indices) => indices.len(),
        }
    }

    /// A negative index wraps to a value that is larger than any valid index.
    #[inline(always)]
    fn get(self, position: usize) -> usize {
        match self {
            Self::I32(indices) => indices[position] as usize,
            Self::I64(indices) => indices[position] as usize,
        }
    }
}

/// A CSR matrix. The values that it does not store are zero.
#[derive(Clone, Copy, Debug)]
pub struct SparseRows<'a> {
    row_offsets: Indices<'a>,
    column_indices: Indices<'a>,
    values: NumericSlice<'a>,
    column_count: usize,
}

impl<'a> SparseRows<'a> {
    /// Row `i` stores `values[row_offsets[i]..row_offsets[i + 1]]`. The same range of
    /// `column_indices` has their columns, which must be strictly ascending.
    pub fn new(
        row_offsets: Indices<'a>,
        column_indices: Indices<'a>,
        values: NumericSlice<'a>,
        column_count: usize,
    ) -> Result<Self> {
        ensure!(
            row_offsets.len() > 0,
            Data,
            "row_offsets of a sparse table is empty; expected row count + 1 offsets"
        );
        let matrix = Self {
            row_offsets,
            column_indices,
            values,
            column_count,
        };
        let stored_count = column_indices.len().min(values.len());
        for row in 0..matrix.row_count() {
            let Range { start, end } = matrix.get_row_range(row);
            ensure!(
                start <= end && end <= stored_count,
                Data,
                "sparse row {row} has offsets {start}..{end}, which are out of range for \
                 {stored_count} stored values"
            );
            let is_ascending = (start + 1..end)
                .all(|offset| column_indices.get(offset - 1) < column_indices.get(offset));
            ensure!(
                is_ascending && (start == end || column_indices.get(end - 1) < column_count),
                Data,
                "the column indices of sparse row {row} must be strictly ascending and less than \
                 {column_count}"
            );
        }
        Ok(matrix)
    }

    pub(crate) fn row_count(&self) -> usize {
        self.row_offsets.len() - 1
    }

    pub(crate) fn column_count(&self) -> usize {
        self.column_count
    }

    #[inline(always)]
    fn get_row_range(&self, row: usize) -> Range<usize> {
        self.row_offsets.get(row)..self.row_offsets.get(row + 1)
    }

    /// Returns the number of stored values in all rows.
    #[cfg(feature = "train")]
    pub(crate) fn count_stored(&self) -> usize {
        let end = self.row_offsets.get(self.row_count());
        end.saturating_sub(self.row_offsets.get(0))
    }

    /// Returns the number of stored values in `row`.
    #[inline]
    pub fn count_stored_in_row(&self, row: usize) -> usize {
        self.get_row_range(row).len()
    }

    /// Calls `visit(column, value)` for each stored value of `row`, in column order.
    ///
    /// The caller's memory may have been overwritten since [`SparseRows::new`] validated it, so an
    /// index that is out of range is skipped: `column` is always less than the column count.
    #[inline(always)]
    pub fn for_each_stored(&self, row: usize, mut visit: impl FnMut(usize, f64)) {
        with_slice!(self.values, values => for offset in self.get_row_range(row) {
            let column = self.column_indices.get(offset);
            if column < self.column_count {
                visit(column, values[offset].to_f64());
            }
        });
    }

    /// Like [`SparseRows::for_each_stored`], restricted to `columns`.
    #[inline(always)]
    pub(crate) fn for_each_stored_in_columns(
        &self,
        row: usize,
        columns: &Range<usize>,
        mut visit: impl FnMut(usize, f64),
    ) {
        let entries = self
            .find_row_suffix(row, columns.start)
            .map(|offset| (offset, self.column_indices.get(offset)))
            .take_while(|&(_, column)| columns.contains(&column));
        with_slice!(self.values, values => {
            entries.for_each(|(offset, column)| visit(column, values[offset].to_f64()));
        });
    }

    /// Returns the offsets of the stored values of `row` whose column is at least `min_column`.
    #[inline]
    fn find_row_suffix(&self, row: usize, min_column: usize) -> Range<usize> {
        let range = self.get_row_range(row);
        let prefix_len = match self.column_indices {
            Indices::I32(columns) => {
                columns[range.clone()].partition_point(|&column| (column as usize) < min_column)
            }
            Indices::I64(columns) => {
                columns[range.clone()].partition_point(|&column| (column as usize) < min_column)
            }
        };
        range.start + prefix_len..range.end
    }

    #[inline]
    pub(crate) fn get_value(&self, row: usize, column: usize) -> f64 {
        let mut result = 0.0;
        self.for_each_stored_in_columns(row, &(column..column + 1), |_, value| result = value);
        result
    }
}
