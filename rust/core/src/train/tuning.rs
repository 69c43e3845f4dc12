//! Constants that select among equivalent algorithms. They affect speed and memory, not the splits.

/// The crossover points between algorithms. The defaults are measured; tests set other values to
/// run every algorithm on small inputs.
#[derive(Clone, Copy, Debug)]
pub struct TuningConstants {
    /// Whether columns with a single threshold are scored eight at a time.
    pub batches_single_thresholds: bool,
    /// The all-pairs search is used up to this many samples, or this many thresholds. Neither may
    /// exceed [`Self::MAX_ALL_PAIRS_LANES`].
    pub max_all_pairs_samples: usize,
    pub max_all_pairs_thresholds: usize,
    /// A histogram has `bins_per_sqrt_sample * sqrt(sample_count)` bins. The gain from noise grows
    /// with that square root, and a bin's bound must stay below it.
    pub bins_per_sqrt_sample: f32,
    /// A histogram has one bin per key if `bins * components / sample_count` is then at most this.
    pub max_exact_sums_per_sample: usize,
    /// The same limit, where one bin per key at most doubles the number of bins.
    pub max_nearly_exact_sums_per_sample: usize,
    /// The same limit for a histogram with several keys per bin. Beyond it, the column is sorted.
    pub max_binned_sums_per_sample: usize,
    /// The maximum of `samples * columns` in a presorted index. It limits each thread's memory.
    pub max_presorted_entries: usize,
    /// Presorting is used only if the subtree may be at least this deep.
    pub min_presorted_depth: usize,
    /// A sparse table is ranked like a dense one if it stores at least one value in this many.
    pub max_ranked_sparsity: usize,
    /// The same limit for a table so large that its ranks need much memory.
    pub max_ranked_sparsity_if_large: usize,
}

impl TuningConstants {
    /// The maximum number of thresholds of one column that the all-pairs search has capacity for.
    pub const MAX_ALL_PAIRS_LANES: usize = 128;
}

impl Default for TuningConstants {
    fn default() -> Self {
        Self {
            batches_single_thresholds: true,
            max_all_pairs_samples: 64,
            max_all_pairs_thresholds: 32,
            bins_per_sqrt_sample: 3.5,
            max_exact_sums_per_sample: 2,
            max_nearly_exact_sums_per_sample: 16,
            max_binned_sums_per_sample: 6,
            max_presorted_entries: 1 << 20,
            min_presorted_depth: 8,
            max_ranked_sparsity: 48,
            max_ranked_sparsity_if_large: 12,
        }
    }
}
