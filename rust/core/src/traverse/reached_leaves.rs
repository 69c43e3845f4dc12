//! The result of traversing one tree, and the summation of its predictions.

#![allow(unsafe_code)]

use std::hint::select_unpredictable;

use crate::model::{Prediction, Tree};
use crate::simd::{SimdLevel, dispatch};

/// The maximum length of a dense table of a tree's predictions, which must stay in the cache.
const MAX_DENSE_TABLE_LEN: usize = 1 << 14;

/// The leaves that rows of a block reached in one tree. Row indices are relative to the block.
pub struct ReachedLeaves<'a> {
    tree_index: usize,
    tree: &'a Tree,
    rows: &'a [u32],
    /// The address of each row's leaf in `tree`.
    leaves: &'a [*const u8],
    simd_level: SimdLevel,
}

impl<'a> ReachedLeaves<'a> {
    /// # Safety
    ///
    /// Each of `leaves` must point to a node of `tree`.
    #[inline(always)]
    pub(super) unsafe fn new(
        tree_index: usize,
        tree: &'a Tree,
        rows: &'a [u32],
        leaves: &'a [*const u8],
        simd_level: SimdLevel,
    ) -> Self {
        Self {
            tree_index,
            tree,
            rows,
            leaves,
            simd_level,
        }
    }

    /// The tree's index in the model.
    pub fn tree_index(&self) -> usize {
        self.tree_index
    }

    /// Iterates over `(row, node index of its leaf)`.
    #[inline(always)]
    pub fn iter_nodes(&self) -> impl Iterator<Item = (usize, usize)> {
        let pairs = self.rows.iter().zip(self.leaves);
        pairs.map(|(&row, &leaf)| (row as usize, self.tree.packed_nodes().compute_index(leaf)))
    }

    /// Iterates over `(row, prediction of its leaf)`.
    #[inline(always)]
    pub fn iter_predictions(&self) -> impl Iterator<Item = (usize, Prediction<'a>)> {
        self.iter_handles()
            .map(|(row, handle)| (row, self.tree.predictions.get(handle)))
    }

    /// Iterates over `(row, handle of its leaf)`. Except in classification, the handle is the
    /// leaf's index, counted from the left.
    #[inline(always)]
    pub fn iter_handles(&self) -> impl Iterator<Item = (usize, u32)> {
        // SAFETY: `leaves` points to nodes of `tree`, as `new` requires, and the bound is the first
        // field in both node layouts.
        let read_handle = |leaf: *const u8| unsafe { *leaf.cast::<u32>() };
        let pairs = self.rows.iter().zip(self.leaves);
        pairs.map(move |(&row, &leaf)| (row as usize, read_handle(leaf)))
    }

    /// Adds each row's prediction to its row of the row-major matrix `sums`.
    #[inline]
    pub fn add_to(&self, sums: &mut [f64]) {
        let predictions = &self.tree.predictions;
        let (width, values) = (predictions.width, &predictions.values[..]);
        if !predictions.is_classification {
            return self.add_from_table(values, width, sums);
        }
        let impure_count = predictions.impure_leaf_count();
        let table_len = (width + impure_count).saturating_mul(width);
        // A branch on a leaf's number of classes is unpredictable. The first three cases avoid it.
        if impure_count == 0 {
            (self.iter_handles())
                .for_each(|(row, class)| sums[row * width + class as usize] += 1.0);
        } else if width == 2 && values.len() == 2 * impure_count {
            let (pure, impure) = (&[[1.0, 0.0], [0.0, 1.0]][..], values.as_chunks().0);
            self.add_fixed_width::<2>(sums, |handle| {
                let (table, index) = select_unpredictable(
                    handle < 2,
                    (pure, handle),
                    (impure, handle.wrapping_sub(2)),
                );
                table[index]
            });
        } else if table_len <= MAX_DENSE_TABLE_LEN.min(4 * self.rows.len())
            && width <= 8 * values.len() / impure_count
        {
            let mut table = vec![0.0; table_len];
            for (handle, row) in (0..).zip(table.chunks_exact_mut(width)) {
                predictions.get(handle).add_to(row);
            }
            self.add_from_table(&table, width, sums);
        } else {
            (self.iter_predictions()).for_each(|(row, leaf)| leaf.add_to(&mut sums[row * width..]));
        }
    }

    /// [`ReachedLeaves::add_to`] from a dense `table` with `width` values per handle.
    fn add_from_table(&self, table: &[f64], width: usize, sums: &mut [f64]) {
        match width {
            1 => self.add_fixed_width(sums, |handle| [table[handle]]),
            2 => self.add_fixed_width::<2>(sums, |handle| table.as_chunks().0[handle]),
            3 => self.add_fixed_width::<3>(sums, |handle| table.as_chunks().0[handle]),
            _ => dispatch!(self.simd_level, _ => for (row, handle) in self.iter_handles() {
                let values = &table[handle as usize * width..][..width];
                add_slice(&mut sums[row * width..][..width], values);
            }),
        }
    }

    #[inline(always)]
    fn add_fixed_width<const WIDTH: usize>(
        &self,
        sums: &mut [f64],
        get_values: impl Fn(usize) -> [f64; WIDTH],
    ) {
        let sums = sums.as_chunks_mut::<WIDTH>().0;
        for (row, handle) in self.iter_handles() {
            let (old_sums, values) = (sums[row], get_values(handle as usize));
            sums[row] = std::array::from_fn(|index| old_sums[index] + values[index]);
        }
    }
}

/// Computes `sums += values` in chunks of four, for a length of at least four. The last chunk may
/// overlap the previous one, so it is computed first and stored last.
#[inline(always)]
fn add_slice(sums: &mut [f64], values: &[f64]) {
    let add_chunk = |sums: &[f64], values: &[f64]| {
        std::array::from_fn::<_, 4, _>(|index| sums[index] + values[index])
    };
    let last_start = sums.len() - 4;
    let last_sums = add_chunk(&sums[last_start..], &values[last_start..]);
    for (sums, values) in (sums.as_chunks_mut::<4>().0.iter_mut()).zip(values.as_chunks::<4>().0) {
        *sums = add_chunk(sums, values);
    }
    sums[last_start..].copy_from_slice(&last_sums);
}
