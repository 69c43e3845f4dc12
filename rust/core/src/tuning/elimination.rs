//! Backward elimination of columns (Díaz-Uriarte and Alvarez de Andrés, 2006).

use super::oob_losses::compute_oob_losses;
use super::ranking::rank_columns;
use crate::data::Dataset;
use crate::error::ensure;
use crate::metrics::{EnsembleLoss, Estimate, Loss, Metric};
use crate::train::{self, Amount, Params, Plan};
use crate::{Result, Runner, memory};

/// At or below this column count each step drops one column, so that no small subset is skipped.
const MAX_SINGLE_STEP_COLUMNS: usize = 20;

/// The parameters of backward elimination.
#[derive(Clone, Copy, Debug)]
pub struct BackwardElimination {
    /// The out-of-bag loss to minimize.
    pub metric: Metric,
    /// The fraction of the columns that each step drops.
    pub step: f64,
    /// The smallest subset whose loss is within this many standard errors of the minimum is
    /// selected.
    pub tolerance: f64,
}

/// One fold of the cross-validation that [`BackwardElimination::select_columns`] reports.
#[derive(Clone, Copy, Debug)]
pub struct Fold<'a> {
    /// The indices of the fold's rows.
    pub rows: &'a [u32],
    /// The result of [`rank_columns`] for a table of all the other rows.
    pub ranking: &'a [u32],
}

/// The result of [`BackwardElimination::select_columns`].
#[derive(Clone, Debug, PartialEq)]
pub struct Selection {
    /// All column indices, by decreasing importance.
    pub ranking: Vec<u32>,
    /// Each step's column count and loss. A row's loss is out of bag in a forest on the first
    /// columns of its [`Fold::ranking`], so the row influenced neither the ranking nor the trees.
    /// The loss is NaN if there are no folds.
    pub steps: Vec<(usize, Estimate)>,
    /// The length of the selected prefix of `ranking`.
    pub selected_count: usize,
}

impl BackwardElimination {
    /// The number of columns at each step.
    #[doc(hidden)]
    pub fn list_column_counts(column_count: usize, step: f64) -> Result<Vec<usize>> {
        ensure!(
            step > 0.0 && step < 1.0,
            Parameter,
            "step must be between 0 and 1, got {step}"
        );
        let compute_next_count = |&count: &usize| {
            let kept_count = (count as f64 * (1.0 - step)).ceil() as usize;
            (count > 1).then_some(kept_count.max(MAX_SINGLE_STEP_COLUMNS).min(count - 1))
        };
        Ok(std::iter::successors(Some(column_count), compute_next_count).collect())
    }

    /// Ranks the columns, then fits a forest with `params` on each of a sequence of shorter
    /// prefixes of the ranking. Progress is counted in steps.
    pub fn select_columns(
        &self,
        data: &Dataset,
        params: &Params,
        folds: &[Fold],
        runner: &Runner,
    ) -> Result<Selection> {
        let plan = Plan::new(params, data)?;
        let column_counts = Self::list_column_counts(data.features().column_count(), self.step)?;
        ensure!(
            self.tolerance >= 0.0,
            Parameter,
            "tolerance must not be negative, got {}",
            self.tolerance
        );
        folds.iter().try_for_each(|fold| fold.validate(data))?;
        let mut loss = Loss::new(self.metric, &plan.task, data)?;
        loss.apply_class_weight(&params.class_weight)?;
        let ranking = rank_columns(data, params, &runner.with_fixed_progress(0))?;
        let (mut steps, mut criteria) = (Vec::new(), Vec::new());
        for column_count in column_counts {
            let runner = runner.with_fixed_progress(steps.len());
            let compute_losses =
                |columns: &[u32]| compute_subset_losses(data, params, columns, &loss, &runner);
            let columns = sort_columns(&ranking[..column_count])?;
            let losses = compute_losses(&columns)?;
            let mut nested_losses = memory::allocate_filled(data.row_count(), f64::NAN)?;
            for fold in folds {
                let fold_columns = sort_columns(&fold.ranking[..column_count])?;
                let refitted_losses = (fold_columns != columns)
                    .then(|| compute_losses(&fold_columns))
                    .transpose()?;
                let fold_losses = refitted_losses.as_ref().unwrap_or(&losses);
                for row in fold.rows.iter().map(|&row| row as usize) {
                    nested_losses[row] = fold_losses[row].forest_loss;
                }
            }
            // The criteria are not multiplied by `loss.loss_scale`, which could underflow.
            let criterion = Estimate::from_rows(data, &loss.weights, |row| losses[row].forest_loss);
            criteria.push(criterion?);
            let nested_loss = Estimate::from_rows(data, &loss.weights, |row| nested_losses[row])?;
            steps.push((column_count, nested_loss.scale_by(loss.loss_scale)));
        }
        let selected_step = self.select_step(&criteria);
        let selected_count = selected_step.map_or(ranking.len(), |step| steps[step].0);
        Ok(Selection {
            ranking,
            steps,
            selected_count,
        })
    }

    /// The index of the last of `losses` that is within `tolerance` standard errors of the minimum.
    fn select_step(&self, losses: &[Estimate]) -> Option<usize> {
        let best = losses.iter().min_by(|a, b| a.mean.total_cmp(&b.mean))?;
        let max_loss = best.mean + (self.tolerance * best.standard_error).max(0.0);
        losses.iter().rposition(|loss| loss.mean <= max_loss)
    }
}

impl Fold<'_> {
    fn validate(&self, data: &Dataset) -> Result<()> {
        let (row_count, column_count) = (data.row_count(), data.features().column_count());
        let columns = sort_columns(self.ranking)?;
        ensure!(
            columns.into_iter().eq(0..column_count as u32),
            Parameter,
            "a fold's ranking must be a permutation of the {column_count} column indices"
        );
        for &row in self.rows {
            ensure!(
                (row as usize) < row_count,
                Parameter,
                "a fold has row index {row}, which is out of range for {row_count} rows"
            );
        }
        Ok(())
    }
}

fn sort_columns(columns: &[u32]) -> Result<Vec<u32>> {
    let mut sorted = memory::copy_slice(columns)?;
    sorted.sort_unstable();
    Ok(sorted)
}

/// The out-of-bag losses of a forest that is trained on `columns`, which must be ascending.
fn compute_subset_losses(
    data: &Dataset,
    params: &Params,
    columns: &[u32],
    loss: &Loss,
    runner: &Runner,
) -> Result<Vec<EnsembleLoss>> {
    data.with_column_subset(columns, |subset| {
        let model = train::fit(subset, &restrict_params(params, columns), runner)?;
        compute_oob_losses(&model, subset, loss, runner)
    })
}

/// Adapts the per-column settings of `params` to a table that has only `columns`.
fn restrict_params(params: &Params, columns: &[u32]) -> Params {
    let select_constraints = |constraints: &Vec<i8>| {
        let selected = columns.iter().map(|&column| constraints[column as usize]);
        selected.collect()
    };
    Params {
        monotonic_cst: params.monotonic_cst.as_ref().map(select_constraints),
        max_features_per_tree: match params.max_features_per_tree {
            Some(Amount::Count(count)) => Some(Amount::Count(count.min(columns.len()))),
            other => other,
        },
        ..params.clone()
    }
}
