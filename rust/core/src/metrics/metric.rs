//! The supported metrics.

use crate::model::Task;

/// A weighted mean of per-row losses. Lower is better.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Metric {
    /// The fraction of rows that are misclassified in any output.
    ErrorRate,
    /// [`Metric::ErrorRate`] with the same total weight for every class.
    BalancedErrorRate,
    /// The squared error of the probabilities, summed over the classes. As in scikit-learn, it is
    /// halved for two classes.
    Brier,
    /// The negative logarithm of the true class's probability.
    LogLoss,
    /// `1 - R²`: each output's squared error divided by its variance.
    UnexplainedVariance,
    /// The mean squared error.
    SquaredError,
    /// The mean absolute error.
    AbsoluteError,
}

impl Metric {
    pub(super) fn is_classification(self) -> bool {
        matches!(
            self,
            Self::ErrorRate | Self::BalancedErrorRate | Self::Brier | Self::LogLoss
        )
    }

    /// The quadratic loss of `task`, which decomposes exactly into bias and variance.
    pub(crate) fn select_quadratic(task: &Task) -> Self {
        match task.is_classification() {
            true => Self::Brier,
            false => Self::UnexplainedVariance,
        }
    }
}
