//! Statistics of inner nodes, derived from the leaves, and impurity-based importances.

use std::collections::BTreeMap;

use super::criterion::Criterion;
use super::forest::Model;
use super::tree::{Node, Tree};
use crate::{Result, Runner, memory};

/// Statistics of the training rows in each node of a tree, in preorder.
#[derive(Clone, Debug, PartialEq)]
pub struct NodeStats {
    /// The number of distinct in-bag rows.
    pub row_counts: Vec<u64>,
    /// The total weight of the rows, counting repeated draws.
    pub weights: Vec<f64>,
    /// The impurity of the rows under the tree's criterion.
    pub impurities: Vec<f64>,
    /// The node's `weight * impurity` minus that of both children; zero for a leaf. It is computed
    /// from the children's means, so it is accurate even if it is much smaller than the impurity.
    pub gains: Vec<f64>,
}

/// A stack of the mean predictions of subtrees. They are sparse, so the cost does not grow with
/// the number of absent classes.
#[derive(Default)]
struct MeanStack {
    /// The `(class or output, mean)` pairs of all subtrees.
    entries: Vec<(usize, f64)>,
    /// The start of each subtree in `entries`.
    offsets: Vec<usize>,
    merge_buffer: Vec<(usize, f64)>,
}

impl MeanStack {
    /// Pops the left child's mean and then the right child's, and pushes their parent's. Returns
    /// the split's gain, summed over the outputs. `weights` is `[left, right]`.
    fn merge_children(&mut self, weights: [f64; 2], criterion: Criterion) -> Result<f64> {
        let left_start = self.offsets.pop().unwrap_or(0);
        let right_start = self.offsets.last().copied().unwrap_or(0);
        let (right, left) = self.entries[right_start..].split_at(left_start - right_start);
        self.merge_buffer.clear();
        memory::reserve(&mut self.merge_buffer, left.len() + right.len())?;
        let mut children = [left, right];
        let mut gain = 0.0;
        while let Some(index) = children
            .iter()
            .filter_map(|child| Some(child.first()?.0))
            .min()
        {
            let [left, right] = children.each_mut().map(|child| match child.first() {
                Some(&(first_index, mean)) if first_index == index => {
                    *child = &child[1..];
                    mean
                }
                _ => 0.0,
            });
            let mean = compute_weighted_mean([left, right], weights);
            gain += weights[0] * criterion.compute_divergence(left, mean)
                + weights[1] * criterion.compute_divergence(right, mean);
            self.merge_buffer.push((index, mean));
        }
        self.entries.truncate(right_start);
        self.entries.extend_from_slice(&self.merge_buffer);
        Ok(gain)
    }
}

fn compute_weighted_mean([left, right]: [f64; 2], weights: [f64; 2]) -> f64 {
    left + (right - left) * (weights[1] / (weights[0] + weights[1]))
}

impl Tree {
    /// Computes the statistics of every node, for a task with `output_count` outputs.
    pub fn compute_node_stats(&self, output_count: usize) -> Result<NodeStats> {
        self.compute_scaled_stats(output_count, |weight| weight, None)
    }

    /// [`Tree::compute_node_stats`] with `scale_weight` applied to the leaf weights. With a
    /// `value_scale`, the gains are those of the scaled leaf values, and the impurities are
    /// invalid.
    fn compute_scaled_stats(
        &self,
        output_count: usize,
        scale_weight: impl Fn(f64) -> f64,
        value_scale: Option<f64>,
    ) -> Result<NodeStats> {
        let node_count = self.node_count();
        let mut row_counts = memory::allocate_zeroed::<u64>(node_count)?;
        let mut weights = memory::allocate_zeroed::<f64>(node_count)?;
        let mut impurities = memory::allocate_zeroed::<f64>(node_count)?;
        let mut gains = memory::allocate_zeroed::<f64>(node_count)?;
        let stored_impurities = self
            .extras
            .inner_impurities
            .as_ref()
            .filter(|_| value_scale.is_none());
        let mut stored_impurities = stored_impurities.into_iter().flatten().rev();
        let value_scale = value_scale.unwrap_or(1.0);
        let mut means = MeanStack::default();
        let mut leaf_index = self.leaf_count();
        for (index, node) in self.nodes().enumerate().rev() {
            match node {
                Node::Leaf(prediction) => {
                    leaf_index -= 1;
                    let stats = self.get_leaf_stats(leaf_index);
                    row_counts[index] = stats.row_count.into();
                    (weights[index], impurities[index]) =
                        (scale_weight(stats.weight), stats.impurity);
                    memory::push(&mut means.offsets, means.entries.len())?;
                    memory::reserve(&mut means.entries, self.width())?;
                    prediction.for_each_entry(|component, value| {
                        means.entries.push((component, value * value_scale));
                    });
                }
                Node::Inner { right, .. } => {
                    let children = [index + 1, right];
                    let child_weights = children.map(|child| weights[child]);
                    let weight = child_weights[0] + child_weights[1];
                    let child_impurity = compute_weighted_mean(
                        children.map(|child| impurities[child]),
                        child_weights,
                    );
                    let gain =
                        means.merge_children(child_weights, self.criterion)? / output_count as f64;
                    row_counts[index] = row_counts[index + 1] + row_counts[right];
                    weights[index] = weight;
                    (impurities[index], gains[index]) = match stored_impurities.next() {
                        Some(&impurity) => {
                            (impurity, (impurity - child_impurity).max(0.0) * weight)
                        }
                        None => (child_impurity + gain / weight, gain),
                    };
                }
            }
        }
        Ok(NodeStats {
            row_counts,
            weights,
            impurities,
            gains,
        })
    }

