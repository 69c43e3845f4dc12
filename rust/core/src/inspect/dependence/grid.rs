//! The points at which partial dependence is evaluated.

use crate::data::{Kind, Schema};
use crate::error::ensure;
use crate::{Result, limits};

/// A list of points, each of which assigns a value to the same columns.
#[derive(Clone, Copy, Debug)]
pub struct Grid<'a> {
    /// The column indices.
    pub columns: &'a [usize],
    /// A row-major matrix of points x `columns`, encoded as [`Features`](crate::data::Features)
    /// reads them.
    pub values: &'a [f64],
}

impl Grid<'_> {
    pub(super) fn count_points(&self) -> usize {
        self.values.len() / self.columns.len()
    }

    pub(super) fn validate(&self, schema: &Schema) -> Result<()> {
        let (axis_count, value_count) = (self.columns.len(), self.values.len());
        ensure!(
            axis_count > 0 && value_count > 0 && value_count.is_multiple_of(axis_count),
            Parameter,
            "the grid has {value_count} values for {axis_count} columns; expected at least one \
             column, and a positive multiple of the column count"
        );
        limits::check_count("points in a grid", self.count_points(), limits::MAX_ROWS)?;
        let column_count = schema.column_count();
        for (axis, &column) in self.columns.iter().enumerate() {
            ensure!(
                column < column_count,
                Parameter,
                "column index {column} is out of range for {column_count} columns"
            );
            let name = schema.describe_column(column);
            ensure!(
                !self.columns[..axis].contains(&column),
                Parameter,
                "{name} is given twice in the grid's columns"
            );
            for &value in self.values[axis..].iter().step_by(axis_count) {
                ensure!(
                    !value.is_infinite(),
                    Data,
                    "the grid of {name} contains infinity; expected finite values or NaN"
                );
                if let Kind::Category { levels, .. } = schema.get_kind(column) {
                    let level_count = levels.len();
                    ensure!(
                        value.is_nan() || (0.0..level_count as f64).contains(&value),
                        Data,
                        "the grid has level index {value}, which is out of range for the \
                         {level_count} levels of {name}"
                    );
                }
            }
        }
        Ok(())
    }
}
