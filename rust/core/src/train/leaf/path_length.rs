//! Leaves of isolation trees.

use crate::model::{LeafStats, compute_average_path_length};

/// Returns the expected depth at which a row in a leaf at `depth` would be isolated. If the dataset
/// `has_weights`, each sample counts as many rows as its weight.
pub fn compute_path_length(depth: u32, stats: LeafStats, has_weights: bool) -> f64 {
    let row_count = match has_weights {
        true => stats.weight.round() as usize,
        false => stats.row_count as usize,
    };
    f64::from(depth) + compute_average_path_length(row_count)
}
