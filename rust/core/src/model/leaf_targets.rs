//! The training targets in each leaf of a quantile regression forest.

use std::sync::Arc;

use super::task::Task;
use super::tree::Tree;
use crate::error::ensure;
use crate::{Result, memory};

/// The total weight of each leaf. Weights are integers, so their sums do not depend on the order
/// of addition.
pub(crate) const LEAF_WEIGHT: u32 = 1 << 31;

/// One distinct target value in a leaf.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct TargetEntry {
    /// An index into [`OutputTargets::values`].
    pub rank: u32,
    /// The weight of the leaf's targets up to and including this one, out of [`LEAF_WEIGHT`].
    pub cumulative_weight: u32,
}

/// The targets in the leaves of one tree.
#[derive(Debug, PartialEq)]
pub(crate) struct TreeTargets {
    /// The start of each leaf in `entries`, followed by the end of the last leaf.
    pub offsets: Vec<u32>,
    /// Sorted by rank within each leaf.
    pub entries: Vec<TargetEntry>,
}

impl TreeTargets {
    #[inline(always)]
    pub fn get_leaf_entries(&self, leaf_index: usize) -> &[TargetEntry] {
        &self.entries[self.offsets[leaf_index] as usize..self.offsets[leaf_index + 1] as usize]
    }

    /// Whether each leaf of `tree` has a distribution over ranks below `value_count`.
    fn is_valid_for(&self, tree: &Tree, value_count: usize) -> bool {
        let is_distribution = |entries: &[TargetEntry]| {
            entries
                .is_sorted_by(|a, b| a.rank < b.rank && a.cumulative_weight < b.cumulative_weight)
                && entries.last().is_some_and(|last| {
                    (last.rank as usize) < value_count && last.cumulative_weight == LEAF_WEIGHT
                })
        };
        let leaf_count = tree.leaf_count();
        self.offsets.len() == leaf_count + 1
            && self.offsets.is_sorted()
            && self.offsets[leaf_count] as usize == self.entries.len()
            && (0..leaf_count).all(|leaf_index| is_distribution(self.get_leaf_entries(leaf_index)))
    }

    fn compute_heap_size(&self) -> usize {
        size_of_val(&self.offsets[..]) + size_of_val(&self.entries[..])
    }
}

/// One output's targets in the leaves of every tree.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct OutputTargets {
    /// The distinct target values, ascending.
    pub values: Arc<Vec<f64>>,
    pub trees: Vec<Arc<TreeTargets>>,
}

impl OutputTargets {
    /// Concatenates the trees of `parts`, and ranks their targets in the union of their values.
    fn from_parts(parts: &[&Self]) -> Result<Self> {
        let mut values = parts[0].values.clone();
        if !parts.iter().all(|part| part.has_values(&values)) {
            let mut all_values = Vec::new();
            (parts.iter()).try_for_each(|part| memory::extend(&mut all_values, &part.values))?;
            values = Arc::new(sort_and_deduplicate(all_values));
        }
        let mut trees = Vec::new();
        for part in parts {
            if part.has_values(&values) {
                memory::extend(&mut trees, &part.trees)?;
                continue;
            }
            let new_ranks = compute_ranks(&values, part.values.iter().copied())?;
            for tree in &part.trees {
                let entries = memory::collect(tree.entries.iter().map(|&entry| TargetEntry {
                    rank: new_ranks[entry.rank as usize],
                    ..entry
                }))?;
                let offsets = memory::copy_slice(&tree.offsets)?;
                memory::push(&mut trees, Arc::new(TreeTargets { offsets, entries }))?;
            }
        }
        Ok(Self { values, trees })
    }

    fn has_values(&self, values: &Arc<Vec<f64>>) -> bool {
        Arc::ptr_eq(&self.values, values) || self.values == *values
    }

    fn is_valid_for(&self, trees: &[Arc<Tree>]) -> bool {
        self.values.iter().all(|value| value.is_finite())
            && self.values.is_sorted_by(|a, b| a < b)
            && self.trees.len() == trees.len()
            && (self.trees.iter().zip(trees))
                .all(|(targets, tree)| targets.is_valid_for(tree, self.values.len()))
    }
}

/// Returns the distinct `values` in ascending order. They must be finite.
pub(crate) fn sort_and_deduplicate(mut values: Vec<f64>) -> Vec<f64> {
    values.sort_unstable_by(f64::total_cmp);
    values.dedup();
    values.shrink_to_fit();
    values
}

/// Returns the index of each of `values` in `sorted_values`.
pub(crate) fn compute_ranks(
    sorted_values: &[f64],
    values: impl ExactSizeIterator<Item = f64>,
) -> Result<Vec<u32>> {
    memory::collect(
        values.map(|value| sorted_values.partition_point(|&other| other < value) as u32),
    )
}

/// The data that a quantile forest stores in addition to its trees.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct LeafTargets {
    /// The quantiles to predict if the caller requests none; empty for the mean.
    pub default_quantiles: Vec<f64>,
    pub outputs: Vec<OutputTargets>,
}

impl LeafTargets {
    /// Concatenates the trees of `parts`, which must have equal output counts. The result has the
    /// default quantiles of the last part.
    pub(super) fn from_parts(parts: &[&Self]) -> Result<Self> {
        let last = parts[parts.len() - 1];
        let outputs = (0..last.outputs.len()).map(|output| {
            OutputTargets::from_parts(&memory::collect(
                parts.iter().map(|part| &part.outputs[output]),
            )?)
        });
        Ok(Self {
            default_quantiles: last.default_quantiles.clone(),
            outputs: outputs.collect::<Result<_>>()?,
        })
    }

    /// Checks that the targets belong to a model with `task` and `trees`.
    pub(super) fn validate(&self, task: &Task, trees: &[Arc<Tree>]) -> Result<()> {
        let output_count = self.outputs.len();
        ensure!(
            *task == Task::Regression { output_count },
            Model,
            "the quantile targets require a regression task with {output_count} outputs"
        );
        ensure!(
            check_quantiles(&self.default_quantiles).is_ok(),
            Model,
            "default_quantiles must be between 0 and 1"
        );
        for (output, targets) in self.outputs.iter().enumerate() {
            ensure!(
                targets.is_valid_for(trees),
                Model,
                "the quantile targets of output {output} do not match the forest's leaves"
            );
        }
        Ok(())
    }

    /// Returns the targets of the trees at `indices`, which must be in range.
    pub(super) fn select_trees(&self, indices: &[usize]) -> Result<Self> {
        let outputs = self.outputs.iter().map(|output| {
            Ok(OutputTargets {
                values: output.values.clone(),
                trees: memory::collect(indices.iter().map(|&index| output.trees[index].clone()))?,
            })
        });
        Ok(Self {
            default_quantiles: self.default_quantiles.clone(),
            outputs: outputs.collect::<Result<_>>()?,
        })
    }

    pub(super) fn compute_heap_size(&self) -> usize {
        let output_sizes = self.outputs.iter().map(|output| {
            let tree_sizes = output.trees.iter().map(|tree| tree.compute_heap_size());
            size_of_val(&output.values[..]) + tree_sizes.sum::<usize>()
        });
        output_sizes.sum()
    }
}

/// Rejects a quantile outside `[0, 1]`.
pub fn check_quantiles(quantiles: &[f64]) -> Result<()> {
    for quantile in quantiles {
        ensure!(
            (0.0..=1.0).contains(quantile),
            Parameter,
            "quantiles must be between 0 and 1, got {quantile}"
        );
    }
    Ok(())
}
