//! Permutation importance: the increase in loss when a set of columns is permuted across the rows.

use std::f64::consts::SQRT_2;

use super::loss_increase::LossIncreases;
use super::permuted_block::{PermutationContext, PermutedBlock};
use crate::data::{Dataset, Features, Targets};
use crate::error::ensure;
use crate::inspect::out_of_bag::{OobData, build_no_oob_rows_error};
use crate::inspect::reduce::{MIN_TASK_COUNT, fold_in_order};
use crate::metrics::{Estimate, Loss, Metric, UnitSums, get_sampling_unit};
use crate::model::Model;
use crate::oob::OobMask;
use crate::rng::Rng;
use crate::threads::JobContext;
use crate::traverse::ColumnLayout;
use crate::{Error, Result, Runner, memory};

/// The maximum number of rows in a block.
const MAX_BLOCK_SIZE: usize = 256;
/// The target size in bytes of one block's keys and sums.
const MAX_BLOCK_BYTES: usize = 1 << 22;
/// An estimate of the number of column sets that can change the leaves of one sparse row.
const SETS_PER_SPARSE_ROW: usize = 256;

/// The parameters of permutation importance.
#[derive(Clone, Copy, Debug)]
pub struct PermutationImportance<'a> {
    /// The loss whose increase is measured.
    pub metric: Metric,
    /// The number of permutations to average. It is capped at the row count, at which every row is
    /// paired with every other.
    pub repeat_count: usize,
    /// The seed of the permutations.
    pub seed: u64,
    /// Each column's set index, which must be below the column count. The columns of one set are
    /// permuted together. `None` makes each column its own set.
    pub column_sets: Option<&'a [u32]>,
    /// Whether to also report the loss increase within each class.
    pub per_class: bool,
}

/// The result of [`PermutationImportance::compute_held_out`] or
/// [`PermutationImportance::compute_out_of_bag`].
#[derive(Clone, Debug, PartialEq)]
pub struct Importances {
    /// The loss without permutation.
    pub baseline: f64,
    /// The loss increase of each set. With `per_class`, one such list follows for each class.
    pub loss_increases: Vec<Estimate>,
}

