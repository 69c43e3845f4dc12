//! The loop that grows a tree.
//!
//! ```text
//! while there is an open node:
//!     relabel its samples, and find their best split
//!     if none is allowed: make it a leaf
//!     else: partition its samples, and open both children
//! ```
//!
//! Growth is depth first. With `max_leaf_nodes` it is best first: splits wait in a priority queue.

use std::sync::OnceLock;

use super::context::TreeContext;
use super::open_node::{OpenNode, SplitRecord};
use super::queue::SplitQueue;
use super::tree::GrowingTree;
use crate::rng::derive_seed;
use crate::train::criterion::{Relabeler, Scorer, TargetQuantizer};
use crate::train::features::NodeFeatures;
use crate::train::kernel::vector::*;
use crate::train::leaf::LeafEstimator;
use crate::train::samples::{SampleBuffer, SampleRange};
use crate::train::split::{InheritedState, SplitFinder, SplitRequest};
use crate::{Error, Result, memory};

/// The scope in which other threads grow subtrees, and the first error of any of them.
#[derive(Clone, Copy)]
struct SubtreeScope<'a, 'scope> {
    scope: &'a rayon::Scope<'scope>,
    context: &'scope TreeContext<'scope>,
    first_error: &'scope OnceLock<Error>,
}

/// One thread's buffers for growing trees.
#[derive(Debug, Default)]
pub struct TreeGrower {
    pub samples: SampleBuffer,
    pub tree: GrowingTree,
    relabeler: Relabeler,
    quantizer: TargetQuantizer,
    finder: SplitFinder,
    estimator: LeafEstimator,
    /// The right children that are still open.
    stack: Vec<OpenNode>,
}

impl TreeGrower {
    /// Grows `self.tree` from the `root_samples` in `self.samples`.
    pub fn grow_tree<S: Simd>(
        &mut self,
        simd: S,
        context: &TreeContext,
        root_samples: SampleRange,
        seed: u64,
    ) -> Result<()> {
        let root = OpenNode {
            index: GrowingTree::ROOT_INDEX,
            samples: root_samples,
            depth: 0,
            seed,
            inherited: InheritedState::default(),
            prediction_bounds: [f64::NEG_INFINITY, f64::INFINITY],
        };
        let is_best_first = context.plan().params.max_leaf_nodes.is_some();
        if root_samples.count / 2 < context.min_spawned_samples || is_best_first {
            return self.grow_subtree(simd, context, root, None);
        }
        let first_error = OnceLock::new();
        rayon::in_place_scope(|scope| {
            let scope = SubtreeScope {
                scope,
                context,
                first_error: &first_error,
            };
            self.grow_subtree(simd, context, root, Some(scope))
        })?;
        first_error.into_inner().map_or(Ok(()), Err)
    }

    #[inline(never)]
    fn grow_subtree<S: Simd>(
        &mut self,
        simd: S,
        context: &TreeContext,
        root: OpenNode,
        scope: Option<SubtreeScope>,
    ) -> Result<()> {
        self.tree.reset_to_root();
        self.finder.start_tree(&context.features)?;
        self.stack.clear();
        let mut next_node = Some(root);
        let mut queue = context.plan().params.max_leaf_nodes.map(SplitQueue::new);
        kernel!(
            simd,
            loop {
                let (parent, split);
                if let Some(node) = next_node.take().or_else(|| self.stack.pop()) {
                    let Some(best_split) = self.split_samples(simd, context, &node)? else {
                        self.make_leaf(context, &node)?;
                        continue;
                    };
                    if let Some(queue) = &mut queue {
                        queue.push(node, best_split)?;
                        continue;
                    }
                    (parent, split) = (node, best_split);
                } else if let Some(queued) = queue.as_mut().and_then(SplitQueue::pop) {
                    (parent, split) = queued;
                } else {
                    self.tree.resolve_thresholds(&context.features);
                    return Ok(());
                }
                let [left, right] = self.open_children(context, &parent, &split)?;
                let min_count = left.samples.count.min(right.samples.count);
                match scope.filter(|_| min_count >= context.min_spawned_samples) {
                    Some(scope) => self.spawn_subtree(simd, scope, right)?,
                    None => memory::push(&mut self.stack, right)?,
                }
                next_node = Some(left);
            }
        )
    }

    /// Spawns a task that grows the subtree of `node` from a copy of its samples.
    fn spawn_subtree<S: Simd>(
        &mut self,
        simd: S,
        scope: SubtreeScope,
        node: OpenNode,
    ) -> Result<()> {
        let mut grower = Self::default();
        let root = OpenNode {
            index: GrowingTree::ROOT_INDEX,
            samples: grower
                .samples
                .load_samples(self.samples.get_samples(node.samples))?,
            inherited: InheritedState::default(),
            ..node
        };
        let subtree = self.tree.set_pending_subtree(node.index);
        let SubtreeScope {
            scope,
            context,
            first_error,
        } = scope;
        scope.spawn(move |scope| {
            let scope = SubtreeScope {
                scope,
                context,
                first_error,
            };
            match grower.grow_subtree(simd, context, root, Some(scope)) {
                Ok(()) => drop(subtree.set(grower.tree)),
                Err(error) => drop(first_error.set(error)),
            }
        });
        Ok(())
    }

