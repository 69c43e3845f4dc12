//! Stores the targets of a regressor's in-bag rows in its leaves.

use std::ops::Range;
use std::sync::Arc;

use crate::data::{Dataset, Targets};
use crate::error::ensure;
use crate::model::leaf_targets::{
    LEAF_WEIGHT, LeafTargets, OutputTargets, TargetEntry, TreeTargets, compute_ranks,
    sort_and_deduplicate,
};
use crate::model::{Model, Task, check_quantiles};
use crate::oob::{BagGenerator, OobMask};
use crate::sampling::Bag;
use crate::threads::JobContext;
use crate::traverse::BatchTraverser;
use crate::{Error, Result, Runner, memory};

/// The maximum number of trees that share one pass over the table.
const MAX_TREES_PER_PASS: usize = 8;

/// An in-bag row of one tree.
#[derive(Clone, Copy)]
struct BagSample {
    row: u32,
    leaf_index: u32,
    weight: f64,
}

/// One output's distinct targets in ascending order, and the index of each row's target in them.
struct RankedTargets {
    values: Vec<f64>,
    ranks: Vec<u32>,
}

impl Model {
    /// Converts a regressor to a quantile forest, given its training set `data`. Each leaf stores
    /// the targets of its in-bag rows, with their training weights. `default_quantiles` becomes
    /// [`Model::default_quantiles`].
    ///
    /// `monotonic_cst` does not constrain quantiles, so trees trained with it are rejected. With
    /// the absolute-error criterion they cannot be detected, and the caller must not pass them.
    pub fn with_quantiles(
        &self,
        data: &Dataset,
        default_quantiles: &[f64],
        runner: &Runner,
    ) -> Result<Self> {
        check_quantiles(default_quantiles)?;
        let (
            Task::Regression { .. },
            Targets::Numbers {
                values,
                output_count,
            },
        ) = (self.task(), data.targets())
        else {
            return Err(Error::Model(
                "quantiles need a regressor and numeric targets".into(),
            ));
        };
        // With an additive criterion, only constrained trees store the values of inner nodes.
        let is_constrained = self.trees().iter().any(|tree| {
            tree.extras().inner_values.is_some() && tree.criterion().properties().is_additive()
        });
        ensure!(
            !is_constrained,
            Parameter,
            "a quantile forest does not support monotonic_cst, which constrains only the mean"
        );
        let is_active = |row: usize| data.weights().is_none_or(|weights| weights[row] > 0.0);
        let outputs = runner.run(|job| {
            let expected = (data.row_count(), data.compute_fingerprint(job)?);
            ensure!(
                (self.runs().iter()).all(|run| (run.row_count, run.fingerprint) == expected),
                Data,
                "quantiles require the training set of all the forest's trees, and `data` \
                 differs from it"
            );
            let ranked_outputs = job.map(output_count, |output| {
                let iter_targets = || values[output..].iter().step_by(output_count).copied();
                // A row of weight 0 is in no bag, so its target is not stored.
                let mut active_targets = memory::with_capacity(data.row_count())?;
                let rows = iter_targets()
                    .enumerate()
                    .filter(|&(row, _)| is_active(row));
                active_targets.extend(rows.map(|(_, value)| value));
                let values = sort_and_deduplicate(active_targets);
                let ranks = compute_ranks(&values, iter_targets())?;
                Ok(RankedTargets { values, ranks })
            })?;
            let by_tree = self.collect_leaf_targets(data, &ranked_outputs, job)?;
            let outputs = ranked_outputs
                .into_iter()
                .enumerate()
                .map(|(output, ranked)| {
                    Ok(OutputTargets {
                        values: Arc::new(ranked.values),
                        trees: memory::collect(by_tree.iter().map(|tree| tree[output].clone()))?,
                    })
                });
            outputs.collect()
        })?;
        let default_quantiles = memory::copy_slice(default_quantiles)?;
        self.clone().with_leaf_targets(LeafTargets {
            default_quantiles,
            outputs,
        })
    }

    /// [`Model::predict_quantiles`] for each training row, from the trees for which it is out of
    /// bag. A row that is in every bag gets NaN.
    pub fn predict_quantiles_out_of_bag(
        &self,
        data: &Dataset,
        quantiles: &[f64],
        runner: &Runner,
    ) -> Result<Vec<f64>> {
        let oob_mask = runner.run(|job| OobMask::new(self, data, job))?;
        let is_out_of_bag = |tree, row| oob_mask.contains(tree, row);
        self.predict_quantiles_filtered(data.features().table(), quantiles, runner, is_out_of_bag)
    }

