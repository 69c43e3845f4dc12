//! Converts a node's labels to [`NodeTargets`]: finds the components and sums them in fixed point.

use super::node_targets::{Components, MAX_FIXED_POINT_SUM, NodeTargets};
use super::relabel::NodeLabels;
use crate::train::kernel::vector::*;
use crate::train::samples::TreeTargets;
use crate::{Result, memory};

/// Reusable buffers for [`NodeTargets`].
#[derive(Debug, Default)]
pub struct TargetQuantizer {
    totals: Vec<f64>,
    ends: Vec<u32>,
    class_components: Vec<u32>,
    weighted_targets: Vec<f64>,
    output_stats: Vec<OutputStats>,
    inverse_slopes: Vec<[f64; 2]>,
}

/// The statistics of one output's targets in a node.
#[derive(Clone, Copy, Debug)]
struct OutputStats {
    /// The index of the output's first target in [`NodeTargets::targets`].
    offset: usize,
    min: f64,
    max: f64,
    mean: f64,
    total_weight: f64,
}

impl OutputStats {
    #[inline(always)]
    fn new<S: Simd>(simd: S, node: &NodeTargets, output: usize) -> Self {
        let offset = output * node.stride;
        let values: &[f64] = bytemuck::cast_slice(&node.targets[offset..]);
        let (zero, first) = (splat_f64(simd, 0.0), splat_f64(simd, values[0]));
        let (mut min, mut max, mut deviation_sums, mut weight_sums) = (first, first, zero, zero);
        for sample in (0..node.sample_count).step_by(LANES) {
            let is_valid = mask_first_lanes(simd, node.sample_count - sample);
            let value = is_valid.select(load_f64(simd, values, sample), first);
            let weight = is_valid.select(load_f64(simd, node.weights, sample), zero);
            (min, max) = (min.min(value), max.max(value));
            deviation_sums += weight * (value - first);
            weight_sums += weight;
        }
        let total_weight = sum_lanes(weight_sums);
        Self {
            offset,
            min: min.reduce_min(),
            max: max.reduce_max(),
            mean: values[0] + sum_lanes(deviation_sums) / total_weight,
            total_weight,
        }
    }

    /// Returns the mean with few significant bits, so that targets on a grid center exactly.
    #[inline(always)]
    fn round_mean(&self, value_scale: f64) -> f64 {
        const STEP_COUNT: f64 = (1 << 20) as f64;
        let steps = ((self.mean - self.min) * value_scale * STEP_COUNT) as i64;
        self.min + steps as f64 / STEP_COUNT / value_scale
    }
}

