//! The only constructor of trees, shared by training, loading and importing.

use super::compact_vec::CompactVec;
use super::criterion::Criterion;
use super::keys::{key_to_value, to_key};
use super::leaves::{LeafStats, Prediction, PredictionTable};
use super::packed::{PackedNode, PackedNodes, compute_link_shift};
use super::task::Task;
use super::top_nodes::{TopNodes, TreeView};
use super::tree::{Split, Tree, TreeExtras};
use crate::data::Schema;
use crate::error::ensure;
use crate::{Result, limits, memory};

/// Builds a tree from its nodes in preorder. It computes the child offsets itself, so no input can
/// create a cycle or an out-of-range child. It can be reused after [`TreeBuilder::build`].
#[derive(Debug)]
pub struct TreeBuilder {
    column_count: usize,
    nodes: Vec<PackedNode<u64>>,
    exact_thresholds: Vec<(u32, f64)>,
    predictions: PredictionTable,
    leaf_stats: Vec<LeafStats>,
    /// The node index and child depth of each split whose right child has not been added yet.
    open_splits: Vec<(u32, u32)>,
    /// The depth of the next node, or `None` once the tree is complete.
    next_depth: Option<u32>,
    max_depth: u32,
    /// See [`TreeView::cumulative_row_counts`].
    cumulative_row_counts: Vec<u64>,
    /// See [`TreeView::total_steps`].
    total_steps: u64,
}

impl TreeBuilder {
    /// Creates a builder of trees for a model with `schema` and `task`.
    pub fn new(schema: &Schema, task: &Task) -> Self {
        Self {
            column_count: schema.column_count(),
            nodes: Vec::new(),
            exact_thresholds: Vec::new(),
            predictions: PredictionTable::new(task.width(), task.is_classification()),
            leaf_stats: Vec::new(),
            open_splits: Vec::new(),
            next_depth: Some(0),
            max_depth: 0,
            cumulative_row_counts: vec![0],
            total_steps: 0,
        }
    }

    /// Whether the root exists and every split has both of its children.
    pub fn is_complete(&self) -> bool {
        self.next_depth.is_none()
    }

    /// Appends `node` and returns its depth.
    #[inline(always)]
    fn push_node(&mut self, node: PackedNode<u64>) -> Result<u32> {
        ensure!(
            !self.is_complete(),
            Model,
            "cannot add a node to a tree that is already complete"
        );
        limits::check_count("nodes in a tree", self.nodes.len() + 1, limits::MAX_NODES)?;
        memory::push(&mut self.nodes, node)?;
        Ok(self.next_depth.unwrap_or_default())
    }

    /// Appends an inner node. Its left subtree must be added next, and then its right subtree.
    #[inline(always)]
    pub fn add_split(&mut self, split: Split) -> Result<()> {
        let Split {
            column,
            threshold,
            missing_left,
        } = split;
        ensure!(
            column < self.column_count,
            Model,
            "a split's column index {column} is out of range for {} columns",
            self.column_count
        );
        ensure!(
            !threshold.is_nan(),
            Model,
            "a split's threshold is NaN; expected a number"
        );
        let index = self.nodes.len() as u32;
        let bound = to_key(threshold);

        let child_depth = self.push_node(PackedNode::new(bound, column, missing_left))? + 1;
        if key_to_value(bound) != threshold {
            memory::push(&mut self.exact_thresholds, (index, threshold))?;
        }
        self.next_depth = Some(child_depth);
        self.max_depth = self.max_depth.max(child_depth);
        memory::push(&mut self.open_splits, (index, child_depth))
    }

