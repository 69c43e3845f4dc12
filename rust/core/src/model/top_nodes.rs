//! The splits near a tree's root that many rows reach. Evaluating each of them for all rows with
//! SIMD comparisons is faster than traversing them one row at a time.
//!
//! An *exit* is the node at which a row leaves these splits: its index, with [`INNER_FLAG`] set
//! unless it is a leaf. A row's current exit is the one that it would reach by going left at every
//! remaining split, so only going right changes it:
//!
//! ```text
//! exit = first_exit
//! for each transition, in preorder:
//!     if exit == transition.from and the row goes right at transition.split:
//!         exit = transition.to
//! ```

use super::packed::{ExactThresholds, PackedNode, find_exact_threshold};
use crate::{Result, memory};

/// In a tree with at most this many splits, every split is a top node.
const SMALL_TREE_SPLIT_COUNT: usize = 64;
/// In a larger tree, a top node has at least `1 / ROW_FRACTION_DIVISOR` of the training rows.
const ROW_FRACTION_DIVISOR: u64 = 24;
const MAX_TRANSITIONS: usize = 256;

/// Set in an exit that is an inner node, from which the traversal must continue.
const INNER_FLAG: i32 = i32::MIN;

/// Changes the exit `from` to `to`, for the rows that go right at `split`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Transition {
    pub from: i32,
    pub to: i32,
    /// The split's condition, without a right-child offset.
    pub split: PackedNode<u32>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct TopNodes {
    /// The exit of a row that always goes left.
    pub first_exit: i32,
    /// In preorder, so the transitions on a row's path are applied from the root down.
    pub transitions: Vec<Transition>,
    /// The mean number of splits below the exit, over the training rows that exit at an inner node.
    pub mean_depth_below: usize,
    /// The fraction of the training rows' traversal steps that are in the top nodes.
    pub step_fraction: f32,
}

/// A complete tree, borrowed from its builder.
pub struct TreeView<'a> {
    pub nodes: &'a [PackedNode<u64>],
    pub link_shift: u32,
    pub exact_thresholds: &'a ExactThresholds,
    /// Element `i` is the number of training rows in the first `i` leaves.
    pub cumulative_row_counts: &'a [u64],
    /// The sum of leaf depths over the training rows.
    pub total_steps: u64,
}

impl TopNodes {
    pub fn new(tree: &TreeView) -> Result<Self> {
        let cumulative_counts = tree.cumulative_row_counts;
        let leaf_count = cumulative_counts.len() - 1;
        let min_row_count = cumulative_counts[leaf_count] / ROW_FRACTION_DIVISOR;
        let (mut top, mut top_steps, mut row_count_below) = (Self::default(), 0u64, 0);
        // Each entry is a subtree's root, its range of leaves, and the transition that enters it.
        let mut stack = vec![(0, 0..leaf_count, None)];
        while let Some((mut node, mut leaves, incoming)) = stack.pop() {
            // The transitions on the subtree's leftmost path, which all start from its first exit.
            let mut outgoing = Vec::new();
            let exit = loop {
                let row_count = cumulative_counts[leaves.end] - cumulative_counts[leaves.start];
                let right_offset = tree.nodes[node].get_right_offset(tree.link_shift);
                if right_offset == 0 {
                    break node as i32;
                }
                let is_top_node = leaf_count <= SMALL_TREE_SPLIT_COUNT + 1
                    || (row_count >= min_row_count && top.transitions.len() < MAX_TRANSITIONS);
                if !is_top_node {
                    row_count_below += row_count;
                    break node as i32 | INNER_FLAG;
                }
                top_steps = top_steps.saturating_add(row_count);
                outgoing.push(top.transitions.len());
                top.push_transitions(tree, node)?;
                let first_right_leaf = leaves.start + right_offset / 2;
                let last_transition = Some(top.transitions.len() - 1);
                stack.push((
                    node + right_offset,
                    first_right_leaf..leaves.end,
                    last_transition,
                ));
                (node, leaves) = (node + 1, leaves.start..first_right_leaf);
            };
            for index in outgoing {
                top.transitions[index].from = exit;
            }
            match incoming {
                Some(index) => top.transitions[index].to = exit,
                None => top.first_exit = exit,
            }
        }
        top.transitions.shrink_to_fit();
        let steps_below = tree.total_steps.saturating_sub(top_steps);
        top.mean_depth_below = steps_below.div_ceil(row_count_below.max(1)) as usize;
        top.step_fraction = (top_steps + 1) as f32 / (tree.total_steps as f32 + 1.0);
        Ok(top)
    }

    /// Appends the transitions of the split `node`. The caller sets `from` in the first and `to` in
    /// the last.
    ///
    /// If the threshold is not an `f32`, a key equal to the bound does not decide the split. An
    /// extra transition then makes the split itself the exit of such rows.
    fn push_transitions(&mut self, tree: &TreeView, node: usize) -> Result<()> {
        let split = tree.nodes[node];
        let (exit, column) = (node as i32 | INNER_FLAG, split.get_column(tree.link_shift));
        let make_transition = |bound| Transition {
            from: exit,
            to: exit,
            split: PackedNode::new(bound, column, split.missing_left() == 1),
        };
        if find_exact_threshold(tree.exact_thresholds, node).is_some() {
            memory::push(&mut self.transitions, make_transition(split.bound - 1))?;
        }
        memory::push(&mut self.transitions, make_transition(split.bound))
    }
}
