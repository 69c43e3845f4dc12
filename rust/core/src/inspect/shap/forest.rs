//! Averages the trees' Shapley values, in an order that does not depend on the thread count.

use super::kernel::{MAX_BLOCK_SIZE, explain_block};
use super::prepared_tree::PreparedTree;
use crate::data::{Features, Table};
use crate::inspect::validation::{allocate_result, validate_features};
use crate::model::Model;
use crate::threads::JobContext;
use crate::{Result, Runner, memory};

/// The trees per thread in one batch, which bounds the memory of the prepared trees.
const TREES_PER_THREAD: usize = 8;

/// Each column's additive contribution to each prediction.
#[derive(Clone, Debug, PartialEq)]
pub struct ShapValues {
    /// An array of shape rows x columns x [`Task::width`](crate::model::Task::width).
    pub values: Vec<f64>,
    /// The prediction when no column is known. A row's values sum to its prediction minus this.
    pub base_values: Vec<f64>,
}

impl Model {
    /// Explains each row's class probabilities, regression outputs, or mean path length in an
    /// isolation forest. Progress is counted in rows times trees.
    pub fn compute_shap_values(&self, table: &Table, runner: &Runner) -> Result<ShapValues> {
        let (task, row_count) = (self.task(), table.row_count());
        let values_per_row = self.schema().column_count().saturating_mul(task.width());
        // With two classes, the values of class 0 are the negated values of class 1.
        let is_binary = task.is_classification() && (task.output_count(), task.width()) == (1, 2);
        runner.run(|job| {
            let mut values = allocate_result(row_count, values_per_row)?;
            let mut base_values = memory::allocate_zeroed(task.width())?;
            let features = validate_features(self, table, job)?;
            for batch in self.trees().chunks(TREES_PER_THREAD * job.thread_count()) {
                let trees = job.map(batch.len(), |index| {
                    PreparedTree::new(&batch[index], task, usize::from(is_binary))
                })?;
                for tree in &trees {
                    add_sparse(&mut base_values, 0, &tree.base_values);
                }
                match row_count < MAX_BLOCK_SIZE * job.thread_count() {
                    true => accumulate_by_trees(&trees, features, &mut values, job)?,
                    false => accumulate_by_rows(&trees, features, &mut values, job)?,
                }
            }
            let tree_count = self.trees().len() as f64;
            // Zeros are not written, so the untouched pages of a wide, sparse result stay unmapped.
            let sums = values.iter_mut().chain(&mut base_values);
            sums.filter(|sum| **sum != 0.0)
                .for_each(|sum| *sum /= tree_count);
            if is_binary {
                let pairs = values.chunks_exact_mut(2).filter(|pair| pair[1] != 0.0);
                pairs.for_each(|pair| pair[0] = -pair[1]);
            }
            Ok(ShapValues {
                values,
                base_values,
            })
        })
    }
}

/// Computes `sums[index - offset] += value` for each (index, value) in `entries`.
fn add_sparse(sums: &mut [f64], offset: usize, entries: &[(usize, f64)]) {
    for &(index, value) in entries {
        sums[index - offset] += value;
    }
}

/// Adds the values of `trees` to `sums`, in parallel over blocks of rows.
fn accumulate_by_rows(
    trees: &[PreparedTree],
    features: Features,
    sums: &mut [f64],
    job: &JobContext,
) -> Result<()> {
    let values_per_row = sums.len() / features.row_count();
    let blocks = sums.chunks_mut(values_per_row * MAX_BLOCK_SIZE).enumerate();
    let create_buffer = || Ok(Vec::new());
    job.for_each(blocks, create_buffer, |entries, (block, sums)| {
        let start = block * MAX_BLOCK_SIZE;
        let rows = start..start + sums.len() / values_per_row;
        for tree in trees {
            entries.clear();
            explain_block(tree, features, rows.clone(), entries, job)?;
            add_sparse(sums, start * values_per_row, entries);
        }
        Ok(())
    })
}

/// [`accumulate_by_rows`] in parallel over trees, for tables with fewer blocks than threads.
fn accumulate_by_trees(
    trees: &[PreparedTree],
    features: Features,
    sums: &mut [f64],
    job: &JobContext,
) -> Result<()> {
    for start in (0..features.row_count()).step_by(MAX_BLOCK_SIZE) {
        let rows = start..features.row_count().min(start + MAX_BLOCK_SIZE);
        let entries_by_tree = job.map(trees.len(), |index| {
            let mut entries = Vec::new();
            explain_block(&trees[index], features, rows.clone(), &mut entries, job)?;
            Ok(entries)
        })?;
        for entries in &entries_by_tree {
            add_sparse(sums, 0, entries);
        }
    }
    Ok(())
}
