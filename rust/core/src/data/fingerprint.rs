//! Hashes of a training set and of its rows, independent of element type and memory layout.
//!
//! ```text
//! fingerprint = hash(row_count, column_count)
//!             + sum over nonzero values of hash(value, row * column_count + column)
//!             + sum over rows of hash(row, targets, weight, group)            (mod 2^64)
//! unordered fingerprint = sum over rows of hash(values, targets)               (mod 2^64)
//! ```

use std::ops::Range;

use super::{Dataset, Features, Targets};
use crate::rng::derive_seed;
use crate::simd::dispatch;
use crate::threads::JobContext;
use crate::{Result, memory};

/// The number of values of a dense table that one parallel task hashes.
const VALUES_PER_TASK: usize = 1 << 15;

impl Dataset<'_> {
    /// Computes the hash by which a model identifies its training set. This reads every value, so
    /// it also rejects infinity. Model files store the result, so the algorithm must never change.
    #[doc(hidden)]
    pub fn compute_fingerprint(&self, job: &JobContext) -> Result<u64> {
        let (row_count, column_count) = (self.row_count(), self.features.column_count());
        let rows_per_task = self.features.get_rows_per_task();
        let task_count = row_count.div_ceil(rows_per_task);
        let create_buffers = || Ok((Vec::new(), Vec::new()));
        let sums = job.map_with(task_count, create_buffers, |(values, hashes), task| {
            let rows = task * rows_per_task..row_count.min((task + 1) * rows_per_task);
            dispatch!(job.simd_level(), _ => {
                let feature_hash = self.hash_features(rows.clone(), values)?;
                Ok(feature_hash.wrapping_add(self.hash_row_attributes(rows, hashes)?))
            })
        })?;
        let shape_hash = derive_seed(row_count as u64, column_count as u64);
        Ok(sums.into_iter().fold(shape_hash, u64::wrapping_add))
    }

    /// Computes a hash of the rows and their targets that is independent of the row order, the
    /// weights and the groups. It is 0 without targets, because such rows are never scored.
    /// Model files store the result, so the algorithm must never change.
    #[cfg(feature = "train")]
    pub(crate) fn compute_unordered_fingerprint(&self, job: &JobContext) -> Result<u64> {
        if matches!(self.targets, Targets::None) {
            return Ok(0);
        }
        let (row_count, rows_per_task) = (self.row_count(), self.features.get_rows_per_task());
        let task_count = row_count.div_ceil(rows_per_task);
        let create_buffers = || Ok((Vec::new(), Vec::new()));
        let sums = job.map_with(task_count, create_buffers, |(values, hashes), task| {
            let rows = task * rows_per_task..row_count.min((task + 1) * rows_per_task);
            let hashes = memory::get_scratch(hashes, rows.len())?;
            dispatch!(job.simd_level(), _ => {
                self.features.hash_rows(rows.start, hashes, values)?;
                self.hash_targets(rows.start, hashes);
                Ok(hashes.iter().fold(0u64, |sum, &hash| sum.wrapping_add(hash)))
            })
        })?;
        Ok(sums.into_iter().fold(0, u64::wrapping_add))
    }

    #[inline(always)]
    fn hash_features(&self, rows: Range<usize>, buffer: &mut Vec<f64>) -> Result<u64> {
        let column_count = self.features.column_count();
        let (mut sum, mut has_infinity) = (0u64, 0u64);
        if let Some(sparse) = self.features.as_sparse() {
            for row in rows.clone() {
                sparse.for_each_stored(row, |column, value| {
                    let position = row as u64 * column_count as u64 + column as u64;
                    sum = sum.wrapping_add(hash_value(position, value));
                    has_infinity |= u64::from(value.is_infinite());
                });
            }
        } else {
            let values = memory::get_scratch(buffer, rows.len() * column_count)?;
            self.features.read_rows(rows.clone(), values);
            let first_position = rows.start as u64 * column_count as u64;
            for (offset, &value) in values.iter().enumerate() {
                sum = sum.wrapping_add(hash_value(first_position + offset as u64, value));
                has_infinity |= u64::from(value.abs() == f64::INFINITY);
            }
        }
        if has_infinity == 0 {
            return Ok(sum);
        }
        Err(self.features.build_infinity_error(rows))
    }

    /// Hashes each row's targets, weight and group. One pass per attribute vectorises across rows.
    #[inline(always)]
    fn hash_row_attributes(&self, rows: Range<usize>, buffer: &mut Vec<u64>) -> Result<u64> {
        let (hashes, first_row) = (memory::get_scratch(buffer, rows.len())?, rows.start);
        (hashes.iter_mut().zip(rows)).for_each(|(hash, row)| *hash = !(row as u64));
        self.hash_targets(first_row, hashes);
        update_hashes(hashes, |offset| {
            self.weights
                .map_or(1.0, |weights| weights[first_row + offset])
                .to_bits()
        });
        update_hashes(hashes, |offset| {
            self.groups
                .map_or(u64::MAX, |groups| groups[first_row + offset].into())
        });
        Ok(hashes.iter().fold(0, |sum, &hash| sum.wrapping_add(hash)))
    }

    /// Updates the `hashes` of the rows from `first_row` on with their targets.
    #[inline(always)]
    fn hash_targets(&self, first_row: usize, hashes: &mut [u64]) {
        let output_count = self.targets.output_count();
        for output in 0..output_count {
            let get_index = |offset: usize| (first_row + offset) * output_count + output;
            match self.targets {
                Targets::Classes { indices, .. } => {
                    update_hashes(hashes, |offset| indices[get_index(offset)].into())
                }
                Targets::Numbers { values, .. } => {
                    update_hashes(hashes, |offset| values[get_index(offset)].to_bits())
                }
                Targets::None => {}
            }
        }
    }
}

