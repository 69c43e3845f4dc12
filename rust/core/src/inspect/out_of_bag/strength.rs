//! Breiman's (2001) bound on a forest's error, from its trees' strength and correlation.
//!
//! ```text
//! correlation    = variance of the forest's margin or residual / (mean tree standard deviation)²
//! classification:  bound = correlation * (1 - strength²) / strength²
//! regression:      bound = correlation * mean squared error of one tree
//! ```

use super::data::OobData;
use super::pass::{OobPass, build_no_oob_rows_error};
use crate::data::Targets;
use crate::error::ensure;
use crate::inspect::reduce::add_elementwise;
use crate::metrics::{Loss, Metric};
use crate::model::{Model, Prediction};
use crate::predict::argmax;
use crate::traverse::BatchTraverser;
use crate::{Result, Runner, memory};

/// The result of [`compute_strength_correlation`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct StrengthCorrelation {
    /// For a classifier, the mean margin: the true class's fraction of the votes minus the largest
    /// fraction of another class. For a regressor, the mean R² of a single tree.
    pub strength: f64,
    /// The mean correlation between two trees' margins or residuals.
    pub correlation: f64,
    /// An upper bound on the error rate or the mean squared error.
    pub bound: f64,
}

/// The total weight, and the weighted sums of a margin or residual and of its square.
type Moments = [f64; 3];

fn add_margin(moments: &mut Moments, weight: f64, margin: f64) {
    let square = margin * margin;
    add_elementwise(moments, &[weight, weight * margin, weight * square]);
}

/// Residuals are not centered, because Breiman's bound assumes that their mean is zero.
fn add_squared_residual(moments: &mut Moments, weight: f64, square: f64) {
    add_elementwise(moments, &[weight, 0.0, weight * square]);
}

/// Estimates the strength and correlation of the trees out of bag. Progress is counted in rows.
pub fn compute_strength_correlation(
    model: &Model,
    data: OobData,
    runner: &Runner,
) -> Result<StrengthCorrelation> {
    let task = model.task();
    let metric = if task.is_classification() {
        Metric::ErrorRate
    } else {
        Metric::SquaredError
    };
    let loss = Loss::new(metric, task, &data.scoring_data)?;
    let (output_count, width) = (task.output_count(), task.width());
    ensure!(
        !task.is_classification() || (output_count == 1 && width > 1),
        Parameter,
        "a classifier's strength needs a single output with at least two classes, but the forest \
         has {output_count} outputs and {width} classes"
    );
    let mut moments = compute_moments(model, data, &loss, runner)?;
    moments.retain(|[weight, ..]| *weight > 0.0);
    if moments.is_empty() {
        return Err(build_no_oob_rows_error(data.scoring_data.row_count()));
    }
    let mut statistics = moments.iter().map(|&[weight, sum, sum_of_squares]| {
        let mean = sum / weight;
        (mean, (sum_of_squares / weight - mean * mean).max(0.0))
    });
    let (margin, forest_variance) = statistics.next_back().unwrap_or_default();
    let tree_count = statistics.len() as f64;
    let variances = statistics.map(|(_, variance)| variance);
    let tree_variance = variances.clone().sum::<f64>() / tree_count;
    let tree_deviation = variances.map(f64::sqrt).sum::<f64>() / tree_count;
    let correlation = if tree_deviation > 0.0 {
        forest_variance / (tree_deviation * tree_deviation)
    } else {
        1.0
    };
    let (strength, bound) = match task.is_classification() {
        true if margin <= 0.0 => (margin, f64::INFINITY),
        true => (
            margin,
            correlation * (1.0 - margin * margin) / (margin * margin),
        ),
        false => (
            1.0 - tree_variance / loss.compute_baseline()?,
            correlation * tree_variance * loss.loss_scale,
        ),
    };
    Ok(StrengthCorrelation {
        strength,
        correlation,
        bound,
    })
}

