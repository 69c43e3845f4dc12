//! One decision tree.

use super::compact_vec::CompactVec;
use super::criterion::Criterion;
use super::keys::key_to_value;
use super::leaves::{LeafStats, Prediction, PredictionTable};
use super::level_order::LevelOrder;
use super::packed::{PackedNode, PackedNodes, compute_link_shift, find_exact_threshold};
use super::task::Task;
use super::top_nodes::TopNodes;
use crate::Result;
use crate::data::Schema;
use crate::error::ensure;

/// A threshold condition on one column.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Split {
    /// The index of the column.
    pub column: usize,
    /// Values at or below the threshold go left. Infinity separates non-missing from missing
    /// values. For a column with a level order, it is compared with [`LevelOrder::get_position`].
    pub threshold: f64,
    /// Whether missing values go left.
    pub missing_left: bool,
}

impl Split {
    /// Whether `value` goes left. The tree's level order must already be applied to it;
    /// [`Tree::routes_left`] does both.
    #[inline(always)]
    pub fn sends_left(&self, value: f64) -> bool {
        (value <= self.threshold) | (self.missing_left & value.is_nan())
    }
}

/// A node of a [`Tree`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Node<'a> {
    /// An inner node. Its left child is the next node.
    Inner {
        /// The split condition.
        split: Split,
        /// The index of the right child.
        right: usize,
    },
    /// A leaf, with its prediction.
    Leaf(Prediction<'a>),
}

/// The data of a tree other than its splits and leaves.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct TreeExtras {
    /// The level order of each unordered categorical column, sorted by column index. An ordered
    /// column may also have one, if it has one in every tree of the model.
    pub level_orders: Vec<(usize, LevelOrder)>,
    /// The impurity of each inner node in preorder, if it cannot be derived from the leaves: with
    /// absolute error, clipped values or hard voting.
    pub inner_impurities: Option<Vec<f64>>,
    /// The dense prediction of each inner node in preorder, if it is not the weighted mean of its
    /// leaves: with absolute error or clipped values.
    pub inner_values: Option<Vec<f64>>,
}

impl TreeExtras {
    fn compute_heap_size(&self) -> usize {
        let order_sizes = (self.level_orders.iter())
            .map(|entry| size_of_val(entry) + entry.1.compute_heap_size());
        let inner_arrays = self.inner_impurities.iter().chain(&self.inner_values);
        order_sizes
            .chain(inner_arrays.map(|values| size_of_val(&values[..])))
            .sum()
    }
}

/// A tree with its nodes in preorder, so that every subtree is a range of indices. Only a
/// [`TreeBuilder`](crate::model::TreeBuilder) creates one, so its child offsets and column indices
/// are always valid.
#[derive(Clone, Debug, PartialEq)]
pub struct Tree {
    pub(super) nodes: PackedNodes,
    /// See [`ExactThresholds`](crate::model::packed::ExactThresholds).
    pub(super) exact_thresholds: Vec<(u32, f64)>,
    pub(crate) predictions: PredictionTable,
    pub(super) column_count: usize,
    pub(super) depth: usize,
    /// The mean leaf depth of the training rows, rounded up.
    pub(crate) mean_depth: usize,
    pub(super) top_nodes: TopNodes,
    pub(super) criterion: Criterion,
    pub(super) leaf_row_counts: CompactVec,
    pub(super) leaf_weights: CompactVec,
    pub(super) leaf_impurities: CompactVec,
    pub(super) extras: TreeExtras,
}

impl Tree {
    /// The number of nodes.
    pub fn node_count(&self) -> usize {
        self.nodes.len()
    }

    /// The number of leaves.
    pub fn leaf_count(&self) -> usize {
        self.node_count().div_ceil(2)
    }

    /// The maximum number of splits on a path from the root to a leaf.
    pub fn depth(&self) -> usize {
        self.depth
    }

    /// The number of input columns.
    pub fn column_count(&self) -> usize {
        self.column_count
    }

    /// The number of values in a dense prediction.
    pub fn width(&self) -> usize {
        self.predictions.width
    }

    /// The impurity criterion that the tree was trained with.
    pub fn criterion(&self) -> Criterion {
        self.criterion
    }

    /// The tree's level orders and stored inner-node statistics.
    pub fn extras(&self) -> &TreeExtras {
        &self.extras
    }

    #[inline(always)]
    pub(crate) fn packed_nodes(&self) -> &PackedNodes {
        &self.nodes
    }

    #[inline(always)]
    pub(crate) fn top_nodes(&self) -> &TopNodes {
        &self.top_nodes
    }

    /// Whether some threshold is not an `f32`, so that keys alone cannot decide every split.
    #[inline(always)]
    pub(crate) fn has_exact_thresholds(&self) -> bool {
        !self.exact_thresholds.is_empty()
    }

    /// Returns the tree's level order for `column`, or `None` if its thresholds apply directly to
    /// the column's values.
    pub fn get_level_order(&self, column: usize) -> Option<&LevelOrder> {
        let orders = &self.extras.level_orders;
        let index = orders.binary_search_by_key(&column, |(column, _)| *column);
        index.ok().map(|index| &orders[index].1)
    }

    /// Replaces the level indices in `values` with their positions, if `column` has a level order.
    /// The results can be passed to [`Split::sends_left`].
    #[inline(always)]
    pub(crate) fn encode_values(&self, column: usize, values: &mut [f64]) {
        if let Some(order) = self.get_level_order(column) {
            for value in values {
                *value = order.encode_value(*value);
            }
        }
    }

