//! The union of the schemas and tasks of several models.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};

use super::forest::Model;
use super::rescale::{Rescaling, Scale, ThresholdSummary};
use super::task::Task;
use crate::data::{Kind, Label, Labels, Schema, Value};
use crate::error::ensure;
use crate::{Error, Result, memory};

impl Model {
    /// Returns the schema for training more trees on new rows, given the schema `inferred` from
    /// them. It has this model's kinds, with the new levels added. A column that no tree uses gets
    /// its inferred kind.
    pub fn extend_schema(&self, inferred: &Schema) -> Result<Schema> {
        let mut schema = self.schema().clone();
        schema.check_column_count(inferred.column_count())?;
        let used_columns = self.find_used_columns()?;
        for column in find_differing_columns(&[self.schema(), inferred]) {
            let kind = match used_columns.binary_search(&column) {
                Ok(_) => extend_kind(self.schema().get_kind(column), inferred.get_kind(column))
                    .map_err(|error| add_column_context(&schema, column, error))?,
                Err(_) => inferred.get_kind(column).clone(),
            };
            schema = schema.with_kind(column, kind)?;
        }
        Ok(schema)
    }
}

/// Returns the schema to which all `models` can be converted. The kind of a column depends only on
/// the models that use it.
pub(super) fn merge_schemas(models: &[&Model]) -> Result<Schema> {
    let schemas = memory::collect(models.iter().map(|model| model.schema()))?;
    (schemas.iter()).try_for_each(|other| check_same_columns(schemas[0], other))?;
    let mut schema = schemas[0].clone();
    let differing_columns = find_differing_columns(&schemas);
    if differing_columns.is_empty() {
        return Ok(schema);
    }
    let used_columns = models.iter().map(|model| model.find_used_columns());
    let used_columns = used_columns.collect::<Result<Vec<_>>>()?;
    for column in differing_columns {
        let using_models: Vec<_> = (models.iter().zip(&used_columns))
            .filter_map(|(&model, used)| used.binary_search(&column).is_ok().then_some(model))
            .collect();
        if !using_models.is_empty() {
            let kind = merge_kinds(&using_models, column)
                .map_err(|error| add_column_context(&schema, column, error))?;
            schema = schema.with_kind(column, kind)?;
        }
    }
    Ok(schema)
}

/// Returns the task to which all `models` can be converted.
pub(super) fn merge_tasks(models: &[&Model]) -> Result<Task> {
    let mut task = models[0].task().clone();
    (models.iter()).try_for_each(|model| check_same_outputs(&task, model.task()))?;
    match &mut task {
        Task::Classification { classes } => {
            for (output, merged_classes) in classes.iter_mut().enumerate() {
                let lists = memory::collect(models.iter().map(|model| &model.classes()[output]))?;
                if lists.iter().any(|&labels| labels != merged_classes) {
                    *merged_classes = merge_classes(&lists)?;
                }
            }
        }
        Task::Isolation {
            sample_size,
            offset,
        } => {
            for model in models {
                if let Task::Isolation {
                    sample_size: other_size,
                    offset: other_offset,
                } = *model.task()
                {
                    ensure!(
                        *offset == other_offset,
                        Model,
                        "the outlier thresholds differ ({offset} and {other_offset}); fit with \
                         contamination=\"auto\", or set the same offset_ on every forest"
                    );
                    *sample_size = other_size.max(*sample_size);
                }
            }
        }
        Task::Regression { .. } | Task::Embedding => {}
    }
    Ok(task)
}

/// Rejects schemas that differ in their column count, missing-value codes or names.
pub(super) fn check_same_columns(first: &Schema, second: &Schema) -> Result<()> {
    let (first_count, second_count) = (first.column_count(), second.column_count());
    ensure!(
        first_count == second_count,
        Model,
        "the column counts differ: one has {first_count}, and the other {second_count}"
    );
    let (first_codes, second_codes) = (first.missing_codes(), second.missing_codes());
    ensure!(
        first_codes == second_codes,
        Model,
        "the missing-value codes differ: one has {first_codes:?}, and the other {second_codes:?}"
    );
    if first.names() == second.names() {
        return Ok(());
    }
    let mut names =
        (0..first_count).map(|index| (first.describe_column(index), second.describe_column(index)));
    let (first, second) = names.find(|(a, b)| a != b).unwrap_or_default();
    Err(Error::Model(format!(
        "the column names differ: {first} of one is {second} of the other"
    )))
}

/// Rejects tasks that differ in their type or output count.
pub(super) fn check_same_outputs(first: &Task, second: &Task) -> Result<()> {
    ensure!(
        std::mem::discriminant(first) == std::mem::discriminant(second),
        Model,
        "the forests have different task types; expected the same type"
    );
    let (first_count, second_count) = (first.output_count(), second.output_count());
    ensure!(
        first_count == second_count,
        Model,
        "the output counts differ: one has {first_count}, and the other {second_count}"
    );
    Ok(())
}

