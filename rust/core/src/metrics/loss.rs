//! The loss of one row's prediction under each metric.

use std::ops::Range;

use super::metric::Metric;
use crate::data::{Dataset, Labels, Targets};
use crate::error::ensure;
use crate::model::{Model, Prediction, Task};
use crate::predict::argmax;
use crate::sampling::{ClassIndices, ClassWeight, Weighting};
use crate::{Error, Result, memory};

/// A [`Metric`] bound to the targets and weights of a dataset.
///
/// Losses are returned divided by `loss_scale`, so that their squares neither overflow nor
/// underflow for any scale of the targets.
pub(crate) struct Loss<'a> {
    metric: Metric,
    targets: Targets<'a>,
    /// Each output's index range within a prediction.
    output_ranges: Vec<Range<usize>>,
    /// The multiplier of each output's residual or Brier score.
    pub output_factors: Vec<f64>,
    /// The row weights, normalized to sum to 1.
    pub weights: Vec<f64>,
    /// The multiplier that converts a returned loss to the units of the metric.
    pub loss_scale: f64,
    /// The largest standard deviation of an output; 1 for a classifier.
    pub target_scale: f64,
}

impl<'a> Loss<'a> {
    /// `data` may contain classes that `task` does not; their indices follow those of `task`.
    pub fn new(metric: Metric, task: &Task, data: &Dataset<'a>) -> Result<Self> {
        let targets = data.targets();
        let widths = list_output_widths(task, targets)?;
        let output_count = widths.len();
        ensure!(
            metric.is_classification() == task.is_classification(),
            Parameter,
            "this scoring is for a {}, but the forest is a {}",
            get_estimator_name(metric.is_classification()),
            get_estimator_name(task.is_classification())
        );
        let output_ranges = compute_ranges(widths.iter().copied())?;
        let output_factors = match targets {
            Targets::Classes { labels, .. } => {
                let class_counts = labels
                    .iter()
                    .zip(widths)
                    .map(|(labels, width)| labels.len().max(width));
                memory::collect(class_counts.map(|count| if count == 2 { 0.5 } else { 1.0 }))?
            }
            _ => memory::allocate_filled(output_count, 1.0)?,
        };
        let mut weights = match data.weights() {
            Some(weights) => memory::copy_slice(weights)?,
            None => memory::allocate_filled(data.row_count(), 1.0)?,
        };
        normalize_weights(&mut weights);
        let mut loss = Self {
            metric,
            targets,
            output_ranges,
            output_factors,
            weights,
            loss_scale: 1.0,
            target_scale: 1.0,
        };
        if let Targets::Numbers { values, .. } = targets {
            loss.fit_target_scale(values);
        }
        if metric == Metric::BalancedErrorRate {
            ensure!(
                output_count == 1,
                Parameter,
                "balanced accuracy needs a single output, but y has {output_count}"
            );
            loss.apply_class_weight(&ClassWeight::Balanced)?;
        }
        Ok(loss)
    }

    /// The quadratic loss under the weights that `model` was trained with, including class weights.
    pub fn from_training_objective(model: &Model, data: &Dataset<'a>) -> Result<Self> {
        let mut loss = Self::new(Metric::select_quadratic(model.task()), model.task(), data)?;
        if let Some(Weighting::Version2(class_weight)) =
            model.runs().last().map(|run| &run.weighting)
        {
            loss.apply_class_weight(class_weight)?;
        }
        Ok(loss)
    }

    /// Sets the scales and `output_factors` from the standard deviations of regression targets.
    fn fit_target_scale(&mut self, targets: &[f64]) {
        let output_count = self.output_factors.len();
        let mut max_deviation = 0.0;
        for (output, factor) in self.output_factors.iter_mut().enumerate() {
            let values = targets[output..].iter().step_by(output_count).copied();
            let deviation = compute_standard_deviation(values, &self.weights);
            max_deviation = f64::max(max_deviation, deviation);
            *factor = deviation.recip();
        }
        self.target_scale = max_deviation;
        self.loss_scale = match self.metric {
            Metric::SquaredError => max_deviation * max_deviation,
            Metric::AbsoluteError => max_deviation,
            _ => return,
        };
        self.output_factors.fill(max_deviation.recip());
    }

