//! Traverses a forest's trees with a block of rows.
//!
//! ```text
//! for each group of trees:
//!     create a lane for each tree and selected row, at the root or at the exit of the top nodes
//!     advance all lanes to their leaves
//!     pass each tree's leaves to the caller
//! ```

#![allow(unsafe_code)]

use std::ops::Range;
use std::sync::Arc;

use fearless_simd::Simd;

use super::lanes::{Lane, LaneContext, traverse_interleaved, traverse_sequential};
use super::reached_leaves::ReachedLeaves;
use super::row_block::RowBlock;
use super::step::routes_right;
use super::top_node_evaluator::{CHUNK_SIZE, TopNodeEvaluator};
use crate::data::Features;
use crate::model::packed::{PackedNodes, compute_link_shift};
use crate::model::{Model, Tree};
use crate::simd::dispatch;
use crate::threads::JobContext;
use crate::{Result, limits, memory};

/// The number of independent lanes that saturates the CPU. A block with fewer rows traverses a
/// group of several trees at once.
const TARGET_LANE_COUNT: usize = 128;
/// Trees with a greater mean depth are so unbalanced that many rows reach a leaf much sooner.
const MAX_INITIAL_STEPS: usize = 16;
/// On sparse rows, a tree of this mean depth consists mostly of chains that zeros follow.
const MIN_CHAIN_DEPTH: usize = 48;
/// The maximum number of rows in a block: enough to amortize loading a tree into the cache.
const MAX_BLOCK_ROWS: usize = 4096;
/// The maximum number of keys and sums in a block, so that they fit in the L2 cache with a tree.
const MAX_BLOCK_VALUES: usize = 1 << 17;
/// The node count of a tree that fits in the cache. Both block limits are scaled for larger trees.
const CACHED_NODE_COUNT: usize = 1 << 14;

/// One thread's buffers for finding the leaves of consecutive rows.
pub struct BatchTraverser<'a> {
    model: &'a Model,
    job: &'a JobContext,
    block: RowBlock<'a>,
    /// `None` if traversing from the root is faster.
    top_node_evaluator: Option<TopNodeEvaluator>,
    /// The maximum number of trees that are traversed at once.
    group_size: usize,
    /// The selected rows of each tree of the current group, concatenated.
    selected_rows: Vec<u32>,
    /// The end of each tree's rows in `selected_rows`.
    tree_ends: Vec<usize>,
    lanes: Vec<Lane>,
    /// The address of the leaf for each of `selected_rows`.
    leaves: Vec<*const u8>,
}

impl<'a> BatchTraverser<'a> {
    /// Returns a number of rows per block that fits the cache and divides the rows evenly among
    /// the threads of `job`.
    pub fn choose_block_size(model: &Model, features: Features, job: &JobContext) -> usize {
        let values_per_row = features.column_count() + 2 * model.task().width();
        // A tree larger than the cache is reloaded for each block, so blocks grow with the tree.
        let scale = (model.trees()[0].node_count() / CACHED_NODE_COUNT).clamp(1, 8);
        let max_size = (scale * MAX_BLOCK_VALUES / values_per_row).clamp(1, scale * MAX_BLOCK_ROWS);
        let row_count = features.row_count();
        let block_count = row_count
            .div_ceil(max_size)
            .next_multiple_of(job.thread_count());
        row_count.div_ceil(block_count.max(1)).max(1)
    }

    /// Creates a traverser for blocks of up to `block_size` rows. `features` must have the schema
    /// of `model`.
    pub fn new(
        model: &'a Model,
        features: Features<'a>,
        block_size: usize,
        job: &'a JobContext,
    ) -> Result<Self> {
        // The unchecked key reads rely on this.
        assert_eq!(features.column_count(), model.schema().column_count());
        let mut group_size = TARGET_LANE_COUNT
            .div_ceil(block_size)
            .min(model.trees().len());
        if model.level_order_columns().len() > 0 {
            let max_copy_count = MAX_BLOCK_VALUES / (block_size * features.column_count());
            group_size = group_size.min(max_copy_count.max(1));
        }
        let block = RowBlock::new(model, features, block_size, group_size)?;
        limits::check_count("values in a block", block.keys.len(), u32::MAX as usize)?;
        let lane_count = group_size * block_size;
        Ok(Self {
            model,
            job,
            block,
            top_node_evaluator: TopNodeEvaluator::create_if_faster(
                model,
                block_size,
                job.simd_level(),
            )?,
            group_size,
            selected_rows: memory::with_capacity(lane_count)?,
            tree_ends: memory::with_capacity(group_size)?,
            lanes: memory::with_capacity(lane_count)?,
            leaves: memory::allocate_filled(lane_count, std::ptr::null())?,
        })
    }