impl PermutationImportance<'_> {
    /// The increase in the whole forest's loss on `data`. Progress is counted in rows.
    pub fn compute_held_out(
        &self,
        model: &Model,
        data: &Dataset,
        runner: &Runner,
    ) -> Result<Importances> {
        runner.run(|job| {
            // This rejects infinity as prediction does, even in a column that no tree reads.
            data.compute_fingerprint(job)?;
            self.compute_importances(model, data, None, job)
        })
    }

    /// Breiman's measure: the mean increase in a single tree's loss on its out-of-bag rows.
    /// Progress is counted in rows.
    pub fn compute_out_of_bag(
        &self,
        model: &Model,
        data: OobData,
        runner: &Runner,
    ) -> Result<Importances> {
        ensure!(
            self.metric != Metric::LogLoss,
            Parameter,
            "scoring by log loss is not supported out of bag, where each tree is scored separately \
             and a probability of 0 has no logarithm; use the Brier score"
        );
        runner.run(|job| {
            data.run_pass(model, job, |pass| {
                self.compute_importances(model, &data.scoring_data, Some(pass.mask), job)
            })
        })
    }

    fn compute_importances(
        &self,
        model: &Model,
        data: &Dataset,
        oob_mask: Option<&OobMask>,
        job: &JobContext,
    ) -> Result<Importances> {
        let features = Features::new(data.features().table(), model.schema())?;
        let loss = Loss::new(self.metric, model.task(), data)?;
        ensure!(
            self.repeat_count > 0,
            Parameter,
            "n_repeats must be at least 1, got 0"
        );
        let classes = self.get_row_classes(data)?;
        let (used_columns, column_count) = (model.find_used_columns()?, features.column_count());
        let sets = ColumnSets::new(self.column_sets, &used_columns, column_count)?;

        let mut rows = memory::collect(0..data.row_count() as u32)?;
        rows.retain(|&row| loss.weights[row as usize] > 0.0);
        let mut donors = memory::copy_slice(&rows)?;
        Rng::new(self.seed).shuffle_prefix(&mut donors, rows.len());
        rows.sort_unstable_by_key(|&row| (get_sampling_unit(data, row as usize) as u32, row));
        let mut context = PermutationContext {
            model,
            features,
            loss: &loss,
            oob_mask,
            rows: &rows,
            donors: &donors,
            repeat_count: self.repeat_count.min(rows.len()),
            set_count: sets.used_sets.len(),
            block_size: 0,
        };
        context.block_size = choose_block_size(&context, used_columns.len());
        let stride = context.compute_stride();
        let layout = ColumnLayout::new(column_count, used_columns, &sets.used_set_indices, stride)?;
        let increases = sum_loss_increases(&context, &layout, data, classes, job)?;
        let mut importances = sets.estimate_importances(&increases, loss.loss_scale)?;
        if importances.baseline.is_nan() {
            return Err(build_no_oob_rows_error(data.row_count()));
        }
        if oob_mask.is_some() {
            // Each of two rows trains the trees that score the other, so their increases are
            // correlated. For a noise column, that at most doubles the variance of the mean.
            for increase in &mut importances.loss_increases {
                increase.standard_error *= SQRT_2;
            }
        }
        Ok(importances)
    }

    /// Each row's class index if `per_class` is set.
    fn get_row_classes<'d>(&self, data: &Dataset<'d>) -> Result<Option<&'d [u32]>> {
        match data.targets() {
            _ if !self.per_class => Ok(None),
            Targets::Classes {
                indices,
                labels: [_],
            } => Ok(Some(indices)),
            _ => {
                let message = "per_class needs a classifier with a single output";
                Err(Error::Parameter(message.into()))
            }
        }
    }
}

fn choose_task_size(row_count: usize) -> usize {
    row_count.div_ceil(MIN_TASK_COUNT).clamp(32, MAX_BLOCK_SIZE)
}

fn choose_block_size(context: &PermutationContext, used_column_count: usize) -> usize {
    let set_count = context.set_count;
    let sets_per_row = match context.features.as_sparse() {
        Some(_) => set_count.min(SETS_PER_SPARSE_ROW),
        None => set_count,
    };
    let delta_count = (sets_per_row + 1) * context.count_deltas_per_set();
    let bytes_per_row = 8 * (used_column_count + set_count + delta_count);
    (MAX_BLOCK_BYTES / bytes_per_row).clamp(1, choose_task_size(context.rows.len()))
}

