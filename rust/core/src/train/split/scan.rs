//! Scores the thresholds of samples in sorted order. It supports every criterion, and its cost per
//! sample does not depend on the number of classes.
//!
//! ```text
//! for each step:
//!     move the step's sample from the shrinking child to the growing child
//!     update both children's terms for the components that the sample adds to
//!     if the step has a threshold: score it
//! ```

use super::scan_order::{NO_THRESHOLD, ScanOrder};
use crate::model::ScoreFamily;
use crate::train::criterion::{
    BestCandidates, CandidateGroup, ChildSums, Components, MedianCosts, Scorer, SplitSums,
};
use crate::train::kernel::vector::*;
use crate::{Result, memory};

/// The number of steps processed at a time, so that their prefix sums stay in the L1 cache.
const CHUNK_LEN: usize = 256;

/// The state after each step of a chunk. Each pair is `[growing child, shrinking child]`.
#[derive(Debug)]
struct ScanChunk {
    terms: [[f64; CHUNK_LEN]; 2],
    target_sums: [[f64; CHUNK_LEN]; 2],
    /// The step's weighted target in the current output.
    weighted_targets: [f64; CHUNK_LEN],
    /// The weight of the step's class in the growing child, and in the node.
    class_sums: [f64; CHUNK_LEN],
    class_totals: [f64; CHUNK_LEN],
    /// The weight of the step's sample.
    weights: [f64; CHUNK_LEN],
}

impl Default for ScanChunk {
    fn default() -> Self {
        let zeros = [0.0; CHUNK_LEN];
        Self {
            terms: [zeros; 2],
            target_sums: [zeros; 2],
            weighted_targets: zeros,
            class_sums: zeros,
            class_totals: zeros,
            weights: zeros,
        }
    }
}

/// One thread's buffers for scans.
#[derive(Debug, Default)]
pub struct Scanner {
    pub order: ScanOrder,
    pub median_costs: MedianCosts,
    /// The growing child's statistics.
    growing_sums: Vec<f64>,
    /// The shrinking child's component sums before the first step.
    shrinking_sums: Vec<f64>,
    chunk: Box<ScanChunk>,
}

impl Scanner {
    /// Scores every threshold of `self.order` as one of `candidates`.
    ///
    /// The growing child starts with the statistics `get_initial(statistic)`, and is scored as the
    /// left child. For a non-additive criterion it must start empty and end with every sample.
    #[inline(always)]
    pub fn scan_thresholds<S: Simd>(
        &mut self,
        simd: S,
        scorer: &Scorer,
        get_initial: impl Fn(usize) -> f64,
        candidates: CandidateGroup,
        best: &mut BestCandidates<S>,
    ) -> Result<()> {
        let sums = memory::get_scratch(&mut self.growing_sums, scorer.statistic_count())?;
        for (statistic, sum) in sums.iter_mut().enumerate() {
            *sum = get_initial(statistic);
        }
        self.scan_steps(simd, scorer, candidates, best)
    }

