//! Exact sums of squared proximities, in time that is linear in the rows for any leaf size.
//!
//! Row i's proximity to row j is the mean over i's trees t of w(j, t) if they share a leaf in t,
//! where w is 1, or for RF-GAP j's fraction of the leaf's weight. The sum of its squares over j is
//! therefore a sum over pairs of trees:
//!
//! ```text
//! for each tree t, leaf of t, and tree s >= t:
//!     for each member j of the leaf:  products[leaf of j in s] += w(j, t) * w(j, s)
//!     for each row i in the leaf:     sums[i] += products[leaf of i in s], twice if s > t
//! ```

use std::ops::Range;

use super::index::{Proximity, get_leaf_index, is_in_bag};
use super::index_lists::IndexLists;
use super::options::ProximityKind;
use crate::threads::JobContext;
use crate::{Result, memory};

/// The trees are summed in this many parts, so that the result does not depend on the thread count.
const PART_COUNT: usize = 16;
/// The number of trees `s` that one pass over a leaf handles, which bounds the size of `products`.
const TREES_PER_PASS: usize = 32;

impl Proximity {
    /// Whether summing over pairs of trees is cheaper than over pairs of entries. It is not
    /// possible for [`ProximityKind::OutOfBag`], whose denominator depends on both rows.
    pub(super) fn prefers_tree_pairs(&self) -> bool {
        let leaves = self.members.iter().flat_map(|tree| tree.entries.iter());
        let entry_pair_count: f64 = leaves.map(|leaf| (leaf.len() as f64).powi(2)).sum();
        self.kind != ProximityKind::OutOfBag
            && entry_pair_count > self.leaf_codes.len() as f64 * self.tree_count() as f64
    }

    /// Each entry's sum of squared proximities. It is NaN if the entry is in every bag.
    pub(super) fn sum_squares_by_tree_pairs(&self, job: &JobContext) -> Result<Vec<f64>> {
        let tree_count = self.tree_count();
        let leaf_counts = self.members.iter().map(|tree| tree.entries.len());
        let max_leaf_count = leaf_counts.max().unwrap_or(0);
        let parts = job.map(PART_COUNT.min(tree_count), |part| {
            let mut sums = memory::allocate_zeroed(self.entry_count())?;
            let mut products = memory::allocate_matrix(max_leaf_count, TREES_PER_PASS)?;
            for tree in (part..tree_count).step_by(PART_COUNT) {
                let queries = self.list_queries(tree)?;
                for start in (tree..tree_count).step_by(TREES_PER_PASS) {
                    job.check_interrupt()?;
                    let second_trees = start..tree_count.min(start + TREES_PER_PASS);
                    self.add_tree_pairs(tree, second_trees, &queries, &mut products, &mut sums);
                }
            }
            Ok(sums)
        })?;
        memory::collect((0..self.entry_count()).map(|entry| {
            let codes = self.get_leaf_codes(entry as u32).iter();
            let denominator = codes.filter(|&&code| !is_in_bag(code)).count() as f64;
            parts.iter().map(|sums| sums[entry]).sum::<f64>() / (denominator * denominator)
        }))
    }

    /// For each leaf of `tree`, the entries in it whose proximities count that tree.
    fn list_queries(&self, tree: usize) -> Result<IndexLists> {
        let codes = self.leaf_codes[tree..].iter().step_by(self.tree_count());
        let codes = memory::collect(codes.copied())?;
        let get_code = |entry: u32| codes[entry as usize];
        let entries = (0..self.entry_count() as u32).filter(|&entry| !is_in_bag(get_code(entry)));
        IndexLists::group_by_key(entries, self.members[tree].entries.len(), get_code)
    }

    /// Adds the terms of `tree` paired with each of `second_trees` to `sums`. `products` is leaves
    /// x [`TREES_PER_PASS`], and all zero before and after.
    fn add_tree_pairs(
        &self,
        tree: usize,
        second_trees: Range<usize>,
        queries: &IndexLists,
        products: &mut [f64],
        sums: &mut [f64],
    ) {
        let members = &self.members[tree];
        let iter_codes = |entry| {
            let codes = &self.get_leaf_codes(entry)[second_trees.clone()];
            codes.iter().enumerate()
        };
        let get_slot =
            |offset: usize, code: u32| get_leaf_index(code) as usize * TREES_PER_PASS + offset;
        let leaf_queries = (0..).zip(queries.iter());
        for (leaf, queries) in leaf_queries.filter(|(_, queries)| !queries.is_empty()) {
            let entries = members.entries.get_list(leaf);
            for &entry in entries {
                if self.kind == ProximityKind::Gap {
                    let weights = self.get_weights(entry);
                    let pairs = iter_codes(entry).zip(&weights[second_trees.clone()]);
                    for ((offset, &code), second_weight) in pairs {
                        products[get_slot(offset, code)] += weights[tree] * second_weight;
                    }
                } else {
                    let row_count = self.count_entry_rows(entry) as f64;
                    iter_codes(entry)
                        .for_each(|(offset, &code)| products[get_slot(offset, code)] += row_count);
                }
            }
            for &entry in queries {
                let terms = iter_codes(entry).map(|(offset, &code)| {
                    let is_same_tree = second_trees.start + offset == tree;
                    let multiplicity = if is_same_tree { 1 } else { 2 };
                    products[get_slot(offset, code)]
                        * f64::from(multiplicity * u32::from(!is_in_bag(code)))
                });
                sums[entry as usize] += terms.sum::<f64>();
            }
            for &entry in entries {
                iter_codes(entry)
                    .for_each(|(offset, &code)| products[get_slot(offset, code)] = 0.0);
            }
        }
    }
}