/// Sums the loss increases of `context.rows`, which must be sorted by sampling unit. The unpermuted
/// loss is accumulated as an additional last set.
fn sum_loss_increases(
    context: &PermutationContext,
    layout: &ColumnLayout,
    data: &Dataset,
    classes: Option<&[u32]>,
    job: &JobContext,
) -> Result<LossIncreases> {
    let (rows, set_count, block_size) = (context.rows, context.set_count, context.block_size);
    let get_unit = |index: usize| get_sampling_unit(data, rows[index] as usize);
    let is_last_of_unit =
        |index: usize| index + 1 == rows.len() || get_unit(index + 1) != get_unit(index);
    // A sampling unit is never divided between tasks.
    let mut task_offsets = memory::allocate_filled(1, 0)?;
    for end in (1..=rows.len()).filter(|&end| is_last_of_unit(end - 1)) {
        let task_size = end - task_offsets[task_offsets.len() - 1];
        if task_size >= choose_task_size(rows.len()) || end == rows.len() {
            memory::push(&mut task_offsets, end)?;
        }
    }
    let subset_count = 1 + classes.map_or(0, |_| context.model.task().width());
    let run_task = |block: &mut PermutedBlock, task: usize| {
        let mut increases = LossIncreases::new(subset_count, set_count + 1)?;
        let mut row_increases = memory::with_capacity(set_count + 1)?;
        let task_end = task_offsets[task + 1];
        for start in (task_offsets[task]..task_end).step_by(block_size) {
            let block_rows = &rows[start..task_end.min(start + block_size)];
            block.traverse_forest(start, block_rows, job)?;
            for (position, row) in block_rows.iter().map(|&row| row as usize).enumerate() {
                row_increases.clear();
                let original_loss = block.compute_row_losses(position, row, |set, increase| {
                    row_increases.push((set, increase));
                });
                if let Some(original_loss) = original_loss {
                    row_increases.push((set_count, original_loss));
                    let class_subset = classes
                        .map(|classes| 1 + classes[row] as usize)
                        .filter(|&subset| subset < subset_count);
                    for subset in std::iter::once(0).chain(class_subset) {
                        increases.add_row(subset, context.loss.weights[row], &row_increases)?;
                    }
                }
                if is_last_of_unit(start + position) {
                    increases.finish_unit();
                }
            }
            job.add_progress(block_rows.len());
        }
        Ok(increases)
    };
    let mut total = LossIncreases::new(subset_count, set_count + 1)?;
    let create_block = || PermutedBlock::new(context, layout);
    let task_count = task_offsets.len() - 1;
    fold_in_order(job, task_count, create_block, run_task, |increases| {
        total.merge_from(&increases);
        Ok(())
    })?;
    Ok(total)
}

/// The sets of columns to permute. Only a set with a column that the model uses can change the
/// loss.
struct ColumnSets {
    set_count: usize,
    /// The indices of the sets that contain a used column, ascending.
    used_sets: Vec<u32>,
    /// For each used column, the index of its set within `used_sets`.
    used_set_indices: Vec<u32>,
}

impl ColumnSets {
    fn new(
        column_sets: Option<&[u32]>,
        used_columns: &[usize],
        column_count: usize,
    ) -> Result<Self> {
        let set_count = column_sets.map_or(column_count, |sets| {
            sets.iter().max().map_or(0, |&max| max as usize + 1)
        });
        let len = column_sets.map_or(column_count, <[u32]>::len);
        ensure!(
            len == column_count && set_count <= column_count,
            Parameter,
            "column_sets has length {len} and defines {set_count} sets; expected length \
             {column_count} and at most {column_count} sets"
        );
        let get_set = |&column: &usize| column_sets.map_or(column as u32, |sets| sets[column]);
        let mut used_sets = memory::collect(used_columns.iter().map(get_set))?;
        used_sets.sort_unstable();
        used_sets.dedup();
        let find_index = |set: u32| used_sets.partition_point(|&other| other < set) as u32;
        let used_set_indices = memory::collect(used_columns.iter().map(get_set).map(find_index))?;
        Ok(Self {
            set_count,
            used_sets,
            used_set_indices,
        })
    }

    /// Converts the sums of the used sets to estimates for all sets.
    fn estimate_importances(
        &self,
        increases: &LossIncreases,
        loss_scale: f64,
    ) -> Result<Importances> {
        let (mut loss_increases, mut baseline) = (Vec::new(), None);
        for (weights, set_sums) in increases.iter_subsets() {
            let estimate_mean = |sums: UnitSums| sums.estimate_mean(weights).scale_by(loss_scale);
            let unused_estimate = estimate_mean(UnitSums::default());
            let mut estimates = memory::allocate_filled(self.set_count, unused_estimate)?;
            for (&set, &sums) in self.used_sets.iter().zip(set_sums) {
                estimates[set as usize] = estimate_mean(sums);
            }
            memory::extend(&mut loss_increases, &estimates)?;
            baseline.get_or_insert(estimate_mean(set_sums[self.used_sets.len()]).mean);
        }
        Ok(Importances {
            baseline: baseline.unwrap_or(f64::NAN),
            loss_increases,
        })
    }
}
