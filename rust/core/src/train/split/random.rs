//! Searches random thresholds of dense columns, eight columns at a time with one lane each. Most
//! nodes are tiny, so the fixed cost per column dominates.
//!
//! ```text
//! for each batch of drawn columns:
//!     load their values, and draw a threshold between each column's min and max
//!     bit `lane` of left_bits[sample] = value[lane][sample] <= threshold[lane]
//!     score all lanes
//! ```

use super::column::{ColumnBuffers, DrawnColumn};
use super::column_sampler::ColumnSampler;
use super::request::{BestSplit, InheritedState, SplitCondition, SplitRequest, Threshold};
use super::single_threshold::score_left_bits;
use super::sorted::SortedSearch;
use crate::rng::Rng;
use crate::train::criterion::{BestCandidates, Candidate, Scorer};
use crate::train::features::{ColumnLoader, NodeFeatures, RandomThresholds};
use crate::train::kernel::vector::*;
use crate::train::kernel::{KeyRange, Partition};
use crate::{Result, memory};

/// Up to this many samples, the values of eight columns fit in the L1 cache together.
const MAX_SAMPLES_LOADED_TOGETHER: usize = 256;

/// Up to eight columns with their thresholds.
#[derive(Debug, Default)]
struct ColumnBatch {
    len: usize,
    columns: [usize; LANES],
    draw_indices: [usize; LANES],
    thresholds: RandomThresholds,
    /// For each sample, one bit per lane, set if the sample goes left.
    left_bits: Vec<i32>,
    values: Vec<f64>,
}

impl ColumnBatch {
    /// Draws the next columns. If there are none, returns `false` and keeps the current ones.
    #[inline(always)]
    fn draw_columns(
        &mut self,
        sampler: &mut ColumnSampler,
        rng: &mut Rng,
        min_draws: usize,
        has_splittable: bool,
    ) -> bool {
        let mut len = 0;
        while len < LANES
            && let Some(draw) = sampler.draw_column(rng, min_draws, has_splittable || len > 0)
        {
            (self.draw_indices[len], self.columns[len]) = draw;
            len += 1;
        }
        if len > 0 {
            self.len = len;
        }
        len > 0
    }

    /// Fills `thresholds` and `left_bits` for the current columns.
    fn apply_thresholds<S: Simd>(
        &mut self,
        simd: S,
        node: &NodeFeatures,
        loader: &ColumnLoader,
    ) -> Result<()> {
        kernel!(simd, {
            let stride = node.samples.count.next_multiple_of(LANES);
            let group_len = if stride <= MAX_SAMPLES_LOADED_TOGETHER {
                LANES
            } else {
                1
            };
            let values = memory::get_scratch(&mut self.values, group_len * stride)?;
            let left_bits = memory::get_scratch(&mut self.left_bits, stride)?
                .as_chunks_mut()
                .0;
            let mut minima = [splat_f64(simd, f64::INFINITY); LANES];
            let mut maxima = [splat_f64(simd, f64::NEG_INFINITY); LANES];
            let mut has_missing_bits = 0;
            for first_lane in (0..self.len).step_by(group_len) {
                let lanes = first_lane..self.len.min(first_lane + group_len);
                for lane in lanes.clone() {
                    let out = &mut values[(lane - first_lane) * stride..][..stride];
                    let has_missing;
                    ([minima[lane], maxima[lane]], has_missing) =
                        loader.load_values(simd, node, self.columns[lane], out);
                    has_missing_bits |= u8::from(has_missing) << lane;
                }
                let range = [
                    reduce_vectors(minima, inlined!(|a: f64x8<S>, b| a.min(b))),
                    reduce_vectors(maxima, inlined!(|a: f64x8<S>, b| a.max(b))),
                ];
                let columns = &self.columns[..self.len];
                self.thresholds =
                    RandomThresholds::from_seed(node.seed, columns, range, has_missing_bits);
                for (offset, out) in (0..stride).step_by(LANES).zip(&mut *left_bits) {
                    let mut bits = i32x8::load_array_ref(simd, out) & ((1 << first_lane) - 1);
                    for lane in lanes.clone() {
                        let vector = load_f64(simd, values, (lane - first_lane) * stride + offset);
                        let is_left = self.thresholds.mask_left_values(lane, vector);
                        bits = narrow_mask(simd, is_left).select(bits | (1 << lane), bits);
                    }
                    bits.store_array(out);
                }
            }
            Ok(())
        })
    }

    /// Writes the binary keys of `lane` to `keys`, and returns the number of samples that go left.
    #[inline(always)]
    fn write_binary_keys<S: Simd>(
        &self,
        simd: S,
        lane: usize,
        sample_count: usize,
        keys: &mut [i32],
    ) -> usize {
        let mut left_count = 0;
        for offset in (0..sample_count).step_by(LANES) {
            let vector = (!load_i32(simd, &self.left_bits, offset) >> lane as u32) & 1;
            vector.store_slice(&mut keys[offset..offset + LANES]);
            let is_valid = get_lane_indices(simd).simd_lt((sample_count - offset) as i32);
            left_count += (vector.simd_eq(0) & is_valid).to_bitmask().count_ones() as usize;
        }
        left_count
    }
}

