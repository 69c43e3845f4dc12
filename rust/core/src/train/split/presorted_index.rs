//! Each column's samples in sorted order: sorted once for a subtree, then partitioned at each
//! split.
//!
//! Each entry of a column's list is `rank << 16 | sample`, where `sample` indexes the node's
//! samples.

use super::column_sampler::ColumnSampler;
use crate::train::kernel::vector::*;
use crate::train::kernel::{
    KeyRange, PairSorter, Partition, sort_samples_by_key, unpack_key, unpack_payload,
};
use crate::{Result, memory};

pub const SAMPLE_BITS: u32 = 16;
/// The number of values that the `sample` field of an entry can hold.
pub const SAMPLE_INDEX_COUNT: usize = 1 << SAMPLE_BITS;
/// The maximum length of a list, which leaves the highest rank for missing values.
pub const MAX_SAMPLES: usize = SAMPLE_INDEX_COUNT - 1;
const SAMPLE_MASK: u32 = (1 << SAMPLE_BITS) - 1;
/// Entries of missing values are at least this.
const MIN_MISSING_ENTRY: u32 = !SAMPLE_MASK;

/// The position of one node's lists in the index.
///
/// Nodes grow depth first. A left child is searched next, so its lists are written to the start of
/// the buffer; a right child's are pushed on a stack after them. Either may overwrite the parent's
/// lists, which are never shorter.
#[derive(Clone, Copy, Debug)]
pub struct PresortedRange {
    start: u32,
    /// The end of the stack, excluding this node's lists.
    stack_end: u32,
}

/// One column's samples in a node, by ascending value with missing values last.
#[derive(Clone, Copy)]
pub struct SortedList<'a> {
    /// `len` entries, then arbitrary padding to the end of the last vector, and one more entry.
    pub entries: &'a [u32],
    pub len: usize,
}

#[inline(always)]
pub fn unpack_sample(entry: u32) -> usize {
    (entry & SAMPLE_MASK) as usize
}

impl SortedList<'_> {
    #[inline(always)]
    pub fn is_constant(self) -> bool {
        self.entries[0] ^ self.entries[self.len - 1] <= SAMPLE_MASK
    }

    /// Counts the samples whose values are not missing.
    #[inline(always)]
    pub fn count_present(self) -> usize {
        if self.entries[self.len - 1] < MIN_MISSING_ENTRY {
            return self.len;
        }
        self.entries[..self.len].partition_point(|&entry| entry < MIN_MISSING_ENTRY)
    }
}

/// One thread's sorted lists.
#[derive(Debug, Default)]
pub struct PresortedIndex {
    entries: Vec<u32>,
    /// The columns that have a list.
    columns: Vec<u32>,
    /// Indexed by column: its position in `columns`.
    positions: Vec<u32>,
    /// Each sample's index in its child, with the sign bit set for the right child.
    child_indices: Vec<i32>,
    pairs: Vec<u64>,
    sorter: PairSorter,
}

#[inline(always)]
fn compute_list_stride(sample_count: usize) -> usize {
    sample_count.next_multiple_of(LANES)
}

impl PresortedIndex {
    /// Removes all lists, and allocates for `column_count` lists of `sample_count` entries.
    pub fn reset_lists(
        &mut self,
        sample_count: usize,
        column_count: usize,
        table_column_count: usize,
    ) -> Result<()> {
        self.columns.clear();
        memory::reserve(&mut self.columns, column_count)?;
        memory::get_scratch(&mut self.positions, table_column_count)?;
        memory::get_scratch(&mut self.child_indices, SAMPLE_INDEX_COUNT)?;
        let capacity = 2 * column_count * compute_list_stride(sample_count) + PADDING;
        memory::get_scratch(&mut self.entries, capacity).map(drop)
    }

    /// Sorts the `keys` of `column`, one per sample, into a new list.
    #[inline(always)]
    pub fn add_column<S: Simd>(
        &mut self,
        simd: S,
        column: usize,
        keys: &[i32],
        range: KeyRange,
    ) -> Result<()> {
        let pairs = memory::get_scratch(&mut self.pairs, keys.len())?;
        sort_samples_by_key(simd, &mut self.sorter, keys, range, pairs)?;
        let entries = &mut self.entries[self.columns.len() * compute_list_stride(keys.len())..];
        let (mut rank, mut previous_key) = (0, range.min as u32);
        for (entry, &pair) in entries.iter_mut().zip(&*pairs) {
            let key = unpack_key(pair);
            rank += u32::from(key != previous_key);
            previous_key = key;
            let rank_bits = if key > range.max as u32 {
                MIN_MISSING_ENTRY
            } else {
                rank << SAMPLE_BITS
            };
            *entry = rank_bits | unpack_payload(pair);
        }
        self.positions[column] = self.columns.len() as u32;
        self.columns.push(column as u32);
        Ok(())
    }

