//! Quantiles, prediction intervals and prediction sets.

use bosky::Model;

use crate::model::BoskyModel;
use crate::pointers::borrow_slice;
use crate::predict::{borrow_matrix, predict_into_buffer};
use crate::status::BoskyStatus;

/// Returns a function that computes the width of a result with `factor` values per class or output.
fn scale_width(factor: usize) -> impl FnOnce(&Model) -> usize {
    move |model| model.task().width().saturating_mul(factor)
}

/// Like `bosky_predict`, but writes the `quantiles`, each from 0 to 1, for each row and output of a
/// quantile forest. `out_len` must be `row_count` times the model's outputs times `quantile_count`.
///
/// # Safety
/// The pointers must satisfy the pointer contract, and `out` must not overlap `values`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bosky_predict_quantiles(
    model: *const BoskyModel,
    values: *const f64,
    row_count: usize,
    column_count: usize,
    quantiles: *const f64,
    quantile_count: usize,
    out: *mut f64,
    out_len: usize,
) -> BoskyStatus {
    let predict = |model: &BoskyModel, values: &[f64], out: &mut [f64]| {
        // SAFETY: the caller's pointers satisfy the pointer contract, per `# Safety`.
        let quantiles = unsafe { borrow_slice(quantiles, quantile_count, "quantiles") }?;
        let (table, runner) = (borrow_matrix(values, column_count)?, model.create_runner());
        out.copy_from_slice(&model.model.predict_quantiles(&table, quantiles, &runner)?);
        Ok(())
    };
    // SAFETY: the caller's pointers satisfy the pointer contract, per `# Safety`.
    unsafe {
        predict_into_buffer(
            model,
            (values, row_count, column_count),
            (out, out_len, scale_width(quantile_count)),
            predict,
        )
    }
}

/// Like `bosky_predict`, but writes a lower and an upper bound for each row and output of a
/// regressor fitted with `oob_score=True`. `out_len` must be `row_count` times the model's outputs
/// times 2.
///
/// # Safety
/// The pointers must satisfy the pointer contract, and `out` must not overlap `values`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bosky_predict_interval(
    model: *const BoskyModel,
    values: *const f64,
    row_count: usize,
    column_count: usize,
    coverage: f64,
    out: *mut f64,
    out_len: usize,
) -> BoskyStatus {
    let predict = |model: &BoskyModel, values: &[f64], out: &mut [f64]| {
        let (table, runner) = (borrow_matrix(values, column_count)?, model.create_runner());
        out.copy_from_slice(&model.model.predict_interval(&table, coverage, &runner)?);
        Ok(())
    };
    // SAFETY: the caller's pointers satisfy the pointer contract, per `# Safety`.
    unsafe {
        predict_into_buffer(
            model,
            (values, row_count, column_count),
            (out, out_len, scale_width(2)),
            predict,
        )
    }
}

/// Like `bosky_predict`, but writes 1 for each class in a row's prediction set and 0 for the
/// others. The model must be a classifier fitted with `oob_score=True`.
///
/// # Safety
/// The pointers must satisfy the pointer contract, and `out` must not overlap `values`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bosky_predict_set(
    model: *const BoskyModel,
    values: *const f64,
    row_count: usize,
    column_count: usize,
    coverage: f64,
    out: *mut u8,
    out_len: usize,
) -> BoskyStatus {
    let predict = |model: &BoskyModel, values: &[f64], out: &mut [u8]| {
        let (table, runner) = (borrow_matrix(values, column_count)?, model.create_runner());
        let members = model.model.predict_set(&table, coverage, &runner)?;
        (out.iter_mut().zip(members)).for_each(|(out, is_member)| *out = is_member.into());
        Ok(())
    };
    // SAFETY: the caller's pointers satisfy the pointer contract, per `# Safety`.
    unsafe {
        predict_into_buffer(
            model,
            (values, row_count, column_count),
            (out, out_len, scale_width(1)),
            predict,
        )
    }
}