    /// Multiplies the row weights by their class factors, as a fit does in expectation.
    pub fn apply_class_weight(&mut self, class_weight: &ClassWeight) -> Result<()> {
        let class_weight = match class_weight {
            ClassWeight::BalancedPerBag => &ClassWeight::Balanced,
            other => other,
        };
        let classes = ClassIndices::from_targets(self.targets);
        let Some(factors) = class_weight.compute_factors(classes, Some(&self.weights))? else {
            return Ok(());
        };
        for (weight, factor) in self.weights.iter_mut().zip(factors.weight) {
            *weight *= factor;
        }
        normalize_weights(&mut self.weights);
        Ok(())
    }

    /// The loss of a dense `prediction` for `row`, averaged over the outputs.
    #[inline]
    pub fn score_prediction(&self, row: usize, prediction: &[f64]) -> f64 {
        let output_count = self.output_ranges.len();
        let mut total = 0.0;
        match self.targets {
            Targets::Classes { indices, .. } => {
                let y_true = indices[row * output_count..].iter();
                let outputs = self.output_ranges.iter().zip(&self.output_factors);
                for ((range, factor), class) in outputs.zip(y_true.map(|&class| class as usize)) {
                    let probabilities = &prediction[range.clone()];
                    let true_probability = probabilities.get(class).copied().unwrap_or(0.0);
                    total += match self.metric {
                        Metric::Brier => {
                            factor * (1.0 - 2.0 * true_probability + sum_squares(probabilities))
                        }
                        Metric::LogLoss => -libm::log(true_probability.max(f64::EPSILON)),
                        _ if argmax(probabilities) == class => 0.0,
                        _ => return 1.0,
                    };
                }
            }
            Targets::Numbers { values, .. } => {
                let pairs = prediction.iter().zip(&values[row * output_count..]);
                for ((y_pred, y_true), factor) in pairs.zip(&self.output_factors) {
                    let residual = (y_pred - y_true) * factor;
                    total += match self.metric {
                        Metric::AbsoluteError => residual.abs(),
                        _ => residual * residual,
                    };
                }
            }
            Targets::None => {}
        }
        if output_count == 1 {
            total
        } else {
            total / output_count as f64
        }
    }

    /// The loss of one `leaf` for `row`. `scratch` has the width of a prediction, and is all zero
    /// before and after the call. A regression leaf does not use it.
    #[inline(always)]
    pub fn score_leaf(&self, row: usize, leaf: Prediction, scratch: &mut [f64]) -> f64 {
        match (leaf, self.targets) {
            (Prediction::Values(values), _) => self.score_prediction(row, values),
            (
                Prediction::Class(class),
                Targets::Classes {
                    indices,
                    labels: [_],
                },
            ) if self.metric != Metric::LogLoss => {
                let misclassification_loss = if self.metric == Metric::Brier {
                    2.0 * self.output_factors[0]
                } else {
                    1.0
                };
                misclassification_loss * f64::from(u8::from(class != indices[row]))
            }
            _ => {
                leaf.add_to(scratch);
                let loss = self.score_prediction(row, scratch);
                leaf.for_each_entry(|index, _| scratch[index] = 0.0);
                loss
            }
        }
    }

