//! Searches columns that have one threshold, eight at a time with one lane each.
//!
//! ```text
//! bit `lane` of left_bits[sample] = key[lane][sample] <= threshold[lane]
//! left[lane] = sum of the statistics of the samples whose bit is set
//! ```

use super::column::DrawnColumn;
use super::masked_sum::sum_left_statistics;
use crate::train::criterion::{BestCandidates, Candidate, CandidateVector, Scorer};
use crate::train::kernel::vector::*;
use crate::{Result, memory};

/// A batch of up to eight columns that have not been scored yet.
#[derive(Debug, Default)]
pub struct SingleThresholdSearch {
    candidates: [i64; LANES],
    column_count: usize,
    left_bits: Vec<i32>,
    statistics: Vec<[f64; LANES]>,
}

impl SingleThresholdSearch {
    pub fn clear(&mut self) {
        self.column_count = 0;
    }

    /// Adds a column to the batch, and scores the batch if it is then full.
    #[inline(always)]
    pub fn add_column<S: Simd>(
        &mut self,
        simd: S,
        scorer: &Scorer,
        drawn: &DrawnColumn,
        keys: &[i32],
        best: &mut BestCandidates<S>,
    ) -> Result<()> {
        let padded_count = scorer.node.sample_count.next_multiple_of(LANES);
        let left_bits = memory::get_scratch(&mut self.left_bits, padded_count)?;
        let (threshold, bit) = (drawn.key_range.min, 1 << self.column_count);
        for (bits, keys) in left_bits
            .as_chunks_mut()
            .0
            .iter_mut()
            .zip(keys.as_chunks().0)
        {
            let new_bits = i32x8::load_array_ref(simd, keys)
                .simd_le(threshold)
                .to_vector()
                & bit;
            ((i32x8::load_array_ref(simd, bits) & (bit - 1)) | new_bits).store_array(bits);
        }
        self.candidates[self.column_count] = Candidate::new(drawn.index, false, threshold).0;
        self.column_count += 1;
        if self.column_count == LANES {
            self.score_batch(simd, scorer, best)
        } else {
            Ok(())
        }
    }

    /// Scores the batch and empties it.
    #[inline(always)]
    pub fn score_batch<S: Simd>(
        &mut self,
        simd: S,
        scorer: &Scorer,
        best: &mut BestCandidates<S>,
    ) -> Result<()> {
        if self.column_count == 0 {
            return Ok(());
        }
        let is_used = mask_first_lanes(simd, std::mem::take(&mut self.column_count));
        let candidates = is_used.select(
            i64x8::load_array_ref(simd, &self.candidates),
            i64x8::splat(simd, -1),
        );
        score_left_bits(
            simd,
            scorer,
            &self.left_bits,
            candidates,
            &mut self.statistics,
            best,
        )
    }
}

/// Scores eight `candidates` without monotonic constraints. Bit `lane` of `left_bits[sample]` is
/// set if that lane's candidate sends the sample left. `statistics` is a scratch buffer.
pub fn score_left_bits<S: Simd>(
    simd: S,
    scorer: &Scorer,
    left_bits: &[i32],
    candidates: i64x8<S>,
    statistics: &mut Vec<[f64; LANES]>,
    best: &mut BestCandidates<S>,
) -> Result<()> {
    kernel!(simd, {
        let statistics = memory::get_scratch(statistics, scorer.statistic_count())?;
        let left_bits = &left_bits[..scorer.node.sample_count];
        let lane_bits = i32x8::splat(simd, 1) << get_lane_indices(simd);
        let mask_left =
            inlined!(|_, sample: usize| (lane_bits & left_bits[sample]).simd_eq(lane_bits));
        sum_left_statistics::<S, 1>(simd, scorer, mask_left, statistics, 1);
        let get_left =
            inlined!(|statistic: usize| f64x8::load_array_ref(simd, &statistics[statistic]));
        let candidates = CandidateVector {
            lanes: candidates,
            monotonicity: 0,
        };
        scorer.score_statistics(get_left, candidates, best);
        Ok(())
    })
}
