//! The steps that produce each tree: draw a bag, grow, then prune and rewrite the leaves.

use std::sync::Arc;

use super::prune::postprocess_tree;
use super::unseen_levels::route_unseen_levels;
use super::workspace::{Workspace, WorkspacePool};
use crate::data::Dataset;
use crate::model::{Task, Tree, TreeBuilder};
use crate::rng::Stream;
use crate::sampling::{Bag, RowSampler};
use crate::simd::dispatch;
use crate::threads::JobContext;
use crate::train::features::{FeatureSource, RankMatrix, TreeFeatures, compute_category_orders};
use crate::train::grow::{TreeContext, TreeGrower};
use crate::train::plan::Plan;
use crate::train::samples::{RowMap, SampleOrder, TreeTargets};
use crate::{Result, memory};

/// A subtree with fewer samples costs more to pass to another thread than it saves.
const MIN_SPAWNED_SAMPLES: usize = 1024;
/// After an error, more trees than this are freed on another thread, so that Ctrl-C stays prompt.
const MAX_TREES_FREED_INLINE: usize = 1 << 14;

/// The inputs that all trees of one call share.
pub struct TreePipeline<'a> {
    pub data: &'a Dataset<'a>,
    pub plan: &'a Plan<'a>,
    /// `None` if each tree ranks its own bag.
    pub source: Option<FeatureSource<'a>>,
    pub sampler: RowSampler<'a>,
    pub job: &'a JobContext,
}

impl TreePipeline<'_> {
    /// Returns one tree for each of `seeds`, and reports each as progress.
    pub fn train_trees(&self, seeds: &[u64], workspaces: &WorkspacePool) -> Result<Vec<Arc<Tree>>> {
        let job = self.job;
        let create_builder = || {
            Ok(TreeBuilder::new(
                self.data.features().schema(),
                &self.plan.task,
            ))
        };
        let mut trees = memory::allocate_filled(seeds.len(), None)?;
        let tasks = trees.iter_mut().enumerate();
        let result = job.for_each(tasks, create_builder, |builder, (index, slot)| {
            // Threads become idle while the last trees grow, so those trees spawn subtrees.
            let spawns_subtrees =
                job.thread_count() > 1 && index + job.thread_count() >= seeds.len();
            let tree = workspaces.with_workspace(|workspace| {
                self.train_tree(workspace, builder, seeds[index], spawns_subtrees)
            })?;
            *slot = Some(Arc::new(tree));
            job.add_progress(1);
            Ok(())
        });
        if let Err(error) = result {
            if trees
                .get(MAX_TREES_FREED_INLINE)
                .is_some_and(Option::is_some)
            {
                // If no thread can be started, dropping the closure frees the trees here.
                drop(std::thread::Builder::new().spawn(move || drop(trees)));
            }
            return Err(error);
        }
        memory::collect(
            trees
                .into_iter()
                .map(|tree| tree.expect("every task set its tree")),
        )
    }

    fn train_tree(
        &self,
        Workspace { bag, grower }: &mut Workspace,
        builder: &mut TreeBuilder,
        seed: u64,
        spawns_subtrees: bool,
    ) -> Result<Tree> {
        self.sampler.draw_bag(seed, bag, self.job)?;
        let mut tree = self.grow_tree(bag, grower, builder, seed, spawns_subtrees)?;
        if matches!(self.plan.task, Task::Isolation { .. }) {
            tree = route_unseen_levels(tree, self.data.features(), &bag.rows, builder)?;
        }
        postprocess_tree(tree, self.plan, builder)
    }

    fn grow_tree(
        &self,
        bag: &Bag,
        grower: &mut TreeGrower,
        builder: &mut TreeBuilder,
        seed: u64,
        spawns_subtrees: bool,
    ) -> Result<Tree> {
        let Self {
            data, plan, job, ..
        } = *self;
        let bag_ranks;
        let (source, row_map) = match self.source {
            Some(source) => (source, RowMap::Identity),
            None => {
                bag_ranks =
                    RankMatrix::new(data.features(), Some(&bag.rows), &job.to_sequential())?;
                (FeatureSource::Ranks(&bag_ranks), RowMap::Bag(&bag.rows))
            }
        };
        let columns = plan.select_tree_columns(seed, data.features().column_count())?;
        let orders = compute_category_orders(data, plan, bag, seed)?;
        let features =
            TreeFeatures::new(data.features(), plan, source, row_map, &columns, &orders)?;

        let order = match plan.criterion.properties().is_additive() {
            true => SampleOrder::Bag,
            false => SampleOrder::Target,
        };
        let root = grower
            .samples
            .load_bag(bag, data.targets(), row_map, order)?;
        let targets = TreeTargets::new(
            data.targets(),
            plan,
            row_map,
            grower.samples.get_samples(root),
        );

        let min_spawned_samples = match spawns_subtrees {
            true => (root.count / (16 * job.thread_count())).max(MIN_SPAWNED_SAMPLES),
            false => usize::MAX,
        };
        let context = TreeContext::new(
            plan,
            job,
            features,
            targets,
            root.count,
            min_spawned_samples,
        );
        let root_seed = Stream::Nodes.derive_seed(seed);
        dispatch!(job.simd_level(), simd => grower.grow_tree(simd, &context, root, root_seed))?;
        grower.tree.build_tree(&context, orders.clone(), builder)
    }
}