/// Returns the columns whose kind is not the same in all `schemas`.
pub(super) fn find_differing_columns(schemas: &[&Schema]) -> BTreeSet<usize> {
    let encoded_columns = schemas
        .iter()
        .flat_map(|schema| schema.iter_encoded_columns());
    let mut columns: BTreeSet<_> = encoded_columns.map(|(column, _)| column).collect();
    columns.retain(|&column| {
        (schemas.iter()).any(|schema| schema.get_kind(column) != schemas[0].get_kind(column))
    });
    columns
}

/// Prefixes an error about a column's kind with the column's name.
pub(super) fn add_column_context(schema: &Schema, column: usize, error: Error) -> Error {
    match error {
        Error::Model(cause) | Error::Data(cause) => {
            Error::Model(format!("{}: {cause}", schema.describe_column(column)))
        }
        error => error,
    }
}

pub(super) fn make_kind_error(first: &Kind, second: &Kind) -> Error {
    let describe_kind = |kind: &Kind| match kind {
        Kind::Number | Kind::Integer { .. } => "numbers",
        Kind::Timestamp { zoned: true, .. } => "timestamps with a time zone",
        Kind::Timestamp { .. } => "timestamps without a time zone",
        Kind::Duration { .. } => "durations",
        Kind::Category { .. } => "categories",
    };
    let (first, second) = (describe_kind(first), describe_kind(second));
    Error::Model(format!(
        "the column kinds differ: one forest has {first}, and another {second}"
    ))
}

fn extend_kind(fitted: &Kind, inferred: &Kind) -> Result<Kind> {
    let (
        Kind::Category { levels, ordered },
        Kind::Category {
            levels: inferred_levels,
            ordered: inferred_ordered,
        },
    ) = (fitted, inferred)
    else {
        return Ok(fitted.clone());
    };
    // Replace each label with the fitted level that it would match during prediction, if any.
    let mut labels = memory::with_capacity(inferred_levels.len())?;
    let mut has_new_level = false;
    for label in inferred_levels.values() {
        let index = fitted.encode_value(&label.into())?;
        has_new_level |= index.is_nan();
        labels.push(match index.is_finite() {
            true => &levels.values()[index as usize],
            false => label,
        });
    }
    let ordered = *ordered && *inferred_ordered;
    if !has_new_level && !ordered {
        return Ok(fitted.clone());
    }
    merge_levels(&[memory::collect(levels.values().iter())?, labels], ordered)
}

fn merge_kinds(models: &[&Model], column: usize) -> Result<Kind> {
    let kinds = memory::collect(models.iter().map(|model| model.schema().get_kind(column)))?;
    let get_clock = |kind| Scale::from_kind(kind).map(|scale| scale.clock);
    if let Some(other) = (kinds.iter()).find(|kind| get_clock(kind) != get_clock(kinds[0])) {
        return Err(make_kind_error(kinds[0], other));
    }
    if kinds.iter().all(|&kind| kind == kinds[0]) {
        return Ok(kinds[0].clone());
    }
    let (mut lists, mut all_ordered) = (Vec::new(), true);
    for kind in &kinds {
        let Kind::Category { levels, ordered } = kind else {
            return merge_scales(models, column);
        };
        memory::push(&mut lists, memory::collect(levels.values().iter())?)?;
        all_ordered &= ordered;
    }
    merge_levels(&lists, all_ordered)
}

/// Returns a kind with the finest of the models' units. Its origin is zero or one of their origins,
/// whichever has the smallest rounding error.
fn merge_scales(models: &[&Model], column: usize) -> Result<Kind> {
    let mut finest = models[0].schema().get_kind(column);
    let mut sources = memory::with_capacity(models.len())?;
    for model in models {
        let kind = model.schema().get_kind(column);
        let scale = Scale::from_kind(kind).ok_or_else(|| make_kind_error(finest, kind))?;
        if Scale::from_kind(finest).is_some_and(|other| scale.unit < other.unit) {
            finest = kind;
        }
        sources.push((scale, ThresholdSummary::from_model(model, column, scale)?));
    }
    let unit = Scale::from_kind(finest).map_or(1, |scale| scale.unit);
    let origins = (sources.iter()).map(|(scale, _)| scale.origin * i128::from(scale.unit / unit));
    let estimate_error = |kind: &Kind| {
        let errors = sources.iter().filter_map(|&(source, thresholds)| {
            let rescaling = Rescaling::new(source, Scale::from_kind(kind)?)?;
            Some(rescaling.estimate_rounding_error(thresholds?))
        });
        errors.fold(0.0, f64::max)
    };
    let candidates = std::iter::once(0).chain(origins);
    let best = (candidates.filter_map(|origin| replace_origin(finest, origin)))
        .min_by(|a, b| estimate_error(a).total_cmp(&estimate_error(b)));
    Ok(best.unwrap_or_else(|| finest.clone()))
}