/// The [`Moments`] of each tree, followed by those of the forest.
fn compute_moments(
    model: &Model,
    data: OobData,
    loss: &Loss,
    runner: &Runner,
) -> Result<Vec<Moments>> {
    let allocate_moments = || memory::allocate_zeroed::<Moments>(model.trees().len() + 1);
    let mut totals = allocate_moments()?;
    runner.run(|job| {
        data.run_pass(model, job, |pass| {
            let process_block = |traverser: &mut BatchTraverser| {
                let mut moments = allocate_moments()?;
                match data.scoring_data.targets() {
                    Targets::Classes { indices, .. } => {
                        accumulate_margins(pass, traverser, indices, &loss.weights, &mut moments)?;
                    }
                    _ => accumulate_residuals(pass, traverser, loss, &mut moments)?,
                }
                job.add_progress(traverser.rows().len());
                Ok(moments)
            };
            pass.fold_blocks(job, process_block, |moments| {
                add_elementwise(totals.as_flattened_mut(), moments.as_flattened());
                Ok(())
            })
        })
    })?;
    Ok(totals)
}

fn get_predicted_class(leaf: Prediction) -> usize {
    match leaf {
        Prediction::Class(class) => class as usize,
        Prediction::Probabilities(classes, probabilities) => {
            classes[argmax(probabilities)] as usize
        }
        Prediction::Values(values) => argmax(values),
    }
}

/// Traverses the block twice, because a tree's margin is relative to the incorrect class with the
/// most votes in the whole forest.
fn accumulate_margins(
    pass: OobPass,
    traverser: &mut BatchTraverser,
    classes: &[u32],
    weights: &[f64],
    moments: &mut [Moments],
) -> Result<()> {
    let (rows, width) = (traverser.rows(), pass.model.task().width());
    let (classes, weights) = (&classes[rows.clone()], &weights[rows.clone()]);
    let mut votes = memory::allocate_matrix::<f64>(rows.len(), width)?;
    pass.traverse_forest(traverser, |leaves| {
        for (row, leaf) in leaves.iter_predictions() {
            votes[row * width + get_predicted_class(leaf)] += 1.0;
        }
    });
    let forest_moments = &mut moments[pass.model.trees().len()];
    let row_votes = votes.chunks_mut(width).enumerate();
    let top_incorrect_classes = memory::collect(row_votes.map(|(row, votes)| {
        let vote_count: f64 = votes.iter().sum();
        let correct_votes = std::mem::replace(&mut votes[classes[row] as usize], -1.0);
        let top_incorrect_class = argmax(votes);
        if vote_count > 0.0 {
            let margin = (correct_votes - votes[top_incorrect_class]) / vote_count;
            add_margin(forest_moments, weights[row], margin);
        }
        top_incorrect_class
    }))?;
    pass.traverse_forest(traverser, |leaves| {
        for (row, leaf) in leaves.iter_predictions() {
            let predicted_class = get_predicted_class(leaf);
            let count_vote = |class: usize| f64::from(u8::from(predicted_class == class));
            let margin = count_vote(classes[row] as usize) - count_vote(top_incorrect_classes[row]);
            add_margin(&mut moments[leaves.tree_index()], weights[row], margin);
        }
    });
    Ok(())
}

fn accumulate_residuals(
    pass: OobPass,
    traverser: &mut BatchTraverser,
    loss: &Loss,
    moments: &mut [Moments],
) -> Result<()> {
    let (rows, model) = (traverser.rows(), pass.model);
    let width = model.task().width();
    let mut predictions = memory::allocate_matrix::<f64>(rows.len(), width)?;
    pass.mask
        .predict_block(model, traverser, &mut predictions)?;
    for (row, prediction) in rows.clone().zip(predictions.chunks(width)) {
        if !prediction[0].is_nan() {
            let square = loss.score_prediction(row, prediction);
            add_squared_residual(&mut moments[model.trees().len()], loss.weights[row], square);
        }
    }
    pass.traverse_forest(traverser, |leaves| {
        for (offset, leaf) in leaves.iter_predictions() {
            let row = rows.start + offset;
            let square = loss.score_leaf(row, leaf, &mut []);
            add_squared_residual(&mut moments[leaves.tree_index()], loss.weights[row], square);
        }
    });
    Ok(())
}
