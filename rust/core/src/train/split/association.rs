//! Ranks a node's columns by a test of association, as conditional inference trees do (Hothorn,
//! Hornik and Zeileis, 2006).
//!
//! ```text
//! statistic = (n - 1) * sum over components of the fraction of variance that the column explains
//! ```
//!
//! This is the quadratic form of their permutation test. Under independence it is chi-squared, so
//! its p-value is comparable between numeric columns and columns with any number of levels. That
//! requires independent rows, so each sample counts once whatever its weight, and an encoding that
//! does not depend on the target, so the tree's category order is not applied.

use super::column::ColumnBuffers;
use super::request::SplitRequest;
use crate::rng::Rng;
use crate::train::criterion::{Components, NodeTargets};
use crate::train::kernel::vector::compute_normalizing_scale;
use crate::{Result, memory};

/// Explained fractions are rounded to multiples of the inverse of this. Equal fractions then tie
/// whatever the order of summation, which differs between dense and sparse tables.
const FRACTION_RESOLUTION: f64 = (1u64 << 36) as f64;

#[derive(Clone, Copy, Debug, Default)]
struct ComponentStats {
    /// The mean that is still to be subtracted: 0 for regression, whose values are centered.
    mean: f64,
    /// The inverse of the component's sum of squares, or 0 if that is 0.
    scale: f64,
}

/// The result of testing one column.
struct ExplainedVariance {
    fraction: f64,
    degrees_of_freedom: usize,
}

/// The node's unweighted targets.
#[derive(Debug, Default)]
struct Response {
    /// The `(component, value)` of each output of each sample, sample-major.
    entries: Vec<(usize, f64)>,
    output_count: usize,
    components: Vec<ComponentStats>,
    degrees_of_freedom: usize,
    /// One accumulator per component; all zero between calls.
    sums: Vec<f64>,
    /// The indices of the accumulators that may be nonzero.
    updated_components: Vec<usize>,
    /// The sum over components of `mean^2 * scale`.
    scaled_squared_means: f64,
}

impl Response {
    fn load_entries(&mut self, node: &NodeTargets) -> Result<()> {
        self.output_count = node.output_count;
        self.entries.clear();
        memory::reserve(&mut self.entries, node.sample_count * node.output_count)?;
        self.entries
            .resize(node.sample_count * node.output_count, (0, 0.0));
        for output in 0..node.output_count {
            let targets = &node.targets[output * node.stride..][..node.sample_count];
            let entries = self.entries[output..].iter_mut().step_by(node.output_count);
            match node.components {
                Components::Classes {
                    class_components, ..
                } => {
                    for (entry, &class) in entries.zip(targets) {
                        *entry = (class_components[class as usize] as usize, 1.0);
                    }
                }
                // The test is invariant to each output's offset and scale, so it would amplify the
                // rounding error of the fixed-point targets. It reads the unrounded ones.
                Components::Outputs { .. } => {
                    let targets: &[f64] = bytemuck::cast_slice(targets);
                    let deviations = targets.iter().map(|target| target - targets[0]);
                    let max_deviation = deviations.clone().map(f64::abs).fold(0.0, f64::max);
                    let scale = compute_normalizing_scale(max_deviation);
                    for (entry, deviation) in entries.zip(deviations) {
                        *entry = (output, deviation * scale);
                    }
                }
            }
        }
        Ok(())
    }

    fn load_targets(&mut self, node: &NodeTargets) -> Result<()> {
        self.load_entries(node)?;
        let has_classes = node.criterion.is_classification();
        let component_count = if has_classes {
            node.component_count()
        } else {
            node.output_count
        };
        self.components.clear();
        self.components
            .resize(component_count, ComponentStats::default());
        memory::get_scratch(&mut self.sums, component_count)?;
        for &(component, value) in &self.entries {
            self.components[component].mean += value / node.sample_count as f64;
        }
        for (component, value) in &mut self.entries {
            let stats = &mut self.components[*component];
            if !has_classes {
                *value -= stats.mean;
            }
            stats.scale += *value * *value;
        }
        for stats in &mut self.components {
            stats.mean = if has_classes { stats.mean } else { 0.0 };
            stats.scale = if stats.scale > 0.0 {
                1.0 / stats.scale
            } else {
                0.0
            };
        }
        let components = self.components.iter();
        self.scaled_squared_means = components
            .clone()
            .map(|stats| stats.mean * stats.mean * stats.scale)
            .sum();
        self.degrees_of_freedom = if has_classes {
            component_count - node.output_count
        } else {
            // A constant output has no degree of freedom.
            components.filter(|stats| stats.scale > 0.0).count()
        };
        Ok(())
    }

    /// Returns the sum over components of `scale * sum(coefficient * (value - mean))^2`, for the
    /// `(sample, coefficient)` pairs in `terms`. It visits only those samples' components.
    fn sum_squared_projections(&mut self, terms: impl Iterator<Item = (u32, f64)>) -> f64 {
        let mut coefficient_sum = 0.0;
        for (sample, coefficient) in terms {
            coefficient_sum += coefficient;
            let entries = &self.entries[sample as usize * self.output_count..][..self.output_count];
            for &(component, value) in entries {
                if self.sums[component] == 0.0 {
                    self.updated_components.push(component);
                }
                self.sums[component] += coefficient * value;
            }
        }
        let squares = self.updated_components.drain(..).map(|component| {
            let sum = std::mem::take(&mut self.sums[component]);
            let ComponentStats { mean, scale } = self.components[component];
            sum * (sum - 2.0 * coefficient_sum * mean) * scale
        });
        (squares.sum::<f64>() + coefficient_sum * coefficient_sum * self.scaled_squared_means)
            .max(0.0)
    }