    /// Appends a leaf.
    #[inline(always)]
    pub fn add_leaf(&mut self, prediction: Prediction, stats: LeafStats) -> Result<()> {
        let LeafStats {
            row_count,
            weight,
            impurity,
        } = stats;
        ensure!(
            0.0 < weight && weight < f64::INFINITY && (0.0..f64::INFINITY).contains(&impurity),
            Model,
            "a leaf has weight {weight} and impurity {impurity}; expected finite values with \
             weight > 0 and impurity >= 0"
        );
        let handle = self.predictions.push(prediction)?;
        let depth = self.push_node(PackedNode::new(handle as i32, self.column_count, false))?;
        let row_count = u64::from(row_count);
        let cumulative_count = self.cumulative_row_counts[self.leaf_stats.len()] + row_count;
        memory::push(&mut self.cumulative_row_counts, cumulative_count)?;
        self.total_steps = self
            .total_steps
            .saturating_add(row_count * u64::from(depth));
        self.next_depth = self.open_splits.pop().map(|(parent, child_depth)| {
            let offset = self.nodes.len() - parent as usize;
            let shift = compute_link_shift(self.column_count);
            self.nodes[parent as usize].set_right_offset(offset, shift);
            child_depth
        });
        memory::push(&mut self.leaf_stats, stats)
    }

    /// Returns the tree, which must be complete, and resets the builder.
    pub fn build(&mut self, criterion: Criterion, extras: TreeExtras) -> Result<Tree> {
        ensure!(
            self.is_complete(),
            Model,
            "a tree is incomplete after {} nodes; expected more leaves",
            self.nodes.len()
        );
        self.check_inner_stats(criterion, &extras)?;
        let link_shift = compute_link_shift(self.column_count);
        let max_offset = self
            .nodes
            .iter()
            .map(|node| node.get_right_offset(link_shift))
            .max();
        let nodes = if (max_offset.unwrap_or(0) as u64) << link_shift <= u32::MAX.into() {
            PackedNodes::Narrow(memory::collect(
                self.nodes.iter().map(|node| node.cast_link()),
            )?)
        } else {
            PackedNodes::Wide(memory::copy_slice(&self.nodes)?)
        };
        let row_count = self.cumulative_row_counts[self.leaf_stats.len()];
        let leaves = self.leaf_stats.iter();
        let tree = Tree {
            nodes,
            exact_thresholds: memory::copy_slice(&self.exact_thresholds)?,
            predictions: self.predictions.take_compact_copy()?,
            column_count: self.column_count,
            depth: self.max_depth as usize,
            mean_depth: self.total_steps.div_ceil(row_count.max(1)) as usize,
            top_nodes: TopNodes::new(&TreeView {
                nodes: &self.nodes,
                link_shift,
                exact_thresholds: &self.exact_thresholds,
                cumulative_row_counts: &self.cumulative_row_counts,
                total_steps: self.total_steps,
            })?,
            criterion,
            leaf_row_counts: CompactVec::new(leaves.clone().map(|leaf| leaf.row_count.into()))?,
            leaf_weights: CompactVec::new(leaves.clone().map(|leaf| leaf.weight))?,
            leaf_impurities: CompactVec::new(leaves.map(|leaf| leaf.impurity))?,
            extras,
        };
        self.nodes.clear();
        self.exact_thresholds.clear();
        self.leaf_stats.clear();
        self.cumulative_row_counts.truncate(1);
        (self.next_depth, self.max_depth, self.total_steps) = (Some(0), 0, 0);
        Ok(tree)
    }

    /// Checks that `criterion` matches the task, and that `extras` covers every inner node.
    fn check_inner_stats(&self, criterion: Criterion, extras: &TreeExtras) -> Result<()> {
        ensure!(
            criterion.is_classification() == self.predictions.is_classification,
            Model,
            "a tree's criterion {criterion:?} does not apply to the model's task"
        );
        ensure!(
            criterion.properties().is_additive() || extras.inner_impurities.is_some(),
            Model,
            "a tree with criterion {criterion:?} requires inner_impurities"
        );
        let inner_count = self.nodes.len() / 2;
        let value_count = inner_count.saturating_mul(self.predictions.width);
        for (name, values, expected_len) in [
            ("inner_impurities", &extras.inner_impurities, inner_count),
            ("inner_values", &extras.inner_values, value_count),
        ] {
            let Some(values) = values else { continue };
            ensure!(
                values.len() == expected_len && values.iter().all(|value| value.is_finite()),
                Model,
                "a tree's {name} must be finite and have length {expected_len}; its length is {}",
                values.len()
            );
        }
        Ok(())
    }
}
