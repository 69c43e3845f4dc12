//! Finding the leaves that rows reach. This module has the only unchecked tree traversal.
//!
//! | Term | Meaning |
//! |---|---|
//! | key | a value as an `i32` with the same ordering, which nodes compare with their *bound* |
//! | block | the keys of a batch of rows, small enough to stay in the cache |
//! | lane | one row's traversal of one tree; several lanes are interleaved |
//! | handle | the index of a leaf's prediction in its tree |
//!
//! [`BatchTraverser`] serves prediction, on row-major blocks. `PermutedTraversal` serves
//! permutation importance, on column-major blocks. Both have safe interfaces, and advance their
//! lanes with [`step::step_to_child`].

mod batch;
#[cfg(feature = "train")]
mod column_block;
mod key_conversion;
mod lanes;
mod level_keys;
#[cfg(feature = "train")]
mod permuted;
#[cfg(feature = "train")]
mod permuted_lanes;
mod reached_leaves;
mod row_block;
mod step;
mod top_node_evaluator;

pub(crate) use batch::BatchTraverser;
#[cfg(feature = "train")]
pub(crate) use column_block::{ColumnBlock, ColumnLayout};
#[cfg(feature = "train")]
pub(crate) use permuted::PermutedTraversal;
#[cfg(feature = "train")]
pub(crate) use permuted_lanes::MAX_DONORS;
pub(crate) use reached_leaves::ReachedLeaves;
