//! The proximities of one *query* row to the entries of an index.
//!
//! ```text
//! for each tree for which the query's leaf code is not in bag:
//!     for each member of the query's leaf: sums[member] += weight of the member
//! proximity(entry) = sums[entry] / number of trees that count for the pair
//! ```
//!
//! For queries in very large leaves there are pruned and approximate variants.

use std::cmp::Reverse;

use super::accumulator::{Accumulator, LeafRange};
use super::index::{
    IN_BAG_FLAG, Proximity, get_leaf_index, get_matrix_row, is_in_bag, iter_preceding_trees,
    pack_oob_mask,
};
use super::options::ProximityKind;
use crate::rng::derive_seed;
use crate::{Result, memory};

/// A query whose leaves have at most this many members on average is always scored exhaustively.
const MAX_EXHAUSTIVE_LEAF_SIZE: usize = 48;
/// A query is also scored exhaustively if its mean leaf size times the entry count is at most this.
/// That takes under a second for a whole table, so small tables always get exact results.
const MAX_EXHAUSTIVE_VISITS_PER_TREE: usize = 1 << 21;
/// The approximate neighbor search reads this many of the query's leaves. It takes the smallest,
/// which are the most selective.
const SEARCHED_LEAF_COUNT: usize = 32;
/// The total number of members that the approximate search takes from those leaves.
const CANDIDATE_COUNT: usize = 768;
/// The sample size of [`RowScorer::estimate_sum_of_squares`], summed over all trees.
const SAMPLE_COUNT: usize = 512;
/// Lowers a pruning threshold by more than the rounding error of a sum over the trees.
const PRUNING_TOLERANCE: f64 = 1e-8;
/// A sentinel that differs from every leaf code.
const NO_MATCH: u32 = u32::MAX;

/// One thread's buffers for comparing a query row with the index.
pub struct RowScorer<'a> {
    index: &'a Proximity,
    leaf_codes: &'a [u32],
    /// The position of the query in the sort order of the entries.
    sort_position: u32,
    /// For each tree, the leaf code of the members of the query's leaf, or [`NO_MATCH`].
    matching_codes: Vec<u32>,
    oob_mask: Vec<u64>,
    /// The query's leaves in the trees that count for it.
    leaves: Vec<LeafRange>,
    /// Scratch space for a subset of `leaves`.
    selected_leaves: Vec<LeafRange>,
    sums: Accumulator,
}

impl<'a> RowScorer<'a> {
    pub fn new(index: &'a Proximity) -> Result<Self> {
        Ok(Self {
            index,
            leaf_codes: &[],
            sort_position: 0,
            matching_codes: memory::allocate_zeroed(index.tree_count())?,
            oob_mask: Vec::new(),
            leaves: memory::with_capacity(index.tree_count())?,
            selected_leaves: memory::with_capacity(index.tree_count())?,
            sums: Accumulator::new(index.entry_count())?,
        })
    }

    /// Sets the query to a row with `leaf_codes`, which sort at or just before entry
    /// `sort_position`.
    #[inline(always)]
    pub fn set_query(&mut self, leaf_codes: &'a [u32], sort_position: u32) {
        (self.leaf_codes, self.sort_position) = (leaf_codes, sort_position);
        let member_flag = if self.index.kind == ProximityKind::Gap {
            IN_BAG_FLAG
        } else {
            0
        };
        self.leaves.clear();
        for (tree, (&code, members)) in leaf_codes.iter().zip(&self.index.members).enumerate() {
            self.matching_codes[tree] = NO_MATCH;
            if !is_in_bag(code) {
                self.matching_codes[tree] = code | member_flag;
                self.leaves.push((tree, members.entries.get_range(code)));
            }
        }
        if self.index.kind == ProximityKind::OutOfBag {
            self.oob_mask.clear();
            self.oob_mask.extend(pack_oob_mask(leaf_codes));
        }
    }

    /// Whether the query is in every tree's bag, which leaves its proximities undefined.
    pub fn is_always_in_bag(&self) -> bool {
        self.leaves.is_empty()
    }

