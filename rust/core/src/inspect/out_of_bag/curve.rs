//! Out-of-bag loss as a function of the number of trees.

use super::data::OobData;
use super::pass::OobPass;
use crate::inspect::reduce::add_elementwise;
use crate::metrics::{Loss, Metric};
use crate::model::Model;
use crate::traverse::BatchTraverser;
use crate::{Result, Runner, memory};

/// How much adding one tree changes the total weighted loss and the total weight of scored rows.
type Delta = [f64; 2];

/// Element `n` is the out-of-bag loss of the first `n + 1` trees, over the rows that are out of bag
/// for at least one of them, or NaN if there are no such rows. Progress is counted in rows.
pub fn compute_oob_curve(
    model: &Model,
    data: OobData,
    metric: Metric,
    runner: &Runner,
) -> Result<Vec<f64>> {
    let loss = Loss::new(metric, model.task(), &data.scoring_data)?;
    let mut deltas = memory::allocate_zeroed::<Delta>(model.trees().len())?;
    runner.run(|job| {
        data.run_pass(model, job, |pass| {
            let process_block = |traverser: &mut BatchTraverser| {
                let block_deltas = compute_block_deltas(pass, &loss, traverser);
                job.add_progress(traverser.rows().len());
                block_deltas
            };
            pass.fold_blocks(job, process_block, |block_deltas| {
                add_elementwise(deltas.as_flattened_mut(), block_deltas.as_flattened());
                Ok(())
            })
        })
    })?;
    let mut totals = [0.0; 2];
    memory::collect(deltas.iter().map(|delta| {
        add_elementwise(&mut totals, delta);
        let [total_loss, total_weight] = totals;
        total_loss.max(0.0) / total_weight * loss.loss_scale
    }))
}

/// Each tree's [`Delta`] over the rows that are loaded in `traverser`.
fn compute_block_deltas(
    pass: OobPass,
    loss: &Loss,
    traverser: &mut BatchTraverser,
) -> Result<Vec<Delta>> {
    let (rows, width) = (traverser.rows(), pass.model.task().width());
    let transform = pass.model.output_transform();
    let mut deltas = memory::allocate_zeroed::<Delta>(pass.model.trees().len())?;
    let mut sums = memory::allocate_matrix::<f64>(rows.len(), width)?;
    let mut row_states = memory::allocate_zeroed::<[f64; 2]>(rows.len())?;
    let mut prediction = memory::allocate_zeroed::<f64>(width)?;
    pass.traverse_forest(traverser, |leaves| {
        let [loss_delta, weight_delta] = &mut deltas[leaves.tree_index()];
        for (offset, leaf) in leaves.iter_predictions() {
            let row = rows.start + offset;
            let (sums, weight) = (&mut sums[offset * width..][..width], loss.weights[row]);
            let [tree_count, previous_loss] = &mut row_states[offset];
            leaf.add_to(sums);
            *weight_delta += if *tree_count == 0.0 { weight } else { 0.0 };
            *tree_count += 1.0;
            for (mean, sum) in prediction.iter_mut().zip(&*sums) {
                *mean = sum / *tree_count;
            }
            transform.apply_to_means(&mut prediction);
            let row_loss = loss.score_prediction(row, &prediction);
            *loss_delta += weight * (row_loss - std::mem::replace(previous_loss, row_loss));
        }
    });
    Ok(deltas)
}
