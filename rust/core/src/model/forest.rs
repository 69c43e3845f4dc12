//! The [`Model`] type, its validation and its accessors.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use super::calibration::{Calibration, validate_calibrations};
use super::leaf_targets::LeafTargets;
use super::level_order::LevelMap;
use super::task::Task;
use super::training_run::{TrainingRun, append_run, find_tree_run};
use super::tree::Tree;
use crate::data::{Kind, Labels, Schema};
use crate::error::ensure;
use crate::{Error, Result, limits, memory};

/// A trained forest. It is cheap to clone and safe to share among threads.
#[derive(Clone, Debug, PartialEq)]
pub struct Model {
    pub(super) schema: Arc<Schema>,
    pub(super) task: Task,
    pub(super) trees: Vec<Arc<Tree>>,
    pub(super) runs: Vec<TrainingRun>,
    pub(super) leaf_targets: Option<Arc<LeafTargets>>,
    pub(super) calibration: Option<Arc<[Calibration]>>,
    pub(super) sections: BTreeMap<String, Arc<[u8]>>,
    /// Whether some tree has a remapped level order. Set by [`Model::into_validated`].
    pub(super) has_level_maps: bool,
    pub(super) used_columns_cache: UsedColumnsCache,
}

/// Caches [`Model::find_used_columns`]. The trees determine it, so equality ignores it.
#[derive(Clone, Debug, Default)]
pub(super) struct UsedColumnsCache(pub OnceLock<Arc<Vec<usize>>>);

impl PartialEq for UsedColumnsCache {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Model {
    /// Creates a model from `trees`. `runs` must cover all of them in order, or be empty if their
    /// training parameters are unknown.
    pub fn new(
        schema: Schema,
        task: Task,
        trees: Vec<impl Into<Arc<Tree>>>,
        runs: Vec<TrainingRun>,
    ) -> Result<Self> {
        let trees = memory::collect(trees.into_iter().map(Into::into))?;
        Self::from_shared_trees(schema, task, trees, runs)
    }

    pub(crate) fn from_shared_trees(
        schema: Schema,
        task: Task,
        trees: Vec<Arc<Tree>>,
        runs: Vec<TrainingRun>,
    ) -> Result<Self> {
        let empty = Self::new_empty(Arc::new(schema), task);
        Self {
            trees,
            runs,
            ..empty
        }
        .into_validated()
    }

    /// Creates a model with no trees. The caller adds them, and calls [`Model::into_validated`].
    pub(super) fn new_empty(schema: Arc<Schema>, task: Task) -> Self {
        Self {
            schema,
            task,
            trees: Vec::new(),
            runs: Vec::new(),
            leaf_targets: None,
            calibration: None,
            sections: BTreeMap::new(),
            has_level_maps: false,
            used_columns_cache: UsedColumnsCache::default(),
        }
    }

    /// Checks that the trees match the schema, the task and the runs.
    pub(super) fn into_validated(mut self) -> Result<Self> {
        self.task.validate()?;
        let tree_count = self.trees.len();
        ensure!(
            tree_count > 0,
            Model,
            "the forest has 0 trees; expected at least 1"
        );
        limits::check_count("trees", tree_count, limits::MAX_TREES)?;
        let order_columns = memory::collect(self.level_order_columns())?;
        ensure!(
            (self.schema.iter_unordered_columns())
                .all(|(column, _)| self.trees[0].get_level_order(column).is_some())
                && order_columns.is_sorted_by(|a, b| a.0 < b.0)
                && (order_columns.iter()).all(|&(column, _)| matches!(
                    self.schema.get_kind(column),
                    Kind::Category { .. }
                )),
            Model,
            "a tree's level_orders must list categorical columns in ascending order, including \
             every unordered one"
        );
        for tree in &self.trees {
            tree.validate(&self.schema, &self.task, &order_columns)?;
        }
        let has_level_maps = self.iter_level_maps().next().is_some();
        self.has_level_maps = has_level_maps;
        let run_tree_count =
            (self.runs.iter()).fold(0, |sum, run| run.tree_indices.len().saturating_add(sum));
        ensure!(
            self.runs.is_empty() || run_tree_count == tree_count,
            Model,
            "the training runs cover {run_tree_count} trees; expected {tree_count}"
        );
        Ok(self)
    }

    /// The names and kinds of the input columns.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// The prediction task.
    pub fn task(&self) -> &Task {
        &self.task
    }

    /// The class labels of each output, in the order of [`Model::predict`]. Empty unless the model
    /// is a classifier.
    pub fn classes(&self) -> &[Labels] {
        match self.task() {
            Task::Classification { classes } => classes,
            _ => &[],
        }
    }

    /// The trees, in order.
    pub fn trees(&self) -> &[Arc<Tree>] {
        &self.trees
    }

    /// The runs that trained the trees, in order. Empty if they are unknown.
    pub fn runs(&self) -> &[TrainingRun] {
        &self.runs
    }

    /// Named byte strings that describe the whole forest and are saved with it.
    pub fn sections(&self) -> &BTreeMap<String, Arc<[u8]>> {
        &self.sections
    }

    /// The index and level count of each column for which every tree has a level order: the
    /// unordered categorical columns, and the ordered ones whose levels a merge extended.
    #[doc(hidden)]
    pub fn level_order_columns(&self) -> impl ExactSizeIterator<Item = (usize, usize)> {
        let orders = self.trees[0].extras().level_orders.iter();
        orders.map(|&(column, _)| match self.schema.get_kind(column) {
            Kind::Category { levels, .. } => (column, levels.len()),
            _ => (column, 0),
        })
    }

