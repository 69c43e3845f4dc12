//! What a forest predicts.

use crate::data::Labels;
use crate::error::ensure;
use crate::{Result, limits};

/// The meaning of a forest's leaf values.
#[derive(Clone, Debug, PartialEq)]
pub enum Task {
    /// Class probabilities. With several outputs, their classes are concatenated.
    Classification {
        /// The class labels of each output.
        classes: Vec<Labels>,
    },
    /// One number per output.
    Regression {
        /// The number of outputs.
        output_count: usize,
    },
    /// An anomaly score in `[-1, 0)`, lower for more anomalous rows. Leaves store path lengths.
    Isolation {
        /// The number of rows per tree, which determines the average path length.
        sample_size: usize,
        /// Rows that score below this threshold are outliers.
        offset: f64,
    },
    /// Only the indices of the leaves that a row reaches. Leaf values have no meaning.
    Embedding,
}

impl Task {
    /// The number of values in one row's prediction.
    pub fn width(&self) -> usize {
        match self {
            Self::Classification { classes } => classes.iter().map(Labels::len).sum(),
            Self::Regression { output_count } => *output_count,
            Self::Isolation { .. } | Self::Embedding => 1,
        }
    }

    /// The number of outputs.
    pub fn output_count(&self) -> usize {
        match self {
            Self::Classification { classes } => classes.len(),
            _ => self.width(),
        }
    }

    /// Whether leaves store class probabilities.
    pub fn is_classification(&self) -> bool {
        matches!(self, Self::Classification { .. })
    }

    /// Rejects a task with no outputs, an output with no classes, or a non-finite offset.
    pub(crate) fn validate(&self) -> Result<()> {
        match self {
            Self::Classification { classes } => {
                ensure!(
                    !classes.iter().any(Labels::is_empty),
                    Model,
                    "an output of the classification task has 0 classes; expected at least 1"
                );
            }
            Self::Isolation { offset, .. } => {
                ensure!(
                    offset.is_finite(),
                    Model,
                    "the isolation offset must be finite, got {offset}"
                );
            }
            Self::Regression { .. } | Self::Embedding => {}
        }
        ensure!(
            self.width() > 0,
            Model,
            "the task has 0 outputs; expected at least 1"
        );
        Self::check_width(self.width())
    }

    /// Rejects a total number of classes or outputs above [`limits::MAX_CLASSES`].
    #[doc(hidden)]
    pub fn check_width(width: usize) -> Result<()> {
        limits::check_count("classes or outputs", width, limits::MAX_CLASSES)
    }
}

/// Returns the mean depth at which random splits isolate one of `row_count` rows (Liu, Ting and
/// Zhou, 2008): `c(n) = 2 (ln(n - 1) + gamma) - 2 (n - 1) / n`.
pub fn compute_average_path_length(row_count: usize) -> f64 {
    const EULER_GAMMA: f64 = 0.577_215_664_901_532_9;
    match row_count {
        0 | 1 => 0.0,
        2 => 1.0,
        _ => {
            let count = row_count as f64;
            2.0 * (libm::log(count - 1.0) + EULER_GAMMA) - 2.0 * (count - 1.0) / count
        }
    }
}
