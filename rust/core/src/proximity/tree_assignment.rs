//! The leaf and the bag weight of every row in one tree.

use super::index::{IN_BAG_FLAG, get_leaf_index, is_in_bag};
use super::index_lists::IndexLists;
use super::options::ProximityKind;
use crate::data::Dataset;
use crate::error::ensure;
use crate::model::{Model, Node, Tree};
use crate::oob::BagGenerator;
use crate::sampling::{Bag, RowSampler, Sampling};
use crate::threads::JobContext;
use crate::{Result, memory};

const DATA_MISMATCH_MESSAGE: &str = "out-of-bag proximities need the X, sample_weight and groups \
    that the forest was trained on, in the same order, and these differ. For other rows, use \
    kind=\"all\"";

/// The number of `u32` leaf indices in a cache line.
const TREES_PER_CACHE_LINE: usize = 16;

/// One tree's data for each row.
pub struct TreeAssignment {
    pub leaf_codes: Vec<u32>,
    /// An exclusive upper bound on the leaf indices.
    pub leaf_limit: usize,
    /// For [`ProximityKind::Gap`], each row's fraction of its leaf's weight.
    pub weights: Vec<f64>,
}

/// Converts `leaves`, a matrix of rows x trees, to one [`TreeAssignment`] per tree.
pub fn transpose_leaves(
    model: &Model,
    leaves: &[u32],
    job: &JobContext,
) -> Result<Vec<TreeAssignment>> {
    let tree_count = model.trees().len();
    let mut assignments = job.map(tree_count, |tree| {
        Ok(TreeAssignment {
            leaf_codes: memory::allocate_zeroed(leaves.len() / tree_count)?,
            leaf_limit: model.trees()[tree].node_count(),
            weights: Vec::new(),
        })
    })?;
    job.for_each(
        assignments.chunks_mut(TREES_PER_CACHE_LINE).enumerate(),
        || Ok(()),
        |(), (batch, assignments)| {
            for (row, row_leaves) in leaves.chunks_exact(tree_count).enumerate() {
                let batch_leaves = &row_leaves[batch * TREES_PER_CACHE_LINE..];
                for (assignment, &leaf) in assignments.iter_mut().zip(batch_leaves) {
                    assignment.leaf_codes[row] = leaf;
                }
            }
            Ok(())
        },
    )?;
    Ok(assignments)
}

/// Whether `model` records a random bag for every tree, as all kinds except
/// [`ProximityKind::All`] require.
pub fn has_bags(model: &Model) -> bool {
    let runs = model.runs();
    !runs.is_empty() && runs.iter().all(|run| run.sampling != Sampling::All)
}

/// Fails unless `model` has random bags that were drawn from as many rows as `data` has.
pub fn create_bag_generator<'a>(model: &Model, data: &Dataset<'a>) -> Result<BagGenerator<'a>> {
    ensure!(
        has_bags(model),
        Parameter,
        "out-of-bag proximities need a forest that bosky trained with bootstrap=True"
    );
    let mut runs = model.runs().iter();
    let has_same_row_count = runs.all(|run| run.row_count == data.row_count());
    ensure!(has_same_row_count, Data, "{DATA_MISMATCH_MESSAGE}");
    BagGenerator::new(model, data.into())
}

impl TreeAssignment {
    /// Flags the in-bag rows, and computes `weights` for [`ProximityKind::Gap`].
    pub fn apply_bag(
        &mut self,
        tree: &Tree,
        bag: &Bag,
        sampler: &RowSampler,
        kind: ProximityKind,
    ) -> Result<()> {
        self.validate_bag(tree, bag)?;
        if kind == ProximityKind::Gap {
            let mut leaf_weights = memory::allocate_zeroed::<f64>(self.leaf_limit)?;
            self.weights = memory::allocate_zeroed(self.leaf_codes.len())?;
            let rows = bag.rows.iter().map(|&row| row as usize);
            for (row, weight) in rows.clone().zip(bag.iter_weights()) {
                self.weights[row] = weight;
                leaf_weights[self.leaf_codes[row] as usize] += weight;
            }
            for row in rows {
                self.weights[row] /= leaf_weights[self.leaf_codes[row] as usize];
            }
        }
        sampler.for_each_in_bag_row(bag, |row| self.leaf_codes[row] |= IN_BAG_FLAG)
    }

    /// Checks that each leaf receives as many rows of `bag` as it did in training. The model's
    /// fingerprint cannot be used instead, because it includes the targets, which are not
    /// available.
    fn validate_bag(&self, tree: &Tree, bag: &Bag) -> Result<()> {
        let mut node_counts = memory::allocate_zeroed::<u32>(self.leaf_limit)?;
        for &row in &bag.rows {
            node_counts[self.leaf_codes[row as usize] as usize] += 1;
        }
        let actual = (tree.nodes().zip(node_counts))
            .filter_map(|(node, count)| matches!(node, Node::Leaf(_)).then_some(count));
        let expected = (0..tree.leaf_count()).map(|leaf| tree.get_leaf_stats(leaf).row_count);
        ensure!(actual.eq(expected), Data, "{DATA_MISMATCH_MESSAGE}");
        Ok(())
    }

    /// Renumbers the leaves, so that each (leaf, class) pair with rows has its own leaf index.
    pub fn split_leaves_by_class(&mut self, class_rows: &IndexLists) -> Result<()> {
        // For each original leaf, its most recent new index plus 1, or 0 if it has none.
        let mut new_numbers = memory::allocate_zeroed::<u32>(self.leaf_limit)?;
        let mut leaf_count = 0;
        for rows in class_rows.iter() {
            let count_before_class = leaf_count;
            for &row in rows {
                let code = &mut self.leaf_codes[row as usize];
                let new_number = &mut new_numbers[get_leaf_index(*code) as usize];
                if *new_number <= count_before_class {
                    leaf_count += 1;
                    *new_number = leaf_count;
                }
                *code = (*code & IN_BAG_FLAG) | (*new_number - 1);
            }
        }
        self.leaf_limit = leaf_count as usize;
        Ok(())
    }

    /// Whether `row` gains proximity from a query row in the same leaf.
    #[inline]
    pub fn is_member(&self, row: usize, kind: ProximityKind) -> bool {
        match kind {
            ProximityKind::Gap => self.weights[row] > 0.0,
            ProximityKind::All | ProximityKind::OutOfBag => !is_in_bag(self.leaf_codes[row]),
        }
    }
}
