//! Conditional quantiles, from the training targets in a row's leaves (Meinshausen, 2006).

use std::ops::Range;

use super::blocks::BlockJob;
use super::mixture::MixtureQuantiles;
use crate::data::Table;
use crate::error::ensure;
use crate::model::{Model, check_quantiles};
use crate::traverse::BatchTraverser;
use crate::{Error, Result, Runner, memory};

/// The maximum number of leaf indices, rows times trees, that a thread stores at once.
const MAX_BUFFERED_LEAVES: usize = 1 << 19;
/// The number of rows whose leaf targets are looked up together, to overlap their cache misses.
const LOOKUP_GROUP_SIZE: usize = 16;
/// The leaf index of a row in a tree that is excluded for that row.
const NO_LEAF: u32 = u32::MAX;

impl Model {
    /// Returns a quantile forest's `quantiles`, as a row-major array of rows x outputs x quantiles.
    /// [`Model::predict_mean`] returns the mean of the same distribution.
    pub fn predict_quantiles(
        &self,
        table: &Table,
        quantiles: &[f64],
        runner: &Runner,
    ) -> Result<Vec<f64>> {
        self.predict_quantiles_filtered(table, quantiles, runner, |_, _| true)
    }

    /// [`Model::predict_quantiles`] from the trees for which `is_included(tree_index, row)` is
    /// true.
    pub(crate) fn predict_quantiles_filtered(
        &self,
        table: &Table,
        quantiles: &[f64],
        runner: &Runner,
        is_included: impl Fn(usize, usize) -> bool + Sync,
    ) -> Result<Vec<f64>> {
        let width = self.task().width().saturating_mul(quantiles.len());
        let mut out = memory::allocate_matrix(table.row_count(), width)?;
        self.predict_quantiles_into(table, quantiles, &mut out, runner, is_included)?;
        Ok(out)
    }

    /// Writes the results of [`Model::predict_quantiles_filtered`] to `out`.
    pub(super) fn predict_quantiles_into(
        &self,
        table: &Table,
        quantiles: &[f64],
        out: &mut [f64],
        runner: &Runner,
        is_included: impl Fn(usize, usize) -> bool + Sync,
    ) -> Result<()> {
        let targets = self.leaf_targets().ok_or_else(|| {
            let message = "quantiles require the training targets of each leaf, which this forest \
                           does not store; fit a RandomForestQuantileRegressor";
            Error::Parameter(message.into())
        })?;
        ensure!(
            !quantiles.is_empty(),
            Parameter,
            "`quantiles` is empty; expected at least 1 quantile"
        );
        check_quantiles(quantiles)?;
        let tree_count = self.trees().len();
        let width = targets.outputs.len().saturating_mul(quantiles.len());
        self.fill_blocks(
            BlockJob::new(table, width),
            out,
            runner,
            |traverser, out| {
                let mut mixture = MixtureQuantiles::new(quantiles)?;
                let (block_start, chunk_size) = (
                    traverser.rows().start,
                    MAX_BUFFERED_LEAVES.div_ceil(tree_count),
                );
                // For each row of a group, the target entries of its leaves in the included trees.
                let mut entries = Vec::new();
                for (chunk, out) in out.chunks_mut(chunk_size.saturating_mul(width)).enumerate() {
                    let (chunk_start, row_count) = (chunk * chunk_size, out.len() / width);
                    let rows = chunk_start..chunk_start + row_count;
                    let leaves = find_leaves(traverser, tree_count, rows, |tree, row| {
                        is_included(tree, block_start + row)
                    })?;
                    for (group, out) in out.chunks_mut(LOOKUP_GROUP_SIZE * width).enumerate() {
                        traverser.context().check_interrupt()?;
                        let group_size = out.len() / width;
                        for (output, targets) in targets.outputs.iter().enumerate() {
                            entries.clear();
                            memory::reserve(&mut entries, group_size * tree_count)?;
                            entries.resize(group_size * tree_count, &[][..]);
                            let mut leaf_counts = [0; LOOKUP_GROUP_SIZE];
                            for (tree, leaves) in
                                targets.trees.iter().zip(leaves.chunks_exact(row_count))
                            {
                                let leaves = &leaves[group * LOOKUP_GROUP_SIZE..][..group_size];
                                for (row, &leaf) in leaves.iter().enumerate() {
                                    if leaf != NO_LEAF {
                                        entries[row * tree_count + leaf_counts[row]] =
                                            tree.get_leaf_entries(leaf as usize);
                                        leaf_counts[row] += 1;
                                    }
                                }
                            }
                            for (row, out) in out.chunks_exact_mut(width).enumerate() {
                                let out = &mut out[output * quantiles.len()..][..quantiles.len()];
                                let row_entries = &entries[row * tree_count..][..leaf_counts[row]];
                                mixture.compute_into(row_entries, &targets.values, out)?;
                            }
                        }
                    }
                }
                Ok(())
            },
        )
    }
}

/// Returns a trees x rows matrix of leaf indices, for `rows` of the block in `traverser`.
fn find_leaves(
    traverser: &mut BatchTraverser,
    tree_count: usize,
    rows: Range<usize>,
    is_included: impl Fn(usize, usize) -> bool,
) -> Result<Vec<u32>> {
    let mut leaf_indices = memory::allocate_filled(tree_count * rows.len(), NO_LEAF)?;
    traverser.traverse_selected(
        0..tree_count,
        |tree, selected_rows| {
            let included_rows = rows.clone().filter(|&row| is_included(tree, row));
            selected_rows.extend(included_rows.map(|row| row as u32));
        },
        |leaves| {
            let tree_leaves = &mut leaf_indices[leaves.tree_index() * rows.len()..];
            (leaves.iter_handles()).for_each(|(row, leaf)| tree_leaves[row - rows.start] = leaf);
        },
    );
    Ok(leaf_indices)
}
