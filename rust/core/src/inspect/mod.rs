//! Model inspection: SHAP values, partial dependence, feature importance and out-of-bag
//! diagnostics.

mod dependence;
#[cfg(feature = "train")]
mod importance;
#[cfg(feature = "train")]
mod out_of_bag;
mod reduce;
mod shap;
mod validation;

pub use dependence::Grid;
#[cfg(feature = "train")]
pub use importance::{
    Importances, PermutationImportance, compute_unbiased_importance, find_correlated_sets,
};
#[cfg(feature = "train")]
pub(crate) use out_of_bag::OobPass;
#[cfg(feature = "train")]
pub use out_of_bag::{
    OobData, StrengthCorrelation, compute_oob_curve, compute_strength_correlation,
};
pub use shap::ShapValues;