    /// The weighted mean loss of `get_prediction(row)`, over the rows of positive weight.
    pub fn compute_mean<'p>(&self, get_prediction: impl Fn(usize) -> &'p [f64]) -> f64 {
        let rows = self.weights.iter().enumerate();
        rows.filter(|(_, weight)| **weight > 0.0)
            .map(|(row, weight)| weight * self.score_prediction(row, get_prediction(row)))
            .sum()
    }

    /// The mean loss of a constant prediction: the mean target, or the class frequencies,
    /// including those of classes that the task does not have.
    pub fn compute_baseline(&self) -> Result<f64> {
        let output_ranges = match self.targets {
            Targets::Classes { labels, .. } => compute_ranges(labels.iter().map(Labels::len))?,
            _ => memory::copy_slice(&self.output_ranges)?,
        };
        let loss = Self {
            output_ranges,
            output_factors: memory::copy_slice(&self.output_factors)?,
            weights: memory::copy_slice(&self.weights)?,
            ..*self
        };
        let mean_target = loss.compute_mean_target()?;
        Ok(loss.compute_mean(|_| &mean_target))
    }

    /// The Gini impurity of the class targets, summed over the outputs.
    pub fn compute_gini_impurity(&self) -> Result<f64> {
        Ok(self.output_ranges.len() as f64 - sum_squares(&self.compute_mean_target()?))
    }

    /// The weighted mean of each regression output, or the weighted frequency of each class.
    fn compute_mean_target(&self) -> Result<Vec<f64>> {
        let width = self.output_ranges.last().map_or(0, |range| range.end);
        let mut means = memory::allocate_zeroed::<f64>(width)?;
        for (row, weight) in self.weights.iter().enumerate() {
            self.for_each_target(row, |index, value| means[index] += weight * value);
        }
        Ok(means)
    }

    /// Calls `visit(index, value)` for each output's target in the layout of a prediction, where
    /// classes are one-hot. Every class of `row` must be a class of the task.
    #[inline(always)]
    pub fn for_each_target(&self, row: usize, mut visit: impl FnMut(usize, f64)) {
        let offset = row * self.output_ranges.len();
        for (output, range) in self.output_ranges.iter().enumerate() {
            match self.targets {
                Targets::Classes { indices, .. } => {
                    visit(range.start + indices[offset + output] as usize, 1.0);
                }
                Targets::Numbers { values, .. } => visit(output, values[offset + output]),
                Targets::None => {}
            }
        }
    }
}

/// The number of prediction values of each output. Fails unless `targets` match `task`.
fn list_output_widths(task: &Task, targets: Targets) -> Result<Vec<usize>> {
    let widths = match (task, targets) {
        (Task::Classification { classes }, Targets::Classes { .. }) => {
            memory::collect(classes.iter().map(Labels::len))?
        }
        (&Task::Regression { output_count }, Targets::Numbers { .. }) => {
            memory::allocate_filled(output_count, 1)?
        }
        _ => {
            let message = "scoring needs a classifier or a regressor, with class labels or \
                numeric values in y respectively";
            return Err(Error::Parameter(message.into()));
        }
    };
    let (actual_count, expected_count) = (targets.output_count(), widths.len());
    ensure!(
        actual_count == expected_count,
        Data,
        "y has {actual_count} outputs, but the forest has {expected_count}"
    );
    Ok(widths)
}

fn get_estimator_name(is_classification: bool) -> &'static str {
    match is_classification {
        true => "classifier",
        false => "regressor",
    }
}

/// Consecutive ranges with the lengths `widths`, starting at 0.
fn compute_ranges(widths: impl ExactSizeIterator<Item = usize>) -> Result<Vec<Range<usize>>> {
    let mut end = 0;
    memory::collect(widths.map(|width| {
        end += width;
        end - width..end
    }))
}

#[inline(always)]
fn sum_squares(values: &[f64]) -> f64 {
    values.iter().map(|value| value * value).sum()
}

fn normalize_weights(weights: &mut [f64]) {
    let total: f64 = weights.iter().sum();
    weights.iter_mut().for_each(|weight| *weight /= total);
}

/// The standard deviation of `values` under `weights` that sum to 1, or 1 for constant `values`.
fn compute_standard_deviation(values: impl Iterator<Item = f64> + Clone, weights: &[f64]) -> f64 {
    let pairs = values.zip(weights).filter(|(_, weight)| **weight > 0.0);
    // The values are mapped to [-1, 1] first, so that their squares cannot overflow or underflow.
    let origin = pairs.clone().next().map_or(0.0, |(value, _)| value);
    let max_offset = pairs
        .clone()
        .fold(0.0, |max, (value, _)| (value - origin).abs().max(max));
    let scaled = pairs.map(|(value, weight)| ((value - origin) / max_offset, weight));
    let mean: f64 = scaled.clone().map(|(value, weight)| value * weight).sum();
    let squares = scaled.map(|(value, weight)| (value - mean) * (value - mean) * weight);
    let deviation = max_offset * squares.sum::<f64>().sqrt();
    if deviation.is_normal() {
        deviation
    } else {
        1.0
    }
}
