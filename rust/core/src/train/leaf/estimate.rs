//! A node's prediction and impurity, computed from its unrounded targets.

use crate::model::{Criterion, LeafStats, Prediction, ScoreFamily};
use crate::train::criterion::interpolate_median;
use crate::train::kernel::vector::{PADDING, compute_normalizing_scale};
use crate::train::samples::{NodeSamples, TreeTargets};
use crate::{Result, memory};

/// A node's prediction and statistics.
pub struct NodeEstimate<'a> {
    pub stats: LeafStats,
    /// The classes that occur, ascending; empty for regression.
    pub classes: &'a [u32],
    /// The probability of each of `classes`, or the prediction of each output.
    pub values: &'a [f64],
}

impl<'a> NodeEstimate<'a> {
    pub fn prediction(&self) -> Prediction<'a> {
        match self.classes {
            [] => Prediction::Values(self.values),
            classes => Prediction::Probabilities(classes, self.values),
        }
    }

    /// The value that monotonic constraints apply to: the output, or the probability of class 1.
    pub fn constrained_value(&self) -> f64 {
        match self.classes {
            [0] => 0.0,
            _ => self.values[self.values.len() - 1],
        }
    }
}

/// Reusable buffers for [`NodeEstimate`]s.
#[derive(Debug, Default)]
pub struct LeafEstimator {
    targets: Vec<u64>,
    prediction: PredictionBuffers,
}

#[derive(Debug, Default)]
struct PredictionBuffers {
    classes: Vec<u32>,
    values: Vec<f64>,
    /// The weight of each class; all zero between calls.
    class_weights: Vec<f64>,
    /// `(target, weight)` pairs, for the median.
    sorted_targets: Vec<(f64, f64)>,
}

impl LeafEstimator {
    /// Returns the estimate for `samples`, with its constrained value clamped to `bounds`.
    #[inline(always)]
    pub fn estimate_node(
        &mut self,
        tree: &TreeTargets,
        samples: NodeSamples,
        bounds: Option<[f64; 2]>,
    ) -> Result<NodeEstimate<'_>> {
        let prediction = &mut self.prediction;
        let weights = &samples.weights[..samples.count];
        let total_weight: f64 = weights.iter().sum();
        prediction.classes.clear();
        prediction.values.clear();
        memory::reserve(&mut prediction.values, tree.prediction_width)?;
        let mut impurity = 0.0;
        let targets = tree.gather_targets(samples, &mut self.targets)?;
        if tree.criterion.is_classification() {
            memory::reserve(&mut prediction.classes, tree.prediction_width)?;
            if tree.output_count == 1 && targets[0] == targets[samples.count - 1] {
                prediction.classes.push(targets[0] as u32);
                prediction.values.push(1.0);
            } else {
                impurity =
                    prediction.estimate_probabilities(tree, targets, weights, total_weight)?;
            }
        } else {
            for output in 0..tree.output_count {
                let targets = &targets[output * (samples.count + PADDING)..][..samples.count];
                let (value, output_impurity) = match bytemuck::cast_slice(targets) {
                    &[target] => (target, 0.0),
                    targets => prediction.estimate_output(
                        tree.criterion,
                        targets,
                        weights,
                        total_weight,
                    )?,
                };
                prediction.values.push(value);
                impurity += output_impurity;
            }
        }
        if tree.output_count > 1 {
            impurity /= tree.output_count as f64;
        }
        let stats = LeafStats {
            row_count: samples.count as u32,
            weight: total_weight,
            impurity,
        };
        if let Some([min, max]) = bounds {
            let value = prediction.as_estimate(stats).constrained_value();
            prediction.replace_constrained_value(value, value.clamp(min, max));
        }
        Ok(prediction.as_estimate(stats))
    }
}

