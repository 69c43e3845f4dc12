//! A column-major copy of a dense table, for random thresholds, which need no ranks.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::column_blocks::map_columns;
use crate::data::Features;
use crate::threads::JobContext;
use crate::train::kernel::RowVectors;
use crate::train::kernel::vector::*;
use crate::{Result, memory};

#[derive(Debug)]
enum Storage {
    F32(Vec<f32>),
    F64(Vec<f64>),
}

/// A table's values, stored as `f32` if that is lossless.
#[derive(Debug)]
pub struct ColumnMajorValues {
    row_count: usize,
    storage: Storage,
    /// Indexed by column.
    has_missing: Vec<bool>,
}

fn is_exact_in_f32(value: f64) -> bool {
    (f64::from(value as f32) == value) | value.is_nan()
}

/// Does not short-circuit, so that it vectorizes.
fn contains_nan(values: &[f64]) -> bool {
    values.iter().fold(false, |any, value| any | value.is_nan())
}

impl ColumnMajorValues {
    pub fn new(features: Features, job: &JobContext) -> Result<Self> {
        let (row_count, column_count) = (features.row_count(), features.column_count());
        // The first row nearly always shows whether `f32` is sufficient.
        if (0..column_count).all(|column| is_exact_in_f32(features.get_value(0, column))) {
            let mut storage = memory::allocate_matrix(column_count, row_count)?;
            let is_lossless = AtomicBool::new(true);
            let has_missing =
                map_columns(features, None, &mut storage, job, |(), _, values, out| {
                    for (out, &value) in out.iter_mut().zip(values) {
                        *out = value as f32;
                    }
                    let is_exact = values
                        .iter()
                        .fold(true, |all, &value| all & is_exact_in_f32(value));
                    is_lossless.fetch_and(is_exact, Relaxed);
                    Ok(contains_nan(values))
                })?;
            if is_lossless.into_inner() {
                return Ok(Self {
                    row_count,
                    storage: Storage::F32(storage),
                    has_missing,
                });
            }
        }
        let mut storage = memory::allocate_matrix(column_count, row_count)?;
        let has_missing = map_columns(features, None, &mut storage, job, |(), _, values, out| {
            out.copy_from_slice(values);
            Ok(contains_nan(values))
        })?;
        Ok(Self {
            row_count,
            storage: Storage::F64(storage),
            has_missing,
        })
    }

    #[inline(always)]
    pub fn has_missing(&self, column: usize) -> bool {
        self.has_missing[column]
    }

    /// Calls `visit` with the values of `column` in each vector of `rows`, and that vector's part
    /// of `out`.
    #[inline(always)]
    pub fn gather_column<S: Simd>(
        &self,
        simd: S,
        column: usize,
        rows: RowVectors,
        out: &mut [f64],
        mut visit: impl FnMut(f64x8<S>, &mut [f64; LANES]),
    ) {
        let range = column * self.row_count..(column + 1) * self.row_count;
        match &self.storage {
            Storage::F32(storage) => {
                let visit_array = inlined!(|values: [f32; LANES], out: &mut [f64; LANES]| {
                    let (low, high) = f32x8::from_fn(simd, inlined!(|lane| values[lane])).widen();
                    visit(low.combine(high), out);
                });
                rows.gather_values(&storage[range], out, visit_array);
            }
            Storage::F64(storage) => {
                let visit_array = inlined!(|values: [f64; LANES], out: &mut [f64; LANES]| {
                    visit(f64x8::from_fn(simd, inlined!(|lane| values[lane])), out);
                });
                rows.gather_values(&storage[range], out, visit_array);
            }
        }
    }
}
