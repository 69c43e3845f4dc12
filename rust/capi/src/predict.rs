//! Prediction, for one row or a batch.

use std::ffi::c_char;

use bosky::data::{Clock, Kind, NumericSlice};
use bosky::{Error, Model, Result, Table, Value, memory};

use crate::model::BoskyModel;
use crate::pointers::{borrow_slice, borrow_slice_mut, borrow_str, borrow_value};
use crate::status::{BoskyStatus, run_guarded};

/// The type of a `BoskyValue`, which selects the field that is read.
#[repr(C)]
pub enum BoskyValueType {
    /// No field. A zero-initialised `BoskyValue` is a missing value.
    Missing = 0,
    /// `number`; NaN is missing.
    Number = 1,
    /// `integer`; a boolean is 0 or 1.
    Integer = 2,
    /// `text`: a level, a number or an ISO 8601 time. An unknown level is missing.
    Text = 3,
    /// `integer`, as the nanoseconds of a duration, or since 1970 on the column's clock.
    Nanoseconds = 4,
}

/// One input value of any type.
#[repr(C)]
pub struct BoskyValue {
    /// A `BoskyValueType`.
    pub r#type: u32,
    pub number: f64,
    pub integer: i64,
    pub text: *const c_char,
}

impl BoskyValue {
    /// # Safety
    /// If the type is `Text`, `self.text` must be null or a NUL-terminated string.
    unsafe fn to_value(&self, kind: &Kind) -> Result<Value<'_>> {
        use BoskyValueType::{Integer, Missing, Nanoseconds, Number, Text};
        // The field is a `u32`, because an invalid discriminant in an enum is undefined behaviour.
        let types = [Missing, Number, Integer, Text, Nanoseconds];
        Ok(match types.get(self.r#type as usize) {
            Some(Missing) => Value::Missing,
            Some(Number) => Value::Float(self.number),
            Some(Integer) => Value::Integer(self.integer.into()),
            // SAFETY: `self.text` is null or a C string, per `# Safety`.
            Some(Text) => unsafe { borrow_str(self.text, "BoskyValue.text") }?.into(),
            Some(Nanoseconds) => {
                let clock = kind.clock().unwrap_or(Clock::Wall);
                Value::Time(self.integer.into(), clock)
            }
            None => {
                return Err(Error::Parameter(format!(
                    "BoskyValue.type is {}; expected a BoskyValueType from 0 to 4",
                    self.r#type
                )));
            }
        })
    }
}

/// Validates the buffer sizes, and calls `predict` with the input and output slices. The output has
/// `get_width(model)` elements for each row.
///
/// # Safety
/// The pointers must satisfy the pointer contract, and `out` must not overlap `values`.
pub(crate) unsafe fn predict_into_buffer<T, Out>(
    model: *const BoskyModel,
    (values, row_count, column_count): (*const T, usize, usize),
    (out, out_len, get_width): (*mut Out, usize, impl FnOnce(&Model) -> usize),
    predict: impl FnOnce(&BoskyModel, &[T], &mut [Out]) -> Result<()>,
) -> BoskyStatus {
    run_guarded(|| {
        // SAFETY: the caller's pointers satisfy the pointer contract, per `# Safety`.
        let model = unsafe { borrow_value(model, "model") }?;
        model.model.schema().check_column_count(column_count)?;
        let width = get_width(&model.model);
        if row_count.checked_mul(width) != Some(out_len) {
            let message =
                format!("out_len is {out_len}; expected row_count x width = {row_count} x {width}");
            return Err(Error::Parameter(message));
        }
        // SAFETY: the caller's pointers satisfy the pointer contract, per `# Safety`.
        let values =
            unsafe { borrow_slice(values, row_count.saturating_mul(column_count), "values") }?;
        // SAFETY: `out` satisfies the pointer contract and does not overlap `values`.
        predict(model, values, unsafe {
            borrow_slice_mut(out, out_len, "out")
        }?)
    })
}

fn predict_matrix<T>(model: &BoskyModel, values: &[T], out: &mut [f64]) -> Result<()>
where
    for<'a> &'a [T]: Into<NumericSlice<'a>>,
{
    let table = borrow_matrix(values, model.model.schema().column_count())?;
    model
        .model
        .predict_into(&table, out, &model.create_runner())
}

/// Borrows a row-major matrix whose categorical columns hold indices from `bosky_find_level`.
pub(crate) fn borrow_matrix<'a>(
    values: impl Into<NumericSlice<'a>>,
    column_count: usize,
) -> Result<Table<'a>> {
    Table::from_rows(values, column_count).map(Table::with_level_indices)
}

/// Writes the predictions for the row-major matrix `values` to `out`. `out_len` must be `row_count`
/// times the model's width.
///
/// NaN is a missing value. A categorical value is a result of `bosky_find_level`, and a time is a
/// count of its column's unit. A quantile forest predicts its default quantiles.
///
/// # Safety
/// The pointers must satisfy the pointer contract, and `out` must not overlap `values`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bosky_predict(
    model: *const BoskyModel,
    values: *const f64,
    row_count: usize,
    column_count: usize,
    out: *mut f64,
    out_len: usize,
) -> BoskyStatus {
    let input = (values, row_count, column_count);
    let output = (out, out_len, Model::prediction_width);
    // SAFETY: the caller's pointers satisfy the pointer contract, per `# Safety`.
    unsafe { predict_into_buffer(model, input, output, predict_matrix) }
}

/// Like `bosky_predict`, for single-precision `values`.
///
/// # Safety
/// The pointers must satisfy the pointer contract, and `out` must not overlap `values`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bosky_predict_floats(
    model: *const BoskyModel,
    values: *const f32,
    row_count: usize,
    column_count: usize,
    out: *mut f64,
    out_len: usize,
) -> BoskyStatus {
    let input = (values, row_count, column_count);
    let output = (out, out_len, Model::prediction_width);
    // SAFETY: the caller's pointers satisfy the pointer contract, per `# Safety`.
    unsafe { predict_into_buffer(model, input, output, predict_matrix) }
}

/// Like `bosky_predict`, for `values` of any type. Levels are looked up by value, and large
/// integers and times are not rounded.
///
/// # Safety
/// The pointers must satisfy the pointer contract, and `out` must not overlap `values`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bosky_predict_values(
    model: *const BoskyModel,
    values: *const BoskyValue,
    row_count: usize,
    column_count: usize,
    out: *mut f64,
    out_len: usize,
) -> BoskyStatus {
    let predict = |model: &BoskyModel, values: &[BoskyValue], out: &mut [f64]| {
        let mut converted = memory::with_capacity(values.len())?;
        for (value, column) in values.iter().zip((0..column_count).cycle()) {
            // SAFETY: the caller's pointers satisfy the pointer contract, per `# Safety`.
            converted.push(unsafe { value.to_value(model.model.schema().get_kind(column)) }?);
        }
        out.copy_from_slice(
            &model
                .model
                .predict_values(&converted, &model.create_runner())?,
        );
        Ok(())
    };
    // SAFETY: the caller's pointers satisfy the pointer contract, per `# Safety`.
    unsafe {
        predict_into_buffer(
            model,
            (values, row_count, column_count),
            (out, out_len, Model::prediction_width),
            predict,
        )
    }
}
