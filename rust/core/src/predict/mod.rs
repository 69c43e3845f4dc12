//! The prediction methods of [`Model`](crate::Model).

mod blocks;
mod conformal;
mod marginal;
mod mixture;
mod node_indices;
mod point;
mod quantiles;
mod records;
mod transform;

#[cfg(feature = "train")]
pub(crate) use {blocks::BlockJob, conformal::Moments, point::argmax};