    /// Computes the dense prediction of every node, as a row-major `node_count x width` matrix.
    /// `weights` is [`NodeStats::weights`].
    pub fn compute_node_values(&self, weights: &[f64]) -> Result<Vec<f64>> {
        let width = self.width();
        let mut values = memory::allocate_matrix(self.node_count(), width)?;
        let mut stored_values =
            (self.extras.inner_values.iter()).flat_map(|values| values.rchunks_exact(width));
        for (index, node) in self.nodes().enumerate().rev() {
            let (node_values, left_values) = values[index * width..].split_at_mut(width);
            match node {
                Node::Leaf(prediction) => prediction.add_to(node_values),
                Node::Inner { right, .. } => match stored_values.next() {
                    Some(stored) => node_values.copy_from_slice(stored),
                    None => {
                        let right_values = &left_values[(right - index - 1) * width..];
                        let child_weights = [weights[index + 1], weights[right]];
                        let child_values = left_values.iter().zip(right_values);
                        for (value, (&left, &right)) in node_values.iter_mut().zip(child_values) {
                            *value = compute_weighted_mean([left, right], child_weights);
                        }
                    }
                },
            }
        }
        Ok(values)
    }

    /// Returns a power of two that scales the leaf values to about 1, if they are so small that
    /// their squared differences, and therefore any stored impurities, could underflow.
    fn find_value_scale(&self) -> Option<f64> {
        const MIN_UNSCALED_MAGNITUDE: f64 = 1e-135;
        let is_quadratic_in_targets = self.criterion.properties().impurity_degree == 2;
        let values = self.predictions.values.iter();
        let max_magnitude = values.fold(f64::MIN_POSITIVE, |max, value| value.abs().max(max));
        (is_quadratic_in_targets && max_magnitude < MIN_UNSCALED_MAGNITUDE)
            .then(|| libm::scalbn(1.0, -libm::ilogb(max_magnitude)))
    }

    /// Returns `(column, fraction of the tree's total gain)` for each column with a positive gain.
    fn compute_importances(&self, output_count: usize) -> Result<Vec<(usize, f64)>> {
        // Scaling the weights to about 1 keeps their products with any impurity from overflowing.
        let leaf_weights =
            (0..self.leaf_count()).map(|leaf_index| self.leaf_weights.get(leaf_index));
        let weight_unit = libm::scalbn(1.0, libm::ilogb(leaf_weights.fold(0.0, f64::max)));
        let scale_weight = |weight: f64| (weight / weight_unit).max(f64::MIN_POSITIVE);
        let stats =
            self.compute_scaled_stats(output_count, scale_weight, self.find_value_scale())?;
        let total_gain: f64 = stats.gains.iter().sum();
        let mut fractions = BTreeMap::new();
        for (node, gain) in self.nodes().zip(stats.gains) {
            if let (Node::Inner { split, .. }, true) = (node, gain > 0.0) {
                *fractions.entry(split.column).or_insert(0.0) += gain / total_gain;
            }
        }
        memory::collect(fractions.into_iter())
    }
}

impl Model {
    /// Computes the mean decrease in impurity: each column's fraction of a tree's total gain,
    /// averaged over the trees. The results sum to 1, or are all zero if no split has any gain.
    pub fn compute_importances(&self, runner: &Runner) -> Result<Vec<f64>> {
        let (trees, output_count) = (self.trees(), self.task().output_count());
        let by_tree = runner.run(|job| {
            job.map(trees.len(), |index| {
                trees[index].compute_importances(output_count)
            })
        })?;
        let tree_count = by_tree
            .iter()
            .filter(|fractions| !fractions.is_empty())
            .count();
        let mut importances = memory::allocate_zeroed::<f64>(self.schema().column_count())?;
        for (column, fraction) in by_tree.into_iter().flatten() {
            importances[column] += fraction / tree_count as f64;
        }
        Ok(importances)
    }
}