    /// Whether `split`, a split of this tree, sends a row left. `value` is the row's value in the
    /// split's column, as [`Features`](crate::data::Features) returns it.
    #[inline]
    pub fn routes_left(&self, split: &Split, mut value: f64) -> bool {
        self.encode_values(split.column, std::slice::from_mut(&mut value));
        split.sends_left(value)
    }

    /// Returns the node at `index`, which must be below [`Tree::node_count`].
    #[inline]
    pub fn get_node(&self, index: usize) -> Node<'_> {
        let node: PackedNode<u64> = match &self.nodes {
            PackedNodes::Narrow(nodes) => nodes[index].cast_link(),
            PackedNodes::Wide(nodes) => nodes[index],
        };
        let shift = compute_link_shift(self.column_count);
        if node.is_leaf(shift) {
            return Node::Leaf(self.predictions.get(node.bound as u32));
        }
        let rounded = key_to_value(node.bound);
        let split = Split {
            column: node.get_column(shift),
            threshold: find_exact_threshold(&self.exact_thresholds, index).unwrap_or(rounded),
            missing_left: node.missing_left() == 1,
        };
        let right = index + node.get_right_offset(shift);
        Node::Inner { split, right }
    }

    /// Iterates over the nodes in preorder.
    pub fn nodes(&self) -> impl DoubleEndedIterator<Item = Node<'_>> + ExactSizeIterator {
        (0..self.node_count()).map(|index| self.get_node(index))
    }

    /// Iterates over the splits in preorder.
    pub(crate) fn iter_splits(&self) -> impl Iterator<Item = Split> {
        self.nodes().filter_map(|node| match node {
            Node::Inner { split, .. } => Some(split),
            Node::Leaf(_) => None,
        })
    }

    /// Returns the statistics of a leaf. `leaf_index` counts leaves from the left.
    #[inline]
    pub fn get_leaf_stats(&self, leaf_index: usize) -> LeafStats {
        LeafStats {
            row_count: self.leaf_row_counts.get(leaf_index) as u32,
            weight: self.leaf_weights.get(leaf_index),
            impurity: self.leaf_impurities.get(leaf_index),
        }
    }

    /// Returns [`LeafStats::impurity`] without reading the other statistics.
    #[inline]
    pub(crate) fn get_leaf_impurity(&self, leaf_index: usize) -> f64 {
        self.leaf_impurities.get(leaf_index)
    }

    /// Iterates over the node indices on a row's path from the root to its leaf.
    /// `get_value(column)` returns the row's value as [`Features`](crate::data::Features) does.
    /// [`Model::apply`](crate::Model::apply) is much faster if only the leaf is needed.
    pub fn trace_path(&self, get_value: impl Fn(usize) -> f64) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(0), move |&index| match self.get_node(index) {
            Node::Leaf(_) => None,
            Node::Inner { split, right } => match self.routes_left(&split, get_value(split.column))
            {
                true => Some(index + 1),
                false => Some(right),
            },
        })
    }

    /// Loads the tree into the cache sequentially, if `traversal_count` traversals will visit much
    /// of it. Sequential reads are several times faster than random ones.
    pub(crate) fn prefetch_nodes(&self, traversal_count: usize) {
        const MAX_NODES_PER_TRAVERSAL: usize = 96;
        fn read_cache_lines<T: Copy>(items: &[T]) {
            const CACHE_LINE_SIZE: usize = 64;
            for item in items.iter().step_by(CACHE_LINE_SIZE / size_of::<T>()) {
                std::hint::black_box(*item);
            }
        }
        let item_count = self.node_count().max(self.predictions.values.len());
        if item_count / MAX_NODES_PER_TRAVERSAL <= traversal_count {
            match &self.nodes {
                PackedNodes::Narrow(nodes) => read_cache_lines(nodes),
                PackedNodes::Wide(nodes) => read_cache_lines(nodes),
            }
            read_cache_lines(&self.predictions.values);
        }
    }

    /// Returns the tree's size in memory, in bytes.
    pub fn compute_memory_size(&self) -> usize {
        let stats = [
            &self.leaf_row_counts,
            &self.leaf_weights,
            &self.leaf_impurities,
        ];
        size_of::<Self>()
            + self.nodes.len() * self.nodes.node_size()
            + size_of_val(&self.exact_thresholds[..])
            + size_of_val(&self.top_nodes.transitions[..])
            + self.predictions.compute_heap_size()
            + stats
                .map(CompactVec::compute_heap_size)
                .iter()
                .sum::<usize>()
            + self.extras.compute_heap_size()
    }

    /// Checks that the tree belongs in a model with `schema` and `task`. `order_columns` has the
    /// index and level count of each column that must have a level order.
    pub(super) fn validate(
        &self,
        schema: &Schema,
        task: &Task,
        order_columns: &[(usize, usize)],
    ) -> Result<()> {
        let actual = (
            self.column_count,
            self.width(),
            self.predictions.is_classification,
        );
        let expected = (
            schema.column_count(),
            task.width(),
            task.is_classification(),
        );
        ensure!(
            actual == expected,
            Model,
            "a tree has (column_count, width, is_classification) = {actual:?}; \
             expected {expected:?}"
        );
        let orders = &self.extras.level_orders;
        ensure!(
            orders.len() == order_columns.len(),
            Model,
            "a tree has {} level orders; expected {}",
            orders.len(),
            order_columns.len()
        );
        for ((column, order), &(expected_column, level_count)) in orders.iter().zip(order_columns) {
            ensure!(
                *column == expected_column && order.is_valid_for(level_count),
                Model,
                "a tree has no valid level order for the {level_count} levels of column \
                 {expected_column}"
            );
        }
        Ok(())
    }
}