    /// Returns the range of the lists that [`Self::add_column`] added.
    pub fn get_root_range(&self, sample_count: usize) -> PresortedRange {
        let stack_end = (self.columns.len() * compute_list_stride(sample_count)) as u32;
        PresortedRange {
            start: 0,
            stack_end,
        }
    }

    /// Returns a node's list for `column`, which must not be marked constant.
    #[inline(always)]
    pub fn get_list(
        &self,
        range: PresortedRange,
        sample_count: usize,
        column: usize,
    ) -> SortedList<'_> {
        let stride = compute_list_stride(sample_count);
        let start = range.start as usize + self.positions[column] as usize * stride;
        SortedList {
            entries: &self.entries[start..][..stride + 1],
            len: sample_count,
        }
    }

    /// Partitions a node's lists, except those of constant columns, and returns the children's
    /// ranges.
    ///
    /// ```text
    /// for each entry of each list, in order:
    ///     append (its rank, its sample's index in its child) to that child's list
    /// ```
    #[inline(always)]
    pub fn partition_lists<S: Simd>(
        &mut self,
        simd: S,
        range: PresortedRange,
        sample_count: usize,
        partition: Partition,
        sampler: &ColumnSampler,
    ) -> Result<[PresortedRange; 2]> {
        let (stack_end, list_count) = (range.stack_end as usize, self.columns.len());
        let stride = compute_list_stride(sample_count);
        let left_stride = compute_list_stride(partition.left_count);
        let right_stride = compute_list_stride(sample_count - partition.left_count);
        let capacity = stack_end + list_count * stride + PADDING;
        if let Some(additional) = capacity.checked_sub(self.entries.len()) {
            memory::reserve(&mut self.entries, additional)?;
            self.entries.resize(capacity, 0);
        }
        let child_indices = &mut self.child_indices[..SAMPLE_INDEX_COUNT];
        compute_child_indices(simd, partition, &mut child_indices[..stride]);
        let entries = &mut self.entries[..];
        for (position, &column) in self.columns.iter().enumerate() {
            let start = range.start as usize + position * stride;
            if sampler.is_constant(column as usize) {
                continue;
            }
            let (mut left_end, mut right_end) =
                (position * left_stride, stack_end + position * right_stride);
            // Lanes stored past the end of a child's list are overwritten later, or never read.
            for offset in (start..start + stride).step_by(LANES) {
                let source = &entries[offset..offset + LANES];
                let indices = i32x8::from_fn(
                    simd,
                    inlined!(|lane| child_indices[unpack_sample(source[lane])]),
                );
                let mask = u32x8::splat(simd, SAMPLE_MASK);
                let updated =
                    u32x8::from_slice(simd, source) & !mask | indices.bitcast::<u32x8<S>>() & mask;
                let is_right = indices.simd_lt(0);
                updated
                    .compress(!is_right)
                    .store_slice(&mut entries[left_end..left_end + LANES]);
                updated
                    .compress(is_right)
                    .store_slice(&mut entries[right_end..right_end + LANES]);
                let right_count = is_right.to_bitmask().count_ones() as usize;
                left_end += LANES - right_count;
                right_end += right_count;
            }
        }
        let left = PresortedRange {
            start: 0,
            stack_end: (stack_end + list_count * right_stride) as u32,
        };
        let right = PresortedRange {
            start: range.stack_end,
            stack_end: range.stack_end,
        };
        Ok([left, right])
    }
}

/// Fills [`PresortedIndex::child_indices`]. Each child keeps its samples in the parent's order.
#[inline(always)]
fn compute_child_indices<S: Simd>(simd: S, partition: Partition, child_indices: &mut [i32]) {
    let (mut next_left, mut next_right) =
        (get_lane_indices(simd), get_lane_indices(simd) + i32::MIN);
    for (indices, keys) in child_indices
        .as_chunks_mut()
        .0
        .iter_mut()
        .zip(partition.keys.as_chunks().0)
    {
        let is_left = partition.mask_left_lanes(i32x8::load_array_ref(simd, keys));
        (next_left.expand(is_left) | next_right.expand(!is_left)).store_array(indices);
        let left_count = is_left.to_bitmask().count_ones() as i32;
        next_left += left_count;
        next_right += LANES as i32 - left_count;
    }
}
