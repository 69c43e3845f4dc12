//! Weighted means with cluster-robust standard errors.
//!
//! The independent *sampling units* of a dataset are its groups, or its rows if it has no groups.
//! For `n` units with weights `w` and weighted sums `s`:
//!
//! ```text
//! mean           = sum(s) / sum(w)
//! standard_error = sqrt(n / (n - 1) * sum((s - mean * w)²)) / sum(w)
//! ```

use crate::data::Dataset;
use crate::{Result, memory};

/// A weighted mean over rows, with its standard error.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Estimate {
    /// NaN if there are no rows.
    pub mean: f64,
    /// NaN if there is only one row or group.
    pub standard_error: f64,
}

impl Estimate {
    /// The weighted mean of `get_value(row)`, excluding the rows where it is NaN.
    pub(crate) fn from_rows(
        data: &Dataset,
        weights: &[f64],
        get_value: impl Fn(usize) -> f64,
    ) -> Result<Self> {
        let mut totals = memory::allocate_zeroed::<[f64; 2]>(data.row_count())?;
        for (row, &weight) in weights.iter().enumerate() {
            let value = get_value(row);
            if !value.is_nan() {
                let [unit_weight, unit_sum] = &mut totals[get_sampling_unit(data, row)];
                *unit_weight += weight;
                *unit_sum += weight * value;
            }
        }
        let (mut unit_weights, mut unit_sums) = (UnitWeights::default(), UnitSums::default());
        for [weight, sum] in totals {
            unit_weights.add_unit(weight);
            unit_sums.add_unit(weight, sum);
        }
        Ok(unit_sums.estimate_mean(unit_weights))
    }

    pub(crate) fn scale_by(self, factor: f64) -> Self {
        Self {
            mean: self.mean * factor,
            standard_error: self.standard_error * factor,
        }
    }
}

/// The index of the group of `row`, or `row` itself if `data` has no groups.
#[inline]
pub(crate) fn get_sampling_unit(data: &Dataset, row: usize) -> usize {
    data.groups().map_or(row, |groups| groups[row] as usize)
}

/// Accumulates `n`, `sum(w)` and `sum(w²)` over sampling units.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct UnitWeights {
    count: usize,
    sum: f64,
    sum_of_squares: f64,
}

impl UnitWeights {
    pub fn add_unit(&mut self, weight: f64) {
        self.count += usize::from(weight > 0.0);
        self.sum += weight;
        self.sum_of_squares += weight * weight;
    }

    pub fn merge_from(&mut self, other: Self) {
        self.count += other.count;
        self.sum += other.sum;
        self.sum_of_squares += other.sum_of_squares;
    }
}

/// Accumulates `sum(s)`, `sum(s²)` and `sum(s * w)` over sampling units. A unit with `s = 0` need
/// not be added.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct UnitSums {
    sum: f64,
    sum_of_squares: f64,
    weighted_sum: f64,
}

impl UnitSums {
    pub fn add_unit(&mut self, weight: f64, sum: f64) {
        self.sum += sum;
        self.sum_of_squares += sum * sum;
        self.weighted_sum += sum * weight;
    }

    pub fn merge_from(&mut self, other: Self) {
        self.sum += other.sum;
        self.sum_of_squares += other.sum_of_squares;
        self.weighted_sum += other.weighted_sum;
    }

    pub fn estimate_mean(self, weights: UnitWeights) -> Estimate {
        let mean = self.sum / weights.sum;
        let squared_residuals = self.sum_of_squares - 2.0 * mean * self.weighted_sum
            + mean * mean * weights.sum_of_squares;
        let count = weights.count as f64;
        let standard_error = match weights.count {
            0 | 1 => f64::NAN,
            _ => (squared_residuals.max(0.0) * count / (count - 1.0)).sqrt() / weights.sum,
        };
        Estimate {
            mean,
            standard_error,
        }
    }
}
