//! The training table as the split search reads it: one column of one node at a time.
//!
//! Later modules read feature values only through [`TreeFeatures`] and [`ColumnLoader`], never from
//! the dataset, so this module alone defines what a column is.

mod category_order;
mod column_blocks;
mod column_major;
mod column_ranker;
mod loader;
mod parallel_ranker;
mod random_threshold;
mod rank_matrix;
mod ranking;
mod source;
mod sparse_columns;
mod sparse_loader;
mod tree_features;

pub use category_order::compute_category_orders;
pub use loader::ColumnLoader;
pub use random_threshold::RandomThresholds;
pub use rank_matrix::RankMatrix;
pub use source::{FeatureCache, FeatureSource, get_or_try_init};
pub use tree_features::{NodeFeatures, TreeFeatures};