    /// Whether the query's leaves have so many members that visiting all of them is slow.
    #[inline(always)]
    pub fn has_large_leaves(&self) -> bool {
        let visit_count: usize = self.leaves.iter().map(|(_, range)| range.len()).sum();
        let max_leaf_size =
            MAX_EXHAUSTIVE_LEAF_SIZE.max(MAX_EXHAUSTIVE_VISITS_PER_TREE / self.index.entry_count());
        visit_count > (max_leaf_size * self.index.tree_count()).max(4 * CANDIDATE_COUNT)
    }

    /// Calls `visit(entry, proximity)` for every entry with a nonzero proximity.
    #[inline(always)]
    pub fn for_each_nonzero(&mut self, mut visit: impl FnMut(u32, f64)) {
        self.sums.add_leaves(self.index, &self.leaves);
        self.drain_sums(|scorer, entry, sum| visit(entry, sum / scorer.count_pair_trees(entry)));
    }

    /// [`RowScorer::for_each_nonzero`], but it may omit entries with a proximity below `threshold`.
    ///
    /// This is the MaxScore method of text retrieval (Turtle and Flood, 1995). Leaves are visited
    /// from the smallest. Once the remaining ones cannot add up to `threshold`, only entries that
    /// were already visited can reach it, and scoring those directly may be cheaper than
    /// continuing. It needs the same denominator for all entries, which [`ProximityKind::OutOfBag`]
    /// does not have.
    #[inline(always)]
    pub fn for_each_above(&mut self, threshold: f64, mut visit: impl FnMut(u32, f64)) {
        let min_sum = threshold * self.leaves.len() as f64 * (1.0 - PRUNING_TOLERANCE);
        self.selected_leaves.clone_from(&self.leaves);
        (self.selected_leaves).sort_unstable_by_key(|(tree, range)| (Reverse(range.len()), *tree));
        // An upper bound on what the unvisited leaves can add to an entry's sum.
        let mut remaining_sum = 0.0;
        for budget in [min_sum, min_sum / 2.0, 0.0] {
            let (mut skipped_count, mut skipped_entries) = (0, 0);
            remaining_sum = 0.0;
            for (tree, range) in &self.selected_leaves {
                let sum = remaining_sum + self.index.members[*tree].get_max_weight(range);
                if sum >= budget {
                    break;
                }
                remaining_sum = sum;
                skipped_count += 1;
                skipped_entries += range.len();
            }
            self.sums
                .add_leaves(self.index, &self.selected_leaves[skipped_count..]);
            self.selected_leaves.truncate(skipped_count);
            let candidate_count = self.sums.count_at_least(min_sum - remaining_sum);
            if candidate_count * self.estimate_scoring_cost() <= skipped_entries {
                break;
            }
        }
        self.drain_sums(|scorer, entry, sum| {
            if sum >= min_sum - remaining_sum {
                visit(entry, scorer.compute_proximity(entry));
            }
        });
    }

    /// [`RowScorer::for_each_nonzero`] for only the members that sort next to the query within its
    /// smallest leaves, at least `min_count` from each leaf that has that many. The proximities are
    /// exact.
    #[inline(always)]
    pub fn for_each_candidate(&mut self, min_count: usize, mut visit: impl FnMut(u32, f64)) {
        self.selected_leaves.clone_from(&self.leaves);
        // Leaves with fewer than `min_count` members may hold too few neighbors, so they do not
        // count toward `SEARCHED_LEAF_COUNT`.
        let small_leaves = (self.leaves.iter()).filter(|(_, range)| range.len() < min_count);
        let selected_count = small_leaves.count() + SEARCHED_LEAF_COUNT;
        if selected_count < self.leaves.len() {
            (self.selected_leaves)
                .select_nth_unstable_by_key(selected_count, |(tree, range)| (range.len(), *tree));
            self.selected_leaves.truncate(selected_count);
        }
        let window =
            (2 * min_count).max(CANDIDATE_COUNT / self.leaves.len().min(SEARCHED_LEAF_COUNT));
        for position in 0..self.selected_leaves.len() {
            let (tree, range) = self.selected_leaves[position].clone();
            if range.len() > window {
                let entries = &self.index.members[tree].entries.items()[range.clone()];
                let center = entries.partition_point(|&entry| self.is_sorted_after(entry, tree));
                let start =
                    range.start + center.saturating_sub(window / 2).min(range.len() - window);
                self.selected_leaves[position].1 = start..start + window;
            }
        }
        self.sums.add_leaves(self.index, &self.selected_leaves);
        self.drain_sums(|scorer, entry, _| visit(entry, scorer.compute_proximity(entry)));
    }

