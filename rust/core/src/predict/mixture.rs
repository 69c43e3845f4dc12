//! Quantiles of the equally weighted mixture of the target distributions in one row's leaves.
//!
//! With `F(rank)` the sum of the leaves' cumulative weights, and `W` their total weight:
//!
//! ```text
//! low  = the smallest rank with F(rank) >= quantile * W - tolerance
//! high = the smallest rank with F(rank) >  quantile * W + tolerance
//! out  = (values[low] + values[high]) / 2
//! ```

use crate::model::leaf_targets::{LEAF_WEIGHT, TargetEntry};
use crate::{Result, memory};

/// The number of rank ranges in the histogram.
const BUCKET_COUNT: usize = 256;
/// With more entries per leaf than this, bisection is faster than reading every entry.
const BISECTION_ENTRY_THRESHOLD: usize = 512;

/// One thread's buffers for computing a fixed list of quantiles.
pub struct MixtureQuantiles<'a> {
    quantiles: &'a [f64],
    /// The `[rank, weight]` of every entry, later only of those in buckets that contain a quantile.
    candidates: Vec<[u32; 2]>,
    /// The cumulative weights just below and above each quantile, later replaced by their ranks.
    queries: Vec<u64>,
}

impl<'a> MixtureQuantiles<'a> {
    pub fn new(quantiles: &'a [f64]) -> Result<Self> {
        Ok(Self {
            quantiles,
            candidates: Vec::new(),
            queries: memory::allocate_matrix(quantiles.len(), 2)?,
        })
    }

    /// Writes each quantile of `leaves` to `out`, or NaN if `leaves` is empty. The ranks in
    /// `leaves` index `values`.
    pub fn compute_into(
        &mut self,
        leaves: &[&[TargetEntry]],
        values: &[f64],
        out: &mut [f64],
    ) -> Result<()> {
        if leaves.is_empty() {
            out.fill(f64::NAN);
            return Ok(());
        }
        // Each leaf's cumulative weights have a rounding error below 1.
        let tolerance = leaves.len() as u64;
        let total_weight = leaves.len() as u64 * u64::from(LEAF_WEIGHT);
        for (queries, quantile) in self.queries.chunks_exact_mut(2).zip(self.quantiles) {
            let weight = (quantile * total_weight as f64) as u64;
            queries[0] = weight.saturating_sub(tolerance).max(1);
            queries[1] = (weight + tolerance + 1).min(total_weight);
        }
        let entry_count: usize = leaves.iter().map(|entries| entries.len()).sum();
        if entry_count / leaves.len() > BISECTION_ENTRY_THRESHOLD * self.quantiles.len().isqrt() {
            self.find_ranks_by_bisection(leaves, values.len());
        } else {
            self.find_ranks_by_histogram(leaves, values.len(), entry_count)?;
        }
        for (out, ranks) in out.iter_mut().zip(self.queries.chunks_exact(2)) {
            *out = values[ranks[0] as usize].midpoint(values[ranks[1] as usize]);
        }
        Ok(())
    }

    /// Replaces each query with the smallest rank whose cumulative weight reaches it.
    fn find_ranks_by_bisection(&mut self, leaves: &[&[TargetEntry]], rank_count: usize) {
        let sum_weights_up_to = |rank: u32| -> u64 {
            let get_leaf_weight = |entries: &&[TargetEntry]| {
                let prefix = &entries[..entries.partition_point(|entry| entry.rank <= rank)];
                prefix
                    .last()
                    .map_or(0, |entry| u64::from(entry.cumulative_weight))
            };
            leaves.iter().map(get_leaf_weight).sum()
        };
        for pair in self.queries.chunks_exact_mut(2) {
            let mut low = 0;
            for query in pair {
                // The second query of a pair almost always has the same rank as the first.
                let mut high = if sum_weights_up_to(low) >= *query {
                    low
                } else {
                    rank_count as u32 - 1
                };
                while low < high {
                    let middle = low.midpoint(high);
                    match sum_weights_up_to(middle) >= *query {
                        true => high = middle,
                        false => low = middle + 1,
                    }
                }
                *query = low.into();
            }
        }
    }

    /// Has the same result as [`MixtureQuantiles::find_ranks_by_bisection`]. It builds a histogram
    /// of the ranks, and sorts only the entries in the buckets that contain a query.
    fn find_ranks_by_histogram(
        &mut self,
        leaves: &[&[TargetEntry]],
        rank_count: usize,
        entry_count: usize,
    ) -> Result<()> {
        let shift = (rank_count.next_power_of_two() / BUCKET_COUNT)
            .max(1)
            .ilog2();
        let get_bucket = |rank: u32| (rank >> shift) as usize % BUCKET_COUNT;
        let candidates = memory::get_scratch(&mut self.candidates, entry_count)?;
        let mut cumulative = [0u64; BUCKET_COUNT];
        // Reading both ends of every leaf in advance overlaps their cache misses.
        let read_ends =
            |entries: &&[TargetEntry]| entries[0].rank ^ entries[entries.len() - 1].rank;
        std::hint::black_box(leaves.iter().map(read_ends).fold(0, u32::wrapping_add));
        let mut candidate_count = 0;
        for entries in leaves {
            let mut previous_weight = 0;
            for entry in *entries {
                let weight = entry.cumulative_weight - previous_weight;
                candidates[candidate_count] = [entry.rank, weight];
                candidate_count += 1;
                cumulative[get_bucket(entry.rank)] += u64::from(weight);
                previous_weight = entry.cumulative_weight;
            }
        }
        (1..BUCKET_COUNT).for_each(|bucket| cumulative[bucket] += cumulative[bucket - 1]);

        let find_bucket = |query: u64| cumulative.partition_point(|&weight| weight < query);
        let mut has_query = [false; BUCKET_COUNT];
        (self.queries.iter()).for_each(|&query| has_query[find_bucket(query)] = true);
        let mut kept_count = 0;
        for index in 0..entry_count {
            let candidate = candidates[index];
            candidates[kept_count] = candidate;
            kept_count += usize::from(has_query[get_bucket(candidate[0])]);
        }
        let candidates = &mut candidates[..kept_count];
        candidates.sort_unstable_by_key(|&[rank, _]| rank);

        for query in &mut self.queries {
            let bucket = find_bucket(*query);
            let mut weight = bucket
                .checked_sub(1)
                .map_or(0, |previous| cumulative[previous]);
            let mut index = candidates.partition_point(|&[rank, _]| get_bucket(rank) < bucket);
            while weight < *query {
                weight += u64::from(candidates[index][1]);
                index += 1;
            }
            *query = candidates[index - 1][0].into();
        }
        Ok(())
    }
}