/// Returns a vector whose lane `i` is the reduction of `vectors[i]` by `combine`.
#[inline(always)]
fn reduce_vectors<S: Simd>(
    mut vectors: [f64x8<S>; LANES],
    combine: impl Fn(f64x8<S>, f64x8<S>) -> f64x8<S>,
) -> f64x8<S> {
    for pair_count in [4, 2, 1] {
        for pair in 0..pair_count {
            let (even, odd) = vectors[2 * pair].deinterleave(vectors[2 * pair + 1]);
            vectors[pair] = combine(even, odd);
        }
    }
    vectors[0]
}

/// One thread's buffers for the random search.
#[derive(Debug, Default)]
pub struct RandomSearch {
    batch: ColumnBatch,
    statistics: Vec<[f64; LANES]>,
    sorted: SortedSearch,
}

impl RandomSearch {
    /// Implements `SplitFinder::find_split` for a source of values.
    #[inline(always)]
    pub fn find_split<'a, S: Simd>(
        &mut self,
        simd: S,
        request: &SplitRequest,
        scorer: Option<&Scorer>,
        buffers: &'a mut ColumnBuffers,
    ) -> Result<Option<BestSplit<'a>>> {
        self.sorted.start_node();
        let (mut rng, mut best) = (Rng::new(request.node.seed), BestCandidates::new(simd));
        let (min_draws, mut has_splittable) = (request.get_min_draws(scorer), false);
        while self
            .batch
            .draw_columns(&mut buffers.sampler, &mut rng, min_draws, has_splittable)
        {
            request.context.job.check_interrupt()?;
            let batch = &mut self.batch;
            batch.apply_thresholds(simd, &request.node, &buffers.loader)?;
            let mut candidates = [-1; LANES];
            for (lane, candidate) in candidates.iter_mut().enumerate().take(batch.len) {
                if batch.thresholds.is_splittable(lane) {
                    *candidate = Candidate::new(batch.draw_indices[lane], false, 0).0;
                    has_splittable = true;
                } else {
                    buffers.sampler.mark_constant(batch.columns[lane]);
                }
            }
            let Some(scorer) = scorer else { continue };
            if scorer.node.has_contiguous_sums() && scorer.constraints.prediction_bounds.is_none() {
                let candidates = i64x8::load_array(simd, candidates);
                score_left_bits(
                    simd,
                    scorer,
                    &batch.left_bits,
                    candidates,
                    &mut self.statistics,
                    &mut best,
                )?;
            } else {
                self.scan_batch(simd, request, scorer, &mut buffers.keys, &mut best)?;
            }
        }
        let (draw_index, gain) = match scorer {
            Some(scorer) => match best.select_best() {
                Some((candidate, score)) => (
                    candidate.column_index(),
                    request.compute_gain(simd, scorer, score),
                ),
                None => return Ok(None),
            },
            None if has_splittable => (self.batch.draw_indices[0], 0.0),
            None => return Ok(None),
        };
        self.build_split(simd, request, buffers, draw_index, gain)
            .map(Some)
    }

    /// Computes the partition and the threshold of the column that was drawn at `draw_index`.
    #[inline(always)]
    fn build_split<'a, S: Simd>(
        &mut self,
        simd: S,
        request: &SplitRequest,
        buffers: &'a mut ColumnBuffers,
        draw_index: usize,
        gain: f64,
    ) -> Result<BestSplit<'a>> {
        let (batch, sample_count) = (&mut self.batch, request.sample_count());
        let column = buffers.sampler.get_drawn_column(draw_index);
        let mut lane = batch.draw_indices[..batch.len]
            .iter()
            .filter(|&&index| index < draw_index)
            .count();
        if draw_index < batch.draw_indices[0] {
            // The column was in an earlier batch, so its threshold is computed again.
            (batch.len, batch.columns[0], lane) = (1, column, 0);
            batch.apply_thresholds(simd, &request.node, &buffers.loader)?;
        }
        let left_count = batch.write_binary_keys(simd, lane, sample_count, &mut buffers.keys);
        let partition = Partition::from_binary_keys(&buffers.keys, left_count);
        let random = batch.thresholds.get_threshold(lane);
        let (threshold, missing_left) = (Threshold::Value(random.value), random.missing_left);
        Ok(BestSplit {
            condition: SplitCondition::new(
                column,
                threshold,
                missing_left,
                partition,
                sample_count,
            ),
            partition,
            gain,
            child_states: InheritedState::create_pair(buffers.sampler.constant_count()),
        })
    }

    /// Scores the batch with the sorted search, which supports every criterion and constraint.
    fn scan_batch<S: Simd>(
        &mut self,
        simd: S,
        request: &SplitRequest,
        scorer: &Scorer,
        keys: &mut [i32],
        best: &mut BestCandidates<S>,
    ) -> Result<()> {
        let (batch, sample_count) = (&self.batch, request.sample_count());
        for lane in (0..batch.len).filter(|&lane| batch.thresholds.is_splittable(lane)) {
            kernel!(
                simd,
                batch.write_binary_keys(simd, lane, sample_count, keys)
            );
            let drawn = DrawnColumn {
                index: batch.draw_indices[lane],
                column: batch.columns[lane],
                key_range: KeyRange::BINARY,
                monotonicity: request.context.get_monotonicity(batch.columns[lane]),
                key_offset: 0,
            };
            self.sorted
                .search_column(simd, scorer, &drawn, keys, best)?;
        }
        Ok(())
    }
}
