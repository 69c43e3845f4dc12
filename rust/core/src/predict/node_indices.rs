//! The indices of the leaves and inner nodes that rows reach.

use super::blocks::BlockJob;
use crate::data::{Features, Table};
use crate::model::{Model, Node};
use crate::{Result, Runner, limits, memory};

impl Model {
    /// Returns the node index of each row's leaf in each tree, as a row-major matrix of
    /// `row_count x tree_count`.
    pub fn apply(&self, table: &Table, runner: &Runner) -> Result<Vec<u32>> {
        let tree_count = self.trees().len();
        let mut out = memory::allocate_matrix(table.row_count(), tree_count)?;
        let job = BlockJob::new(table, tree_count).with_cheap_processing();
        self.fill_blocks(job, &mut out, runner, |traverser, out| {
            traverser.traverse(0..tree_count, |leaves| {
                for (row, node) in leaves.iter_nodes() {
                    out[row * tree_count + leaves.tree_index()] = node as u32;
                }
            });
            Ok(())
        })?;
        Ok(out)
    }

    /// Like [`Model::apply`], but indexes only the leaves, consecutively across all trees. The
    /// results are the column indices of a one-hot encoding.
    pub fn compute_leaf_indices(&self, table: &Table, runner: &Runner) -> Result<Vec<u32>> {
        let leaf_count = self.trees().iter().map(|tree| tree.leaf_count()).sum();
        limits::check_count("leaves", leaf_count, limits::MAX_NODES)?;
        let mut next_index = 0;
        let mut indices_by_tree = memory::with_capacity(self.trees().len())?;
        for tree in self.trees() {
            indices_by_tree.push(memory::collect(tree.nodes().map(|node| {
                let index = next_index;
                next_index += u32::from(matches!(node, Node::Leaf(_)));
                index
            }))?);
        }
        let mut leaves = self.apply(table, runner)?;
        for row in leaves.chunks_mut(indices_by_tree.len()) {
            for (leaf, indices) in row.iter_mut().zip(&indices_by_tree) {
                *leaf = indices[*leaf as usize];
            }
        }
        Ok(leaves)
    }

    /// Returns the nodes on each row's paths, as the row offsets and column indices of a CSR
    /// matrix. Nodes are indexed consecutively across all trees.
    pub fn decision_path(&self, table: &Table, runner: &Runner) -> Result<(Vec<u64>, Vec<u64>)> {
        let features = Features::new(table, self.schema())?;
        let mut paths = memory::allocate_filled(table.row_count(), Vec::new())?;
        self.fill_blocks(
            BlockJob::new(table, 1),
            &mut paths,
            runner,
            |traverser, paths| {
                for (row, path) in traverser.rows().zip(paths) {
                    let mut node_offset = 0;
                    for tree in self.trees() {
                        memory::reserve(path, tree.depth() + 1)?;
                        let nodes = tree.trace_path(|column| features.get_value(row, column));
                        path.extend(nodes.map(|node| node_offset + node as u64));
                        node_offset += tree.node_count() as u64;
                    }
                }
                Ok(())
            },
        )?;
        let mut row_offsets = memory::with_capacity(paths.len() + 1)?;
        let mut nodes = memory::with_capacity(paths.iter().map(Vec::len).sum())?;
        row_offsets.push(0);
        for path in paths {
            nodes.extend(path);
            row_offsets.push(nodes.len() as u64);
        }
        Ok((row_offsets, nodes))
    }
}
