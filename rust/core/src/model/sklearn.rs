//! Importing trees from scikit-learn's node arrays.

use super::builder::TreeBuilder;
use super::criterion::Criterion;
use super::leaves::{LeafStats, Prediction};
use super::task::{Task, compute_average_path_length};
use super::tree::{Split, Tree, TreeExtras};
use crate::data::Schema;
use crate::error::ensure;
use crate::{Result, memory};

/// A scikit-learn tree. Each slice is indexed by node, and the root is node 0.
#[derive(Clone, Copy, Debug)]
pub struct SklearnTree<'a> {
    /// The index of the left child; negative for a leaf.
    pub left_children: &'a [i64],
    /// The index of the right child.
    pub right_children: &'a [i64],
    /// The index of the split column.
    pub columns: &'a [i64],
    /// A value goes left if it is at most the threshold *after rounding to the nearest `f32`*.
    pub thresholds: &'a [f64],
    /// Whether missing values go left.
    pub missing_left: &'a [bool],
    /// The number of distinct training rows.
    pub row_counts: &'a [i64],
    /// The total weight of the training rows.
    pub weights: &'a [f64],
    /// The impurity of the training rows.
    pub impurities: &'a [f64],
    /// [`Task::width`] class probabilities or output values per node.
    pub values: &'a [f64],
    /// The impurity criterion.
    pub criterion: Criterion,
    /// Whether values were clipped to satisfy monotonic constraints.
    pub is_clipped: bool,
}

/// Returns the largest `f64` whose nearest `f32` is at most `threshold`.
fn convert_threshold(threshold: f64) -> f64 {
    let nearest = threshold as f32;
    let rounded_down = match f64::from(nearest) > threshold {
        true => nearest.next_down(),
        false => nearest,
    };
    let midpoint = f64::from(rounded_down).midpoint(rounded_down.next_up().into());
    // A tie rounds to the even neighbor, which may be the lower or the upper one.
    match midpoint as f32 <= rounded_down {
        true => midpoint,
        false => midpoint.next_down(),
    }
}

impl SklearnTree<'_> {
    /// Builds a tree that routes every `f64` row to the same leaf as the original.
    pub fn to_tree(&self, schema: &Schema, task: &Task) -> Result<Tree> {
        let (node_count, width) = (self.left_children.len(), task.width());
        self.check_lengths(width)?;
        let stores_inner_stats = self.is_clipped || !self.criterion.properties().is_additive();
        let mut extras = TreeExtras {
            inner_impurities: stores_inner_stats.then(Vec::new),
            inner_values: stores_inner_stats.then(Vec::new),
            ..TreeExtras::default()
        };
        let mut builder = TreeBuilder::new(schema, task);
        let mut is_unvisited = memory::allocate_filled(node_count, true)?;
        let mut stack = vec![(0, 0)];
        while let Some((node, depth)) = stack.pop() {
            ensure!(
                is_unvisited.get_mut(node).is_some_and(std::mem::take),
                Model,
                "the child indices do not form a tree: node {node} is reached twice or is out of \
                 range for {node_count} nodes"
            );
            // Rounding errors give some pure nodes a slightly negative impurity.
            let impurity = self.impurities[node].max(0.0);
            let values = &self.values[node * width..][..width];
            if self.left_children[node] < 0 {
                let stats = LeafStats {
                    row_count: self.row_counts[node] as u32,
                    weight: self.weights[node],
                    impurity,
                };
                add_leaf(&mut builder, task, values, depth, stats)?;
                continue;
            }
            builder.add_split(Split {
                column: self.columns[node] as usize,
                threshold: convert_threshold(self.thresholds[node]),
                missing_left: self.missing_left[node],
            })?;
            if let (Some(inner_impurities), Some(inner_values)) =
                (&mut extras.inner_impurities, &mut extras.inner_values)
            {
                memory::push(inner_impurities, impurity)?;
                memory::extend(inner_values, values)?;
            }
            let children = [self.right_children[node], self.left_children[node]];
            memory::extend(
                &mut stack,
                &children.map(|child| (child as usize, depth + 1)),
            )?;
        }
        builder.build(self.criterion, extras)
    }

    fn check_lengths(&self, width: usize) -> Result<()> {
        let node_count = self.left_children.len();
        for (name, len, values_per_node) in [
            ("right_children", self.right_children.len(), 1),
            ("columns", self.columns.len(), 1),
            ("thresholds", self.thresholds.len(), 1),
            ("missing_left", self.missing_left.len(), 1),
            ("row_counts", self.row_counts.len(), 1),
            ("weights", self.weights.len(), 1),
            ("impurities", self.impurities.len(), 1),
            ("values", self.values.len(), width),
        ] {
            ensure!(
                node_count.checked_mul(values_per_node) == Some(len),
                Model,
                "a tree's `{name}` has length {len}; expected {node_count} nodes \
                 x {values_per_node}"
            );
        }
        Ok(())
    }
}

fn add_leaf(
    builder: &mut TreeBuilder,
    task: &Task,
    values: &[f64],
    depth: usize,
    stats: LeafStats,
) -> Result<()> {
    // Unsupervised trees were fitted to random targets, so their impurity has no meaning.
    let unsupervised_stats = LeafStats {
        impurity: 0.0,
        ..stats
    };
    match task {
        Task::Classification { .. } => {
            let nonzero = (0..).zip(values).filter(|&(_, &value)| value != 0.0);
            let (classes, probabilities): (Vec<u32>, Vec<f64>) =
                (nonzero.map(|(class, value)| (class, value.clamp(0.0, 1.0)))).unzip();
            builder.add_leaf(Prediction::Probabilities(&classes, &probabilities), stats)
        }
        Task::Regression { .. } => builder.add_leaf(Prediction::Values(values), stats),
        Task::Isolation { .. } => {
            let path_length = depth as f64 + compute_average_path_length(stats.row_count as usize);
            builder.add_leaf(Prediction::Values(&[path_length]), unsupervised_stats)
        }
        Task::Embedding => builder.add_leaf(Prediction::Values(&[0.0]), unsupervised_stats),
    }
}

#[cfg(test)]
mod tests {
    use proptest::num::f32::{NORMAL, SUBNORMAL, ZERO};
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn converted_threshold_matches_f32_rounding(
            base in NORMAL | SUBNORMAL | ZERO,
            perturbation in prop_oneof![Just(0.0), -1.0..1.0_f64],
        ) {
            let threshold = f64::from(base) * (1.0 + perturbation * 1e-7);
            let converted = convert_threshold(threshold);
            prop_assert!(f64::from(converted as f32) <= threshold);
            prop_assert!(f64::from(converted.next_up() as f32) > threshold);
        }
    }

    #[test]
    fn infinite_threshold_is_unchanged() {
        assert_eq!(convert_threshold(f64::INFINITY), f64::INFINITY);
    }
}
