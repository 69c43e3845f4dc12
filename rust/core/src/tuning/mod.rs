//! Model selection by out-of-bag loss: hyperparameters, the number of trees, and columns.

mod elimination;
mod oob_losses;
mod ranking;
mod search;
mod tree_count;

pub use elimination::{BackwardElimination, Fold, Selection};
pub use ranking::rank_columns;
pub use search::{Trial, TuningResult, tune_parameters};
#[doc(hidden)]
pub use tree_count::{MAX_AUTO_TREE_COUNT, MIN_AUTO_TREE_COUNT, estimate_tree_count};
