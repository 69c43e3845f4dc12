//! Rewriting a model's trees for different levels, time units, origins or classes, without changing
//! any tree's predictions.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::builder::TreeBuilder;
use super::forest::Model;
use super::leaves::Prediction;
use super::level_order::{LevelMap, LevelOrder};
use super::rescale::{MAX_ROUNDING_ERROR, Rescaling, Scale, ThresholdSummary};
use super::task::{Task, compute_average_path_length};
use super::tree::{Node, Tree, TreeExtras};
use super::union::{
    add_column_context, check_same_columns, check_same_outputs, find_differing_columns,
    make_kind_error,
};
use crate::data::{Kind, Labels, Schema};
use crate::error::ensure;
use crate::{Error, Result, memory};

impl Model {
    /// Converts the forest to `schema` and `task`.
    ///
    /// A tree treats a new level as a missing value, as it did while the level was unknown, and
    /// gives a new class a probability of zero. Thresholds are converted to a finer time unit or
    /// a different origin, and path lengths to a different isolation sample size. A column that no
    /// tree uses may change to any kind. The calibration is dropped if the task changes.
    pub fn conform_to(&self, schema: &Schema, task: &Task) -> Result<Self> {
        check_same_columns(self.schema(), schema)?;
        check_same_outputs(self.task(), task)?;
        if self.schema() == schema && self.task() == task {
            return Ok(self.clone());
        }
        let rewriter = TreeRewriter {
            column_changes: self.plan_column_changes(schema)?,
            leaf_change: LeafChange::new(self.task(), task)?,
            ..TreeRewriter::default()
        };
        self.rewrite_trees(rewriter, schema, task, BTreeSet::new())
    }

    /// Returns a copy in which every tree has a level order for each of `columns`.
    pub(super) fn add_level_orders(&self, columns: &BTreeSet<usize>) -> Result<Self> {
        if (columns.iter()).all(|&column| self.trees[0].get_level_order(column).is_some()) {
            return Ok(self.clone());
        }
        let rewriter = TreeRewriter::default();
        self.rewrite_trees(rewriter, self.schema(), self.task(), columns.clone())
    }

    fn plan_column_changes(&self, schema: &Schema) -> Result<BTreeMap<usize, ColumnChange>> {
        let used_columns = self.find_used_columns()?;
        let plan_change = |column| {
            let change = match used_columns.binary_search(&column) {
                Ok(_) => ColumnChange::new(self, column, schema.get_kind(column))
                    .map_err(|error| add_column_context(schema, column, error))?,
                Err(_) => ColumnChange::Unused,
            };
            Ok((column, change))
        };
        let columns = find_differing_columns(&[self.schema(), schema]);
        columns.into_iter().map(plan_change).collect()
    }

    /// Returns a copy whose trees have level orders for `order_columns`, and for every other column
    /// that needs one.
    fn rewrite_trees(
        &self,
        mut rewriter: TreeRewriter,
        schema: &Schema,
        task: &Task,
        mut order_columns: BTreeSet<usize>,
    ) -> Result<Self> {
        let changes = &rewriter.column_changes;
        order_columns.extend(schema.iter_unordered_columns().map(|(column, _)| column));
        order_columns.extend(changes.iter().filter_map(|(&column, change)| {
            matches!(change, ColumnChange::Levels(_)).then_some(column)
        }));
        let current_columns = self.level_order_columns().map(|(column, _)| column);
        order_columns.extend(current_columns.filter(|column| !changes.contains_key(column)));

        let mut builder = TreeBuilder::new(schema, task);
        let mut trees = memory::with_capacity(self.trees.len())?;
        for tree in &self.trees {
            let rewritten = rewriter.rewrite_tree(tree, &order_columns, task, &mut builder)?;
            trees.push(Arc::new(rewritten));
        }
        let model = Self {
            schema: Arc::new(schema.clone()),
            task: task.clone(),
            trees,
            calibration: self.calibration.clone().filter(|_| self.task() == task),
            ..self.clone()
        };
        model.into_validated()
    }
}

enum ColumnChange {
    /// No tree uses the column.
    Unused,
    Levels(Arc<LevelMap>),
    Thresholds(Rescaling),
}