/// Returns `None` if `new_origin` is out of range for `kind`.
fn replace_origin(kind: &Kind, new_origin: i128) -> Option<Kind> {
    let mut kind = kind.clone();
    match &mut kind {
        Kind::Timestamp { origin, .. } | Kind::Duration { origin, .. } => {
            *origin = new_origin.try_into().ok()?;
        }
        _ if new_origin == 0 => kind = Kind::Number,
        _ => kind = Kind::Integer { origin: new_origin },
    }
    Some(kind)
}

fn merge_levels(lists: &[Vec<&Label>], ordered: bool) -> Result<Kind> {
    let levels = merge_labels(lists, ordered)?;
    Ok(Kind::Category { levels, ordered })
}

fn merge_classes(classes: &[&Labels]) -> Result<Labels> {
    let has_text =
        |labels: &Labels| (labels.values().iter()).any(|label| matches!(label, Label::Text(_)));
    ensure!(
        (classes.iter()).all(|labels| has_text(labels) == has_text(classes[0])),
        Model,
        "the classes are strings in one forest, and numbers in another"
    );
    let lists = (classes.iter()).map(|labels| memory::collect(labels.values().iter()));
    let lists = lists.collect::<Result<Vec<_>>>()?;
    // Classes that are stored as strings, such as intervals, may not be in lexicographic order.
    match merge_labels(&lists, true) {
        Err(Error::Model(_)) => merge_labels(&lists, false),
        result => result,
    }
}

/// Returns the distinct labels of all `lists`, sorted by value. With `keep_order` the sort is
/// topological instead: it preserves the order within every list, and breaks ties by value.
fn merge_labels(lists: &[Vec<&Label>], keep_order: bool) -> Result<Labels> {
    let mut values = memory::with_capacity(lists.iter().map(Vec::len).sum())?;
    values.extend(lists.iter().flatten().map(|&label| Value::from(label)));
    let Kind::Category { levels: sorted, .. } = Kind::new_category(&values, false)? else {
        unreachable!("Kind::new_category returns a category");
    };
    drop(values);

    // Keeping the first occurrence of each label preserves its type, such as boolean.
    let mut originals = memory::allocate_filled(sorted.len(), None)?;
    let mut edges = Vec::new();
    for list in lists {
        let mut previous = None;
        for &label in list {
            let Some(index) = sorted.find_index(&label.into()) else {
                continue;
            };
            originals[index].get_or_insert(label);
            match previous.replace(index) {
                Some(previous) if keep_order && previous != index => {
                    memory::push(&mut edges, (previous, index))?;
                }
                _ => {}
            }
        }
    }
    let order = sort_topologically(sorted.len(), edges)?.map_err(|index| {
        let label = &sorted.values()[index];
        Error::Model(format!(
            "the declared orders of the levels conflict, at or before '{label}'"
        ))
    })?;
    let mut labels = memory::with_capacity(order.len())?;
    for label in order.into_iter().filter_map(|index| originals[index]) {
        labels.push(label.try_clone()?);
    }
    Labels::try_new(labels)
}

/// Kahn's algorithm, taking the smallest available node first. If `edges` have a cycle, the inner
/// error is a node that is on the cycle or reachable from it.
fn sort_topologically(
    node_count: usize,
    mut edges: Vec<(usize, usize)>,
) -> Result<Result<Vec<usize>, usize>> {
    edges.sort_unstable();
    let mut in_degrees = memory::allocate_zeroed::<usize>(node_count)?;
    edges.iter().for_each(|&(_, to)| in_degrees[to] += 1);
    let mut available = BinaryHeap::from(memory::with_capacity(node_count)?);
    available.extend(
        (0..node_count)
            .filter(|&node| in_degrees[node] == 0)
            .map(Reverse),
    );
    let mut order = memory::with_capacity(node_count)?;
    while let Some(Reverse(node)) = available.pop() {
        order.push(node);
        let outgoing = &edges[edges.partition_point(|edge| edge.0 < node)..];
        for &(_, to) in outgoing.iter().take_while(|edge| edge.0 == node) {
            in_degrees[to] -= 1;
            if in_degrees[to] == 0 {
                available.push(Reverse(to));
            }
        }
    }
    let blocked = in_degrees.iter().position(|&degree| degree > 0);
    Ok(blocked.map_or(Ok(order), Err))
}