    /// Loads `rows` of the table for the following traversals. Rejects infinite values.
    pub fn load_rows(&mut self, rows: Range<usize>) -> Result<()> {
        if let Some(evaluator) = &mut self.top_node_evaluator {
            evaluator.invalidate_columns(0..self.block.features.column_count());
        }
        self.block.load_rows(rows, self.job.simd_level())
    }

    /// The context of the job that owns the traverser.
    pub fn context(&self) -> &'a JobContext {
        self.job
    }

    /// The loaded rows of the table.
    pub fn rows(&self) -> Range<usize> {
        self.block.rows.clone()
    }

    /// Traverses `trees` with every loaded row, and calls `visit` for each tree in order. It
    /// returns early if the job is interrupted.
    pub fn traverse(&mut self, trees: Range<usize>, visit: impl FnMut(&ReachedLeaves)) {
        let row_count = self.block.rows.len() as u32;
        self.traverse_selected(trees, |_, rows| rows.extend(0..row_count), visit);
    }

    /// [`BatchTraverser::traverse`] for the rows that `select_rows(tree_index, rows)` appends to
    /// `rows`. They must be distinct, and relative to the block.
    pub fn traverse_selected(
        &mut self,
        trees: Range<usize>,
        mut select_rows: impl FnMut(usize, &mut Vec<u32>),
        mut visit: impl FnMut(&ReachedLeaves),
    ) {
        let mut first_tree = trees.start;
        while first_tree < trees.end && self.job.check_interrupt().is_ok() {
            let candidates =
                &self.model.trees()[first_tree..trees.end.min(first_tree + self.group_size)];
            let node_size = candidates[0].packed_nodes().node_size();
            let has_same_layout = |tree: &&Arc<Tree>| tree.packed_nodes().node_size() == node_size;
            let group = &candidates[..candidates.iter().take_while(has_same_layout).count()];
            self.selected_rows.clear();
            self.tree_ends.clear();
            for tree_index in first_tree..first_tree + group.len() {
                select_rows(tree_index, &mut self.selected_rows);
                self.tree_ends.push(self.selected_rows.len());
            }

            // SAFETY: `group` is a slice of the model's trees, all with the same `node_size`.
            unsafe { self.traverse_group(group) };
            let (mut start, simd_level) = (0, self.job.simd_level());
            for ((tree_index, tree), &end) in (first_tree..).zip(group).zip(&self.tree_ends) {
                let (rows, leaves) = (&self.selected_rows[start..end], &self.leaves[start..end]);
                // SAFETY: `traverse_group` has stored leaves of `tree` in `leaves[start..end]`.
                visit(&unsafe { ReachedLeaves::new(tree_index, tree, rows, leaves, simd_level) });
                start = end;
            }
            first_tree += group.len();
        }
    }

    /// Fills `leaves` for `selected_rows`.
    ///
    /// # Safety
    ///
    /// The trees of `group` must belong to `self.model`, and have the same node size.
    unsafe fn traverse_group(&mut self, group: &[Arc<Tree>]) {
        let mean_steps = dispatch!(self.job.simd_level(), simd => self.create_lanes(simd, group));
        if let [tree] = group {
            tree.prefetch_nodes(self.selected_rows.len());
        }
        if !self.lanes.is_empty() {
            let simd_level = self.job.simd_level();
            // SAFETY: `group` is valid per `# Safety`, and its lanes were just created.
            dispatch!(simd_level, _ => unsafe { self.traverse_lanes(group, mean_steps) });
        }
    }

    /// Advances `lanes` to their leaves with the fastest kernel that applies.
    ///
    /// # Safety
    ///
    /// As for [`BatchTraverser::traverse_group`], and `lanes` must be the result of
    /// [`BatchTraverser::create_lanes`] for `group`.
    #[inline(always)]
    unsafe fn traverse_lanes(&mut self, group: &[Arc<Tree>], mean_steps: usize) {
        let (block, selected_rows, tree_ends) = (&self.block, &self.selected_rows, &self.tree_ends);
        let context = LaneContext {
            keys: &block.keys,
            link_shift: compute_link_shift(block.features.column_count()),
            initial_steps: mean_steps.min(MAX_INITIAL_STEPS),
            routes_right: &|lane: Lane| {
                let index = lane.output_index as usize;
                let tree = &group[tree_ends.partition_point(|&end| end <= index)];
                let row = block.rows.start + selected_rows[index] as usize;
                routes_right(
                    tree,
                    tree.packed_nodes().compute_index(lane.node),
                    block.features,
                    row,
                )
            },
        };
        let has_chains =
            block.features.as_sparse().is_some() && group[0].mean_depth >= MIN_CHAIN_DEPTH;
        let has_exact_thresholds = group.iter().any(|tree| tree.has_exact_thresholds());
        let (lanes, leaves) = (&mut self.lanes[..], &mut self.leaves[..]);
        // SAFETY: `create_lanes` points each lane at a node of a tree in `group`, and checks its
        // row and output index. Those trees have the block's columns and the link type of
        // `group[0]`.
        unsafe {
            match (
                group[0].packed_nodes(),
                has_exact_thresholds,
                block.has_missing,
            ) {
                (PackedNodes::Narrow(_), ..) if has_chains => {
                    traverse_sequential::<u32>(lanes, context, leaves)
                }
                (PackedNodes::Wide(_), ..) if has_chains => {
                    traverse_sequential::<u64>(lanes, context, leaves)
                }
                (PackedNodes::Narrow(_), false, false) => {
                    traverse_interleaved::<u32, false, false>(lanes, context, leaves)
                }
                (PackedNodes::Narrow(_), true, false) => {
                    traverse_interleaved::<u32, true, false>(lanes, context, leaves)
                }
                (PackedNodes::Narrow(_), _, true) => {
                    traverse_interleaved::<u32, true, true>(lanes, context, leaves)
                }
                (PackedNodes::Wide(_), ..) => {
                    traverse_interleaved::<u64, true, true>(lanes, context, leaves)
                }
            }
        }
    }

    /// Creates a lane for each selected row that does not reach a leaf within the top nodes.
    /// Returns the mean number of steps that a lane needs.
    #[inline(always)]
    fn create_lanes<S: Simd>(&mut self, simd: S, group: &[Arc<Tree>]) -> usize {
        let (row_count, stride) = (self.block.rows.len(), self.block.stride());
        let max_row = self.selected_rows.iter().fold(0, |max, &row| max.max(row));
        assert!(
            (self.selected_rows.is_empty() || (max_row as usize) < row_count)
                && self.selected_rows.len() <= self.leaves.len()
        );
        let mut evaluator = (self.top_node_evaluator.as_mut())
            .filter(|_| are_all_rows_selected(&self.selected_rows, &self.tree_ends, row_count));
        self.lanes.clear();
        let mut start = 0;
        for (index_in_group, (tree, &end)) in group.iter().zip(&self.tree_ends).enumerate() {
            let rows = &self.selected_rows[start..end];
            self.block.apply_level_orders(tree, index_in_group, rows);
            let (root, node_size) = (
                tree.packed_nodes().as_ptr(),
                tree.packed_nodes().node_size(),
            );
            let copy_offset = self.block.get_copy_offset(index_in_group);
            let make_lane = |node, row: usize, index: usize| Lane {
                node,
                key_offset: (copy_offset + row * stride) as u32,
                output_index: (start + index) as u32,
            };
            if let Some(evaluator) = &mut evaluator {
                let top_nodes = tree.top_nodes();
                evaluator.invalidate_columns(
                    tree.extras().level_orders.iter().map(|(column, _)| *column),
                );
                evaluator.copy_columns(
                    top_nodes,
                    &self.block.keys[copy_offset..][..row_count * stride],
                );
                for (chunk, nodes) in self.leaves[start..end].chunks_mut(CHUNK_SIZE).enumerate() {
                    let (exits, mut inner_mask) = match self.block.has_missing {
                        true => evaluator.find_exits::<S, true>(simd, top_nodes, chunk),
                        false => evaluator.find_exits::<S, false>(simd, top_nodes, chunk),
                    };
                    for (node, exit) in nodes.iter_mut().zip(exits) {
                        *node = root.wrapping_add(exit as u32 as usize * node_size as u32 as usize);
                    }
                    inner_mask &= u128::MAX >> (CHUNK_SIZE - nodes.len());
                    self.lanes.extend((0..inner_mask.count_ones()).map(|_| {
                        let bit = inner_mask.trailing_zeros() as usize;
                        inner_mask &= inner_mask - 1;
                        let row = chunk * CHUNK_SIZE + bit;
                        make_lane(nodes[bit], row, row)
                    }));
                }
            } else {
                let lanes = (rows.iter().enumerate())
                    .map(|(index, &row)| make_lane(root, row as usize, index));
                self.lanes.extend(lanes);
            }
            start = end;
        }
        match evaluator {
            Some(_) => group[0].top_nodes().mean_depth_below,
            None => group[0].mean_depth,
        }
    }
}

/// Whether each tree's selected rows are exactly `0..row_count`, in order.
#[inline(always)]
fn are_all_rows_selected(selected_rows: &[u32], tree_ends: &[usize], row_count: usize) -> bool {
    let is_identity = |rows: &[u32]| {
        (0..)
            .zip(rows)
            .fold(0, |difference, (index, row)| difference | (index ^ row))
            == 0
    };
    (1..)
        .zip(tree_ends)
        .all(|(tree_count, &end)| end == tree_count * row_count)
        && selected_rows.chunks(row_count.max(1)).all(is_identity)
}
