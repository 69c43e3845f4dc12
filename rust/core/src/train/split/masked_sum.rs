//! Computes the left statistics of one candidate per lane by masked addition.
//!
//! ```text
//! for each sample: left[lane] += is_left(lane, sample) ? summand[sample] : 0
//! ```

use std::ops::Range;

use crate::train::criterion::{Components, Scorer};
use crate::train::kernel::vector::*;

/// Writes `table[statistic * stride + vector]` for each of the scorer's statistics and each
/// `vector < N`. `mask_left(vector, sample)` returns the lanes in which `sample` goes left.
#[inline(always)]
pub fn sum_left_statistics<S: Simd, const N: usize>(
    simd: S,
    scorer: &Scorer,
    mask_left: impl Fn(usize, usize) -> mask32x8<S>,
    table: &mut [[f64; LANES]],
    stride: usize,
) {
    let node = scorer.node;
    let mut store_statistic = inlined!(|statistic: usize, sums: [f64x8<S>; N]| {
        for (out, sums) in table[statistic * stride..][..N].iter_mut().zip(sums) {
            sums.store_array(out);
        }
    });
    let (component_count, sample_count) = (node.component_count(), node.sample_count);
    let weights = &node.weights[..sample_count];
    match node.components {
        Components::Classes { ends, .. } => {
            let (mut start, mut weight_sums) = (0, [splat_f64(simd, 0.0); N]);
            for (component, &end) in ends.iter().enumerate() {
                let samples = start..sample_count.min(end as usize);
                let [sums] = sum_masked(simd, &mask_left, samples, |sample| [weights[sample]]);
                store_statistic(component, sums);
                for vector in 0..N {
                    weight_sums[vector] += sums[vector];
                }
                start = end as usize;
            }
            store_statistic(component_count, weight_sums);
        }
        Components::Outputs {
            weighted_targets, ..
        } => {
            let first_output = &weighted_targets[..sample_count];
            let get_summands = |sample: usize| [first_output[sample], weights[sample]];
            let [sums, weight_sums] = sum_masked(simd, &mask_left, 0..sample_count, get_summands);
            store_statistic(0, sums);
            store_statistic(component_count, weight_sums);
            for component in 1..component_count {
                let output = &weighted_targets[component * node.stride..][..sample_count];
                let [sums] =
                    sum_masked(simd, &mask_left, 0..sample_count, |sample| [output[sample]]);
                store_statistic(component, sums);
            }
        }
    }
    if scorer.needs_counts() {
        let [counts] = sum_masked(simd, &mask_left, 0..sample_count, |_| [1.0]);
        store_statistic(component_count + 1, counts);
    }
}

/// Returns the sums over the left `samples` of each of `M` summands, for each of `N` vectors.
#[inline(always)]
fn sum_masked<S: Simd, const N: usize, const M: usize>(
    simd: S,
    mask_left: &impl Fn(usize, usize) -> mask32x8<S>,
    mut samples: Range<usize>,
    get_summands: impl Fn(usize) -> [f64; M],
) -> [[f64x8<S>; N]; M] {
    let zero = splat_f64(simd, 0.0);
    // Unlike `x + 0.0`, `x - 0.0` is `x` even for -0.0, so it compiles to one masked instruction.
    let mut negated_sums = [[zero; N]; M];
    let subtract_sample = inlined!(|negated_sums: &mut [[f64x8<S>; N]; M], sample: usize| {
        let summands = get_summands(sample);
        for vector in 0..N {
            let is_left = widen_mask(simd, mask_left(vector, sample));
            for (sums, &summand) in negated_sums.iter_mut().zip(&summands) {
                sums[vector] -= is_left.select(splat_f64(simd, summand), zero);
            }
        }
    });
    // One accumulator is limited by the latency of subtraction, so a long range uses two.
    if N == 1 && samples.len() >= 32 {
        let (half_len, mut second_sums) = (samples.len() / 2, negated_sums);
        for sample in samples.start..samples.start + half_len {
            subtract_sample(&mut negated_sums, sample);
            subtract_sample(&mut second_sums, sample + half_len);
        }
        for (sums, second_sums) in negated_sums.iter_mut().zip(second_sums) {
            sums[0] += second_sums[0];
        }
        samples.start += 2 * half_len;
    }
    for sample in samples {
        subtract_sample(&mut negated_sums, sample);
    }
    for sums in negated_sums.as_flattened_mut() {
        *sums = zero - *sums;
    }
    negated_sums
}
