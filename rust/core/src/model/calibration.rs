//! The distribution of a forest's out-of-bag errors, which determines the size of its prediction
//! intervals and sets.

use super::task::Task;
use crate::Result;
use crate::error::ensure;

/// The quantile function of a conformity score. A regressor's score is
/// `absolute_error / (spread + floor)`; a classifier's is minus the probability of the true class.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ScoreTable {
    /// Ascending `(coverage, score)` pairs: a new row's score is at most `score` with a probability
    /// of at least `coverage`.
    pub steps: Vec<(f64, f64)>,
}

impl ScoreTable {
    /// Returns the score quantile for `coverage`, or `None` if too few rows were scored.
    fn find_bound(&self, coverage: f64) -> Option<f64> {
        let index = self.steps.partition_point(|step| step.0 < coverage);
        self.steps.get(index).map(|step| step.1)
    }

    fn is_valid(&self, min_score: f64, max_score: f64) -> bool {
        let is_in_range = |(coverage, score): &(f64, f64)| {
            (0.0..=1.0).contains(coverage) && (min_score..=max_score).contains(score)
        };
        self.steps.iter().all(is_in_range)
            && self.steps.is_sorted_by(|a, b| a.0 <= b.0 && a.1 <= b.1)
    }
}

/// The calibration of one output.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Calibration {
    /// Added to a row's spread, so that no interval has zero width. Zero for a classifier.
    pub floor: f64,
    /// The scores of all rows.
    pub pooled: ScoreTable,
    /// The scores of each class's rows. If this is empty, every class uses `pooled`.
    pub by_class: Vec<ScoreTable>,
    /// Whether the spread includes the variance within the leaves.
    pub uses_leaf_variance: bool,
    /// Whether intervals are clipped at zero.
    pub is_non_negative: bool,
}

impl Calibration {
    /// Returns the pooled score quantile for `coverage`; infinity if too few rows were scored.
    pub fn get_bound(&self, coverage: f64) -> f64 {
        self.pooled.find_bound(coverage).unwrap_or(f64::INFINITY)
    }

    /// Returns the score quantile for `coverage` among the rows of `class`.
    ///
    /// A class with too few rows for `coverage` uses the larger of the pooled bound and its own
    /// maximum score, because frequent classes dominate the pooled scores and get higher
    /// probabilities than rare ones.
    pub fn get_class_bound(&self, class: usize, coverage: f64) -> f64 {
        let Some(table) = self.by_class.get(class) else {
            return self.get_bound(coverage);
        };
        table.find_bound(coverage).unwrap_or_else(|| {
            // Skip a score of zero: it would put the class in every set, based on very few rows.
            let max_step = table.steps.iter().rfind(|step| step.1 < 0.0);
            f64::max(
                self.get_bound(coverage),
                max_step.map_or(-1.0, |step| step.1),
            )
        })
    }
}

/// Checks that there is one valid calibration for each output of `task`.
pub(super) fn validate_calibrations(calibrations: &[Calibration], task: &Task) -> Result<()> {
    let (actual_count, output_count) = (calibrations.len(), task.output_count());
    ensure!(
        actual_count > 0 && actual_count == output_count,
        Model,
        "the calibration has {actual_count} outputs; expected {output_count}"
    );
    for (output, calibration) in calibrations.iter().enumerate() {
        let Calibration {
            floor,
            pooled,
            by_class,
            ..
        } = calibration;
        let are_tables_valid = match task {
            Task::Classification { classes } => {
                [0, classes[output].len()].contains(&by_class.len())
                    && pooled.is_valid(-1.0, 0.0)
                    && by_class.iter().all(|table| table.is_valid(-1.0, 0.0))
            }
            Task::Regression { .. } => by_class.is_empty() && pooled.is_valid(0.0, f64::MAX),
            Task::Isolation { .. } | Task::Embedding => false,
        };
        ensure!(
            are_tables_valid && (0.0..f64::INFINITY).contains(floor),
            Model,
            "the calibration of output {output} does not match the model's task, or has unsorted \
             or out-of-range values"
        );
    }
    Ok(())
}
