//! The last step of every prediction: from the sums of leaf values to the model's output.

use crate::Result;
use crate::error::ensure;
use crate::model::{Model, Task, compute_average_path_length};
use crate::simd::{SimdLevel, dispatch};

/// Converts sums of leaf values to predictions. Everything that sums leaves uses it, so that all
/// tools work on the same scale.
///
/// ```text
/// mean   = sum / tree_count
/// output = mean                              for most tasks
/// output = -2^(-mean / average_path_length)  for an isolation forest
/// ```
#[derive(Clone, Copy, Debug)]
pub(crate) enum OutputTransform {
    Mean,
    AnomalyScore { average_path_length: f64 },
}

impl OutputTransform {
    /// Returns the same transform, except that an isolation forest outputs its mean path length.
    pub fn without_anomaly_score(self) -> Self {
        match self {
            Self::Mean | Self::AnomalyScore { .. } => Self::Mean,
        }
    }

    /// Transforms `sums` in place. It has one or more rows, each summed over `tree_count` trees.
    #[inline(always)]
    pub fn apply(self, sums: &mut [f64], tree_count: usize) {
        sums.iter_mut().for_each(|sum| *sum /= tree_count as f64);
        self.apply_to_means(sums);
    }

    /// Transforms `means`, which are already divided by the tree count, in place.
    #[inline(always)]
    pub fn apply_to_means(self, means: &mut [f64]) {
        match self {
            Self::Mean => {}
            Self::AnomalyScore {
                average_path_length,
            } => convert_to_anomaly_scores(means, average_path_length),
        }
    }
}

fn convert_to_anomaly_scores(path_lengths: &mut [f64], average_path_length: f64) {
    for length in path_lengths {
        let exponent = if average_path_length > 0.0 {
            -*length / average_path_length
        } else {
            -1.0
        };
        *length = -libm::exp2(exponent);
    }
}

impl Model {
    #[inline]
    pub(crate) fn output_transform(&self) -> OutputTransform {
        match *self.task() {
            Task::Classification { .. } | Task::Regression { .. } | Task::Embedding => {
                OutputTransform::Mean
            }
            Task::Isolation { sample_size, .. } => OutputTransform::AnomalyScore {
                average_path_length: compute_average_path_length(sample_size),
            },
        }
    }

    /// Converts rows of summed leaf values to the results of [`Model::predict_mean`], in place.
    /// `tree_counts` has the number of trees in each row's sums. A row with no trees becomes NaN.
    #[doc(hidden)]
    pub fn transform_sums(&self, sums: &mut [f64], tree_counts: &[u32]) -> Result<()> {
        let (len, width, row_count) = (sums.len(), self.task().width(), tree_counts.len());
        ensure!(
            row_count.checked_mul(width) == Some(len),
            Parameter,
            "sums has length {len}; expected row_count x width = {row_count} x {width}"
        );
        let transform = self.output_transform();
        dispatch!(SimdLevel::get_default(), _ => {
            for (row, &tree_count) in sums.chunks_mut(width).zip(tree_counts) {
                transform.apply(row, tree_count as usize);
            }
        });
        Ok(())
    }
}
