//! Imputation by missForest (Stekhoven and Bühlmann, 2012).
//!
//! missForest starts from column means, which are a fixed point where correlated columns are
//! missing together: each is predicted from the others, which all hold the mean. Here the initial
//! values come from small forests that are trained with masked inputs, and so use only observed
//! values.

use super::imputation_table::ImputationTable;
use crate::data::Features;
use crate::error::ensure;
use crate::model::Model;
use crate::train::Params;
use crate::{Result, Runner, memory};

/// The minimum number of iterations in [`Imputer::transform`]. New rows may have missing values
/// that depend on each other where the training rows had none.
const MIN_TRANSFORM_ITERATIONS: usize = 3;

/// Forests that predict each column from the others.
#[derive(Clone, Debug, PartialEq)]
pub struct Imputer {
    /// Each column's mean or mode, or 0 if it had no value. It fills columns without a forest.
    #[doc(hidden)]
    pub fallback_values: Vec<f64>,
    /// (column, forest) pairs, in the order in which an iteration applies them.
    #[doc(hidden)]
    pub forests: Vec<(usize, Model)>,
    /// The number of iterations that [`Imputer::fit`] ran.
    pub iteration_count: usize,
    /// (column, forest) pairs that predict the initial values from the observed values only.
    #[doc(hidden)]
    pub initial_forests: Vec<(usize, Model)>,
}

impl Imputer {
    /// Iterates over the columns by increasing count of missing values. For each column, a forest
    /// is trained on the rows where it is observed and predicts it for the other rows.
    ///
    /// Fitting stops after `max_iterations`, or after the first iteration in which neither the
    /// numeric nor the categorical change decreases. With `fit_all_columns`, complete columns also
    /// get forests, for the missing values of new rows.
    pub fn fit(
        features: Features,
        params: &Params,
        max_iterations: usize,
        fit_all_columns: bool,
        runner: &Runner,
    ) -> Result<Self> {
        ensure!(
            max_iterations > 0,
            Parameter,
            "max_iter must be at least 1, got 0"
        );
        let column_count = features.column_count();
        let mut table = ImputationTable::new(features)?;
        let summaries = (0..column_count).map(|column| table.summarize_column(column));
        let (fallback_values, ranges): (Vec<_>, Vec<_>) = summaries.collect::<Result<_>>()?;
        let mut order = memory::collect(0..column_count)?;
        // A single column has no predictors, and a constant or empty one needs none.
        order.retain(|&column| column_count > 1 && ranges[column] > 0.0);
        order.retain(|&column| fit_all_columns || table.count_missing(column) > 0);
        order.sort_by_key(|&column| table.count_missing(column));
        let (complete_columns, incomplete_columns) =
            order.split_at(order.partition_point(|&column| table.count_missing(column) == 0));

        let mut initial_forests = memory::with_capacity(order.len())?;
        for &column in &order {
            initial_forests.push((column, table.train_initial_forest(column, params, runner)?));
        }
        table.initialize_missing(&fallback_values, &initial_forests, runner)?;

        let (mut forests, mut iteration_count) = (Vec::new(), 0);
        let mut previous_changes = [f64::INFINITY; 2];
        while iteration_count < max_iterations {
            forests.clear();
            // The number of changed levels, and the sum of squared relative changes of numbers.
            let (mut categorical_change, mut numeric_change) = (0.0, 0.0);
            for &column in incomplete_columns {
                let forest = table.train_forest(column, params, runner)?;
                let predictions = table.predict_missing(column, &forest, runner)?;
                let previous = table.gather_imputed_values(column)?;
                let deltas = predictions.iter().zip(previous).map(|(new, old)| new - old);
                if table.count_levels(column).is_some() {
                    categorical_change += deltas.filter(|&delta| delta != 0.0).count() as f64;
                } else {
                    let relative_deltas = deltas.map(|delta| delta / ranges[column]);
                    numeric_change += relative_deltas.map(|delta| delta * delta).sum::<f64>();
                }
                table.set_missing(column, predictions);
                forests.push((column, forest));
            }
            iteration_count += 1;
            let changes = [categorical_change, numeric_change];
            let is_converging = (changes.into_iter().zip(previous_changes))
                .any(|(change, previous)| 0.0 < change && change < previous);
            // With one incomplete column, its forest would be trained on the same rows again.
            if forests.len() < 2 || !is_converging {
                break;
            }
            previous_changes = changes;
        }
        let train_forest = |&column| Ok((column, table.train_forest(column, params, runner)?));
        let complete_forests = complete_columns.iter().map(train_forest);
        forests.splice(..0, complete_forests.collect::<Result<Vec<_>>>()?);
        Ok(Self {
            fallback_values,
            forests,
            iteration_count,
            initial_forests,
        })
    }

    /// Returns each column of `features` with its missing values imputed, encoded as [`Features`]
    /// reads them. A row's result does not depend on the other rows.
    pub fn transform(&self, features: Features, runner: &Runner) -> Result<Vec<Vec<f64>>> {
        let (column_count, expected_count) = (features.column_count(), self.fallback_values.len());
        ensure!(
            column_count == expected_count,
            Model,
            "X has {column_count} columns, but the imputer was fitted on {expected_count}"
        );
        for (column, _) in self.forests.iter().chain(&self.initial_forests) {
            ensure!(
                *column < column_count,
                Model,
                "the imputer has a forest for column index {column}, which is out of range for \
                 {column_count} columns"
            );
        }
        let mut table = ImputationTable::new(features)?;
        table.initialize_missing(&self.fallback_values, &self.initial_forests, runner)?;
        for _ in 0..self.iteration_count.max(MIN_TRANSFORM_ITERATIONS) {
            for (column, forest) in &self.forests {
                let predictions = table.predict_missing(*column, forest, runner)?;
                table.set_missing(*column, predictions);
            }
        }
        Ok(table.into_columns())
    }
}
