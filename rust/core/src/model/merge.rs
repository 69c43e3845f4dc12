//! Combining forests that were trained separately.

use std::collections::HashMap;
use std::sync::Arc;

use super::forest::Model;
use super::leaf_targets::LeafTargets;
use super::training_run::append_run;
use super::tree::Tree;
use super::union::{merge_schemas, merge_tasks};
use crate::error::ensure;
use crate::{Error, Result, memory};

impl Model {
    /// Concatenates the trees of `models` into one forest, with the union of their levels and
    /// classes. No tree's predictions change; see [`Model::conform_to`].
    ///
    /// The result supports quantiles if all `models` do, and has the last one's default quantiles.
    /// It has no calibration or sections.
    pub fn join(models: &[&Self]) -> Result<Self> {
        ensure!(
            !models.is_empty(),
            Model,
            "there are no forests to join; expected at least 1"
        );
        let (schema, task) = (merge_schemas(models)?, merge_tasks(models)?);
        let mut parts = memory::with_capacity(models.len())?;
        for model in models {
            parts.push(model.conform_to(&schema, &task)?);
        }
        let order_columns = (parts.iter().flat_map(Self::level_order_columns))
            .map(|(column, _)| column)
            .collect();

        let mut joined = Self::new_empty(parts[0].schema.clone(), parts[0].task.clone());
        for part in &parts {
            let trees = part.add_level_orders(&order_columns)?.trees;
            memory::extend(&mut joined.trees, &trees)?;
            for run in &part.runs {
                append_run(&mut joined.runs, run.clone());
            }
        }
        if parts.iter().any(|part| part.runs.is_empty()) {
            joined.runs.clear();
        }
        let targets: Option<Vec<_>> = parts.iter().map(Self::leaf_targets).collect();
        let targets = targets.map(|parts| LeafTargets::from_parts(&parts));
        joined.leaf_targets = targets.transpose()?.map(Arc::new);
        joined.into_validated()
    }

    /// [`Model::join`] for forests that were trained independently. Their default quantiles and
    /// their sections must be equal, and are kept.
    ///
    /// Forests with duplicate trees are rejected, because duplicates add votes but no information.
    /// They occur if several forests were trained with the same seed on the same rows.
    pub fn merge(models: &[&Self]) -> Result<Self> {
        let mut merged = Self::join(models).map_err(|error| add_forest_context(models, error))?;
        for (index, model) in models.iter().enumerate().skip(1) {
            check_same_settings(models[0], model)
                .map_err(|error| add_pair_context(index, error))?;
        }
        merged.check_no_duplicate_trees(models)?;
        merged.sections = models[0].sections.clone();
        Ok(merged)
    }

    /// Rejects a tree that occurs in two of `models`. `self` must be their join, in which all trees
    /// have the same schema and can be compared.
    fn check_no_duplicate_trees(&self, models: &[&Self]) -> Result<()> {
        let mut remaining = self.trees();
        let forests = memory::collect(models.iter().map(|model| {
            let trees;
            (trees, remaining) = remaining.split_at(model.trees().len());
            trees
        }))?;
        let mut trees_by_origin = HashMap::<_, Vec<(usize, &Tree)>>::new();
        for (index, model) in models.iter().enumerate() {
            for (origin, tree) in model.iter_tree_origins().zip(forests[index]) {
                let same_origin = trees_by_origin.entry(origin).or_default();
                for &(other, earlier) in same_origin.iter() {
                    let mut pairs = forests[index].iter().zip(forests[other]);
                    // Small trees can be equal by coincidence, so without seeds all pairs must
                    // match.
                    let is_duplicate = other != index
                        && are_equivalent(earlier, tree)
                        && (origin.is_some() || pairs.all(|(a, b)| are_equivalent(a, b)));
                    ensure!(
                        !is_duplicate,
                        Model,
                        "forests {other} and {index} repeat the same trees; train each with a \
                         different random_state"
                    );
                }
                same_origin.push((index, tree));
            }
        }
        Ok(())
    }

    /// Iterates over each tree's seed and training-set fingerprint. If they are unknown, it yields
    /// a single `None`, for the first tree.
    fn iter_tree_origins(&self) -> impl Iterator<Item = Option<(u64, u64)>> {
        let origins = (self.runs().iter()).flat_map(|run| {
            run.iter_tree_seeds()
                .map(|seed| Some((seed, run.fingerprint)))
        });
        origins.chain(self.runs().is_empty().then_some(None))
    }
}

/// Whether two trees of one model have the same nodes, and the same level orders for their
/// split columns.
fn are_equivalent(first: &Tree, second: &Tree) -> bool {
    first.nodes().eq(second.nodes())
        && first.iter_splits().all(|split| {
            first.get_level_order(split.column) == second.get_level_order(split.column)
        })
}

fn check_same_settings(first: &Model, second: &Model) -> Result<()> {
    let defaults = [first, second].map(|model| model.default_quantiles().unwrap_or_default());
    let [first_name, second_name] = defaults.map(|quantiles| match quantiles {
        [] => "the mean".to_owned(),
        _ => format!("{quantiles:?}"),
    });
    ensure!(
        defaults[0] == defaults[1],
        Model,
        "their default_quantiles differ: one predicts {first_name}, and the other {second_name}"
    );
    for name in first.sections.keys().chain(second.sections.keys()) {
        ensure!(
            first.sections.get(name) == second.sections.get(name),
            Model,
            "their sections named {name:?} differ"
        );
    }
    Ok(())
}

/// Adds the index of the first forest that is incompatible with forest 0 to an error from
/// [`Model::join`].
fn add_forest_context(models: &[&Model], error: Error) -> Error {
    if !matches!(error, Error::Model(_)) {
        return error;
    }
    let find_pair_error = |index| {
        let error = Model::join(&[models[0], models[index]]).err()?;
        Some(add_pair_context(index, error))
    };
    (1..models.len()).find_map(find_pair_error).unwrap_or(error)
}

fn add_pair_context(index: usize, error: Error) -> Error {
    match error {
        Error::Model(cause) => {
            Error::Model(format!("forests 0 and {index} cannot be merged: {cause}"))
        }
        error => error,
    }
}
