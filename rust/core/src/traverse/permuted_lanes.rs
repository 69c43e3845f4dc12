//! The inner loops of permuted traversal: one tree on one column-major block.
//!
//! A lane reads its donor's key if the node's column is in the lane's set, and its row's key
//! otherwise.

#![allow(unsafe_code)]

use std::hint::select_unpredictable;
use std::ops::Range;

use bytemuck::Zeroable;
use fearless_simd::i32x8;
use fearless_simd::prelude::*;

use super::column_block::ColumnBlock;
use super::step::{INTERLEAVED_LANES, STEPS_PER_CHECK, step_to_child};
use crate::model::Tree;
use crate::model::packed::{Link, PackedNode, compute_link_shift};

/// The number of donors that one pass along a row's path evaluates. A block needs this many rows
/// of padding.
pub const MAX_DONORS: usize = 8;

/// The state of a traversal by the row at position `row`, with the values of the column set `set`
/// replaced by those of the row at position `donor`.
#[derive(Clone, Copy, Default)]
pub struct PermutedLane {
    pub node: u32,
    pub row: u32,
    pub donor: u32,
    pub set: u32,
}

// SAFETY: all fields are integers, for which zero is valid.
unsafe impl Zeroable for PermutedLane {}

/// A split at which some donors first send a row away from its original path.
#[derive(Clone, Copy, Default)]
pub struct Divergence {
    /// The child that those donors go to.
    pub node: u32,
    pub row: u32,
    /// Bit `i` is set if the `i`-th donor diverges.
    pub donor_mask: u32,
    /// The set of the split's column.
    pub set: u32,
}

/// A tree with its typed `nodes`, and the block that it is evaluated on.
#[derive(Clone, Copy)]
pub struct TreeOnBlock<'a, L: Link> {
    pub nodes: &'a [PackedNode<L>],
    pub tree: &'a Tree,
    pub block: &'a ColumnBlock<'a>,
}

