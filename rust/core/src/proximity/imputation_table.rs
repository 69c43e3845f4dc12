//! The working copy of a table during imputation, and the training of each column's forests on it.

use crate::data::{Column, Dataset, Features, Kind, Labels, Schema, Table, Targets};
use crate::error::ensure;
use crate::model::Model;
use crate::predict::argmax;
use crate::rng::{Rng, derive_seed};
use crate::train::{self, Amount, Params};
use crate::{Result, Runner, limits, memory};

/// An initial forest has `n_estimators` divided by this many trees.
const INITIAL_TREE_DIVISOR: usize = 4;
/// The corresponding divisor for the forest that ranks the predictors of a column.
const RANKING_TREE_DIVISOR: usize = 10;
/// An initial forest's rows are repeated with other masks up to about this count, at most
/// [`MAX_REPEAT_COUNT`] times.
const MASKED_ROW_COUNT: usize = 6000;
const MAX_REPEAT_COUNT: usize = 4;
/// The minimum leaf size of an initial forest. It exceeds [`MAX_REPEAT_COUNT`], so that no leaf
/// holds the value of a single row.
const MIN_INITIAL_LEAF_SIZE: usize = 5;

/// A copy of the table, in which the missing values are replaced in each iteration.
pub struct ImputationTable<'a> {
    schema: &'a Schema,
    values: Vec<Vec<f64>>,
    /// For each column, the rows in which it was missing, ascending.
    missing_rows: Vec<Vec<u32>>,
}

impl<'a> ImputationTable<'a> {
    pub fn new(features: Features<'a>) -> Result<Self> {
        ensure!(
            features.as_sparse().is_none(),
            Data,
            "X is a sparse table, which cannot be imputed; pass a dense one"
        );
        let row_count = features.row_count();
        limits::check_count("rows", row_count, limits::MAX_ROWS)?;
        let (mut values, mut missing_rows) = (Vec::new(), Vec::new());
        for column in 0..features.column_count() {
            let mut numbers = memory::allocate_zeroed(row_count)?;
            features.read_column(column, 0..row_count, &mut numbers);
            if numbers.iter().any(|number| number.is_infinite()) {
                return Err(features.build_infinity_error(0..row_count));
            }
            let mut rows = Vec::new();
            for (row, _) in (0..).zip(&numbers).filter(|(_, number)| number.is_nan()) {
                memory::push(&mut rows, row)?;
            }
            memory::push(&mut values, numbers)?;
            memory::push(&mut missing_rows, rows)?;
        }
        Ok(Self {
            schema: features.schema(),
            values,
            missing_rows,
        })
    }

    pub fn into_columns(self) -> Vec<Vec<f64>> {
        self.values
    }

    pub fn count_missing(&self, column: usize) -> usize {
        self.missing_rows[column].len()
    }

    /// The current values of `column` in the rows in which it was missing.
    pub fn gather_imputed_values(&self, column: usize) -> Result<Vec<f64>> {
        gather_values(&self.values[column], &self.missing_rows[column])
    }

    /// The number of levels of `column`, or `None` if it is not categorical.
    pub fn count_levels(&self, column: usize) -> Option<usize> {
        match self.schema.get_kind(column) {
            Kind::Category { levels, .. } => Some(levels.len()),
            _ => None,
        }
    }

    /// The mean or mode of `column`, and its range. Its missing values must still be NaN.
    pub fn summarize_column(&self, column: usize) -> Result<(f64, f64)> {
        let observed = (self.values[column].iter().copied()).filter(|value| !value.is_nan());
        let Some(min) = observed.clone().reduce(f64::min) else {
            return Ok((0.0, 0.0));
        };
        let range = observed.clone().fold(min, f64::max) - min;
        let Some(level_count) = self.count_levels(column) else {
            let limit = limits::MAX_TARGET_MAGNITUDE;
            ensure!(
                observed.clone().all(|value| value.abs() <= limit),
                Data,
                "{} has a value too large to predict; the limit on its magnitude is {limit:e}",
                self.schema.describe_column(column)
            );
            let offsets: f64 = observed.clone().map(|value| value - min).sum();
            return Ok((min + offsets / observed.count() as f64, range));
        };
        let mut counts = memory::allocate_zeroed::<f64>(level_count)?;
        observed.for_each(|level| counts[level as usize] += 1.0);
        Ok((argmax(&counts) as f64, range))
    }

    /// Replaces every missing value with its initial forest's prediction, or else with its column's
    /// fallback value.
    pub fn initialize_missing(
        &mut self,
        fallback_values: &[f64],
        initial_forests: &[(usize, Model)],
        runner: &Runner,
    ) -> Result<()> {
        // All predictions are made before any is written, so that they use only observed values.
        let mut predictions = memory::with_capacity(initial_forests.len())?;
        for (column, forest) in initial_forests {
            predictions.push((*column, self.predict_missing(*column, forest, runner)?));
        }
        for (column, &value) in fallback_values.iter().enumerate() {
            self.set_missing(column, std::iter::repeat(value));
        }
        for (column, values) in predictions {
            self.set_missing(column, values);
        }
        Ok(())
    }

    pub fn set_missing(&mut self, column: usize, values: impl IntoIterator<Item = f64>) {
        for (&row, value) in self.missing_rows[column].iter().zip(values) {
            self.values[column][row as usize] = value;
        }
    }

    /// The forest's predictions for the rows in which `column` was missing.
    pub fn predict_missing(
        &self,
        column: usize,
        forest: &Model,
        runner: &Runner,
    ) -> Result<Vec<f64>> {
        if self.missing_rows[column].is_empty() {
            return Ok(Vec::new());
        }
        let predictors = self.select_predictors(column, &self.missing_rows[column])?;
        let table = &build_table(&predictors)?;
        match self.count_levels(column) {
            Some(_) => memory::collect(forest.classify(table, runner)?.into_iter().map(f64::from)),
            None => forest.predict(table, runner),
        }
    }

