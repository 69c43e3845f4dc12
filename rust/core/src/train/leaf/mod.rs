//! What a leaf stores.
//!
//! An estimate depends only on a set of samples and their original targets, not on the labels that
//! the split search saw, so any samples can fill a leaf, during growth or after it.

mod estimate;
mod path_length;
mod votes;

pub use estimate::{LeafEstimator, NodeEstimate};
pub use path_length::compute_path_length;
pub use votes::convert_to_votes;