    /// Finds the best allowed split of `node`, if any, and partitions its samples by it.
    #[inline(always)]
    fn split_samples<S: Simd>(
        &mut self,
        simd: S,
        context: &TreeContext,
        node: &OpenNode,
    ) -> Result<Option<SplitRecord>> {
        let (plan, sample_count) = (context.plan(), node.samples.count);
        if sample_count < plan.min_rows_split || node.depth >= plan.max_depth {
            return Ok(None);
        }
        let samples = self.samples.get_samples(node.samples);
        // If there are two samples, or they are sorted by class, the first and last decide purity.
        if context.targets.output_count == 1
            && (sample_count == 2 || plan.criterion.is_classification())
            && samples.targets[0] == samples.targets[sample_count - 1]
        {
            return Ok(None);
        }
        context.search.job.check_interrupt()?;
        let mut targets = None;
        if sample_count > 2 || !context.skips_scoring_pairs {
            let labels = self
                .relabeler
                .label_samples(simd, &context.targets, samples)?;
            targets = self
                .quantizer
                .quantize_labels(simd, &context.targets, labels)?;
            if targets.is_none() {
                return Ok(None);
            }
        }
        let constraints = context.get_constraints(node.prediction_bounds);
        let scorer = targets
            .as_ref()
            .map(|targets| Scorer::new(targets, constraints));
        let request = SplitRequest {
            context: &context.search,
            node: NodeFeatures {
                tree: &context.features,
                samples,
                seed: node.seed,
            },
            depth: node.depth,
            inherited: node.inherited,
        };
        let Some(split) = self.finder.find_split(simd, &request, scorer.as_ref())? else {
            return Ok(None);
        };
        if split.gain < context.min_gain {
            return Ok(None);
        }
        // Partitioning reorders the samples, which would change the rounding of an estimate. A node
        // that stores one, or may remain a leaf in the queue, is therefore estimated first.
        if context.stores_inner_estimates || plan.params.max_leaf_nodes.is_some() {
            let bounds = constraints.prediction_bounds;
            let estimate = self
                .estimator
                .estimate_node(&context.targets, samples, bounds)?;
            self.tree.set_leaf(node.index, estimate)?;
        }
        Ok(Some(SplitRecord {
            condition: split.condition,
            gain: split.gain,
            child_samples: self
                .samples
                .partition_samples(simd, node.samples, split.partition),
            child_states: split.child_states,
        }))
    }

    #[inline(always)]
    fn make_leaf(&mut self, context: &TreeContext, node: &OpenNode) -> Result<()> {
        let samples = self.samples.get_samples(node.samples);
        let bounds = context.get_active_bounds(node.prediction_bounds);
        let estimate = self
            .estimator
            .estimate_node(&context.targets, samples, bounds)?;
        self.tree.set_leaf(node.index, estimate)
    }

    /// Adds `split` to the tree at `parent`, and returns the left and right child.
    #[inline(always)]
    fn open_children(
        &mut self,
        context: &TreeContext,
        parent: &OpenNode,
        split: &SplitRecord,
    ) -> Result<[OpenNode; 2]> {
        let bounds = match context
            .search
            .get_monotonicity(split.condition.column as usize)
        {
            0 => [parent.prediction_bounds; 2],
            monotonicity => self.compute_child_bounds(context, parent, split, monotonicity)?,
        };
        let indices = self.tree.set_split(
            parent.index,
            split.condition,
            context.stores_inner_estimates,
        )?;
        let create_child = inlined!(|child: usize| OpenNode {
            index: indices[child],
            samples: split.child_samples[child],
            depth: parent.depth + 1,
            seed: derive_seed(parent.seed, child as u64 + 1),
            inherited: split.child_states[child],
            prediction_bounds: bounds[child],
        });
        Ok([create_child(0), create_child(1)])
    }

    /// Divides the prediction bounds of `parent` at the midpoint of its children's predictions.
    fn compute_child_bounds(
        &mut self,
        context: &TreeContext,
        parent: &OpenNode,
        split: &SplitRecord,
        monotonicity: i8,
    ) -> Result<[[f64; 2]; 2]> {
        let [min, max] = parent.prediction_bounds;
        let mut estimate_value = |range| -> Result<f64> {
            let samples = self.samples.get_samples(range);
            let estimate =
                self.estimator
                    .estimate_node(&context.targets, samples, Some([min, max]))?;
            Ok(estimate.constrained_value())
        };
        let [left, right] = split.child_samples;
        let midpoint = estimate_value(left)?.midpoint(estimate_value(right)?);
        let (lower, upper) = ([min, midpoint], [midpoint, max]);
        Ok(if monotonicity > 0 {
            [lower, upper]
        } else {
            [upper, lower]
        })
    }
}
