//! The inner loops of prediction, on row-major keys.
//!
//! ```text
//! while some lanes are active:
//!     advance each group of INTERLEAVED_LANES lanes by a few steps
//!     record each lane's node, and remove the lanes that are at a leaf
//! ```

#![allow(unsafe_code)]

use super::step::{INTERLEAVED_LANES, STEPS_PER_CHECK, step_to_child};
use crate::model::MISSING_KEY;
use crate::model::packed::{Link, PackedNode};

/// The state of one row's traversal of one tree.
#[derive(Clone, Copy)]
pub struct Lane {
    /// The current node, a `PackedNode<L>` for the traversal's link type `L`.
    pub node: *const u8,
    /// The index of the row's first key.
    pub key_offset: u32,
    /// The index in the output at which the leaf is stored.
    pub output_index: u32,
}

/// The inputs that all lanes of a traversal share.
#[derive(Clone, Copy)]
pub struct LaneContext<'a> {
    pub keys: &'a [i32],
    pub link_shift: u32,
    /// The number of steps before the first check for leaves. Few lanes should finish sooner.
    pub initial_steps: usize,
    /// Returns whether a lane goes right at its node, if its key equals the node's bound.
    pub routes_right: &'a dyn Fn(Lane) -> bool,
}

/// Advances every lane to its leaf, and stores the leaf's address in `leaves[lane.output_index]`.
/// For `EXACT` and `MISSING`, see [`step_to_child`].
///
/// # Safety
///
/// For each lane:
/// - `node` must point into a live [`Tree`](crate::model::Tree) with the link type `L` and the link
///   shift `context.link_shift`.
/// - From `key_offset`, `context.keys` must have a key for each of that tree's columns, followed by
///   [`LEAF_KEY`](crate::model::LEAF_KEY).
/// - `output_index` must be below `leaves.len()`.
#[inline(always)]
pub unsafe fn traverse_interleaved<L: Link, const EXACT: bool, const MISSING: bool>(
    lanes: &mut [Lane],
    context: LaneContext,
    leaves: &mut [*const u8],
) {
    let (mut active_count, mut step_count) = (lanes.len(), context.initial_steps);
    while active_count > 0 {
        let (groups, remainder) = lanes[..active_count].as_chunks_mut::<INTERLEAVED_LANES>();
        // SAFETY: the lanes meet the preconditions in `# Safety`, and each step preserves them.
        unsafe {
            for group in groups {
                advance_lanes::<L, EXACT, MISSING, INTERLEAVED_LANES>(group, context, step_count);
            }
            for _ in 0..step_count {
                for lane in &mut *remainder {
                    advance_lanes::<L, EXACT, MISSING, 1>(std::array::from_mut(lane), context, 1);
                }
            }
        }
        let mut kept_count = 0;
        for index in 0..active_count {
            // SAFETY: `kept_count <= index < active_count <= lanes.len()`. `lane.node` points into
            // its tree and `lane.output_index` indexes `leaves`, per `# Safety`.
            unsafe {
                let lane = *lanes.get_unchecked(index);
                *leaves.get_unchecked_mut(lane.output_index as usize) = lane.node;
                *lanes.get_unchecked_mut(kept_count) = lane;
                let node = *lane.node.cast::<PackedNode<L>>();
                kept_count += usize::from(!node.is_leaf(context.link_shift));
            }
        }
        (active_count, step_count) = (kept_count, STEPS_PER_CHECK);
    }
}

/// Advances `N` interleaved lanes by `step_count` steps.
///
/// # Safety
///
/// The lanes must meet the preconditions of [`traverse_interleaved`].
#[inline(always)]
unsafe fn advance_lanes<L: Link, const EXACT: bool, const MISSING: bool, const N: usize>(
    lanes: &mut [Lane; N],
    context: LaneContext,
    step_count: usize,
) {
    let shift = context.link_shift;
    let mut nodes = [std::ptr::null::<PackedNode<L>>(); N];
    let mut rows = [context.keys.as_ptr(); N];
    for index in 0..N {
        nodes[index] = lanes[index].node.cast();
        rows[index] = rows[index].wrapping_add(lanes[index].key_offset as usize);
    }
    for _ in 0..step_count {
        for index in 0..N {
            let (node, row) = (nodes[index], rows[index]);
            // SAFETY: `node` points into its tree, and `row` has a key for each of the tree's
            // columns followed by `LEAF_KEY`, per `# Safety`.
            nodes[index] = unsafe {
                step_to_child::<L, EXACT, MISSING>(
                    node,
                    shift,
                    read_key(row, *node, shift),
                    #[inline(always)]
                    || {
                        resolve_tie(
                            context.routes_right,
                            Lane {
                                node: node.cast(),
                                ..lanes[index]
                            },
                        )
                    },
                )
            };
        }
    }
    for index in 0..N {
        lanes[index].node = nodes[index].cast();
    }
}

/// [`traverse_interleaved`] for sparse rows in deep trees, one lane at a time. Zeros almost always
/// go left, to the next node in memory, so branch prediction is faster than branch-free steps.
///
/// # Safety
///
/// The lanes must meet the preconditions of [`traverse_interleaved`].
#[inline(always)]
pub unsafe fn traverse_sequential<L: Link>(
    lanes: &[Lane],
    context: LaneContext,
    leaves: &mut [*const u8],
) {
    let shift = context.link_shift;
    for &lane in lanes {
        let mut node = lane.node.cast::<PackedNode<L>>();
        let row = context.keys[lane.key_offset as usize..].as_ptr();
        // SAFETY: `node` and `row` start valid, per `# Safety`, and both children of a split are in
        // the tree. At a leaf, `LEAF_KEY` exceeds the bound, which ends the inner loop.
        unsafe {
            loop {
                while read_key(row, *node, shift) < (*node).bound {
                    node = node.add(1);
                }
                let packed = *node;
                if packed.is_leaf(shift) {
                    break;
                }
                let current = Lane {
                    node: node.cast(),
                    ..lane
                };
                let goes_right = match read_key(row, packed, shift) {
                    MISSING_KEY => packed.missing_left() == 0,
                    key => key > packed.bound || resolve_tie(context.routes_right, current),
                };
                node = node.add(if goes_right {
                    packed.get_right_offset(shift)
                } else {
                    1
                });
            }
        }
        leaves[lane.output_index as usize] = node.cast();
    }
}

/// Returns `row[node.get_column(shift)]`.
///
/// # Safety
///
/// That key must be within the allocation that `row` points into.
#[inline(always)]
unsafe fn read_key<L: Link>(row: *const i32, node: PackedNode<L>, shift: u32) -> i32 {
    // SAFETY: the byte offset is `4 * column`, which is in bounds per `# Safety`.
    unsafe { *row.byte_add(node.get_doubled_column(shift) * 2) }
}

#[cold]
#[inline(never)]
fn resolve_tie(routes_right: &dyn Fn(Lane) -> bool, lane: Lane) -> bool {
    routes_right(lane)
}
