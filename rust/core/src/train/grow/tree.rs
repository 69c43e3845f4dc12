//! A tree under construction, whose nodes may be added in any order and on several threads.

use std::sync::{Arc, OnceLock};

use super::context::TreeContext;
use crate::model::{
    LeafStats, LevelOrder, Split, Task, Tree, TreeBuilder, TreeExtras, compute_threshold,
};
use crate::train::features::TreeFeatures;
use crate::train::leaf::{NodeEstimate, compute_path_length};
use crate::train::split::{SplitCondition, Threshold};
use crate::{Error, Result, memory};

/// A subtree that another thread is growing. It stays unset if that thread fails.
pub type PendingSubtree = Arc<OnceLock<GrowingTree>>;

#[derive(Clone, Copy, Debug)]
enum Node {
    /// Its children are at `left` and `left + 1`.
    Split {
        condition: SplitCondition,
        left: u32,
    },
    /// An index into `GrowingTree::estimates`.
    Leaf(u32),
    /// An index into `GrowingTree::subtrees`.
    Subtree(u32),
}

#[derive(Debug, Default)]
pub struct GrowingTree {
    nodes: Vec<Node>,
    /// Each estimate's statistics, and its end offset in `classes` and `values`.
    estimates: Vec<(LeafStats, usize)>,
    classes: Vec<u32>,
    values: Vec<f64>,
    /// If inner nodes store estimates, the index of each split's estimate, at `left / 2`.
    inner_estimates: Vec<u32>,
    subtrees: Vec<PendingSubtree>,
}

impl GrowingTree {
    pub const ROOT_INDEX: u32 = 0;

    /// Removes all nodes, and adds a placeholder for the root.
    pub fn reset_to_root(&mut self) {
        self.nodes.clear();
        self.nodes.push(Node::Leaf(0));
        self.estimates.clear();
        self.classes.clear();
        self.values.clear();
        self.inner_estimates.clear();
        self.subtrees.clear();
    }

    /// Stores a copy of `estimate`, and returns its index.
    #[inline(always)]
    fn push_estimate(&mut self, estimate: NodeEstimate) -> Result<u32> {
        memory::reserve(&mut self.classes, estimate.classes.len())?;
        memory::reserve(&mut self.values, estimate.values.len())?;
        // There is nearly always one item, for which a loop is faster than a call of `memcpy`.
        for &class in estimate.classes {
            self.classes.push(class);
        }
        for &value in estimate.values {
            self.values.push(value);
        }
        memory::push(&mut self.estimates, (estimate.stats, self.values.len()))?;
        Ok(self.estimates.len() as u32 - 1)
    }

