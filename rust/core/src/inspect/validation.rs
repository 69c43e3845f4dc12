//! Input and memory checks for SHAP values and partial dependence.

use crate::data::{Features, Table};
use crate::error::ensure;
use crate::model::{Model, Task};
use crate::threads::JobContext;
use crate::traverse::BatchTraverser;
use crate::{Result, memory};

/// Returns the features of `table`. Fails if `model` is an embedding or a value is infinite.
pub(super) fn validate_features<'a>(
    model: &'a Model,
    table: &'a Table,
    job: &JobContext,
) -> Result<Features<'a>> {
    ensure!(
        *model.task() != Task::Embedding,
        Model,
        "the model is an embedding and has no predictions, so there is nothing to explain; \
         expected a classifier, a regressor or an isolation forest"
    );
    let features = Features::new(table, model.schema())?;
    let row_count = table.row_count();
    let block_size = BatchTraverser::choose_block_size(model, features, job);
    job.for_each(
        (0..row_count).step_by(block_size),
        || BatchTraverser::new(model, features, block_size, job),
        |traverser, start| traverser.load_rows(start..row_count.min(start + block_size)),
    )?;
    Ok(features)
}

/// Allocates a zeroed matrix of `row_count` x `values_per_row`. It can be far larger than the
/// input table, so the available memory is checked first.
pub(super) fn allocate_result(row_count: usize, values_per_row: usize) -> Result<Vec<f64>> {
    #[cfg(feature = "train")]
    memory::check_available(
        format_args!("explaining {row_count} rows with {values_per_row} values each"),
        row_count
            .saturating_mul(values_per_row)
            .saturating_mul(size_of::<f64>()),
    )?;
    memory::allocate_matrix(row_count, values_per_row)
}
