//! Breiman's outlier measure: how far a row is from the other rows of its class.

use super::index::{BLOCK_SIZE, Proximity};
use super::options::ProximityKind;
use super::row_scorer::RowScorer;
use crate::simd::dispatch;
use crate::threads::JobContext;
use crate::{Result, Runner, memory};

/// The factors that convert the median and the mean absolute deviation of a normal distribution to
/// its standard deviation.
const MEDIAN_DEVIATION_FACTOR: f64 = 1.4826;
const MEAN_DEVIATION_FACTOR: f64 = 1.2533;
/// A deviation below this fraction of the median is treated as rounding error.
const RELATIVE_TOLERANCE: f64 = 1e-9;

impl Proximity {
    /// For each row, the reciprocal of the sum of its squared proximities, standardized by the
    /// median and the median absolute deviation within its class. The score is NaN if the kind uses
    /// bags and the row is in every bag. RF-GAP proximities are first divided by the row's mean
    /// weight in its own leaves.
    ///
    /// If [`exact`](crate::proximity::ProximityOptions::exact) is false, the sum of a row in very
    /// large leaves is estimated from a sample of each leaf.
    pub fn compute_outlier_scores(&self, runner: &Runner) -> Result<Vec<f64>> {
        let sums = runner.run(|job| match self.exact && self.prefers_tree_pairs() {
            true => self.sum_squares_by_tree_pairs(job),
            false => self.sum_squares_by_entries(job),
        })?;
        let mut scores =
            self.expand_to_rows(|entry| 1.0 / self.normalize_sum(entry, sums[entry as usize]))?;
        for rows in self.group_rows_by_class()?.iter() {
            let mut class_scores = memory::collect(rows.iter().map(|&row| scores[row as usize]))?;
            class_scores.retain(|score| !score.is_nan());
            if let Some((median, deviation)) = compute_median_and_deviation(&mut class_scores) {
                for &row in rows {
                    scores[row as usize] = (scores[row as usize] - median) / deviation;
                }
            }
        }
        Ok(scores)
    }

    /// Each entry's sum of squared proximities, from its row of the matrix. It is NaN if the entry
    /// is in every bag.
    fn sum_squares_by_entries(&self, job: &JobContext) -> Result<Vec<f64>> {
        let mut sums = memory::allocate_zeroed::<f64>(self.entry_count())?;
        let blocks = sums.chunks_mut(BLOCK_SIZE).enumerate();
        let create_scorer = || RowScorer::new(self);
        job.for_each(blocks, create_scorer, |scorer, (block, sums)| {
            for (entry, sum) in ((block * BLOCK_SIZE) as u32..).zip(sums) {
                job.check_interrupt()?;
                *sum = dispatch!(job.simd_level(), _ => self.sum_squares(scorer, entry));
            }
            Ok(())
        })?;
        Ok(sums)
    }

    #[inline(always)]
    fn sum_squares<'a>(&'a self, scorer: &mut RowScorer<'a>, entry: u32) -> f64 {
        scorer.set_query(self.get_leaf_codes(entry), entry);
        if scorer.is_always_in_bag() {
            return f64::NAN;
        }
        if !self.exact && scorer.has_large_leaves() {
            return scorer.estimate_sum_of_squares();
        }
        let mut sum = 0.0;
        scorer.for_each_nonzero(|other, proximity| {
            sum += proximity * proximity * self.count_entry_rows(other) as f64;
        });
        sum
    }

    /// Rescales the `sum` of the squared proximities of `entry`, so that its self-proximity is 1.
    fn normalize_sum(&self, entry: u32, sum: f64) -> f64 {
        if sum.is_nan() {
            return sum;
        }
        if self.kind != ProximityKind::Gap {
            // The self-proximity contributes 1, which a sampled estimate can miss.
            return sum.max(1.0);
        }
        // Each row of RF-GAP proximities sums to 1. Without rescaling, the rows in the largest
        // leaves would therefore get the highest scores.
        let weights = self.get_weights(entry);
        let bag_count = weights.iter().filter(|&&weight| weight > 0.0).count();
        // For a row that is in no bag, `sum` is the weighted mean of its neighbors' weights.
        let self_weight = if bag_count > 0 {
            weights.iter().sum::<f64>() / bag_count as f64
        } else {
            sum
        };
        let scaled_sum = if sum > 0.0 {
            sum / (self_weight * self_weight)
        } else {
            0.0
        };
        // The term for one shared leaf keeps the reciprocal finite for a row without neighbors.
        scaled_sum + 1.0 / (self.tree_count() * self.tree_count()) as f64
    }
}

/// The median of `values` and a robust standard deviation, which is never zero. Overwrites
/// `values`.
fn compute_median_and_deviation(values: &mut [f64]) -> Option<(f64, f64)> {
    let median = compute_median(values)?;
    for value in &mut *values {
        *value = (*value - median).abs();
    }
    // If most values are equal, the median absolute deviation is zero, and the mean is used
    // instead.
    let mean_deviation = values.iter().sum::<f64>() / values.len() as f64;
    let estimates = [
        MEDIAN_DEVIATION_FACTOR * compute_median(values)?,
        MEAN_DEVIATION_FACTOR * mean_deviation,
    ];
    let deviation = estimates
        .into_iter()
        .find(|&deviation| deviation > RELATIVE_TOLERANCE * median);
    Some((median, deviation.unwrap_or(f64::INFINITY)))
}

fn compute_median(values: &mut [f64]) -> Option<f64> {
    let last_index = values.len().checked_sub(1)?;
    let mut select_nth = |index| *values.select_nth_unstable_by(index, f64::total_cmp).1;
    Some(select_nth(last_index / 2).midpoint(select_nth(last_index.div_ceil(2))))
}
