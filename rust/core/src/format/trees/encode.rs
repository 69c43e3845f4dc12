//! Encodes a group of trees as arrays.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::codes::{
    EXPLICIT_ORDER, FIRST_PURE_LEAF, IDENTITY_ORDER, LEAF, NEW_MAP, PREVIOUS_MAP, RANDOM_ORDER,
    SPLIT_MISSING_LEFT, SPLIT_MISSING_RIGHT, encode_criterion,
};
use crate::data::Kind;
use crate::format::array::{CompressedArray, Compressor};
use crate::format::dictionary::Dictionary;
use crate::model::{
    LeafStats, LevelMap, LevelOrder, Model, Node, Prediction, Split, Tree, TreeExtras,
};
use crate::threads::JobContext;
use crate::{Result, memory};

/// `trees` must be a subset of the trees of `model`.
pub fn encode_trees(
    model: &Model,
    trees: &[Arc<Tree>],
    compressor: &mut Compressor,
    job: &JobContext,
) -> Result<Vec<CompressedArray<'static>>> {
    let mut encoder = GroupEncoder::default();
    encoder.write_ordered_columns(model)?;
    for tree in trees {
        job.check_interrupt()?;
        encoder.write_tree(tree)?;
    }
    let ([columns, thresholds], splits) = encoder.splits.into_arrays()?;
    let ([row_counts, weights, impurities], leaves) = encoder.leaves.into_arrays()?;
    let ([distinct_values], values) = encoder.values.into_arrays()?;
    let arrays = [
        encoder.settings,
        encoder.seeds,
        encoder.positions,
        encoder.nodes,
        encoder.classes,
        columns,
        thresholds,
        splits,
        row_counts,
        weights,
        impurities,
        leaves,
        distinct_values,
        values,
    ];
    (arrays.into_iter())
        .map(|integers| CompressedArray::from_integers(&integers, compressor))
        .collect()
}

/// The arrays of a tree group, before compression.
#[derive(Default)]
struct GroupEncoder {
    settings: Vec<u64>,
    seeds: Vec<u64>,
    positions: Vec<u64>,
    nodes: Vec<u64>,
    classes: Vec<u64>,
    splits: Dictionary<2>,
    leaves: Dictionary<3>,
    values: Dictionary<1>,
    /// The most recently written level map of each column.
    previous_maps: BTreeMap<usize, Arc<LevelMap>>,
}

impl GroupEncoder {
    /// Writes the indices of the ordered columns that have level orders. Unordered columns always
    /// have one.
    fn write_ordered_columns(&mut self, model: &Model) -> Result<()> {
        let mut columns = memory::collect(model.level_order_columns().map(|(index, _)| index))?;
        columns.retain(|&index| {
            matches!(
                model.schema().get_kind(index),
                Kind::Category { ordered: true, .. }
            )
        });
        memory::push(&mut self.settings, columns.len() as u64)?;
        (columns.iter()).try_for_each(|&index| memory::push(&mut self.settings, index as u64))
    }

    fn write_tree(&mut self, tree: &Tree) -> Result<()> {
        let mut leaf_count = 0;
        for node in tree.nodes() {
            let code = match node {
                Node::Inner { split, .. } => self.write_split(split)?,
                Node::Leaf(prediction) => {
                    leaf_count += 1;
                    self.write_leaf(prediction, tree.get_leaf_stats(leaf_count - 1))?
                }
            };
            memory::push(&mut self.nodes, code)?;
        }
        memory::push(&mut self.settings, encode_criterion(tree.criterion()))?;
        self.write_extras(tree.extras())
    }

    /// Returns the node's code.
    fn write_split(&mut self, split: Split) -> Result<u64> {
        (self.splits).push([split.column as u64, split.threshold.to_bits()])?;
        Ok(match split.missing_left {
            true => SPLIT_MISSING_LEFT,
            false => SPLIT_MISSING_RIGHT,
        })
    }

    /// Returns the node's code.
    fn write_leaf(&mut self, prediction: Prediction, stats: LeafStats) -> Result<u64> {
        let [weight, impurity] = [stats.weight, stats.impurity].map(f64::to_bits);
        self.leaves
            .push([stats.row_count.into(), weight, impurity])?;
        match prediction {
            Prediction::Class(class) => return Ok(FIRST_PURE_LEAF + u64::from(class)),
            Prediction::Probabilities(classes, probabilities) => {
                memory::push(&mut self.classes, classes.len() as u64)?;
                extend_widened(&mut self.classes, classes)?;
                self.write_values(probabilities)?;
            }
            Prediction::Values(values) => self.write_values(values)?,
        }
        Ok(LEAF)
    }

    fn write_values(&mut self, values: &[f64]) -> Result<()> {
        (values.iter()).try_for_each(|value| self.values.push([value.to_bits()]))
    }

    fn write_extras(&mut self, extras: &TreeExtras) -> Result<()> {
        // Destructuring without `..` makes a new field a compile error until it is encoded.
        let TreeExtras {
            level_orders,
            inner_impurities,
            inner_values,
        } = extras;
        for values in [inner_impurities, inner_values] {
            memory::push(&mut self.settings, values.is_some().into())?;
            self.write_values(values.as_deref().unwrap_or_default())?;
        }
        (level_orders.iter()).try_for_each(|(column, order)| self.write_level_order(*column, order))
    }

    fn write_level_order(&mut self, column: usize, order: &LevelOrder) -> Result<()> {
        match order {
            LevelOrder::Random(seed) => {
                memory::push(&mut self.settings, RANDOM_ORDER)?;
                memory::push(&mut self.seeds, *seed)
            }
            LevelOrder::Explicit(positions) => {
                memory::push(&mut self.settings, EXPLICIT_ORDER)?;
                extend_widened(&mut self.positions, positions)
            }
            LevelOrder::Identity => memory::push(&mut self.settings, IDENTITY_ORDER),
            LevelOrder::Remapped(remapped) => {
                self.write_level_map(column, &remapped.map)?;
                self.write_level_order(column, &remapped.order)
            }
        }
    }

    fn write_level_map(&mut self, column: usize, map: &Arc<LevelMap>) -> Result<()> {
        if self.previous_maps.insert(column, map.clone()).as_ref() == Some(map) {
            return memory::push(&mut self.settings, PREVIOUS_MAP);
        }
        memory::extend(&mut self.settings, &[NEW_MAP, map.original_count() as u64])?;
        // Adding one wraps `LevelOrder::UNKNOWN` to zero, which needs no high bytes.
        (map.indices().iter())
            .try_for_each(|index| memory::push(&mut self.positions, index.wrapping_add(1).into()))
    }
}

fn extend_widened(array: &mut Vec<u64>, integers: &[u32]) -> Result<()> {
    memory::reserve(array, integers.len())?;
    array.extend(integers.iter().map(|&integer| u64::from(integer)));
    Ok(())
}
