//! The entry points of training.

use std::ops::Range;
use std::sync::OnceLock;

use super::pipeline::TreePipeline;
use super::workspace::WorkspacePool;
use crate::data::Dataset;
use crate::model::{Model, TrainingRun};
use crate::sampling::{RowSampler, Weighting};
use crate::threads::JobContext;
use crate::train::features::{FeatureCache, get_or_try_init};
use crate::train::params::Params;
use crate::train::plan::Plan;
use crate::{Result, Runner, limits, memory};

/// Grows a forest of `params.n_estimators` trees. The runner reports each tree as progress.
pub fn fit(data: &Dataset, params: &Params, runner: &Runner) -> Result<Model> {
    Trainer::new(*data).grow(params, 0..params.n_estimators, runner)
}

/// Grows any number of forests, or parts of forests, on one dataset.
///
/// The trainer caches the dataset's ranks and borrows the dataset for as long as it lives, so the
/// cache cannot be applied to other data.
#[derive(Debug)]
pub struct Trainer<'a> {
    data: Dataset<'a>,
    fingerprint: OnceLock<u64>,
    unordered_fingerprint: OnceLock<u64>,
    features: FeatureCache<'a>,
    workspaces: WorkspacePool,
}

impl<'a> Trainer<'a> {
    /// Creates a trainer for `data`. Nothing is computed until it is needed.
    pub fn new(data: Dataset<'a>) -> Self {
        Self {
            data,
            fingerprint: OnceLock::new(),
            unordered_fingerprint: OnceLock::new(),
            features: FeatureCache::new(data.features()),
            workspaces: WorkspacePool::default(),
        }
    }

    /// The dataset that the trainer was created for.
    pub fn data(&self) -> &Dataset<'a> {
        &self.data
    }

    /// Fills the cache, so that concurrent calls of [`Trainer::grow`] do not each compute it.
    pub fn prepare(&self, params: &Params, runner: &Runner) -> Result<()> {
        let plan = Plan::new(params, &self.data)?;
        runner.run(|job| {
            self.compute_fingerprint(job)?;
            self.features.prepare_source(&plan, job).map(drop)
        })
    }

    /// Grows the trees whose indices are `trees`, under `params.seed`. Passing the models of
    /// consecutive ranges to [`Model::join`] gives the same forest as one call.
    pub fn grow(&self, params: &Params, trees: Range<usize>, runner: &Runner) -> Result<Model> {
        limits::check_count("trees", trees.len(), limits::MAX_TREES)?;
        self.execute_plan(&Plan::new(params, &self.data)?, trees, runner)
    }

    /// Implements [`Trainer::grow`] for a `plan` that was made for `self.data`.
    pub(super) fn execute_plan(
        &self,
        plan: &Plan,
        trees: Range<usize>,
        runner: &Runner,
    ) -> Result<Model> {
        let (data, params) = (&self.data, plan.params);
        runner.run(|job| {
            let run = TrainingRun {
                seed: params.seed,
                tree_indices: trees,
                sampling: plan.sampling,
                weighting: Weighting::Version2(params.class_weight.clone()),
                row_count: data.row_count(),
                fingerprint: self.compute_fingerprint(job)?,
                unordered_fingerprint: *get_or_try_init(&self.unordered_fingerprint, || {
                    data.compute_unordered_fingerprint(job)
                })?,
                is_tuned: false,
            };
            let pipeline = TreePipeline {
                data,
                plan,
                source: self.features.prepare_source(plan, job)?,
                sampler: RowSampler::new(run.sampling, &run.weighting, run.row_count, data.into())?,
                job,
            };
            let trees =
                pipeline.train_trees(&memory::collect(run.iter_tree_seeds())?, &self.workspaces)?;
            drop(pipeline);
            if run.tree_indices.end >= params.n_estimators {
                // The forest is complete, so free the buffers for whatever follows the fit.
                self.workspaces.clear();
            }
            let schema = data.features().schema().clone();
            Model::new(schema, plan.task.clone(), trees, vec![run])
        })
    }

    /// Returns the dataset's fingerprint, computing it once. That also rejects infinite values.
    fn compute_fingerprint(&self, job: &JobContext) -> Result<u64> {
        get_or_try_init(&self.fingerprint, || self.data.compute_fingerprint(job)).copied()
    }
}