    fn scan_steps<S: Simd>(
        &mut self,
        simd: S,
        scorer: &Scorer,
        candidates: CandidateGroup,
        best: &mut BestCandidates<S>,
    ) -> Result<()> {
        kernel!(simd, {
            let (node, step_count) = (scorer.node, self.order.step_count);
            let (component_count, family) = (node.component_count(), node.properties().family);
            let has_classes = node.criterion.is_classification();
            self.order.thresholds[step_count..step_count + LANES].fill(NO_THRESHOLD);
            let mut class_terms = [0.0; 2];
            if family == ScoreFamily::Median {
                let samples = &self.order.samples[..step_count];
                let needs_medians = scorer.constraints.prediction_bounds.is_some();
                self.median_costs
                    .compute_costs(node, samples, needs_medians)?;
            } else if has_classes {
                class_terms = self.compute_initial_terms(simd, scorer)?;
            }
            let mut weight_carry = splat_f64(simd, self.growing_sums[component_count]);
            let initial_count = match scorer.needs_counts() {
                true => self.growing_sums[component_count + 1],
                false => 0.0,
            };
            let mut local_best = *best;
            for start in (0..step_count).step_by(CHUNK_LEN) {
                let samples = &self.order.samples[start..step_count.min(start + CHUNK_LEN)];
                let (chunk, sums) = (&mut *self.chunk, &mut self.growing_sums);
                gather_chunk(&mut chunk.weights, samples, node.weights);
                match node.components {
                    _ if family == ScoreFamily::Median => {
                        let (terms, medians) = (&mut chunk.terms, &mut chunk.target_sums);
                        self.median_costs
                            .copy_steps(start, samples.len(), terms, medians);
                    }
                    Components::Classes {
                        class_components, ..
                    } => {
                        let terms = &mut class_terms;
                        chunk.add_classes(simd, scorer, samples, class_components, sums, terms);
                    }
                    Components::Outputs {
                        weighted_targets, ..
                    } => {
                        chunk.add_outputs(simd, scorer, samples, weighted_targets, sums);
                    }
                }
                for offset in (0..samples.len()).step_by(LANES) {
                    let weights = load_f64(simd, &chunk.weights, offset);
                    let left_weight = compute_prefix_sums(weights) + weight_carry;
                    weight_carry = broadcast_last_lane(left_weight);
                    let step = start + offset;
                    let mut splits = SplitSums {
                        left: chunk.load_child(simd, 0, offset),
                        right: chunk.load_child(simd, 1, offset),
                        left_weight,
                        left_count: get_counts_after(simd, initial_count + step as f64),
                    };
                    if has_classes && family == ScoreFamily::Quadratic {
                        // Squares of large weights round, and the shrinking child's terms are
                        // updated by subtraction, so clamp them to their exact upper bound.
                        let right_weight = splat_f64(simd, node.total_weight) - left_weight;
                        let max_terms = right_weight * right_weight * node.output_count as f64;
                        splits.right.terms = splits.right.terms.min(max_terms);
                    }
                    let thresholds = load_i32(simd, &self.order.thresholds, step);
                    let candidates = candidates.with_thresholds(thresholds);
                    scorer.score_splits(splits, candidates, &mut local_best);
                }
            }
            *best = local_best;
            Ok(())
        })
    }

    /// Returns the terms of the growing and the shrinking child before the first step.
    #[inline(always)]
    fn compute_initial_terms<S: Simd>(&mut self, simd: S, scorer: &Scorer) -> Result<[f64; 2]> {
        let totals = scorer.node.totals;
        let growing = &self.growing_sums[..totals.len()];
        let shrinking = memory::get_scratch(&mut self.shrinking_sums, totals.len())?;
        for ((shrinking, total), growing) in shrinking.iter_mut().zip(totals).zip(growing) {
            *shrinking = total - growing;
        }
        Ok([
            scorer.sum_terms(simd, growing),
            scorer.sum_terms(simd, shrinking),
        ])
    }
}

/// Sets `out[step] = values[samples[step]]`, and pads the last vector with zeros.
#[inline(always)]
fn gather_chunk(out: &mut [f64; CHUNK_LEN], samples: &[u32], values: &[f64]) {
    let last_vector = (samples.len() - 1) / LANES * LANES;
    out[last_vector..last_vector + LANES].fill(0.0);
    for (out, &sample) in out.iter_mut().zip(samples) {
        *out = values[sample as usize];
    }
}

impl ScanChunk {
    #[inline(always)]
    fn load_child<S: Simd>(&self, simd: S, child: usize, offset: usize) -> ChildSums<S> {
        ChildSums {
            terms: load_f64(simd, &self.terms[child], offset),
            target_sum: load_f64(simd, &self.target_sums[child], offset),
        }
    }

