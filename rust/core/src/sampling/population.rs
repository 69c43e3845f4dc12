//! The size of a weighted table, which a fractional `max_samples` refers to.

use crate::error::ensure;
use crate::{Result, limits};

/// The expected fraction of distinct rows in a bootstrap sample: 1 - 1/e.
const DISTINCT_FRACTION: f64 = 0.632;

/// The rows that a bag is drawn from. Rows of zero weight are excluded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Population {
    /// The number of rows of positive weight.
    pub row_count: usize,
    /// The total weight if the weights are counts, and otherwise `row_count`.
    pub size: usize,
    /// Whether the weights are integers whose total is at most [`limits::MAX_TOTAL_COUNT`], and are
    /// not all zero or one.
    pub has_counts: bool,
}

impl Population {
    /// The population of `row_count` rows with these sample weights.
    pub fn new(row_count: usize, weights: Option<&[f64]>) -> Self {
        let Some(weights) = weights else {
            return Self::from_totals(row_count, None);
        };
        let row_count = weights.iter().filter(|&&weight| weight > 0.0).count();
        let are_integers = weights.iter().all(|weight| weight.fract() == 0.0);
        Self::from_totals(row_count, are_integers.then(|| weights.iter().sum()))
    }

    /// The population of `row_count` rows of positive weight. `integer_total` is the sum of the
    /// weights, if they are all integers.
    pub fn from_totals(row_count: usize, integer_total: Option<f64>) -> Self {
        let total = integer_total.filter(|&total| total <= limits::MAX_TOTAL_COUNT as f64);
        let size = total.map_or(row_count, |total| total as usize);
        Self {
            row_count,
            size,
            has_counts: size > row_count,
        }
    }

    /// Returns the number of draws if `max_samples` is not set. As in scikit-learn, it does not
    /// depend on the counts: survey weights in the thousands would put every row in every bag.
    pub fn get_default_draws(self, replace: bool) -> usize {
        compute_standard_draws(self.row_count, replace)
    }

    /// Returns an error if `draws` exceeds the limit, or the population size without replacement.
    pub fn check_draws(self, draws: usize, replace: bool) -> Result<()> {
        let size = self.size;
        ensure!(
            replace || draws <= size,
            Parameter,
            "max_samples asks for {draws} distinct rows, but X has only {size}"
        );
        let limit = match self.has_counts {
            true => limits::MAX_TOTAL_COUNT,
            false => limits::MAX_ROWS,
        };
        limits::check_count("draws in a bag", draws, limit)
    }
}

/// Returns `size` with replacement, and otherwise the expected number of distinct rows in a
/// bootstrap sample of `size` rows.
pub(super) fn compute_standard_draws(size: usize, replace: bool) -> usize {
    match replace {
        true => size,
        false => ((DISTINCT_FRACTION * size as f64) as usize).max(1),
    }
}
