//! The mean loss of precomputed predictions.

use super::loss::Loss;
use super::metric::Metric;
use crate::data::Dataset;
use crate::error::ensure;
use crate::model::Task;
use crate::{Result, memory};

/// The result of [`compute_mean_loss`]. Squared and absolute errors are those of the targets
/// divided by `target_scale`, so they neither underflow nor overflow.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct MeanLoss {
    /// The weighted mean loss of the predictions.
    pub value: f64,
    /// The weighted mean loss of a constant prediction: the mean target, or the class frequencies.
    pub baseline: f64,
    /// The largest standard deviation of an output; 1 for a classifier or for constant targets.
    pub target_scale: f64,
}

/// Scores `predictions`, of shape rows x [`Task::width`], against the targets and weights of
/// `data`. Rows whose prediction is NaN are skipped.
pub fn compute_mean_loss(
    metric: Metric,
    task: &Task,
    data: &Dataset,
    predictions: &[f64],
) -> Result<MeanLoss> {
    let (row_count, width) = (data.row_count(), task.width());
    ensure!(
        row_count.checked_mul(width) == Some(predictions.len()),
        Data,
        "`predictions` has length {}; expected row_count x width = {row_count} x {width}",
        predictions.len()
    );
    let get_weight = |row: usize| match predictions[row * width].is_nan() {
        true => 0.0,
        false => data.weights().map_or(1.0, |weights| weights[row]),
    };
    let weights = memory::collect((0..row_count).map(get_weight))?;
    let loss = Loss::new(metric, task, &data.with_weights(&weights)?)?;
    Ok(MeanLoss {
        value: loss.compute_mean(|row| &predictions[row * width..][..width]),
        baseline: loss.compute_baseline()?,
        target_scale: loss.target_scale,
    })
}