    /// Fills `terms` and `target_sums` for regression, and advances `growing_sums` past `samples`.
    #[inline(always)]
    fn add_outputs<S: Simd>(
        &mut self,
        simd: S,
        scorer: &Scorer,
        samples: &[u32],
        weighted_targets: &[f64],
        growing_sums: &mut [f64],
    ) {
        let node = scorer.node;
        for (component, (sum, &total)) in growing_sums.iter_mut().zip(node.totals).enumerate() {
            let output = &weighted_targets[component * node.stride..];
            gather_chunk(&mut self.weighted_targets, samples, output);
            let (mut carry, accumulates) = (splat_f64(simd, *sum), component > 0);
            for offset in (0..samples.len()).step_by(LANES) {
                let growing =
                    compute_prefix_sums(load_f64(simd, &self.weighted_targets, offset)) + carry;
                carry = broadcast_last_lane(growing);
                let shrinking = splat_f64(simd, total) - growing;
                for (child, sums) in [growing, shrinking].into_iter().enumerate() {
                    let terms = scorer.compute_term(sums);
                    write_vector(terms, &mut self.terms[child], offset, accumulates);
                    write_vector(sums, &mut self.target_sums[child], offset, accumulates);
                }
            }
            *sum = carry[0];
        }
    }

    /// The same for classification, also advancing `current_terms`. A step changes one class per
    /// output, so the terms are prefix sums of the changes in those classes' terms.
    #[inline(always)]
    fn add_classes<S: Simd>(
        &mut self,
        simd: S,
        scorer: &Scorer,
        samples: &[u32],
        class_components: &[u32],
        growing_sums: &mut [f64],
        current_terms: &mut [f64; 2],
    ) {
        let (node, step_count) = (scorer.node, samples.len());
        if scorer.constraints.prediction_bounds.is_some() {
            // Monotonic constraints allow only two classes, so each class is its own component.
            let mut growing = growing_sums[1];
            for (step, &sample) in samples.iter().enumerate() {
                growing += node.targets[sample as usize] as f64 * self.weights[step];
                self.target_sums[0][step] = growing;
                self.target_sums[1][step] = node.totals[1] - growing;
            }
        }
        for output in 0..node.output_count {
            let classes = &node.targets[output * node.stride..];
            for (step, &sample) in (0..CHUNK_LEN).zip(samples) {
                let component = class_components[classes[sample as usize] as usize] as usize;
                growing_sums[component] += self.weights[step];
                (self.class_sums[step], self.class_totals[step]) =
                    (growing_sums[component], node.totals[component]);
            }
            for offset in (0..step_count).step_by(LANES) {
                let weights = load_f64(simd, &self.weights, offset);
                let growing = load_f64(simd, &self.class_sums, offset);
                let shrinking = load_f64(simd, &self.class_totals, offset) - growing;
                let changes = scorer.compute_term(growing) - scorer.compute_term(growing - weights);
                write_vector(changes, &mut self.terms[0], offset, output > 0);
                let changes =
                    scorer.compute_term(shrinking) - scorer.compute_term(shrinking + weights);
                write_vector(changes, &mut self.terms[1], offset, output > 0);
            }
        }
        for (terms, current) in self.terms.iter_mut().zip(current_terms) {
            let mut carry = splat_f64(simd, *current);
            for offset in (0..step_count).step_by(LANES) {
                let prefix_sums = compute_prefix_sums(load_f64(simd, terms, offset));
                store_f64(prefix_sums + carry, terms, offset);
                carry += broadcast_last_lane(prefix_sums);
            }
            *current = carry[0];
        }
    }
}

/// Adds `values` to the vector at `out[offset..]` if `accumulates`, and otherwise overwrites it.
#[inline(always)]
fn write_vector<S: Simd>(mut values: f64x8<S>, out: &mut [f64], offset: usize, accumulates: bool) {
    if accumulates {
        values += load_f64(values.token(), out, offset);
    }
    store_f64(values, out, offset);
}
