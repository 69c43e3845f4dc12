//! Maximum input sizes. Larger input is rejected before any work starts.

use crate::{Error, Result};

/// The maximum number of rows in a training table, and of draws in a bag. Prediction has no limit.
pub const MAX_ROWS: usize = (1 << 30) - 1;
/// The maximum sum of integer sample weights that are treated as row counts, and the maximum number
/// of draws from such rows. An `f64` represents every integer up to this value exactly.
pub const MAX_TOTAL_COUNT: usize = if usize::BITS > 53 {
    (1u64 << 53) as usize
} else {
    usize::MAX
};
/// The maximum number of columns in a table.
pub const MAX_COLUMNS: usize = 1 << 28;
/// The maximum number of classes, summed over the outputs, or of regression outputs.
pub const MAX_CLASSES: usize = 1 << 24;
/// The maximum number of levels in a categorical column, so that an `f32` holds each index exactly.
pub const MAX_LEVELS: usize = 1 << 24;
/// The maximum number of nodes in a tree. A tree trained on [`MAX_ROWS`] rows cannot exceed it.
pub const MAX_NODES: usize = (1 << 31) - 1;
/// The maximum number of trees in a forest.
pub const MAX_TREES: usize = 1 << 24;
/// The maximum absolute value of a regression target, so that its square is finite.
pub const MAX_TARGET_MAGNITUDE: f64 = 1e140;

/// Returns [`Error::Limit`] if `count` exceeds `limit`.
#[doc(hidden)]
#[inline]
pub fn check_count(name: &'static str, count: usize, limit: usize) -> Result<()> {
    if count > limit {
        return Err(Error::Limit { name, count, limit });
    }
    Ok(())
}
