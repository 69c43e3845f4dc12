//! Conformal prediction intervals and sets, calibrated on out-of-bag errors.

use super::blocks::BlockJob;
use crate::data::Table;
use crate::error::ensure;
use crate::model::calibration::Calibration;
use crate::model::{Model, Task};
use crate::traverse::ReachedLeaves;
use crate::{Result, Runner, memory};

/// A sum of squares below this may have lost terms to underflow.
const MIN_UNSCALED_VARIANCE: f64 = 1e-270;
/// 2^600, an exact factor after which the square of no nonzero deviation underflows.
const DEVIATION_SCALE: f64 = f64::from_bits((1023 + 600) << 52);

/// Running sums for the mean and spread of a regressor's leaf values, for one row and output.
#[derive(Clone, Copy, Default)]
pub(crate) struct Moments {
    pub tree_count: u32,
    sum: f64,
    /// Deviations are measured from this value, which avoids cancellation if the mean is large.
    first_value: f64,
    deviation_sum: f64,
    squared_deviation_sum: f64,
    /// The same sum for the deviations times [`DEVIATION_SCALE`]. It may overflow.
    scaled_squared_deviation_sum: f64,
    leaf_variance_sum: f64,
}

impl Moments {
    /// Adds one tree's `leaves` to `moments`, a row-major matrix of rows x outputs.
    #[inline]
    pub fn add_leaves(moments: &mut [Self], model: &Model, leaves: &ReachedLeaves) {
        let tree = &model.trees()[leaves.tree_index()];
        let width = tree.width();
        for (row, leaf) in leaves.iter_handles() {
            let impurity = tree.get_leaf_impurity(leaf as usize);
            let values = &tree.predictions.values[leaf as usize * width..][..width];
            for (sums, &value) in moments[row * width..].iter_mut().zip(values) {
                sums.first_value = if sums.tree_count == 0 {
                    value
                } else {
                    sums.first_value
                };
                let deviation = value - sums.first_value;
                sums.tree_count += 1;
                sums.sum += value;
                sums.deviation_sum += deviation;
                sums.squared_deviation_sum += deviation * deviation;
                let scaled_deviation = deviation * DEVIATION_SCALE;
                sums.scaled_squared_deviation_sum += scaled_deviation * scaled_deviation;
                sums.leaf_variance_sum += tree.criterion().estimate_variance(impurity, value);
            }
        }
    }

    /// Returns the mean of the leaf values, which is bit-identical to [`Model::predict_mean`].
    pub fn compute_mean(&self) -> f64 {
        self.sum / f64::from(self.tree_count)
    }

    /// Returns `sqrt(variance between leaves + mean variance within leaves)`. The second term is
    /// included only if `uses_leaf_variance`.
    pub fn compute_spread(&self, uses_leaf_variance: bool) -> f64 {
        let count = f64::from(self.tree_count);
        let within = if uses_leaf_variance {
            self.leaf_variance_sum
        } else {
            0.0
        };
        let (scale, squared_sum) = match self.squared_deviation_sum + within < MIN_UNSCALED_VARIANCE
        {
            true => (DEVIATION_SCALE, self.scaled_squared_deviation_sum),
            false => (1.0, self.squared_deviation_sum),
        };
        let (sum, within) = (self.deviation_sum * scale, within * scale * scale);
        let between = (squared_sum - sum * (sum / count)).max(0.0);
        (between / (count - 1.0).max(1.0) + within / count).sqrt() / scale
    }

    /// Returns the interval of the targets whose conformity score is at most `bound`.
    fn compute_interval(&self, calibration: &Calibration, bound: f64) -> [f64; 2] {
        let radius = match bound.is_finite() {
            true => {
                bound * (self.compute_spread(calibration.uses_leaf_variance) + calibration.floor)
            }
            false => bound,
        };
        let interval = [self.compute_mean() - radius, self.compute_mean() + radius];
        match calibration.is_non_negative {
            true => interval.map(|end| end.max(0.0)),
            false => interval,
        }
    }
}

impl Model {
    /// Returns a lower and an upper bound for each row and output of a calibrated regressor.
    ///
    /// The interval is centered on the mean prediction, is wider where the trees' leaves vary more,
    /// and is clipped at zero under the Poisson criterion. It is unbounded if too few rows were
    /// scored out of bag to support `coverage`.
    pub fn predict_interval(
        &self,
        table: &Table,
        coverage: f64,
        runner: &Runner,
    ) -> Result<Vec<f64>> {
        let is_regressor = matches!(self.task(), Task::Regression { .. });
        ensure!(
            is_regressor,
            Parameter,
            "prediction intervals need a regressor, and this model is not one"
        );
        check_coverage(coverage)?;
        let outputs = self.get_calibrations()?.iter();
        let outputs = memory::collect(outputs.map(|output| (output, output.get_bound(coverage))))?;
        let width = 2 * outputs.len();
        let mut out = memory::allocate_matrix(table.row_count(), width)?;
        self.fill_blocks(
            BlockJob::new(table, width),
            &mut out,
            runner,
            |traverser, out| {
                let mut moments = memory::allocate_filled(out.len() / 2, Moments::default())?;
                traverser.traverse(0..self.trees().len(), |leaves| {
                    Moments::add_leaves(&mut moments, self, leaves)
                });
                let intervals = out.as_chunks_mut().0.iter_mut().zip(moments);
                for ((interval, moments), &(output, bound)) in intervals.zip(outputs.iter().cycle())
                {
                    *interval = moments.compute_interval(output, bound);
                }
                Ok(())
            },
        )?;
        Ok(out)
    }

    /// Returns, for each row and class of a calibrated classifier, whether the class is in the
    /// row's prediction set.
    ///
    /// A set contains the most probable class, and every class whose probability reaches its
    /// class-specific threshold, so that `coverage` holds within each class.
    pub fn predict_set(&self, table: &Table, coverage: f64, runner: &Runner) -> Result<Vec<bool>> {
        ensure!(
            self.task().is_classification(),
            Parameter,
            "prediction sets need a classifier, and this model is not one"
        );
        check_coverage(coverage)?;
        let mut thresholds_by_output = memory::with_capacity(self.classes().len())?;
        for (output, labels) in self.get_calibrations()?.iter().zip(self.classes()) {
            let get_threshold = |class| -output.get_class_bound(class, coverage);
            thresholds_by_output.push(memory::collect((0..labels.len()).map(get_threshold))?);
        }
        let probabilities = self.predict(table, runner)?;
        let mut is_member = memory::with_capacity(probabilities.len())?;
        let mut outputs = thresholds_by_output.iter().cycle();
        while is_member.len() < probabilities.len()
            && let Some(thresholds) = outputs.next()
        {
            let probabilities = &probabilities[is_member.len()..][..thresholds.len()];
            let max_probability = probabilities.iter().copied().fold(0.0, f64::max);
            let pairs = probabilities.iter().zip(thresholds);
            is_member
                .extend(pairs.map(|(&value, threshold)| value >= threshold.min(max_probability)));
        }
        Ok(is_member)
    }
}

fn check_coverage(coverage: f64) -> Result<()> {
    ensure!(
        0.0 < coverage && coverage < 1.0,
        Parameter,
        "coverage must be greater than 0 and less than 1, got {coverage}"
    );
    Ok(())
}