impl<L: Link> TreeOnBlock<'_, L> {
    /// Panics unless the block has the tree's columns, and has keys for each of `rows` and for the
    /// positions at the offsets `donors` from it.
    pub fn assert_in_bounds(self, rows: &[u32], donors: &Range<usize>) {
        assert_eq!(self.block.slots().len(), self.tree.column_count() + 1);
        let stride = self.block.stride();
        assert!(rows.iter().all(|&row| row as usize + donors.end < stride));
    }

    /// Follows `row` to its original `leaf`, and writes its divergences to `out`. Returns their
    /// count. `diverged_masks` must have a zero for each set, and is restored before returning.
    ///
    /// ```text
    /// for each split on the path:
    ///     mask = (donors that go the other way) & !diverged_masks[set of the split's column]
    ///     diverged_masks[set] |= mask
    ///     if mask != 0: emit (the other child, mask, set)
    /// ```
    #[inline(always)]
    pub fn find_divergences<S: Simd>(
        self,
        simd: S,
        [row, leaf]: [u32; 2],
        donors: Range<usize>,
        diverged_masks: &mut [u8],
        out: &mut [Divergence],
    ) -> usize {
        let Self { nodes, tree, block } = self;
        let first_donor = row as usize + donors.start;
        let (keys, slots) = (&block.keys()[first_donor..], block.slots());
        let shift = compute_link_shift(tree.column_count());
        let has_exact_thresholds = tree.has_exact_thresholds();
        let valid_mask = u8::MAX >> (MAX_DONORS - donors.len());
        let (mut index, mut count) = (0, 0);
        while index != leaf as usize {
            let node = nodes[index];
            let (slot, right_offset) =
                (slots[node.get_column(shift)], node.get_right_offset(shift));
            let row_goes_right = leaf as usize >= index + right_offset;
            let donor_keys =
                i32x8::from_slice(simd, &keys[slot.key_offset as usize..][..MAX_DONORS])
                    + i32x8::splat(simd, node.missing_left());
            let bound = i32x8::splat(simd, node.adjusted_bound());
            let mut right_mask = donor_keys.simd_gt(bound).to_bitmask() as u8;
            if has_exact_thresholds {
                let mut tie_mask = donor_keys.simd_eq(bound).to_bitmask() as u8 & valid_mask;
                while tie_mask != 0 {
                    let bit = tie_mask.trailing_zeros() as usize;
                    right_mask |=
                        u8::from(block.resolve_tie(tree, index, first_donor + bit)) << bit;
                    tie_mask &= tie_mask - 1;
                }
            }
            let diverged_mask = &mut diverged_masks[slot.set as usize];
            let opposite_mask = right_mask ^ u8::from(row_goes_right).wrapping_neg();
            let donor_mask = opposite_mask & valid_mask & !*diverged_mask;
            *diverged_mask |= donor_mask;
            out[count] = Divergence {
                node: (index + select_unpredictable(row_goes_right, 1, right_offset)) as u32,
                row,
                donor_mask: donor_mask.into(),
                set: slot.set,
            };
            count += usize::from(donor_mask != 0);
            index += select_unpredictable(row_goes_right, right_offset, 1);
        }
        for divergence in &out[..count] {
            diverged_masks[divergence.set as usize] = 0;
        }
        count
    }

    /// Advances every lane to its leaf. After each round of steps it calls `report` for every
    /// active lane: with the leaf's handle if the lane has reached its leaf, and otherwise with
    /// `None`.
    ///
    /// # Safety
    ///
    /// `nodes` must be the nodes of `tree`, and each lane's `node` must index them. Its `row` and
    /// `donor` must be positions that [`TreeOnBlock::assert_in_bounds`] has accepted.
    #[inline(always)]
    pub unsafe fn traverse_lanes(
        self,
        lanes: &mut [PermutedLane],
        mut report: impl FnMut(PermutedLane, Option<u32>),
    ) {
        let shift = compute_link_shift(self.tree.column_count());
        let mut active_count = lanes.len();
        while active_count > 0 {
            // SAFETY: the lanes meet the preconditions in `# Safety`, and each step preserves them.
            unsafe {
                let lanes = &mut lanes[..active_count];
                match (self.tree.has_exact_thresholds(), self.block.has_missing()) {
                    (false, false) => self.advance_lanes::<false, false>(lanes),
                    (false, true) => self.advance_lanes::<false, true>(lanes),
                    (true, false) => self.advance_lanes::<true, false>(lanes),
                    (true, true) => self.advance_lanes::<true, true>(lanes),
                }
            }
            let mut kept_count = 0;
            for index in 0..active_count {
                let lane = lanes[index];
                let node = self.nodes[lane.node as usize];
                let is_leaf = node.is_leaf(shift);
                report(
                    lane,
                    select_unpredictable(is_leaf, Some(node.bound as u32), None),
                );
                lanes[kept_count] = lane;
                kept_count += usize::from(!is_leaf);
            }
            active_count = kept_count;
        }
    }

    /// Advances all `lanes` by [`STEPS_PER_CHECK`] steps.
    ///
    /// # Safety
    ///
    /// The preconditions of [`TreeOnBlock::traverse_lanes`] must hold.
    #[inline(always)]
    unsafe fn advance_lanes<const EXACT: bool, const MISSING: bool>(
        self,
        lanes: &mut [PermutedLane],
    ) {
        let (groups, remainder) = lanes.as_chunks_mut::<INTERLEAVED_LANES>();
        // SAFETY: `advance_group` has the same preconditions as this function.
        unsafe {
            for group in groups {
                self.advance_group::<EXACT, MISSING, INTERLEAVED_LANES>(group);
            }
            for lane in remainder {
                self.advance_group::<EXACT, MISSING, 1>(std::array::from_mut(lane));
            }
        }
    }

    /// Advances `N` interleaved lanes by [`STEPS_PER_CHECK`] steps.
    ///
    /// # Safety
    ///
    /// The preconditions of [`TreeOnBlock::traverse_lanes`] must hold.
    #[inline(always)]
    unsafe fn advance_group<const EXACT: bool, const MISSING: bool, const N: usize>(
        self,
        lanes: &mut [PermutedLane; N],
    ) {
        let Self { nodes, tree, block } = self;
        let (keys, slots) = (block.keys(), block.slots());
        let shift = compute_link_shift(tree.column_count());
        // With indices instead of pointers, the compiler would emit slow vector gathers.
        let mut current_nodes = [nodes.as_ptr(); N];
        for (node, lane) in current_nodes.iter_mut().zip(&*lanes) {
            *node = node.wrapping_add(lane.node as usize);
        }
        let compute_index = |node: *const PackedNode<L>| {
            (node.addr() - nodes.as_ptr().addr()) / size_of::<PackedNode<L>>()
        };
        for _ in 0..STEPS_PER_CHECK {
            for (node, lane) in current_nodes.iter_mut().zip(&*lanes) {
                // SAFETY: `node` points into the tree, per `# Safety`. Each of the tree's columns
                // has a slot of `stride` keys, and `position < stride`. The slot of a leaf contains
                // `LEAF_KEY`.
                *node = unsafe {
                    let slot = *slots.get_unchecked((**node).get_column(shift));
                    let position = select_unpredictable(slot.set == lane.set, lane.donor, lane.row);
                    let key = *keys.get_unchecked((slot.key_offset + position) as usize);
                    step_to_child::<L, EXACT, MISSING>(
                        *node,
                        shift,
                        key,
                        #[inline(always)]
                        || block.resolve_tie(tree, compute_index(*node), position as usize),
                    )
                };
            }
        }
        for (lane, node) in lanes.iter_mut().zip(current_nodes) {
            lane.node = compute_index(node) as u32;
        }
    }
}