    /// Estimates the sum of the query's squared proximities from a systematic sample of each leaf.
    /// A proximity `p` is a sum of per-tree terms `p_t`, so `p²` is the sum over trees of
    /// `p_t * p`.
    #[inline(always)]
    pub fn estimate_sum_of_squares(&self) -> f64 {
        // All queries in a leaf use the same sample, which therefore stays in the cache.
        let max_sample_count = SAMPLE_COUNT.div_ceil(self.index.tree_count());
        let mut total = 0.0;
        for (tree, range) in self.leaves.iter().filter(|(_, range)| !range.is_empty()) {
            let members = &self.index.members[*tree];
            let (mut sum, row_count) = (0.0, members.count_rows(range));
            let sample_count = max_sample_count.min(row_count);
            let offset = derive_seed(0, *tree as u64) as usize % row_count;
            for sample in 0..sample_count {
                let member =
                    members.find_member(range, (offset + sample * row_count) / sample_count);
                let entry = members.entries.items()[member];
                let weight = members.weights.get(member).unwrap_or(&1.0);
                sum += weight / self.count_pair_trees(entry) * self.compute_proximity(entry);
            }
            total += sum * row_count as f64 / sample_count as f64;
        }
        total
    }

    /// [`Accumulator::drain_sums`], with access to the rest of the scorer.
    #[inline(always)]
    fn drain_sums(&mut self, mut visit: impl FnMut(&Self, u32, f64)) {
        let mut sums = std::mem::take(&mut self.sums);
        sums.drain_sums(|entry, sum| visit(self, entry, sum));
        self.sums = sums;
    }

    /// Whether the query sorts after `entry` among the members of their common leaf in `tree`.
    #[inline(always)]
    fn is_sorted_after(&self, entry: u32, tree: usize) -> bool {
        let entry_codes = self.index.get_leaf_codes(entry);
        let get_leaves = |tree: usize| {
            let (query_code, entry_code) = (self.leaf_codes[tree], entry_codes[tree]);
            (get_leaf_index(query_code), get_leaf_index(entry_code))
        };
        let first_difference = iter_preceding_trees(tree)
            .map(get_leaves)
            .find(|(query_leaf, entry_leaf)| query_leaf != entry_leaf);
        first_difference.map_or(self.sort_position > entry, |(query_leaf, entry_leaf)| {
            query_leaf > entry_leaf
        })
    }

    /// The cost of [`RowScorer::compute_proximity`], relative to visiting one member of a leaf.
    #[inline(always)]
    fn estimate_scoring_cost(&self) -> usize {
        match self.index.kind {
            ProximityKind::Gap => self.index.tree_count(),
            // Leaf codes are compared one SIMD vector at a time.
            ProximityKind::All | ProximityKind::OutOfBag => self.index.tree_count().div_ceil(8),
        }
    }

    #[inline(always)]
    fn compute_proximity(&self, entry: u32) -> f64 {
        let codes = self.index.get_leaf_codes(entry);
        let sum = if self.index.kind == ProximityKind::Gap {
            let weights = self.index.get_weights(entry);
            let get_term =
                |tree| weights[tree] * f64::from(codes[tree] == self.matching_codes[tree]);
            self.leaves.iter().map(|&(tree, _)| get_term(tree)).sum()
        } else {
            let pairs = codes.iter().zip(&self.matching_codes);
            f64::from(pairs.map(|(a, b)| u32::from(a == b)).sum::<u32>())
        };
        sum / self.count_pair_trees(entry)
    }

    /// The denominator of the proximity to `entry`: the number of trees that count for the pair.
    #[inline(always)]
    fn count_pair_trees(&self, entry: u32) -> f64 {
        if self.index.kind != ProximityKind::OutOfBag {
            return self.leaves.len() as f64;
        }
        let entry_mask = get_matrix_row(&self.index.oob_masks, self.oob_mask.len(), entry as usize);
        let intersection = entry_mask.iter().zip(&self.oob_mask).map(|(a, b)| a & b);
        f64::from(intersection.map(u64::count_ones).sum::<u32>())
    }
}