    /// Returns the leaf targets, indexed by tree and then by output.
    fn collect_leaf_targets(
        &self,
        data: &Dataset,
        outputs: &[RankedTargets],
        job: &JobContext,
    ) -> Result<Vec<Vec<Arc<TreeTargets>>>> {
        let bags = BagGenerator::new(self, data.into())?;
        let (features, tree_count) = (data.features(), self.trees().len());
        let block_size = BatchTraverser::choose_block_size(self, features, &job.to_sequential());
        let trees_per_pass = tree_count
            .div_ceil(job.thread_count())
            .min(MAX_TREES_PER_PASS);
        let mut by_tree = memory::allocate_filled(tree_count, Vec::new())?;
        let create_traverser = || BatchTraverser::new(self, features, block_size, job);
        let passes = by_tree.chunks_mut(trees_per_pass).enumerate();
        job.for_each(passes, create_traverser, |traverser, (pass, by_tree)| {
            let trees = pass * trees_per_pass..pass * trees_per_pass + by_tree.len();
            let samples = assign_bags_to_leaves(
                &bags,
                trees.clone(),
                traverser,
                data.row_count(),
                block_size,
            )?;
            for ((tree, samples), by_output) in self.trees()[trees].iter().zip(samples).zip(by_tree)
            {
                for output in outputs {
                    job.check_interrupt()?;
                    let targets = build_tree_targets(&samples, tree.leaf_count(), &output.ranks)?;
                    memory::push(by_output, Arc::new(targets))?;
                }
            }
            Ok(())
        })?;
        Ok(by_tree)
    }
}

/// Returns the in-bag rows of each of `trees`, with their leaf indices.
fn assign_bags_to_leaves(
    bags: &BagGenerator,
    trees: Range<usize>,
    traverser: &mut BatchTraverser,
    row_count: usize,
    block_size: usize,
) -> Result<Vec<Vec<BagSample>>> {
    let (mut samples_by_tree, mut rows_by_tree) = (Vec::new(), Vec::new());
    let mut bag = Bag::default();
    for tree in trees.clone() {
        bags.draw_bag(tree, &mut bag, traverser.context())?;
        let make_sample = |(&row, weight): (&u32, f64)| BagSample {
            row,
            leaf_index: 0,
            weight,
        };
        samples_by_tree.push(memory::collect(
            bag.rows.iter().zip(bag.iter_weights()).map(make_sample),
        )?);
        rows_by_tree.push(std::mem::take(&mut bag.rows));
    }
    let mut unassigned: Vec<_> = samples_by_tree
        .iter_mut()
        .map(|samples| samples.iter_mut())
        .collect();
    for block_start in (0..row_count).step_by(block_size) {
        let block_end = row_count.min(block_start + block_size);
        traverser.load_rows(block_start..block_end)?;
        traverser.traverse_selected(
            trees.clone(),
            |tree, selected_rows| {
                let rows = &rows_by_tree[tree - trees.start];
                let [start, end] = [block_start, block_end]
                    .map(|bound| rows.partition_point(|&row| (row as usize) < bound));
                selected_rows.extend(rows[start..end].iter().map(|row| row - block_start as u32));
            },
            |leaves| {
                let samples = &mut unassigned[leaves.tree_index() - trees.start];
                (leaves.iter_handles().zip(samples))
                    .for_each(|((_, leaf), sample)| sample.leaf_index = leaf);
            },
        );
        traverser.context().check_interrupt()?;
    }
    Ok(samples_by_tree)
}

/// Groups `samples` by leaf, and builds each leaf's cumulative distribution of `ranks`.
fn build_tree_targets(
    samples: &[BagSample],
    leaf_count: usize,
    ranks: &[u32],
) -> Result<TreeTargets> {
    // A counting sort by leaf. Afterwards, `cursors[leaf]` is the end of that leaf's samples.
    let mut cursors = memory::allocate_zeroed::<u32>(leaf_count + 1)?;
    (samples.iter()).for_each(|sample| cursors[sample.leaf_index as usize + 1] += 1);
    (1..leaf_count).for_each(|leaf| cursors[leaf] += cursors[leaf - 1]);
    let mut sorted = memory::allocate_filled(samples.len(), (0, 0.0))?;
    for sample in samples {
        let cursor = &mut cursors[sample.leaf_index as usize];
        sorted[*cursor as usize] = (ranks[sample.row as usize], sample.weight);
        *cursor += 1;
    }

    let mut offsets = memory::with_capacity(leaf_count + 1)?;
    let mut entries = memory::with_capacity(samples.len())?;
    let mut start = 0;
    for &end in &cursors[..leaf_count] {
        offsets.push(entries.len() as u32);
        let leaf = &mut sorted[std::mem::replace(&mut start, end as usize)..end as usize];
        leaf.sort_unstable_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));
        let total_weight: f64 = leaf.iter().map(|(_, weight)| weight).sum();
        let (mut running_weight, mut last_stored_weight) = (0.0, 0);
        for ties in leaf.chunk_by(|a, b| a.0 == b.0) {
            ties.iter().for_each(|(_, weight)| running_weight += weight);
            let cumulative_weight = (running_weight / total_weight * f64::from(LEAF_WEIGHT)) as u32;
            if cumulative_weight > last_stored_weight {
                entries.push(TargetEntry {
                    rank: ties[0].0,
                    cumulative_weight,
                });
                last_stored_weight = cumulative_weight;
            }
        }
    }
    offsets.push(entries.len() as u32);
    entries.shrink_to_fit();
    Ok(TreeTargets { offsets, entries })
}
