//! A view of a training set that is restricted to a subset of its columns.

use super::{Dataset, Features, Indices, Schema, SparseRows, Table};
use crate::{Result, memory};

impl Dataset<'_> {
    /// Calls `body` with a dataset of the same rows and only `columns`, which must be ascending.
    /// The subset has no column names. A dense table is not copied.
    pub(crate) fn with_column_subset<T>(
        &self,
        columns: &[u32],
        body: impl FnOnce(&Dataset) -> Result<T>,
    ) -> Result<T> {
        let features = self.features();
        let selected = columns.iter().map(|&column| column as usize);
        let mut schema = Schema::new_numeric(columns.len())?;
        for (index, column) in selected.clone().enumerate() {
            schema = schema.with_kind(index, features.schema().get_kind(column).clone())?;
        }
        let (row_offsets, column_indices, values);
        let table = match features.as_sparse() {
            None => {
                let mut views = memory::with_capacity(columns.len())?;
                views.extend(selected.filter_map(|column| features.table().get_column(column)));
                Table::from_columns(views)?
            }
            Some(sparse) => {
                (row_offsets, column_indices, values) = select_sparse_columns(sparse, columns)?;
                Table::from_sparse(SparseRows::new(
                    Indices::I64(&row_offsets),
                    Indices::I32(&column_indices),
                    values[..].into(),
                    columns.len(),
                )?)
            }
        };
        let mut subset = Dataset::new(Features::new(&table, &schema)?, self.targets())?;
        if let Some(weights) = self.weights() {
            subset = subset.with_weights(weights)?;
        }
        if let Some(groups) = self.groups() {
            subset = subset.with_groups(groups)?;
        }
        body(&subset)
    }
}

/// Returns the CSR row offsets, column indices and values of the submatrix of `columns`.
fn select_sparse_columns(
    sparse: &SparseRows,
    columns: &[u32],
) -> Result<(Vec<i64>, Vec<i32>, Vec<f64>)> {
    let mut row_offsets = memory::with_capacity(sparse.row_count() + 1)?;
    let (mut column_indices, mut values) = (Vec::new(), Vec::new());
    row_offsets.push(0);
    for row in 0..sparse.row_count() {
        memory::reserve(&mut column_indices, sparse.count_stored_in_row(row))?;
        memory::reserve(&mut values, sparse.count_stored_in_row(row))?;
        sparse.for_each_stored(row, |column, value| {
            if let Ok(index) = columns.binary_search(&(column as u32)) {
                column_indices.push(index as i32);
                values.push(value);
            }
        });
        row_offsets.push(values.len() as i64);
    }
    Ok((row_offsets, column_indices, values))
}
