//! Routes levels that did not occur in training through an isolation tree.
//!
//! Such a level is encoded as a missing value. By default that goes to the larger child of a split,
//! which would give it the score of the most frequent level.
//!
//! ```text
//! for each categorical column, from the leaves to the root:
//!     split on that column: send missing values to the child with the shorter expected path
//!     other split:          expected path = weighted mean of the children's expected paths
//! ```

use std::collections::BTreeSet;

use crate::data::{Features, Kind};
use crate::model::{Node, Prediction, Split, Tree, TreeBuilder};
use crate::{Result, memory};

/// Returns `tree` with each categorical split sending missing values toward the shorter path.
/// A split that some of the tree's `bag_rows` reached with a missing value keeps its direction.
pub fn route_unseen_levels(
    tree: Tree,
    features: Features,
    bag_rows: &[u32],
    builder: &mut TreeBuilder,
) -> Result<Tree> {
    let columns: BTreeSet<_> = (tree.nodes().filter_map(get_split))
        .map(|split| split.column)
        .filter(|&column| matches!(features.schema().get_kind(column), Kind::Category { .. }))
        .collect();
    if columns.is_empty() {
        return Ok(tree);
    }
    let has_missing = find_splits_with_missing_values(&tree, features, bag_rows, &columns)?;
    let weights = tree.compute_node_stats(1)?.weights;
    let directions =
        (tree.nodes()).map(|node| get_split(node).is_some_and(|split| split.missing_left));
    let mut missing_left = memory::collect(directions)?;
    // For each node, the mean path length of its rows if their value in `column` were missing.
    let mut path_lengths = memory::allocate_zeroed::<f64>(tree.node_count())?;
    for column in columns {
        for (index, node) in tree.nodes().enumerate().rev() {
            let left = index + 1;
            path_lengths[index] = match node {
                Node::Leaf(prediction) => get_path_length(prediction),
                Node::Inner { split, right } if split.column == column => {
                    if !has_missing[index] {
                        missing_left[index] = path_lengths[left] < path_lengths[right];
                    }
                    path_lengths[if missing_left[index] { left } else { right }]
                }
                Node::Inner { right, .. } => {
                    let fraction_left = weights[left] / weights[index];
                    fraction_left * path_lengths[left] + (1.0 - fraction_left) * path_lengths[right]
                }
            };
        }
    }
    let mut leaf_count = 0;
    for (node, missing_left) in tree.nodes().zip(missing_left) {
        match node {
            Node::Inner { split, .. } => builder.add_split(Split {
                missing_left,
                ..split
            })?,
            Node::Leaf(prediction) => {
                builder.add_leaf(prediction, tree.get_leaf_stats(leaf_count))?;
                leaf_count += 1;
            }
        }
    }
    builder.build(tree.criterion(), tree.extras().clone())
}

fn get_split(node: Node) -> Option<Split> {
    match node {
        Node::Inner { split, .. } => Some(split),
        Node::Leaf(_) => None,
    }
}

fn get_path_length(leaf: Prediction) -> f64 {
    let mut length = [0.0];
    leaf.add_to(&mut length);
    length[0]
}

/// For each node, whether it is a split that one of `rows` reaches with a missing value. Only the
/// entries of splits on `columns` are complete.
fn find_splits_with_missing_values(
    tree: &Tree,
    features: Features,
    rows: &[u32],
    columns: &BTreeSet<usize>,
) -> Result<Vec<bool>> {
    let mut has_missing = memory::allocate_zeroed(tree.node_count())?;
    for &row in rows {
        let get_value = |column| features.get_value(row as usize, column);
        if columns.iter().any(|&column| get_value(column).is_nan()) {
            for index in tree.trace_path(get_value) {
                let split = get_split(tree.get_node(index));
                has_missing[index] |= split.is_some_and(|split| get_value(split.column).is_nan());
            }
        }
    }
    Ok(has_missing)
}
