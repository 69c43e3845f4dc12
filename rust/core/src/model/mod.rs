//! A trained forest: immutable trees, the schema of their input and the meaning of their output.
//!
//! [`Model`] is also exported at the crate's root. The other items are for reading a model's trees
//! and for building trees with [`TreeBuilder`].

mod builder;
pub(crate) mod calibration;
mod compact_vec;
mod conform;
mod criterion;
mod forest;
mod keys;
pub(crate) mod leaf_targets;
mod leaves;
mod level_order;
mod merge;
pub(crate) mod packed;
mod rescale;
mod sklearn;
mod stats;
mod task;
pub(crate) mod top_nodes;
mod training_run;
mod tree;
mod union;
mod unused_columns;

pub use builder::TreeBuilder;
pub use criterion::Criterion;
#[cfg(feature = "train")]
pub(crate) use criterion::{BinBound, CriterionProperties, ScoreFamily};
pub use forest::Model;
pub(crate) use keys::{LEAF_KEY, MISSING_KEY, f32_to_key, key_to_value, to_key_or_missing};
#[cfg(feature = "train")]
pub(crate) use keys::{compute_threshold, to_key};
#[doc(hidden)]
pub use leaf_targets::check_quantiles;
pub use leaves::{LeafStats, Prediction};
pub(crate) use level_order::{LevelMap, to_level_index};
pub use level_order::{LevelOrder, RemappedOrder};
#[doc(hidden)]
pub use sklearn::SklearnTree;
pub use stats::NodeStats;
pub use task::Task;
#[doc(hidden)]
pub use task::compute_average_path_length;
pub use training_run::TrainingRun;
pub use tree::{Node, Split, Tree, TreeExtras};