    /// Trains a forest for `column` on the rows where it is observed.
    pub fn train_forest(&self, column: usize, params: &Params, runner: &Runner) -> Result<Model> {
        let rows = self.list_observed_rows(column)?;
        let predictors = self.select_predictors(column, &rows)?;
        self.train_on_rows(column, &rows, &predictors, params, runner)
    }

    /// Trains a small forest that predicts `column` when its best predictors are missing too.
    ///
    /// Half of the training rows are masked with the missingness pattern of a random row in which
    /// `column` is missing. In the other half, a random number of the most important predictors is
    /// masked, which covers patterns that only new rows have.
    pub fn train_initial_forest(
        &self,
        column: usize,
        params: &Params,
        runner: &Runner,
    ) -> Result<Model> {
        let shrink_params = |divisor: usize| Params {
            n_estimators: params.n_estimators.div_ceil(divisor),
            min_samples_leaf: match params.min_samples_leaf {
                Amount::Count(count) => Amount::Count(count.max(MIN_INITIAL_LEAF_SIZE)),
                fraction => fraction,
            },
            ..params.clone()
        };
        let ranking_forest =
            self.train_forest(column, &shrink_params(RANKING_TREE_DIVISOR), runner)?;
        let importances = ranking_forest.compute_importances(runner)?;
        let mut ranking = memory::collect(0..importances.len())?;
        ranking.sort_by(|&a, &b| importances[b].total_cmp(&importances[a]));

        let observed_rows = self.list_observed_rows(column)?;
        let repeat_count = (MASKED_ROW_COUNT / observed_rows.len()).clamp(1, MAX_REPEAT_COUNT);
        let mut rows = Vec::new();
        (0..repeat_count).try_for_each(|_| memory::extend(&mut rows, &observed_rows))?;
        let mut predictors = self.select_predictors(column, &rows)?;
        let donor_rows = &self.missing_rows[column];
        let donors = self.select_predictors(column, donor_rows)?;
        let rng = &mut Rng::new(derive_seed(!params.seed, column as u64));
        for row in 0..rows.len() {
            if !donor_rows.is_empty() && rng.next_below(2) == 0 {
                let donor = rng.next_below(donor_rows.len());
                for (values, donor_values) in predictors.iter_mut().zip(&donors) {
                    if donor_values[donor].is_nan() {
                        values[row] = f64::NAN;
                    }
                }
            } else {
                // Log-uniform from 0 to all but one, since usually few predictors are correlated.
                let masked_count =
                    libm::pow(ranking.len() as f64 + 1.0, rng.next_f64()) as usize - 1;
                for &predictor in ranking.iter().take(masked_count) {
                    predictors[predictor][row] = f64::NAN;
                }
            }
        }
        self.train_on_rows(
            column,
            &rows,
            &predictors,
            &shrink_params(INITIAL_TREE_DIVISOR),
            runner,
        )
    }

    /// Trains a forest that predicts `column` in `rows` from `predictors`.
    fn train_on_rows(
        &self,
        column: usize,
        rows: &[u32],
        predictors: &[Vec<f64>],
        params: &Params,
        runner: &Runner,
    ) -> Result<Model> {
        let values = gather_values(&self.values[column], rows)?;
        let (indices, labels);
        let targets = match self.count_levels(column) {
            Some(level_count) => {
                indices = memory::collect(values.iter().map(|&level| level as u32))?;
                labels = [Labels::from_count(level_count)];
                Targets::Classes {
                    indices: &indices,
                    labels: &labels,
                }
            }
            None => Targets::Numbers {
                values: &values,
                output_count: 1,
            },
        };
        let mut schema = Schema::new_numeric(predictors.len())?;
        for (other, kind) in self
            .schema
            .iter_encoded_columns()
            .filter(|&(other, _)| other != column)
        {
            // The other kinds have already been converted to numbers.
            if self.count_levels(other).is_some() {
                schema = schema.with_kind(other - usize::from(other > column), kind.clone())?;
            }
        }
        // The seed is the same in every iteration, so that changes between iterations are not
        // random.
        let params = Params {
            seed: derive_seed(params.seed, column as u64),
            ..params.clone()
        };
        let table = build_table(predictors)?;
        let data = Dataset::new(Features::new(&table, &schema)?, targets)?;
        train::fit(&data, &params, runner)
    }

    fn list_observed_rows(&self, column: usize) -> Result<Vec<u32>> {
        let mut rows = memory::collect(0..self.values[column].len() as u32)?;
        let mut missing_rows = self.missing_rows[column].iter().peekable();
        rows.retain(|row| missing_rows.next_if_eq(&row).is_none());
        Ok(rows)
    }

    /// The values in `rows` of every column except `column`.
    fn select_predictors(&self, column: usize, rows: &[u32]) -> Result<Vec<Vec<f64>>> {
        let others = (self.values.iter().enumerate()).filter(|&(other, _)| other != column);
        others
            .map(|(_, values)| gather_values(values, rows))
            .collect()
    }
}

fn gather_values(values: &[f64], rows: &[u32]) -> Result<Vec<f64>> {
    memory::collect(rows.iter().map(|&row| values[row as usize]))
}

fn build_table(columns: &[Vec<f64>]) -> Result<Table<'_>> {
    let columns = columns
        .iter()
        .map(|values| Column::new(values).with_encoded_values());
    Table::from_columns(columns.collect())
}
