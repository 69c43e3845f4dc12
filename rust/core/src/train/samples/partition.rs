//! Stable in-place partitioning of a node's samples.
//!
//! ```text
//! for each sample of the node, in order:
//!     if it goes to the larger child: append it at the start of the node's range
//!     else:                           append it to the scratch area
//! copy the scratch area to the end of the node's range
//! ```

use std::hint::select_unpredictable;

use super::node::SampleRange;
use crate::train::kernel::Partition;
use crate::train::kernel::vector::*;

/// The rows, weights and targets of eight samples.
type SampleVectors<S> = (u32x8<S>, f64x8<S>, u64x8<S>);

/// The arrays of a sample buffer. Its methods only copy items within an array: the buffer's bound
/// on row indices, which unsafe code relies on, still holds after them.
pub struct SampleArrays<'a> {
    rows: &'a mut [u32],
    weights: &'a mut [f64],
    targets: &'a mut [u64],
    scratch_start: usize,
}

impl<'a> SampleArrays<'a> {
    /// Truncates the arrays to one length, so that one bounds check covers an index into all three.
    #[inline(always)]
    pub fn new(
        rows: &'a mut [u32],
        weights: &'a mut [f64],
        targets: &'a mut [u64],
        scratch_start: usize,
    ) -> Self {
        let len = rows.len().min(weights.len()).min(targets.len());
        Self {
            rows: &mut rows[..len],
            weights: &mut weights[..len],
            targets: &mut targets[..len],
            scratch_start,
        }
    }

    /// Partitions the samples in `range`, and returns the ranges of the left and right child.
    #[inline(always)]
    pub fn partition_samples<S: Simd>(
        &mut self,
        simd: S,
        range: SampleRange,
        partition: Partition,
    ) -> [SampleRange; 2] {
        let counts = [partition.left_count, range.count - partition.left_count];
        let (left_is_first, second_count) = (counts[0] >= counts[1], counts[0].min(counts[1]));
        let end = range.start + range.count;
        // Vector stores overwrite the start of the next node, which is restored afterwards.
        let next_node = self.load_vectors(simd, end);
        // Only AVX-512 has a compress instruction.
        if S::f64s::LEN >= LANES {
            self.distribute_vectors(simd, range, partition, left_is_first);
        } else {
            self.distribute_scalars(range, partition, left_is_first);
        }
        let second_start = end - second_count;
        for offset in (0..second_count).step_by(LANES) {
            let vectors = self.load_vectors(simd, self.scratch_start + offset);
            self.store_vectors(vectors, second_start + offset);
        }
        self.store_vectors(next_node, end);
        let get_child_range = inlined!(|is_first: bool, count: usize| SampleRange {
            start: select_unpredictable(is_first, range.start, second_start),
            count,
        });
        [
            get_child_range(left_is_first, counts[0]),
            get_child_range(!left_is_first, counts[1]),
        ]
    }

    #[inline(always)]
    fn distribute_scalars(
        &mut self,
        range: SampleRange,
        partition: Partition,
        left_is_first: bool,
    ) {
        let (mut first_end, mut scratch_end) = (range.start, self.scratch_start);
        for (source, &key) in (range.start..).zip(&partition.keys[..range.count]) {
            let is_first = partition.is_left(key) == left_is_first;
            let index = select_unpredictable(is_first, first_end, scratch_end);
            (self.rows[index], self.weights[index], self.targets[index]) = (
                self.rows[source],
                self.weights[source],
                self.targets[source],
            );
            first_end += usize::from(is_first);
            scratch_end += usize::from(!is_first);
        }
    }

    /// Lanes past the end of the node are stored past the end of their child.
    #[inline(always)]
    fn distribute_vectors<S: Simd>(
        &mut self,
        simd: S,
        range: SampleRange,
        partition: Partition,
        left_is_first: bool,
    ) {
        let (mut first_end, mut scratch_end) = (range.start, self.scratch_start);
        let inversion = mask32x8::splat(simd, left_is_first);
        for offset in (0..range.count).step_by(LANES) {
            let keys = load_i32(simd, partition.keys, offset);
            let is_second = partition.mask_left_lanes(keys) ^ inversion;
            let (rows, weights, targets) = self.load_vectors(simd, range.start + offset);
            for (mask, index) in [(!is_second, first_end), (is_second, scratch_end)] {
                let wide_mask = widen_mask(simd, mask);
                let selected = (
                    rows.compress(mask),
                    weights.compress(wide_mask),
                    targets.compress(wide_mask),
                );
                self.store_vectors(selected, index);
            }
            let second_count = is_second.to_bitmask().count_ones() as usize;
            first_end += LANES - second_count;
            scratch_end += second_count;
        }
    }

    #[inline(always)]
    fn load_vectors<S: Simd>(&self, simd: S, offset: usize) -> SampleVectors<S> {
        let rows = u32x8::from_slice(simd, &self.rows[offset..offset + LANES]);
        let targets = u64x8::from_slice(simd, &self.targets[offset..offset + LANES]);
        (rows, load_f64(simd, self.weights, offset), targets)
    }

    #[inline(always)]
    fn store_vectors<S: Simd>(
        &mut self,
        (rows, weights, targets): SampleVectors<S>,
        offset: usize,
    ) {
        rows.store_slice(&mut self.rows[offset..offset + LANES]);
        store_f64(weights, self.weights, offset);
        targets.store_slice(&mut self.targets[offset..offset + LANES]);
    }
}
