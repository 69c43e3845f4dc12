//! Searches a column by sorting its samples and scanning them: all samples, those in a range of
//! keys, or those with nonzero values in a sparse column.

use std::ops::RangeInclusive;

use super::column::DrawnColumn;
use super::scan::Scanner;
use super::scan_order::NO_THRESHOLD;
use crate::train::criterion::{BestCandidates, Scorer};
use crate::train::kernel::vector::*;
use crate::train::kernel::{
    MISSING_KEY, PairSorter, pack_pair, sort_samples_by_key, unpack_key, unpack_payload,
};
use crate::{Result, memory};

/// One thread's buffers for the sorted search.
#[derive(Debug, Default)]
pub struct SortedSearch {
    scanner: Scanner,
    sorter: PairSorter,
    pairs: Vec<u64>,
}

/// Writes the `(key, sample)` pairs whose keys are in `range` to `pairs`, and returns that prefix.
#[inline(always)]
fn filter_pairs<'a, S: Simd>(
    simd: S,
    keys: &[i32],
    sample_count: usize,
    range: &RangeInclusive<i32>,
    pairs: &'a mut [u64],
) -> &'a mut [u64] {
    let mut pair_count = 0;
    for start in (0..sample_count).step_by(64) {
        let mut matches = 0;
        for offset in (start..sample_count.min(start + 64)).step_by(16) {
            let keys = i32x16::from_slice(simd, &keys[offset..offset + 16]);
            let is_in_range = keys.simd_ge(*range.start()) & keys.simd_le(*range.end());
            matches |= is_in_range.to_bitmask() << (offset - start);
        }
        matches &= u64::MAX >> 64usize.saturating_sub(sample_count - start);
        while matches != 0 {
            let sample = start + matches.trailing_zeros() as usize;
            pairs[pair_count] = pack_pair(keys[sample] as u32, sample as u32);
            pair_count += 1;
            matches &= matches - 1;
        }
    }
    &mut pairs[..pair_count]
}

/// Splits ascending `pairs` into those with keys less than `key` and the rest.
#[inline(always)]
fn split_at_key(pairs: &[u64], key: i32) -> (&[u64], &[u64]) {
    pairs.split_at(pairs.partition_point(|&pair| (unpack_key(pair) as i32) < key))
}

impl SortedSearch {
    /// Must be called for each node, before any of its columns is searched.
    #[inline(always)]
    pub fn start_node(&mut self) {
        self.scanner.median_costs.start_node();
    }

    /// Scores every threshold of a column.
    pub fn search_column<S: Simd>(
        &mut self,
        simd: S,
        scorer: &Scorer,
        drawn: &DrawnColumn,
        keys: &[i32],
        best: &mut BestCandidates<S>,
    ) -> Result<()> {
        kernel!(simd, {
            let (sample_count, range) = (scorer.node.sample_count, drawn.key_range);
            let pairs = memory::get_scratch(&mut self.pairs, sample_count)?;
            sort_samples_by_key(simd, &mut self.sorter, keys, range, pairs)?;
            let (present, missing) = split_at_key(pairs, range.max + 1);
            for missing_left in range.iter_missing_directions() {
                let order = &mut self.scanner.order;
                order.reset_steps(sample_count)?;
                order.push_without_thresholds(if missing_left { missing } else { &[] });
                order.push_ascending_pairs(present);
                order.push_without_thresholds(if missing_left { &[] } else { missing });
                let candidates = drawn.get_candidates(missing_left);
                self.scanner
                    .scan_thresholds(simd, scorer, |_| 0.0, candidates, best)?;
            }
            Ok(())
        })
    }

    /// Scores the thresholds in `range`. `sum_left(statistic, missing_left)` returns the statistics
    /// of the samples that go left for all of them.
    #[inline(always)]
    pub fn search_key_range<S: Simd>(
        &mut self,
        simd: S,
        scorer: &Scorer,
        drawn: &DrawnColumn,
        (keys, range): (&[i32], RangeInclusive<i32>),
        sum_left: impl Fn(usize, bool) -> f64,
        best: &mut BestCandidates<S>,
    ) -> Result<()> {
        let sample_count = scorer.node.sample_count;
        let pairs = memory::get_scratch(&mut self.pairs, sample_count)?;
        let pairs = filter_pairs(simd, keys, sample_count, &range, pairs);
        self.sorter
            .sort_pairs(simd, pairs, *range.start() as u32, *range.end() as u32)?;
        self.scanner.order.reset_steps(pairs.len())?;
        self.scanner.order.push_ascending_pairs(pairs);
        for missing_left in drawn.key_range.iter_missing_directions() {
            let get_initial = |statistic| sum_left(statistic, missing_left);
            let candidates = drawn.get_candidates(missing_left);
            self.scanner
                .scan_thresholds(simd, scorer, get_initial, candidates, best)?;
        }
        Ok(())
    }

    /// Scores every threshold of a column whose samples have `zero_key`, except for the ascending
    /// `(key, sample)` `pairs`. The criterion must be additive.
    ///
    /// It never visits the zeros: one scan grows the left child from the keys below `zero_key`,
    /// and another grows the right child from the keys above it.
    pub fn search_sparse_column<S: Simd>(
        &mut self,
        simd: S,
        scorer: &Scorer,
        drawn: &DrawnColumn,
        pairs: &[u64],
        zero_key: i32,
        best: &mut BestCandidates<S>,
    ) -> Result<()> {
        debug_assert!(scorer.node.properties().is_additive());
        let (present, missing) = split_at_key(pairs, MISSING_KEY);
        let (below, above) = split_at_key(present, zero_key);
        for missing_left in drawn.key_range.iter_missing_directions() {
            let mut candidates = drawn.get_candidates(missing_left);
            if !below.is_empty() {
                let order = &mut self.scanner.order;
                order.reset_steps(pairs.len())?;
                order.push_without_thresholds(if missing_left { missing } else { &[] });
                order.push_ascending_pairs(below);
                self.scanner
                    .scan_thresholds(simd, scorer, |_| 0.0, candidates, best)?;
            }
            let right = if missing_left {
                above
            } else {
                &pairs[below.len()..]
            };
            if !right.is_empty() {
                let order = &mut self.scanner.order;
                order.reset_steps(pairs.len())?;
                for (index, &pair) in right.iter().enumerate().rev() {
                    let lower_key = if index == 0 {
                        zero_key
                    } else {
                        unpack_key(right[index - 1]) as i32
                    };
                    let is_tied = lower_key == unpack_key(pair) as i32;
                    let threshold = if is_tied { NO_THRESHOLD } else { lower_key };
                    order.push_step(unpack_payload(pair), threshold);
                }
                // The scan treats the growing child as left, which only monotonicity can detect.
                candidates.monotonicity = -candidates.monotonicity;
                self.scanner
                    .scan_thresholds(simd, scorer, |_| 0.0, candidates, best)?;
            }
        }
        Ok(())
    }
}