impl PredictionBuffers {
    #[inline(always)]
    fn as_estimate(&self, stats: LeafStats) -> NodeEstimate<'_> {
        NodeEstimate {
            stats,
            classes: &self.classes,
            values: &self.values,
        }
    }

    fn replace_constrained_value(&mut self, old_value: f64, new_value: f64) {
        if self.classes.is_empty() {
            self.values[0] = new_value;
        } else if new_value != old_value {
            self.classes.splice(.., [0, 1]);
            self.values.splice(.., [1.0 - new_value, new_value]);
        }
    }

    /// Fills `classes` and `values`, and returns the impurity summed over the outputs.
    fn estimate_probabilities(
        &mut self,
        tree: &TreeTargets,
        targets: &[u64],
        weights: &[f64],
        total_weight: f64,
    ) -> Result<f64> {
        let class_weights = memory::get_scratch(&mut self.class_weights, tree.prediction_width)?;
        for classes in targets.chunks(weights.len() + PADDING) {
            for (&class, weight) in classes.iter().zip(weights) {
                if class_weights[class as usize] == 0.0 {
                    self.classes.push(class as u32);
                }
                class_weights[class as usize] += weight;
            }
        }
        self.classes.sort_unstable();
        self.classes.dedup();
        self.values.extend(self.classes.iter().map(|&class| {
            (std::mem::take(&mut class_weights[class as usize]) / total_weight).min(1.0)
        }));
        let compute_term = |&probability: &f64| match tree.criterion {
            Criterion::Gini => probability * (1.0 - probability),
            Criterion::Entropy if probability > 0.0 => probability * -libm::log2(probability),
            Criterion::Entropy => 0.0,
            Criterion::SquaredError | Criterion::AbsoluteError | Criterion::Poisson => {
                unreachable!("{:?} is not a classification criterion", tree.criterion)
            }
        };
        // Adding 0.0 turns -0.0 into 0.0.
        Ok(self.values.iter().map(compute_term).sum::<f64>() + 0.0)
    }

    /// Returns one output's prediction and impurity.
    fn estimate_output(
        &mut self,
        criterion: Criterion,
        targets: &[f64],
        weights: &[f64],
        total_weight: f64,
    ) -> Result<(f64, f64)> {
        match criterion.properties().family {
            ScoreFamily::Median => {
                let median = self.compute_median(targets, weights, total_weight)?;
                let compute_error = |target: f64| (target - median).abs();
                Ok((
                    median,
                    compute_mean(targets, weights, total_weight, compute_error),
                ))
            }
            ScoreFamily::Quadratic | ScoreFamily::Logarithmic => {
                let extend_range = |(min, max): (f64, f64), &y: &f64| (min.min(y), max.max(y));
                let (min, max) = targets.iter().fold((targets[0], targets[0]), extend_range);
                // Relative to the minimum, so that the mean of equal targets is exact.
                let mean =
                    (min + compute_mean(targets, weights, total_weight, |y| y - min)).min(max);
                let compute_error = |target| criterion.compute_divergence(target, mean);
                Ok((
                    mean,
                    compute_mean(targets, weights, total_weight, compute_error),
                ))
            }
        }
    }

    fn compute_median(
        &mut self,
        targets: &[f64],
        weights: &[f64],
        total_weight: f64,
    ) -> Result<f64> {
        let sorted = &mut self.sorted_targets;
        sorted.clear();
        memory::reserve(sorted, targets.len())?;
        sorted.extend(targets.iter().copied().zip(weights.iter().copied()));
        sorted.sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then(a.1.total_cmp(&b.1)));
        let (mut index, mut cumulative_weight) = (0, sorted[0].1);
        while cumulative_weight < total_weight / 2.0 && index + 1 < sorted.len() {
            index += 1;
            cumulative_weight += sorted[index].1;
        }
        let is_exactly_half = cumulative_weight == total_weight / 2.0 && index + 1 < sorted.len();
        Ok(interpolate_median(sorted[index].0, is_exactly_half, || {
            sorted[index + 1].0
        }))
    }
}

/// Returns the weighted mean of `transform(target)`, scaling the weights so no product overflows.
#[inline(always)]
fn compute_mean(
    targets: &[f64],
    weights: &[f64],
    total_weight: f64,
    transform: impl Fn(f64) -> f64,
) -> f64 {
    let scale = compute_normalizing_scale(total_weight);
    let terms = targets
        .iter()
        .zip(weights)
        .map(|(&target, weight)| weight * scale * transform(target));
    terms.sum::<f64>() / (total_weight * scale)
}
