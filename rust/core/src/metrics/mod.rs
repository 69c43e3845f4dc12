//! Every loss that bosky computes, and weighted means of losses with their standard errors.

mod estimate;
mod extrapolation;
mod loss;
mod mean_loss;
mod metric;

pub use estimate::Estimate;
pub(crate) use estimate::{UnitSums, UnitWeights, get_sampling_unit};
pub(crate) use extrapolation::EnsembleLoss;
pub(crate) use loss::Loss;
pub use mean_loss::{MeanLoss, compute_mean_loss};
pub use metric::Metric;
