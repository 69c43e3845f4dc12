//! Searches columns with few thresholds by comparing every sample with every threshold.
//!
//! ```text
//! thresholds = the samples' keys, or all keys in the key range if those are fewer
//! for each threshold, in its own lane:
//!     left = sum of the statistics of the samples with key <= threshold
//! ```
//!
//! This is quadratic, but needs no sorting and has no data-dependent branch.

use std::ops::Range;

use super::column::DrawnColumn;
use super::masked_sum::sum_left_statistics;
use crate::train::criterion::{BestCandidates, Scorer};
use crate::train::kernel::vector::*;
use crate::train::tuning::TuningConstants;
use crate::{Result, memory};

/// The number of vectors that are summed in one pass, to hide the latency of addition.
const UNROLL_FACTOR: usize = 4;
/// The number of vectors at which a batch is full.
const BATCH_VECTORS: usize = 16;
const CAPACITY: usize =
    BATCH_VECTORS + TuningConstants::MAX_ALL_PAIRS_LANES / LANES + UNROLL_FACTOR;

/// A batch of columns that have not been scored yet.
#[derive(Debug)]
pub struct AllPairsSearch {
    /// For each vector, its thresholds and the offset of its column's keys.
    thresholds: [[i32; LANES]; CAPACITY],
    key_offsets: [usize; CAPACITY],
    vector_count: usize,
    /// Each column's [`DrawnColumn::index`] and range of vectors.
    columns: Vec<(usize, Range<usize>)>,
    /// The left statistics, indexed by statistic and then by vector.
    statistics: Vec<[f64; LANES]>,
}

impl Default for AllPairsSearch {
    fn default() -> Self {
        Self {
            thresholds: [[0; LANES]; CAPACITY],
            key_offsets: [0; CAPACITY],
            vector_count: 0,
            columns: Vec::with_capacity(CAPACITY),
            statistics: Vec::new(),
        }
    }
}

impl AllPairsSearch {
    pub fn clear(&mut self) {
        self.vector_count = 0;
        self.columns.clear();
    }

    #[inline(always)]
    pub fn is_full(&self) -> bool {
        self.vector_count >= BATCH_VECTORS
    }

    /// Adds a column to the batch. Its keys must stay in `key_buffer` until the batch is scored.
    #[inline(always)]
    pub fn add_column<S: Simd>(
        &mut self,
        simd: S,
        drawn: &DrawnColumn,
        key_buffer: &[i32],
        sample_count: usize,
    ) {
        let (range, first_vector) = (drawn.key_range, self.vector_count);
        let uses_sample_keys = mask32x8::splat(simd, sample_count < range.count_thresholds());
        for vector in 0..range.count_thresholds().min(sample_count).div_ceil(LANES) {
            let range_keys = get_lane_indices(simd) + (range.min + (vector * LANES) as i32);
            let sample_keys = load_i32(simd, key_buffer, drawn.key_offset + vector * LANES);
            let thresholds = uses_sample_keys.select(sample_keys, range_keys);
            self.thresholds[self.vector_count] = thresholds.min(range.max).to_array();
            self.key_offsets[self.vector_count] = drawn.key_offset;
            self.vector_count += 1;
        }
        self.columns
            .push((drawn.index, first_vector..self.vector_count));
    }

    /// Scores the batch and empties it.
    #[inline(always)]
    pub fn score_batch<S: Simd>(
        &mut self,
        simd: S,
        scorer: &Scorer,
        drawn_columns: &[DrawnColumn],
        key_buffer: &[i32],
        best: &mut BestCandidates<S>,
    ) -> Result<()> {
        if self.vector_count == 0 {
            return Ok(());
        }
        kernel!(simd, {
            let stride = self.vector_count.next_multiple_of(UNROLL_FACTOR);
            memory::get_scratch(&mut self.statistics, scorer.statistic_count() * stride)?;
            // Where a vector takes several registers, fewer accumulators fit.
            if S::f64s::LEN >= LANES {
                self.sum_statistics::<S, UNROLL_FACTOR>(simd, scorer, key_buffer, stride);
            } else {
                self.sum_statistics::<S, { UNROLL_FACTOR / 2 }>(simd, scorer, key_buffer, stride);
            }
            *best = self.score_columns(simd, scorer, drawn_columns, stride, *best);
            self.clear();
            Ok(())
        })
    }

    /// Fills `self.statistics`, `N` vectors per pass over the samples.
    #[inline(always)]
    fn sum_statistics<S: Simd, const N: usize>(
        &mut self,
        simd: S,
        scorer: &Scorer,
        key_buffer: &[i32],
        stride: usize,
    ) {
        for start in (0..self.vector_count).step_by(N) {
            let (mut keys, mut min_right_keys) =
                ([&key_buffer[..0]; N], [get_lane_indices(simd); N]);
            for index in 0..N {
                let vector = (start + index).min(self.vector_count - 1);
                keys[index] = &key_buffer[self.key_offsets[vector]..][..scorer.node.sample_count];
                min_right_keys[index] = i32x8::load_array_ref(simd, &self.thresholds[vector]) + 1;
            }
            let mask_left =
                inlined!(|index: usize, sample: usize| min_right_keys[index]
                    .simd_gt(keys[index][sample]));
            sum_left_statistics::<S, N>(
                simd,
                scorer,
                mask_left,
                &mut self.statistics[start..],
                stride,
            );
        }
    }

    #[inline(always)]
    fn score_columns<S: Simd>(
        &self,
        simd: S,
        scorer: &Scorer,
        drawn_columns: &[DrawnColumn],
        stride: usize,
        mut best: BestCandidates<S>,
    ) -> BestCandidates<S> {
        let load_thresholds =
            inlined!(|vector: usize| i32x8::load_array_ref(simd, &self.thresholds[vector]));
        let load_statistic = inlined!(|statistic: usize, vector: usize| {
            f64x8::load_array_ref(simd, &self.statistics[statistic * stride + vector])
        });
        for (index, vectors) in &self.columns {
            let drawn = &drawn_columns[*index];
            for vector in vectors.clone() {
                let get_left = inlined!(|statistic| load_statistic(statistic, vector));
                let candidates = drawn
                    .get_candidates(false)
                    .with_thresholds(load_thresholds(vector));
                scorer.score_statistics(get_left, candidates, &mut best);
            }
            if !drawn.key_range.has_missing {
                continue;
            }
            // The lane of the maximum threshold sums exactly the samples that are not missing.
            let mut max_lane = 0;
            for vector in vectors.clone() {
                let matches = load_thresholds(vector)
                    .simd_eq(drawn.key_range.max)
                    .to_bitmask();
                let lane = vector * LANES + matches.trailing_zeros() as usize;
                max_lane = std::hint::select_unpredictable(matches != 0, lane, max_lane);
            }
            let sum_missing = inlined!(|statistic: usize| {
                let present = self.statistics.as_flattened()[statistic * stride * LANES + max_lane];
                scorer.get_node_total(statistic) - present
            });
            for vector in vectors.clone() {
                let get_left = inlined!(
                    |statistic| load_statistic(statistic, vector) + sum_missing(statistic)
                );
                let candidates = drawn
                    .get_candidates(true)
                    .with_thresholds(load_thresholds(vector));
                scorer.score_statistics(get_left, candidates, &mut best);
            }
        }
        best
    }
}
