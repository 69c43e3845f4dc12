//! Accumulates a column's samples into the bins of a histogram table.
//!
//! ```text
//! bin = ceil((key - min_key) / 2^shift)
//! table[statistic][bin] += the sample's summand of that statistic
//! ```
//!
//! A table has one row per statistic of the scorer, then a row of bounds, then for regression one
//! row per component for its negative summands. A row has a leading vector, the bins, and a bin for
//! missing values.

use std::ops::{Range, RangeInclusive};

use crate::train::criterion::{Components, Scorer};
use crate::train::kernel::KeyRange;
use crate::train::kernel::vector::*;

/// The mapping of a column's keys in one node to bins. Bin 0 holds only the minimum key, because
/// that is often a zero that most samples have.
#[derive(Clone, Copy, Debug)]
pub struct Binning {
    pub key_range: KeyRange,
    /// Each later bin holds `2^shift` keys.
    pub shift: u32,
}

impl Binning {
    /// Uses the narrowest bins of which there are at most `max_bins` after bin 0.
    #[inline(always)]
    pub fn new(key_range: KeyRange, max_bins: usize) -> Self {
        let keys_per_bin = ((key_range.max - key_range.min) as usize).div_ceil(max_bins);
        Self {
            key_range,
            shift: keys_per_bin.next_power_of_two().ilog2(),
        }
    }

    /// The number of bins, excluding the one for missing values.
    #[inline(always)]
    pub fn bin_count(self) -> usize {
        let KeyRange { min, max, .. } = self.key_range;
        ((max - min + (1 << self.shift) - 1) >> self.shift) as usize + 1
    }

    /// The length of a row of the table.
    #[inline(always)]
    pub fn row_len(self) -> usize {
        LANES + (self.bin_count() + 1).next_multiple_of(LANES)
    }

    /// Returns the keys of `bins`, which must not include bin 0.
    pub fn get_keys(self, bins: Range<usize>) -> RangeInclusive<i32> {
        let get_max_key = |bin: usize| self.key_range.min + ((bin as i32) << self.shift);
        get_max_key(bins.start - 1) + 1..=get_max_key(bins.end - 1).min(self.key_range.max)
    }
}

/// The number of samples binned at a time, so that their buffers stay in the L1 cache.
const CHUNK_LEN: usize = 512;

/// Buffers for one chunk of samples.
#[derive(Debug)]
#[repr(align(64))]
pub struct BinAccumulator {
    /// Each sample's index in a row of the table.
    slots: [i32; CHUNK_LEN],
    weights: [i64; CHUNK_LEN],
    weighted_targets: [i64; CHUNK_LEN],
}

impl Default for BinAccumulator {
    fn default() -> Self {
        Self {
            slots: [0; CHUNK_LEN],
            weights: [0; CHUNK_LEN],
            weighted_targets: [0; CHUNK_LEN],
        }
    }
}

/// Writes each key's index in a row of the table. Samples of bin 0 are distributed over the leading
/// vector, which avoids a chain of dependent additions to one address.
#[inline(always)]
fn compute_slots<S: Simd>(simd: S, keys: &[i32], binning: Binning, slots: &mut [i32]) {
    let (min_key, shift) = (binning.key_range.min, binning.shift);
    let origin = min_key - (1 << shift) + 1;
    let missing_bin_key = min_key + ((binning.bin_count() as i32) << shift);
    let leading_slots = get_lane_indices(simd).combine(get_lane_indices(simd));
    for (slots, keys) in slots.as_chunks_mut().0.iter_mut().zip(keys.as_chunks().0) {
        let keys = i32x16::load_array_ref(simd, keys).min(missing_bin_key);
        let bin_slots = ((keys - origin) >> shift) + LANES as i32;
        keys.simd_eq(min_key)
            .select(leading_slots, bin_slots)
            .store_array(slots);
    }
}

#[inline(always)]
fn convert_to_integers<S: Simd>(simd: S, values: &[f64], integers: &mut [i64]) {
    for (integers, values) in integers
        .as_chunks_mut()
        .0
        .iter_mut()
        .zip(values.as_chunks().0)
    {
        let biased: i64x8<S> = (f64x8::load_array_ref(simd, values) + ROUNDING_BIAS).bitcast();
        (biased - ROUNDING_BIAS.to_bits() as i64).store_array(integers);
    }
}