    /// Whether some tree may treat one of the schema's levels as a missing value.
    #[inline]
    pub(crate) fn has_level_maps(&self) -> bool {
        self.has_level_maps
    }

    /// Iterates over the map of every remapped level order, including duplicates.
    fn iter_level_maps(&self) -> impl Iterator<Item = &Arc<LevelMap>> {
        let orders = (self.trees.iter()).flat_map(|tree| &tree.extras().level_orders);
        orders.filter_map(|(_, order)| order.get_map())
    }

    /// Whether the model has the calibration that [`Model::predict_interval`] and
    /// [`Model::predict_set`] require.
    pub fn is_calibrated(&self) -> bool {
        self.calibration.is_some()
    }

    /// Returns the calibration of each output, or an error if the model is not calibrated.
    pub(crate) fn get_calibrations(&self) -> Result<&[Calibration]> {
        self.calibration.as_deref().ok_or_else(|| {
            let message = "prediction intervals and sets require out-of-bag calibration, which \
                           this forest does not have; fit it with oob_score=True, in a single \
                           fit on a table that fits in memory";
            Error::Parameter(message.into())
        })
    }

    pub(crate) fn with_calibrations(mut self, calibrations: Vec<Calibration>) -> Result<Self> {
        validate_calibrations(&calibrations, self.task())?;
        self.calibration = Some(Arc::from(calibrations));
        Ok(self)
    }

    /// The quantiles that [`Model::predict`] returns for a quantile forest; empty if it returns
    /// the mean. `None` for any other forest.
    pub fn default_quantiles(&self) -> Option<&[f64]> {
        self.leaf_targets()
            .map(|targets| &targets.default_quantiles[..])
    }

    pub(crate) fn leaf_targets(&self) -> Option<&LeafTargets> {
        self.leaf_targets.as_deref()
    }

    pub(crate) fn with_leaf_targets(mut self, targets: LeafTargets) -> Result<Self> {
        targets.validate(&self.task, &self.trees)?;
        self.leaf_targets = Some(Arc::new(targets));
        Ok(self)
    }

    /// Sets `fingerprint` in every run that has the same fingerprint as the last run. Tools that
    /// do not read targets then accept the training set without its targets.
    #[doc(hidden)]
    pub fn replace_fingerprint(mut self, fingerprint: u64) -> Self {
        let old_fingerprint = self.runs.last().map(|run| run.fingerprint);
        for run in &mut self.runs {
            if Some(run.fingerprint) == old_fingerprint {
                run.fingerprint = fingerprint;
            }
        }
        self
    }

    /// Sets [`TrainingRun::is_tuned`] in every run.
    #[doc(hidden)]
    pub fn mark_as_tuned(mut self) -> Self {
        self.runs.iter_mut().for_each(|run| run.is_tuned = true);
        self
    }

    /// Adds or replaces the section `name`.
    pub fn with_section(mut self, name: impl Into<String>, bytes: impl Into<Arc<[u8]>>) -> Self {
        self.sections.insert(name.into(), bytes.into());
        self
    }

    /// Sets the numbers that are treated as missing values; see [`Schema::with_missing_codes`].
    pub fn with_missing_codes(self, missing_codes: Vec<f64>) -> Result<Self> {
        let schema = Arc::new(self.schema().clone().with_missing_codes(missing_codes)?);
        Ok(Self { schema, ..self })
    }

    /// Replaces the task with one of the same shape, for example to change the outlier threshold.
    pub fn with_task(self, task: Task) -> Result<Self> {
        if let Some(calibrations) = &self.calibration {
            validate_calibrations(calibrations, &task)?;
        }
        let model = Self { task, ..self }.into_validated()?;
        if let Some(targets) = model.leaf_targets() {
            targets.validate(&model.task, &model.trees)?;
        }
        Ok(model)
    }

    /// Returns the size in memory of the trees, the leaf targets and the sections, in bytes.
    pub fn compute_memory_size(&self) -> usize {
        let tree_sizes = self.trees.iter().map(|tree| tree.compute_memory_size());
        let map_sizes: BTreeMap<_, _> = (self.iter_level_maps())
            .map(|map| (Arc::as_ptr(map), size_of_val(map.indices())))
            .collect();
        tree_sizes
            .chain(map_sizes.into_values())
            .chain(self.leaf_targets().map(LeafTargets::compute_heap_size))
            .chain(self.sections.values().map(|bytes| bytes.len()))
            .sum()
    }

    /// Returns a forest of the trees at `indices`, which it shares with this one. It keeps their
    /// quantiles, and has no calibration or sections.
    pub fn select_trees(&self, indices: &[usize]) -> Result<Self> {
        let tree_count = self.trees.len();
        let mut selected = Self::new_empty(self.schema.clone(), self.task.clone());
        for &index in indices {
            ensure!(
                index < tree_count,
                Parameter,
                "tree index {index} is out of range for {tree_count} trees"
            );
            memory::push(&mut selected.trees, self.trees[index].clone())?;
            if let Some(run) = find_tree_run(&self.runs, index) {
                append_run(&mut selected.runs, run);
            }
        }
        let targets = self
            .leaf_targets()
            .map(|targets| targets.select_trees(indices));
        selected.leaf_targets = targets.transpose()?.map(Arc::new);
        selected.into_validated()
    }
}
