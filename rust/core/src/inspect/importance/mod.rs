//! Feature importance, and the grouping of correlated columns for it.

mod association;
mod linkage;
mod loss_increase;
mod permutation;
mod permuted_block;
mod unbiased;

pub use linkage::find_correlated_sets;
pub use permutation::{Importances, PermutationImportance};
pub use unbiased::compute_unbiased_importance;