impl TargetQuantizer {
    /// Returns the node's targets, or `None` if the node is pure.
    #[inline(always)]
    pub fn quantize_labels<'a, S: Simd>(
        &'a mut self,
        simd: S,
        tree: &TreeTargets,
        labels: NodeLabels<'a>,
    ) -> Result<Option<NodeTargets<'a>>> {
        let node = NodeTargets {
            criterion: tree.criterion,
            sample_count: labels.sample_count,
            stride: labels.sample_count + PADDING,
            output_count: tree.output_count,
            targets: labels.targets,
            weights: labels.weights,
            total_weight: 0.0,
            totals: &[],
            components: Components::Classes {
                ends: &[],
                class_components: &[],
            },
            weight_unit: labels.weight_unit,
            center: 0.0,
            value_unit: 1.0,
        };
        self.totals.clear();
        memory::reserve(&mut self.totals, tree.prediction_width)?;
        if tree.criterion.is_classification() {
            self.sum_classes(simd, node, tree.prediction_width)
        } else {
            self.sum_outputs(simd, node)
        }
    }

    /// Completes `node` for classification: `totals[c]` is the weight of the `c`-th class present.
    #[inline(always)]
    fn sum_classes<'a, S: Simd>(
        &'a mut self,
        simd: S,
        mut node: NodeTargets<'a>,
        class_count: usize,
    ) -> Result<Option<NodeTargets<'a>>> {
        self.ends.clear();
        memory::reserve(&mut self.ends, class_count)?;
        let class_components = memory::get_scratch(&mut self.class_components, class_count)?;
        node.total_weight = if node.output_count == 1 {
            sum_sorted_classes(
                simd,
                &node,
                &mut self.totals,
                &mut self.ends,
                class_components,
            )
        } else {
            sum_unsorted_classes(&node, &mut self.totals, class_components);
            sum_slice(simd, node.weights, node.sample_count)
        };
        node.components = Components::Classes {
            ends: &self.ends,
            class_components,
        };
        node.totals = &self.totals;
        Ok((node.component_count() > node.output_count).then_some(node))
    }

    /// Completes `node` for regression.
    ///
    /// ```text
    /// weighted_target = round((target - center) * value_scale * weight * weight_scale)
    /// ```
    ///
    /// Both scales are powers of two; they are separate because their product could overflow.
    #[inline(always)]
    fn sum_outputs<'a, S: Simd>(
        &'a mut self,
        simd: S,
        mut node: NodeTargets<'a>,
    ) -> Result<Option<NodeTargets<'a>>> {
        let NodeTargets {
            sample_count,
            stride,
            output_count,
            weights,
            ..
        } = node;
        let values: &[f64] = bytemuck::cast_slice(node.targets);
        let is_uncentered = node.properties().requires_positive_mean;
        let mut max_magnitude = 0.0f64;
        self.output_stats.clear();
        memory::reserve(&mut self.output_stats, output_count)?;
        for output in 0..output_count {
            let stats = OutputStats::new(simd, &node, output);
            node.total_weight = stats.total_weight;
            // A constant output adds nothing to any gain. Uncentered, it would add rounding error,
            // or forbid every split if it is zero.
            if is_uncentered && stats.min == stats.max {
                continue;
            }
            let origin = if is_uncentered { 0.0 } else { stats.min };
            max_magnitude = max_magnitude.max(stats.max - origin);
            self.output_stats.push(stats);
        }
        if max_magnitude == 0.0 {
            return Ok(None);
        }
        let value_scale = compute_normalizing_scale(max_magnitude);
        let get_center = inlined!(|stats: &OutputStats| match is_uncentered {
            true => 0.0,
            false => stats.round_mean(value_scale),
        });
        // An upper bound on each component's sum of `|target - center| * value_scale * weight`.
        let mut max_sum = node.total_weight;
        if node.properties().needs_fine_scale {
            max_sum = 0.0;
            for stats in &self.output_stats {
                let (values, center) = (&values[stats.offset..], get_center(stats));
                let load_magnitudes = inlined!(|offset| {
                    let centered = (load_f64(simd, values, offset) - center) * value_scale;
                    centered.abs() * load_f64(simd, weights, offset)
                });
                max_sum = max_sum.max(sum_vectors(simd, sample_count, load_magnitudes));
            }
        }
        let weight_scale = compute_normalizing_scale(max_sum) * MAX_FIXED_POINT_SUM;
        node.value_unit = 1.0 / value_scale / weight_scale;
        let weighted_targets =
            memory::get_scratch(&mut self.weighted_targets, output_count * stride)?;
        let inverse_slopes = memory::get_scratch(&mut self.inverse_slopes, output_count)?;
        for (component, stats) in self.output_stats.iter().enumerate() {
            let (values, center) = (&values[stats.offset..], get_center(stats));
            let out = &mut weighted_targets[component * stride..];
            let quantize_vector = inlined!(|offset| {
                let value = load_f64(simd, values, offset);
                let weight = load_f64(simd, weights, offset) * weight_scale;
                let mut weighted = round_lanes((value - center) * value_scale * weight);
                if is_uncentered {
                    // A child whose sum is zero is forbidden, so a positive target stays positive.
                    weighted = value.simd_gt(0.0).select(weighted.max(1.0), weighted);
                }
                store_f64(weighted, out, offset);
                weighted
            });
            self.totals
                .push(sum_vectors(simd, sample_count, quantize_vector));
            let invert_slope = |target: f64| {
                1.0 / ((target - center).abs() * value_scale * weight_scale).max(1e-30)
            };
            inverse_slopes[component] = [invert_slope(stats.max), invert_slope(stats.min)];
            node.center = center;
        }
        node.components = Components::Outputs {
            weighted_targets,
            inverse_slopes,
        };
        node.totals = &self.totals;
        Ok(Some(node))
    }
}

/// Makes each run of equal classes a component. Returns the node's total weight.
#[inline(always)]
fn sum_sorted_classes<S: Simd>(
    simd: S,
    node: &NodeTargets,
    totals: &mut Vec<f64>,
    ends: &mut Vec<u32>,
    class_components: &mut [u32],
) -> f64 {
    let zero = splat_f64(simd, 0.0);
    let (mut offset, mut total_weight) = (0, 0.0);
    while offset < node.sample_count {
        let (class, mut sums) = (node.targets[offset], zero);
        loop {
            let classes = u64x8::from_slice(simd, &node.targets[offset..offset + LANES]);
            let is_in_run =
                classes.simd_eq(class) & mask_first_lanes(simd, node.sample_count - offset);
            sums += is_in_run.select(load_f64(simd, node.weights, offset), zero);
            if !is_in_run.all_true() {
                offset += is_in_run.to_bitmask().count_ones() as usize;
                break;
            }
            offset += LANES;
        }
        class_components[class as usize] = totals.len() as u32;
        totals.push(sum_lanes(sums));
        ends.push(offset as u32);
        total_weight += sum_lanes(sums);
    }
    total_weight
}

/// Makes each class of each output a component, in order of first occurrence.
#[inline(always)]
fn sum_unsorted_classes(node: &NodeTargets, totals: &mut Vec<f64>, class_components: &mut [u32]) {
    const UNASSIGNED: u32 = u32::MAX;
    let outputs = node
        .targets
        .chunks(node.stride)
        .map(|classes| &classes[..node.sample_count]);
    for classes in outputs {
        for &class in classes {
            class_components[class as usize] = UNASSIGNED;
        }
        for (&class, weight) in classes.iter().zip(node.weights) {
            let component = &mut class_components[class as usize];
            if *component == UNASSIGNED {
                *component = totals.len() as u32;
                totals.push(0.0);
            }
            totals[*component as usize] += weight;
        }
    }
}
