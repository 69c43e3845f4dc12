//! Finds the leaves that rows reach when some of their values are replaced by those of other rows.
//!
//! A row that takes a *set* of columns from a *donor* row follows its original path until a split
//! on that set sends the donor the other way:
//!
//! ```text
//! find each row's original leaf
//! follow each row's path once, comparing all its donors at every split, to find the divergences
//! continue each diverging (row, set, donor) from the node where it left the path
//! ```

#![allow(unsafe_code)]

use std::ops::Range;

use fearless_simd::Simd;

use super::column_block::ColumnBlock;
use super::permuted_lanes::{Divergence, PermutedLane, TreeOnBlock};
use crate::model::packed::{Link, PackedNodes};
use crate::model::{Prediction, Tree};
use crate::{Result, memory};

/// A row whose leaf handle changes when it takes a set of columns from a donor.
pub struct LeafChange<'a> {
    /// The row's position in the block.
    pub row: usize,
    /// The index of the column set.
    pub set: usize,
    /// The index of the donor among the row's donors.
    pub repeat: usize,
    /// The prediction of the new leaf.
    pub leaf: Prediction<'a>,
}

/// One thread's buffers, and the results of its last traversal.
#[derive(Default)]
pub struct PermutedTraversal {
    /// The `[node index, handle]` of the original leaf, for each traversed position.
    original_leaves: Vec<[u32; 2]>,
    /// For each set, a bitmask of the donors that have left the current row's path.
    diverged_masks: Vec<u8>,
    divergences: Vec<Divergence>,
    lanes: Vec<PermutedLane>,
    /// The first `change_count` are the lanes whose leaf changed, with the leaf's handle in `node`.
    changes: Vec<PermutedLane>,
    change_count: usize,
}

/// Returns `buffer[..len]`, after growing `buffer` if necessary. Existing elements are preserved.
#[inline(always)]
fn ensure_length(buffer: &mut Vec<Divergence>, len: usize) -> Result<&mut [Divergence]> {
    if len > buffer.len() {
        memory::reserve(buffer, len - buffer.len())?;
        buffer.resize(len, Divergence::default());
    }
    Ok(&mut buffer[..len])
}

impl PermutedTraversal {
    pub fn new(row_count: usize, set_count: usize) -> Result<Self> {
        Ok(Self {
            original_leaves: memory::allocate_zeroed(row_count)?,
            diverged_masks: memory::allocate_zeroed(set_count)?,
            ..Self::default()
        })
    }

    /// Returns the prediction for the unpermuted `row`. `tree` must be the last tree traversed.
    #[inline(always)]
    pub fn get_original_leaf<'t>(&self, tree: &'t Tree, row: usize) -> Prediction<'t> {
        tree.predictions.get(self.original_leaves[row][1])
    }

    /// Traverses `tree` with the positions `rows` of `block`, both unpermuted and with each donor.
    /// A row's donors are at the offsets `donors` from its position; there may be at most
    /// [`MAX_DONORS`](crate::traverse::MAX_DONORS).
    #[inline(always)]
    pub fn traverse<S: Simd>(
        &mut self,
        simd: S,
        tree: &Tree,
        block: &ColumnBlock,
        rows: &[u32],
        donors: Range<usize>,
    ) -> Result<()> {
        tree.prefetch_nodes(rows.len() * donors.len());
        // SAFETY: `nodes` are the nodes of `tree`.
        unsafe {
            match tree.packed_nodes() {
                PackedNodes::Narrow(nodes) => {
                    self.traverse_nodes(simd, TreeOnBlock { nodes, tree, block }, rows, donors)
                }
                PackedNodes::Wide(nodes) => {
                    self.traverse_nodes(simd, TreeOnBlock { nodes, tree, block }, rows, donors)
                }
            }
        }
    }

    /// Iterates over the changes in the last traversal, which must have been of `tree`. The donor
    /// at the offset `first_donor` is repeat 0.
    #[inline(always)]
    pub fn iter_changes<'t>(
        &self,
        tree: &'t Tree,
        first_donor: usize,
    ) -> impl Iterator<Item = LeafChange<'t>> {
        self.changes[..self.change_count]
            .iter()
            .map(move |lane| LeafChange {
                row: lane.row as usize,
                set: lane.set as usize,
                repeat: (lane.donor - lane.row) as usize - first_donor,
                leaf: tree.predictions.get(lane.node),
            })
    }

    /// # Safety
    ///
    /// `input.nodes` must be the nodes of `input.tree`.
    #[inline(always)]
    unsafe fn traverse_nodes<S: Simd, L: Link>(
        &mut self,
        simd: S,
        input: TreeOnBlock<L>,
        rows: &[u32],
        donors: Range<usize>,
    ) -> Result<()> {
        input.assert_in_bounds(rows, &donors);
        let lanes = memory::get_scratch(&mut self.lanes, rows.len())?;
        for (lane, &row) in lanes.iter_mut().zip(rows) {
            *lane = PermutedLane {
                node: 0,
                row,
                donor: row,
                set: 0,
            };
        }
        // SAFETY: `assert_in_bounds` accepted `rows`, and every lane starts at the root.
        unsafe {
            input.traverse_lanes(
                lanes,
                #[inline(always)]
                |lane, _| self.original_leaves[lane.row as usize][0] = lane.node,
            )
        };

        let mut divergence_count = 0;
        for &row in rows {
            let [leaf, handle] = &mut self.original_leaves[row as usize];
            *handle = input.nodes[*leaf as usize].bound as u32;
            let buffer =
                ensure_length(&mut self.divergences, divergence_count + input.tree.depth())?;
            let out = &mut buffer[divergence_count..];
            divergence_count += input.find_divergences(
                simd,
                [row, *leaf],
                donors.clone(),
                &mut self.diverged_masks,
                out,
            );
        }

        let lanes = memory::get_scratch(&mut self.lanes, divergence_count * donors.len())?;
        let mut lane_count = 0;
        for &Divergence {
            node,
            row,
            donor_mask,
            set,
        } in &self.divergences[..divergence_count]
        {
            for (bit, offset) in (donors.start as u32..donors.end as u32).enumerate() {
                lanes[lane_count] = PermutedLane {
                    node,
                    row,
                    donor: row + offset,
                    set,
                };
                lane_count += (donor_mask >> bit & 1) as usize;
            }
        }
        let (changes, mut change_count) = (memory::get_scratch(&mut self.changes, lane_count)?, 0);
        // SAFETY: `assert_in_bounds` accepted `rows` and `donors`, and every lane starts at a child
        // of a split.
        unsafe {
            input.traverse_lanes(
                &mut lanes[..lane_count],
                #[inline(always)]
                |lane, handle| {
                    changes[change_count] = PermutedLane {
                        node: handle.unwrap_or(0),
                        ..lane
                    };
                    let original = self.original_leaves[lane.row as usize][1];
                    change_count += usize::from(handle.unwrap_or(original) != original);
                },
            );
        }
        self.change_count = change_count;
        Ok(())
    }
}