    /// One-way analysis of variance on `(sample, level)` `entries`. Missing values are one level.
    fn test_categorical_column(&mut self, entries: &mut [(u32, f64)]) -> ExplainedVariance {
        let get_level = |entry: &(u32, f64)| entry.1.min(f64::from(u32::MAX)) as u32;
        entries.sort_unstable_by_key(|entry| (get_level(entry), entry.0));
        let (mut fraction, mut level_count) = (0.0, 0);
        for group in entries.chunk_by(|a, b| get_level(a) == get_level(b)) {
            let indicator = group.iter().map(|entry| (entry.0, 1.0));
            fraction += self.sum_squared_projections(indicator) / group.len() as f64;
            level_count += 1;
        }
        ExplainedVariance {
            fraction,
            degrees_of_freedom: level_count - 1,
        }
    }

    /// Linear regression on the value and on an indicator of missing values. Samples that are not
    /// in the `(sample, value)` `entries` have value zero.
    fn test_numeric_column(
        &mut self,
        entries: &[(u32, f64)],
        sample_count: usize,
    ) -> ExplainedVariance {
        let present = entries
            .iter()
            .map(|entry| entry.1)
            .filter(|value| !value.is_nan());
        let missing_count = (entries.len() - present.clone().count()) as f64;
        let zero_count = (sample_count - entries.len()) as f64;
        let present_count = sample_count as f64 - missing_count;
        let origin = if zero_count > 0.0 {
            0.0
        } else {
            present.clone().next().unwrap_or(0.0)
        };
        // Halved, so that the difference cannot overflow.
        let subtract_origin = |value: f64| value / 2.0 - origin / 2.0;
        let max_deviation = present
            .clone()
            .fold(0.0, |max, value| subtract_origin(value).abs().max(max));
        let (mut fraction, mut degrees_of_freedom) = (0.0, 0);
        if max_deviation > 0.0 {
            let normalize_value = |value: f64| subtract_origin(value) / max_deviation;
            let normalized = present.map(normalize_value);
            let mean = normalized.clone().sum::<f64>() / present_count;
            let squared_error = normalized.map(|value| (value - mean).powi(2)).sum::<f64>();
            // Imputing the mean makes the value orthogonal to the indicator of missing values.
            let terms = entries.iter().map(|&(sample, value)| {
                (
                    sample,
                    if value.is_nan() {
                        mean
                    } else {
                        normalize_value(value)
                    },
                )
            });
            fraction =
                self.sum_squared_projections(terms) / (squared_error + zero_count * mean * mean);
            degrees_of_freedom = 1;
        }
        if missing_count > 0.0 && present_count > 0.0 {
            let indicator = entries
                .iter()
                .filter(|entry| entry.1.is_nan())
                .map(|entry| (entry.0, 1.0));
            fraction += self.sum_squared_projections(indicator) * sample_count as f64
                / (missing_count * present_count);
            degrees_of_freedom += 1;
        }
        ExplainedVariance {
            fraction,
            degrees_of_freedom,
        }
    }
}

/// Returns the z-score with the same p-value as a chi-squared `statistic` (Wilson and Hilferty,
/// 1931). It still orders p-values that would underflow.
fn compute_z_score(statistic: f64, degrees_of_freedom: usize) -> f64 {
    let variance = 2.0 / (9.0 * degrees_of_freedom as f64);
    (libm::cbrt(statistic / degrees_of_freedom as f64) - 1.0 + variance) / variance.sqrt()
}

/// One thread's buffers for ranking columns by association.
#[derive(Debug, Default)]
pub struct AssociationRanker {
    response: Response,
    entries: Vec<(u32, f64)>,
    /// `(z_score, draw_index, column)`, with the highest score and then the earliest draw last.
    ranking: Vec<(f64, usize, usize)>,
}

impl AssociationRanker {
    /// Draws the node's columns and tests each.
    pub fn rank_columns(
        &mut self,
        request: &SplitRequest,
        targets: &NodeTargets,
        buffers: &mut ColumnBuffers,
    ) -> Result<()> {
        let (
            node,
            ColumnBuffers {
                sampler, loader, ..
            },
        ) = (&request.node, buffers);
        let (mut rng, min_draws) = (Rng::new(node.seed), request.context.plan.columns_per_node);
        self.response.load_targets(targets)?;
        self.ranking.clear();
        while let Some((draw_index, column)) =
            sampler.draw_column(&mut rng, min_draws, !self.ranking.is_empty())
        {
            request.context.job.check_interrupt()?;
            loader.load_entries(node, column, &mut self.entries)?;
            let explained = match node.tree.has_category_order(column) {
                true => self.response.test_categorical_column(&mut self.entries),
                false => self
                    .response
                    .test_numeric_column(&self.entries, targets.sample_count),
            };
            if explained.degrees_of_freedom == 0 {
                sampler.mark_constant(column);
                continue;
            }
            let fraction =
                libm::rint(explained.fraction * FRACTION_RESOLUTION) / FRACTION_RESOLUTION;
            let z_score = compute_z_score(
                (targets.sample_count - 1) as f64 * fraction,
                explained.degrees_of_freedom * self.response.degrees_of_freedom,
            );
            memory::push(&mut self.ranking, (z_score, draw_index, column))?;
        }
        self.ranking
            .sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then(b.1.cmp(&a.1)));
        Ok(())
    }

    /// Removes and returns the remaining column with the strongest association.
    pub fn pop_column(&mut self) -> Option<usize> {
        self.ranking.pop().map(|(_, _, column)| column)
    }
}
