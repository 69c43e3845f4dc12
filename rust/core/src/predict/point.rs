//! Point predictions: means, probabilities, anomaly scores and classes.

use super::blocks::BlockJob;
use crate::data::Table;
use crate::error::ensure;
use crate::model::Model;
use crate::simd::dispatch;
use crate::traverse::BatchTraverser;
use crate::{Result, Runner, memory};

impl Model {
    /// The number of values that [`Model::predict`] returns per row:
    /// [`Task::width`](crate::model::Task::width), times the number of default quantiles if any.
    pub fn prediction_width(&self) -> usize {
        let quantile_count = self.default_quantiles().map_or(0, <[f64]>::len);
        self.task().width().saturating_mul(quantile_count.max(1))
    }

    /// Returns [`Model::prediction_width`] values per row: class probabilities, regression outputs,
    /// each output's default quantiles, or an anomaly score. The results are bit-identical for any
    /// batch size and thread count, and in every language binding.
    pub fn predict(&self, table: &Table, runner: &Runner) -> Result<Vec<f64>> {
        let mut out = memory::allocate_matrix(table.row_count(), self.prediction_width())?;
        self.predict_into(table, &mut out, runner)?;
        Ok(out)
    }

    /// Writes the results of [`Model::predict`] to `out`.
    pub fn predict_into(&self, table: &Table, out: &mut [f64], runner: &Runner) -> Result<()> {
        match self.default_quantiles() {
            None | Some([]) => self.predict_mean_into(table, out, runner),
            Some(quantiles) => {
                self.predict_quantiles_into(table, quantiles, out, runner, |_, _| true)
            }
        }
    }

    /// Returns [`Task::width`](crate::model::Task::width) values per row, from the mean of the leaf
    /// values. It differs from [`Model::predict`] only for a quantile forest.
    pub fn predict_mean(&self, table: &Table, runner: &Runner) -> Result<Vec<f64>> {
        let mut out = memory::allocate_matrix(table.row_count(), self.task().width())?;
        self.predict_mean_into(table, &mut out, runner)?;
        Ok(out)
    }

    fn predict_mean_into(&self, table: &Table, out: &mut [f64], runner: &Runner) -> Result<()> {
        let job = BlockJob::new(table, self.task().width()).with_cheap_processing();
        self.fill_blocks(job, out, runner, |traverser, out| {
            out.fill(0.0);
            self.predict_loaded_rows(traverser, out);
            Ok(())
        })
    }

    /// Writes the mean predictions of the rows in `traverser` to `out`, which must be zeroed.
    fn predict_loaded_rows(&self, traverser: &mut BatchTraverser, out: &mut [f64]) {
        let (tree_count, transform) = (self.trees().len(), self.output_transform());
        traverser.traverse(0..tree_count, |leaves| leaves.add_to(out));
        dispatch!(traverser.context().simd_level(), _ => transform.apply(out, tree_count));
    }

    /// Returns the index of the most probable class for each row and output. Ties go to the lowest
    /// index.
    pub fn classify(&self, table: &Table, runner: &Runner) -> Result<Vec<u32>> {
        let (task, classes) = (self.task(), self.classes());
        ensure!(
            task.is_classification(),
            Parameter,
            "classify requires a classifier; this model has no classes"
        );
        let mut out = memory::allocate_matrix(table.row_count(), classes.len())?;
        let job = BlockJob::new(table, classes.len()).with_cheap_processing();
        self.fill_blocks(job, &mut out, runner, |traverser, out| {
            let mut probabilities = memory::allocate_matrix(traverser.rows().len(), task.width())?;
            self.predict_loaded_rows(traverser, &mut probabilities);
            dispatch!(traverser.context().simd_level(), _ => {
                let mut remaining = &probabilities[..];
                for (class, labels) in out.iter_mut().zip(classes.iter().cycle()) {
                    let output_probabilities;
                    (output_probabilities, remaining) = remaining.split_at(labels.len());
                    *class = argmax(output_probabilities) as u32;
                }
            });
            Ok(())
        })?;
        Ok(out)
    }
}

/// Returns the index of the first maximum of `values`, which must not be negative.
#[inline(always)]
pub(crate) fn argmax(values: &[f64]) -> usize {
    if let [first, second] = values {
        return usize::from(second > first);
    }
    // Non-negative floats have the same order as their bits, and integer reductions vectorize.
    let iter_bits = || values.iter().map(|value| value.to_bits() as i64);
    let max_bits = iter_bits().fold(0, i64::max);
    let indices = ((0..).zip(iter_bits()))
        .map(|(index, bits)| if bits == max_bits { index } else { i64::MAX });
    (indices.fold(i64::MAX, i64::min) as usize).min(values.len() - 1)
}
