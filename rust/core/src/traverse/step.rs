//! One branch-free step from a node to its child.
//!
//! ```text
//! goes_right = key + missing_left > bound + missing_left    (wrapping; MISSING_KEY is i32::MAX)
//! node      += goes_right ? right_offset : 1                (a leaf goes right by zero)
//! ```
//!
//! A traversal is a chain of dependent loads with unpredictable directions. Callers therefore
//! interleave the steps of several lanes, so that the CPU overlaps their loads.

#![allow(unsafe_code)]

use std::hint::select_unpredictable;

use crate::data::Features;
use crate::model::packed::{Link, PackedNode};
use crate::model::{Node, Tree};

/// The number of steps between checks for lanes that have reached a leaf.
pub const STEPS_PER_CHECK: usize = 4;
/// The number of interleaved lanes, so that consecutive instructions are independent. Both 4 and
/// 16 measured slower.
pub const INTERLEAVED_LANES: usize = 8;

/// Returns the child of `node` that a row goes to, or `node` itself if it is a leaf.
///
/// `key` is the row's key in the node's column. If it equals the bound and `EXACT`
/// is set, `resolve_tie()` returns whether the row goes right. `EXACT` may be false if every
/// threshold is an `f32`, and `MISSING` if no key is missing; both make the step faster.
///
/// # Safety
///
/// `node` must point to a node of a live [`Tree`] whose link shift is `shift`. For a leaf,
/// `key` must be [`LEAF_KEY`](crate::model::LEAF_KEY).
#[inline(always)]
pub unsafe fn step_to_child<L: Link, const EXACT: bool, const MISSING: bool>(
    node: *const PackedNode<L>,
    shift: u32,
    key: i32,
    resolve_tie: impl FnOnce() -> bool,
) -> *const PackedNode<L> {
    // SAFETY: `node` points to a live node, per `# Safety`.
    let packed = unsafe { *node };

    let (key, bound) = match MISSING {
        true => (
            key.wrapping_add(packed.missing_left()),
            packed.adjusted_bound(),
        ),
        false => (key, packed.bound),
    };
    let mut goes_right = key > bound;
    if EXACT && key == bound {
        goes_right = resolve_tie();
    }
    // SAFETY: `TreeBuilder` guarantees that both children of a split are in the tree. At a leaf,
    // `LEAF_KEY` exceeds the bound, so the step is the leaf's right offset of zero.
    unsafe {
        node.add(select_unpredictable(
            goes_right,
            packed.get_right_offset(shift),
            1,
        ))
    }
}

/// Whether `row` of `features` goes right at the node `node_index`, based on its unrounded value.
/// This decides a key that equals the bound of a threshold that is not an `f32`.
#[inline]
pub fn routes_right(tree: &Tree, node_index: usize, features: Features, row: usize) -> bool {
    match tree.get_node(node_index) {
        Node::Inner { split, .. } => {
            !tree.routes_left(&split, features.get_value(row, split.column))
        }
        Node::Leaf(_) => true,
    }
}
