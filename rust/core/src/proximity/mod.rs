//! Proximities between rows, and what is built on them: nearest neighbors, outlier scores and
//! prototypes. The module also has the synthetic rows of an unsupervised forest, and imputation.
//!
//! The proximity of two rows is the fraction of the trees in which they reach the same leaf. The
//! matrix of all pairs is never stored: [`Proximity`] holds each row's leaves and each leaf's rows,
//! from which it computes any row of the matrix, or the product of the matrix with a vector.

mod accumulator;
mod build;
mod imputation_table;
mod imputer;
mod index;
mod index_lists;
mod matrix;
mod neighbor_search;
mod options;
mod outliers;
mod product;
mod prototypes;
mod row_scorer;
mod synthetic;
mod tree_assignment;
mod tree_pairs;

pub use imputer::Imputer;
pub use index::Proximity;
pub use matrix::SparseMatrix;
pub use options::{ProximityKind, ProximityOptions};
#[doc(hidden)]
pub use {synthetic::append_shuffled_copy, tree_assignment::has_bags};
