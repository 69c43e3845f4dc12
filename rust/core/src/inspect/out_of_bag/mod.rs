//! Diagnostics that score each training row with the trees for which it is out of bag.

mod curve;
mod data;
mod pass;
mod strength;

pub use curve::compute_oob_curve;
pub use data::OobData;
pub(crate) use pass::OobPass;
pub(super) use pass::build_no_oob_rows_error;
pub use strength::{StrengthCorrelation, compute_strength_correlation};