impl ColumnChange {
    /// Plans the conversion of `column`, which some tree uses, to the kind `target`.
    fn new(model: &Model, column: usize, target: &Kind) -> Result<Self> {
        let source = model.schema().get_kind(column);
        if let (Kind::Category { levels: old, .. }, Kind::Category { levels: new, .. }) =
            (source, target)
        {
            let mut indices = memory::with_capacity(new.len())?;
            for label in new.values() {
                let index = source.encode_value(&label.into())?;
                indices.push(match index.is_finite() {
                    true => index as u32,
                    false => LevelOrder::UNKNOWN,
                });
            }
            return Ok(Self::Levels(Arc::new(LevelMap::new(indices, old.len())?)));
        }
        let scales = Scale::from_kind(source).zip(Scale::from_kind(target));
        let (scale, rescaling) = scales
            .and_then(|(source, target)| Some((source, Rescaling::new(source, target)?)))
            .ok_or_else(|| make_kind_error(source, target))?;
        let error = ThresholdSummary::from_model(model, column, scale)?.map_or(0.0, |thresholds| {
            rescaling.estimate_rounding_error(thresholds)
        });
        ensure!(
            error <= MAX_ROUNDING_ERROR,
            Model,
            "the forests' value ranges are too far apart: no common origin keeps their thresholds \
             distinct in a 64-bit float"
        );
        Ok(Self::Thresholds(rescaling))
    }
}

#[derive(Default)]
enum LeafChange {
    #[default]
    None,
    /// The new index of each class, with the classes of all outputs concatenated.
    Classes(Vec<u32>),
    /// An isolation tree's path length becomes `length * factor + offset`.
    PathLengths { factor: f64, offset: f64 },
}

impl LeafChange {
    fn new(source: &Task, target: &Task) -> Result<Self> {
        Ok(match (source, target) {
            _ if source == target => Self::None,
            (Task::Classification { classes: old }, Task::Classification { classes: new }) => {
                Self::Classes(map_classes(old, new)?)
            }
            (
                &Task::Isolation {
                    sample_size: old, ..
                },
                &Task::Isolation {
                    sample_size: new, ..
                },
            ) => {
                // A score depends on the ratio of the path length to the average for the sample
                // size. That ratio is defined as 1 for a sample of one row.
                let (factor, offset) = match [old, new].map(compute_average_path_length) {
                    [0.0, new] => (0.0, new),
                    [old, new] => (new / old, 0.0),
                };
                Self::PathLengths { factor, offset }
            }
            _ => Self::None,
        })
    }

    /// Calls `add_leaf` with the converted prediction.
    fn convert_leaf(
        &self,
        prediction: Prediction,
        add_leaf: impl FnOnce(Prediction) -> Result<()>,
    ) -> Result<()> {
        match (self, prediction) {
            (Self::Classes(map), Prediction::Class(class)) => {
                add_leaf(Prediction::Class(map[class as usize]))
            }
            (Self::Classes(map), Prediction::Probabilities(classes, probabilities)) => {
                let classes = classes.iter().map(|&class| map[class as usize]);
                let mut entries = memory::collect(classes.zip(probabilities))?;
                entries.sort_unstable_by_key(|entry| entry.0);
                add_leaf(Prediction::Probabilities(
                    &memory::collect(entries.iter().map(|entry| entry.0))?,
                    &memory::collect(entries.iter().map(|entry| *entry.1))?,
                ))
            }
            (Self::PathLengths { factor, offset }, Prediction::Values(&[length])) => {
                add_leaf(Prediction::Values(&[length * factor + offset]))
            }
            _ => add_leaf(prediction),
        }
    }

    /// Converts [`TreeExtras::inner_values`] to rows of `width` values.
    fn convert_inner_values(&self, values: &[f64], width: usize) -> Result<Vec<f64>> {
        match self {
            Self::None => memory::copy_slice(values),
            Self::PathLengths { factor, offset } => {
                memory::collect(values.iter().map(|length| length * factor + offset))
            }
            Self::Classes(map) => {
                let mut converted = memory::allocate_matrix(values.len() / map.len(), width)?;
                for (old, new) in values.chunks(map.len()).zip(converted.chunks_mut(width)) {
                    (map.iter().zip(old)).for_each(|(&class, &value)| new[class as usize] = value);
                }
                Ok(converted)
            }
        }
    }
}

