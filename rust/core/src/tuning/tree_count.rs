//! The number of trees for `n_estimators="auto"`.
//!
//! The quadratic loss of `n` trees is extrapolated as `L + V / n`, and solved for the `n` at which
//! `V / n = RELATIVE_TOLERANCE * L`.

use super::oob_losses::compute_oob_losses;
use crate::data::Dataset;
use crate::metrics::{Estimate, Loss};
use crate::model::Model;
use crate::{Result, Runner};

/// The number of trees to grow before the first [`estimate_tree_count`], and its minimum result.
pub const MIN_AUTO_TREE_COUNT: usize = 50;
/// The maximum result of [`estimate_tree_count`].
pub const MAX_AUTO_TREE_COUNT: usize = 2000;
/// The accepted excess over the loss of an infinite forest, as a fraction of that loss.
const RELATIVE_TOLERANCE: f64 = 0.005;
/// A lower bound on `L`, as a fraction of a constant prediction's loss. Without it, data with a
/// loss near zero would always need the maximum number of trees.
const MIN_RELATIVE_LOSS: f64 = 0.002;
/// One estimate multiplies the tree count by at most this, because few trees give a noisy estimate.
const MAX_GROWTH_FACTOR: usize = 4;

/// The number of trees that `model` should have before the next call. Once that does not exceed
/// its current count, more trees would not noticeably lower its Brier score or squared error.
pub fn estimate_tree_count(model: &Model, data: &Dataset, runner: &Runner) -> Result<usize> {
    let loss = Loss::from_training_objective(model, data)?;
    let row_losses = compute_oob_losses(model, data, &loss, runner)?;
    let asymptotic_loss = Estimate::from_rows(data, &loss.weights, |row| {
        row_losses[row].extrapolate_loss(f64::INFINITY)
    })?;
    let variance = Estimate::from_rows(data, &loss.weights, |row| {
        row_losses[row].estimate_variance()
    })?;
    let min_loss = MIN_RELATIVE_LOSS * loss.compute_baseline()?;
    let tolerance = RELATIVE_TOLERANCE * asymptotic_loss.mean.max(min_loss);
    // The ratio is NaN for constant targets or without out-of-bag rows, and NaN casts to 0.
    let required_count = (variance.mean / tolerance) as usize;
    Ok(required_count
        .min(MAX_GROWTH_FACTOR * model.trees().len())
        .clamp(MIN_AUTO_TREE_COUNT, MAX_AUTO_TREE_COUNT)
        .next_multiple_of(10))
}