    #[inline(always)]
    fn get_estimate(&self, index: u32) -> NodeEstimate<'_> {
        let (stats, end) = self.estimates[index as usize];
        let start = index
            .checked_sub(1)
            .map_or(0, |previous| self.estimates[previous as usize].1);
        NodeEstimate {
            stats,
            classes: self.classes.get(start..end).unwrap_or_default(),
            values: &self.values[start..end],
        }
    }

    #[inline(always)]
    pub fn set_leaf(&mut self, index: u32, estimate: NodeEstimate) -> Result<()> {
        self.nodes[index as usize] = Node::Leaf(self.push_estimate(estimate)?);
        Ok(())
    }

    /// Makes node `index` a split, and returns the indices of its children, which must be set
    /// later. If it `keeps_estimate`, it must have been set as a leaf first.
    #[inline(always)]
    pub fn set_split(
        &mut self,
        index: u32,
        condition: SplitCondition,
        keeps_estimate: bool,
    ) -> Result<[u32; 2]> {
        let left = self.nodes.len() as u32;
        if let (Node::Leaf(estimate), true) = (self.nodes[index as usize], keeps_estimate) {
            memory::push(&mut self.inner_estimates, estimate)?;
        }
        self.nodes[index as usize] = Node::Split { condition, left };
        memory::extend(&mut self.nodes, &[Node::Leaf(0); 2])?;
        Ok([left, left + 1])
    }

    /// Makes node `index` a reference to a subtree that another thread will set.
    pub fn set_pending_subtree(&mut self, index: u32) -> PendingSubtree {
        let subtree = PendingSubtree::default();
        self.nodes[index as usize] = Node::Subtree(self.subtrees.len() as u32);
        self.subtrees.push(subtree.clone());
        subtree
    }

    /// Replaces each [`Threshold::BetweenRows`] by its value.
    pub fn resolve_thresholds(&mut self, features: &TreeFeatures) {
        const BATCH_LEN: usize = 128;
        let mut value_pairs = [[0.0; 2]; BATCH_LEN];
        for nodes in self.nodes.chunks_mut(BATCH_LEN) {
            let (mut split_indices, mut split_count) = ([0u8; BATCH_LEN], 0);
            for (index, node) in (0..).zip(&*nodes) {
                split_indices[split_count] = index;
                split_count += usize::from(matches!(node, Node::Split { .. }));
            }
            let split_indices = &split_indices[..split_count];
            // No branch in this loop depends on a value that it reads, so the cache misses overlap.
            for (&index, values) in split_indices.iter().zip(&mut value_pairs) {
                if let Node::Split { condition, .. } = nodes[usize::from(index)]
                    && let Threshold::BetweenRows(below, above) = condition.threshold
                {
                    *values = features.read_value_pair(condition.column as usize, [below, above]);
                }
            }
            for (&index, &[below, above]) in split_indices.iter().zip(&value_pairs) {
                if let Node::Split { condition, .. } = &mut nodes[usize::from(index)]
                    && let Threshold::BetweenRows(..) = condition.threshold
                {
                    condition.threshold = Threshold::Value(compute_threshold(below, above));
                }
            }
        }
    }

    /// Passes the nodes of this tree and its subtrees to `builder` in preorder.
    pub fn build_tree(
        &self,
        context: &TreeContext,
        level_orders: Vec<(usize, LevelOrder)>,
        builder: &mut TreeBuilder,
    ) -> Result<Tree> {
        let (plan, width) = (context.plan(), context.targets.prediction_width);
        let (mut inner_impurities, mut inner_values) = (Vec::new(), Vec::new());
        let is_isolation = matches!(plan.task, Task::Isolation { .. });
        let mut stack = vec![(self, Self::ROOT_INDEX, 0)];
        while let Some((tree, index, depth)) = stack.pop() {
            match tree.nodes[index as usize] {
                Node::Split { condition, left } => {
                    let Threshold::Value(threshold) = condition.threshold else {
                        unreachable!("`resolve_thresholds` runs when a tree is fully grown");
                    };
                    builder.add_split(Split {
                        column: condition.column as usize,
                        threshold,
                        missing_left: condition.missing_left,
                    })?;
                    let children = [(tree, left + 1, depth + 1), (tree, left, depth + 1)];
                    memory::extend(&mut stack, &children)?;
                    if let Some(&estimate) = tree.inner_estimates.get(left as usize / 2) {
                        let (estimate, start) = (tree.get_estimate(estimate), inner_values.len());
                        memory::push(&mut inner_impurities, estimate.stats.impurity)?;
                        memory::reserve(&mut inner_values, width)?;
                        inner_values.resize(start + width, 0.0);
                        estimate.prediction().add_to(&mut inner_values[start..]);
                    }
                }
                Node::Leaf(estimate) => {
                    let (mut estimate, path_length) = (tree.get_estimate(estimate), &mut [0.0]);
                    if is_isolation {
                        path_length[0] =
                            compute_path_length(depth, estimate.stats, plan.has_weights);
                        (estimate.values, estimate.stats.impurity) = (path_length, 0.0);
                    }
                    builder.add_leaf(estimate.prediction(), estimate.stats)?;
                }
                Node::Subtree(subtree) => {
                    let subtree = tree.subtrees[subtree as usize]
                        .get()
                        .ok_or(Error::Interrupted)?;
                    memory::push(&mut stack, (subtree, Self::ROOT_INDEX, depth))?;
                }
            }
        }
        let extras = TreeExtras {
            level_orders,
            inner_impurities: context.stores_inner_estimates.then_some(inner_impurities),
            inner_values: context.stores_inner_estimates.then_some(inner_values),
        };
        builder.build(plan.criterion, extras)
    }
}
