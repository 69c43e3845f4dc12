//! Each training row's losses under the trees for which it is out of bag.

use crate::data::Dataset;
use crate::inspect::{OobData, OobPass};
use crate::metrics::{EnsembleLoss, Loss};
use crate::model::Model;
use crate::threads::JobContext;
use crate::traverse::BatchTraverser;
use crate::{Result, Runner, memory};

/// Regenerates the bags of `model`, which must have been trained on `data`, and scores each row.
pub fn compute_oob_losses(
    model: &Model,
    data: &Dataset,
    loss: &Loss,
    runner: &Runner,
) -> Result<Vec<EnsembleLoss>> {
    runner.run(|job| OobData::new(data).run_pass(model, job, |pass| score_rows(pass, loss, job)))
}

/// [`compute_oob_losses`] for a caller that already has the out-of-bag mask.
pub fn score_rows(pass: OobPass, loss: &Loss, job: &JobContext) -> Result<Vec<EnsembleLoss>> {
    let (width, transform) = (pass.model.task().width(), pass.model.output_transform());
    let process_block = |traverser: &mut BatchTraverser| {
        let rows = traverser.rows();
        let mut sums = memory::allocate_matrix::<f64>(rows.len(), width)?;
        let mut totals = memory::allocate_zeroed::<[f64; 2]>(rows.len())?;
        let mut scratch = memory::allocate_zeroed::<f64>(width)?;
        pass.traverse_forest(traverser, |leaves| {
            leaves.add_to(&mut sums);
            for (offset, leaf) in leaves.iter_predictions() {
                let [tree_count, loss_sum] = &mut totals[offset];
                *tree_count += 1.0;
                *loss_sum += loss.score_leaf(rows.start + offset, leaf, &mut scratch);
            }
        });
        let row_totals = rows.zip(sums.chunks_mut(width)).zip(totals);
        memory::collect(row_totals.map(|((row, sums), [tree_count, loss_sum])| {
            transform.apply(sums, tree_count as usize);
            EnsembleLoss {
                tree_count,
                forest_loss: if tree_count > 0.0 {
                    loss.score_prediction(row, sums)
                } else {
                    f64::NAN
                },
                mean_tree_loss: loss_sum / tree_count,
            }
        }))
    };
    let mut losses = memory::with_capacity(pass.features.row_count())?;
    pass.fold_blocks(job, process_block, |block| {
        memory::extend(&mut losses, &block)
    })?;
    Ok(losses)
}