fn map_classes(source: &[Labels], target: &[Labels]) -> Result<Vec<u32>> {
    let mut map = memory::with_capacity(source.iter().map(Labels::len).sum())?;
    let mut first_index = 0;
    for (source, target) in source.iter().zip(target) {
        for label in source.values() {
            let index = target.find_index(&label.into()).ok_or_else(|| {
                Error::Model(format!(
                    "class '{label}' is missing from the new task's classes"
                ))
            })?;
            map.push((first_index + index) as u32);
        }
        first_index += target.len();
    }
    Ok(map)
}

#[derive(Default)]
struct TreeRewriter {
    column_changes: BTreeMap<usize, ColumnChange>,
    leaf_change: LeafChange,
    /// The composition of each existing level map with its column's change, keyed by the address
    /// of the existing map.
    composed_maps: BTreeMap<*const LevelMap, Arc<LevelMap>>,
}

impl TreeRewriter {
    fn rewrite_tree(
        &mut self,
        tree: &Tree,
        order_columns: &BTreeSet<usize>,
        task: &Task,
        builder: &mut TreeBuilder,
    ) -> Result<Tree> {
        let mut leaf_index = 0;
        for node in tree.nodes() {
            match node {
                Node::Inner { mut split, .. } => {
                    if let Some(ColumnChange::Thresholds(rescaling)) =
                        self.column_changes.get(&split.column)
                    {
                        split.threshold = rescaling.convert_threshold(split.threshold);
                    }
                    builder.add_split(split)?;
                }
                Node::Leaf(prediction) => {
                    let stats = tree.get_leaf_stats(leaf_index);
                    (self.leaf_change)
                        .convert_leaf(prediction, |leaf| builder.add_leaf(leaf, stats))?;
                    leaf_index += 1;
                }
            }
        }
        let mut level_orders = memory::with_capacity(order_columns.len())?;
        for &column in order_columns {
            level_orders.push((column, self.convert_level_order(tree, column)?));
        }
        let old_extras = tree.extras();
        let extras = TreeExtras {
            level_orders,
            inner_impurities: (old_extras
                .inner_impurities
                .as_deref()
                .map(memory::copy_slice))
            .transpose()?,
            inner_values: (old_extras.inner_values.as_deref())
                .map(|values| self.leaf_change.convert_inner_values(values, task.width()))
                .transpose()?,
        };
        builder.build(tree.criterion(), extras)
    }

    fn convert_level_order(&mut self, tree: &Tree, column: usize) -> Result<LevelOrder> {
        let order = tree
            .get_level_order(column)
            .unwrap_or(&LevelOrder::Identity);
        let map = match self.column_changes.get(&column) {
            None => return order.try_clone(),
            Some(ColumnChange::Levels(map)) => map,
            Some(ColumnChange::Unused | ColumnChange::Thresholds(_)) => {
                return Ok(LevelOrder::Random(0));
            }
        };
        let LevelOrder::Remapped(remapped) = order else {
            return Ok(LevelOrder::new_remapped(map.clone(), order.try_clone()?));
        };
        let address = Arc::as_ptr(&remapped.map);
        let composed = match self.composed_maps.get(&address) {
            Some(composed) => composed.clone(),
            None => Arc::new(compose_maps(map, &remapped.map)?),
        };
        self.composed_maps.insert(address, composed.clone());
        let order = remapped.order.try_clone()?;
        Ok(LevelOrder::new_remapped(composed, order))
    }
}

/// Returns the map that applies `first`, and then `second`.
fn compose_maps(first: &LevelMap, second: &LevelMap) -> Result<LevelMap> {
    let indices = first.indices().iter().map(|&index| match index {
        LevelOrder::UNKNOWN => index,
        _ => second.indices()[index as usize],
    });
    LevelMap::new(memory::collect(indices)?, second.original_count())
}