impl BinAccumulator {
    /// Adds the node's samples to `table`, whose items must start as the bits of [`ROUNDING_BIAS`].
    ///
    /// Consecutive samples often share a bin, and integer addition to memory has a much lower
    /// latency than floating-point addition. Adding `n` to those bits adds `n` to that `f64`.
    #[inline(always)]
    pub fn accumulate_samples<S: Simd>(
        &mut self,
        simd: S,
        scorer: &Scorer,
        keys: &[i32],
        binning: Binning,
        table: &mut [i64],
    ) {
        let (node, row_len) = (scorer.node, binning.row_len());
        let (component_count, mut class_component) = (node.component_count(), 0);
        for chunk_start in (0..node.sample_count).step_by(CHUNK_LEN) {
            let len = CHUNK_LEN.min(node.sample_count - chunk_start);
            let padded = chunk_start..chunk_start + len.next_multiple_of(PADDING);
            compute_slots(simd, &keys[padded.clone()], binning, &mut self.slots);
            convert_to_integers(simd, &node.weights[padded.clone()], &mut self.weights);
            let (slots, weights) = (&self.slots[..len], &self.weights[..len]);
            match node.components {
                Components::Classes { ends, .. } => {
                    let mut start = 0;
                    while start < len {
                        let sums = &mut table[class_component * row_len..];
                        let class_end = ends[class_component] as usize - chunk_start;
                        let samples = start..class_end.min(len);
                        for (&slot, weight) in slots[samples.clone()].iter().zip(&weights[samples])
                        {
                            sums[slot as usize] += weight;
                        }
                        start = class_end;
                        class_component += usize::from(class_end <= len);
                    }
                }
                Components::Outputs {
                    weighted_targets, ..
                } => {
                    let negative_offset = (scorer.statistic_count() + 1) * row_len;
                    let get_index = |slot: i32, summand: i64| {
                        slot as usize + ((summand >> 63) as usize & negative_offset)
                    };
                    let summands = &mut self.weighted_targets;
                    convert_to_integers(simd, &weighted_targets[padded.clone()], summands);
                    for ((&slot, weight), &summand) in slots.iter().zip(weights).zip(&*summands) {
                        table[get_index(slot, summand)] += summand;
                        table[component_count * row_len + slot as usize] += weight;
                    }
                    for component in 1..component_count {
                        let output = &weighted_targets[component * node.stride..];
                        convert_to_integers(simd, &output[padded.clone()], summands);
                        for (&slot, &summand) in slots.iter().zip(&*summands) {
                            table[component * row_len + get_index(slot, summand)] += summand;
                        }
                    }
                }
            }
            if scorer.needs_counts() {
                let counts = &mut table[(component_count + 1) * row_len..];
                slots.iter().for_each(|&slot| counts[slot as usize] += 1);
            }
        }
    }
}

/// Replaces the accumulated statistics in `table` by their prefix sums over the bins, and sets the
/// leading vector of each of their rows to zero.
#[inline(always)]
pub fn convert_to_prefix_sums<S: Simd>(
    simd: S,
    scorer: &Scorer,
    row_len: usize,
    table: &mut [f64],
) {
    let (statistic_count, component_count) =
        (scorer.statistic_count(), scorer.node.component_count());
    let has_classes = scorer.node.criterion.is_classification();
    let (row_vectors, zero) = (row_len / LANES, splat_f64(simd, 0.0));
    let (statistics, other_rows) = table
        .as_chunks_mut::<LANES>()
        .0
        .split_at_mut(statistic_count * row_vectors);
    let remove_bias =
        inlined!(|sums: &[f64; LANES]| f64x8::load_array_ref(simd, sums) - ROUNDING_BIAS);
    // For classes the weight row is computed afterwards, as the sum of the component rows.
    let row_count = if has_classes && !scorer.needs_counts() {
        component_count
    } else {
        statistic_count
    };
    for (statistic, row) in statistics
        .chunks_exact_mut(row_vectors)
        .take(row_count)
        .enumerate()
    {
        let negative_row = match !has_classes && statistic < component_count {
            true => other_rows.get((1 + statistic) * row_vectors..),
            false => None,
        };
        let load_sums = inlined!(|row: &[[f64; LANES]], vector: usize| match negative_row {
            Some(negative_row) => remove_bias(&row[vector]) + remove_bias(&negative_row[vector]),
            None => remove_bias(&row[vector]),
        });
        let mut carry = splat_f64(simd, sum_lanes(load_sums(row, 0)));
        zero.store_array(&mut row[0]);
        for vector in 1..row_vectors {
            let prefix_sums = compute_prefix_sums(load_sums(row, vector));
            (prefix_sums + carry).store_array(&mut row[vector]);
            carry += broadcast_last_lane(prefix_sums);
        }
    }
    if has_classes {
        let (components, weights) = statistics.split_at_mut(component_count * row_vectors);
        for (vector, weight) in weights[..row_vectors].iter_mut().enumerate() {
            let mut sum = zero;
            for component in 0..component_count {
                sum += f64x8::load_array_ref(simd, &components[component * row_vectors + vector]);
            }
            sum.store_array(weight);
        }
    }
}
