//! Extrapolation of a forest's quadratic loss to another number of trees.
//!
//! The expected quadratic loss of `n` trees is `L + V / n`, where `L` is the loss of an infinite
//! forest and `V` the variance of one tree's prediction. Two trees give unbiased estimates of both.

/// One row's losses under a set of trees.
#[derive(Clone, Copy, Debug)]
pub(crate) struct EnsembleLoss {
    pub tree_count: f64,
    /// The loss of the trees' combined prediction; NaN if `tree_count` is 0.
    pub forest_loss: f64,
    /// The mean of the individual trees' losses.
    pub mean_tree_loss: f64,
}

impl EnsembleLoss {
    /// Estimates `V`. The result is NaN if `tree_count` is below 2.
    pub fn estimate_variance(self) -> f64 {
        let count = self.tree_count;
        match count > 1.0 {
            true => (self.mean_tree_loss - self.forest_loss) * count / (count - 1.0),
            false => f64::NAN,
        }
    }

    /// Estimates `L + V / tree_count`.
    pub fn extrapolate_loss(self, tree_count: f64) -> f64 {
        self.forest_loss + self.estimate_variance() * (tree_count.recip() - self.tree_count.recip())
    }
}
