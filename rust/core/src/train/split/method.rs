//! Selects the search method for one column.

use super::column::DrawnColumn;
use crate::train::criterion::NodeTargets;
use crate::train::tuning::TuningConstants;

#[derive(Clone, Copy, Debug)]
pub enum SearchMethod {
    SingleThreshold,
    AllPairs,
    Histogram { max_bins: usize },
    Sorted,
}

/// Returns the fastest method for the size of `node` and the key range of `drawn`.
#[inline(always)]
pub fn select_method(
    node: &NodeTargets,
    drawn: &DrawnColumn,
    tuning: &TuningConstants,
) -> SearchMethod {
    let (sample_count, threshold_count) = (node.sample_count, drawn.key_range.count_thresholds());
    if !node.has_contiguous_sums() {
        return SearchMethod::Sorted;
    }
    if threshold_count == 1 && drawn.monotonicity == 0 && tuning.batches_single_thresholds {
        return SearchMethod::SingleThreshold;
    }
    if sample_count <= tuning.max_all_pairs_samples
        || threshold_count <= tuning.max_all_pairs_thresholds
    {
        return SearchMethod::AllPairs;
    }
    let max_bins = ((sample_count as f32).sqrt() * tuning.bins_per_sqrt_sample) as usize;
    let is_within_limit = |bin_count: usize, max_sums_per_sample: usize| {
        bin_count * node.component_count() <= max_sums_per_sample * sample_count
    };
    if is_within_limit(threshold_count, tuning.max_exact_sums_per_sample)
        || (threshold_count <= 2 * max_bins
            && is_within_limit(threshold_count, tuning.max_nearly_exact_sums_per_sample))
    {
        return SearchMethod::Histogram {
            max_bins: threshold_count,
        };
    }
    if node.properties().bin_bound.is_some()
        && is_within_limit(max_bins, tuning.max_binned_sums_per_sample)
    {
        return SearchMethod::Histogram { max_bins };
    }
    SearchMethod::Sorted
}