impl Features<'_> {
    /// Computes a hash of each row's values, for finding duplicate rows.
    #[doc(hidden)]
    pub fn compute_row_hashes(&self) -> Result<Vec<u64>> {
        let mut hashes = memory::allocate_zeroed::<u64>(self.row_count())?;
        let (rows_per_task, mut buffer) = (self.get_rows_per_task(), Vec::new());
        for (task, hashes) in hashes.chunks_mut(rows_per_task).enumerate() {
            self.hash_rows(task * rows_per_task, hashes, &mut buffer)?;
        }
        Ok(hashes)
    }

    fn get_rows_per_task(&self) -> usize {
        match self.as_sparse() {
            Some(_) => 1024,
            None => (VALUES_PER_TASK / self.column_count().max(1)).max(16),
        }
    }

    /// Sets `hashes` to the hashes of the values of the rows from `first_row` on.
    #[inline(always)]
    fn hash_rows(&self, first_row: usize, hashes: &mut [u64], buffer: &mut Vec<f64>) -> Result<()> {
        hashes.fill(0);
        if let Some(sparse) = self.as_sparse() {
            for (row, hash) in (first_row..).zip(hashes) {
                sparse.for_each_stored(row, |column, value| {
                    *hash = hash.wrapping_add(hash_value(column as u64, value));
                });
            }
            return Ok(());
        }
        let column_count = self.column_count();
        let values = memory::get_scratch(buffer, hashes.len() * column_count)?;
        self.read_rows(first_row..first_row + hashes.len(), values);
        for (hash, values) in hashes.iter_mut().zip(values.chunks(column_count.max(1))) {
            for (column, &value) in values.iter().enumerate() {
                *hash = hash.wrapping_add(hash_value(column as u64, value));
            }
        }
        Ok(())
    }
}

#[inline(always)]
fn update_hashes(hashes: &mut [u64], get_bits: impl Fn(usize) -> u64) {
    for (offset, hash) in hashes.iter_mut().enumerate() {
        *hash = derive_seed(*hash, get_bits(offset));
    }
}

/// The hash of zero is 0, so that sparse and dense tables with equal values have equal sums.
#[inline(always)]
fn hash_value(position: u64, value: f64) -> u64 {
    let bits = if value.is_nan() {
        u64::MAX
    } else {
        value.to_bits()
    };
    std::hint::select_unpredictable(value == 0.0, 0, derive_seed(bits, position))
}
