//! A borrowed table in any memory layout.

use super::column::Encoding;
use super::{Column, NumericSlice, SparseRows};
use crate::Result;
use crate::error::ensure;

/// The input rows for training or prediction, borrowed from the caller and never modified.
///
/// A categorical column with numeric levels holds the levels themselves, unless
/// [`Table::with_level_indices`] is called. A column with string levels holds level indices.
#[derive(Clone, Debug)]
pub struct Table<'a> {
    row_count: usize,
    column_count: usize,
    pub(super) layout: Layout<'a>,
    /// Applies to [`Layout::Matrix`]. Each separate column has its own encoding.
    matrix_encoding: Encoding,
}

#[derive(Clone, Debug)]
pub(super) enum Layout<'a> {
    Matrix {
        values: NumericSlice<'a>,
        offset: usize,
        strides: [isize; 2],
    },
    Columns(Vec<Column<'a>>),
    Sparse(SparseRows<'a>),
}

impl<'a> Table<'a> {
    /// Creates a table from a row-major matrix.
    pub fn from_rows(values: impl Into<NumericSlice<'a>>, column_count: usize) -> Result<Self> {
        let values = values.into();
        let len = values.len();
        ensure!(
            column_count > 0 && len % column_count == 0,
            Data,
            "values has length {len}, which is not a multiple of column_count = {column_count}"
        );
        Self::from_strided(
            values,
            [len / column_count, column_count],
            0,
            [column_count as isize, 1],
        )
    }

    /// Creates a table of shape `[row_count, column_count]` whose element `(i, j)` is
    /// `values[offset + i * strides[0] + j * strides[1]]`.
    pub fn from_strided(
        values: NumericSlice<'a>,
        [row_count, column_count]: [usize; 2],
        offset: usize,
        strides: [isize; 2],
    ) -> Result<Self> {
        values.check_bounds(
            offset,
            &[(row_count, strides[0]), (column_count, strides[1])],
        )?;
        let layout = Layout::Matrix {
            values,
            offset,
            strides,
        };
        Ok(Self::new(row_count, column_count, layout))
    }

    /// Creates a table from separate columns, which can have different element types.
    pub fn from_columns(columns: Vec<Column<'a>>) -> Result<Self> {
        let row_count = columns.first().map_or(0, Column::row_count);
        for (index, column) in columns.iter().enumerate() {
            ensure!(
                column.row_count() == row_count,
                Data,
                "column {index} has {} rows, and column 0 has {row_count}",
                column.row_count()
            );
        }
        Ok(Self::new(
            row_count,
            columns.len(),
            Layout::Columns(columns),
        ))
    }

    /// Creates a table from a sparse matrix.
    pub fn from_sparse(sparse: SparseRows<'a>) -> Self {
        Self::new(
            sparse.row_count(),
            sparse.column_count(),
            Layout::Sparse(sparse),
        )
    }

    fn new(row_count: usize, column_count: usize, layout: Layout<'a>) -> Self {
        Self {
            row_count,
            column_count,
            layout,
            matrix_encoding: Encoding::Values,
        }
    }

    /// Declares that every categorical column holds level indices, and not the levels themselves.
    pub fn with_level_indices(mut self) -> Self {
        self.matrix_encoding = Encoding::LevelIndices;
        if let Layout::Columns(columns) = &mut self.layout {
            (columns.iter_mut()).for_each(|column| *column = column.with_level_indices());
        }
        self
    }

    /// Returns column `index`, or `None` if the table is sparse.
    #[inline(always)]
    pub(super) fn get_column(&self, index: usize) -> Option<Column<'a>> {
        match self.layout {
            Layout::Matrix {
                values,
                offset,
                strides: [row_stride, column_stride],
            } => {
                let offset = offset.wrapping_add_signed(index as isize * column_stride);
                let mut column =
                    Column::from_validated_parts(values, self.row_count, offset, row_stride);
                column.encoding = self.matrix_encoding;
                Some(column)
            }
            Layout::Columns(ref columns) => Some(columns[index]),
            Layout::Sparse(_) => None,
        }
    }

    /// The number of rows.
    pub fn row_count(&self) -> usize {
        self.row_count
    }

    /// The number of columns.
    pub fn column_count(&self) -> usize {
        self.column_count
    }

    /// Returns the sparse matrix, or `None` if the table is dense.
    pub fn as_sparse(&self) -> Option<&SparseRows<'a>> {
        match &self.layout {
            Layout::Sparse(sparse) => Some(sparse),
            _ => None,
        }
    }
}
