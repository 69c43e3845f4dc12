//! Dense ranks of one column's values, on one thread.
//!
//! ```text
//! rank(value) = count of distinct non-missing values < value
//! rank(NaN)   = count of distinct non-missing values
//! ```
//!
//! Integers in a small range are ranked through a lookup table, other values by sorting.

use crate::model::to_key;
use crate::train::kernel::vector::*;
use crate::train::kernel::{
    PairSorter, convert_counts_to_offsets, pack_pair, unpack_key, unpack_payload,
};
use crate::{Result, memory};

const MISSING_SORT_KEY: u32 = u32::MAX;

/// Reusable buffers for ranking columns.
#[derive(Debug, Default)]
pub struct ColumnRanker {
    ranks: Vec<u32>,
    lookup_table: Vec<u32>,
    pairs: Vec<u64>,
    sorter: PairSorter,
}

impl ColumnRanker {
    /// Returns the ranks of `values`, and the number of distinct non-missing values.
    #[inline(always)]
    pub fn rank_values<S: Simd>(&mut self, simd: S, values: &[f64]) -> Result<(&[u32], u32)> {
        memory::get_scratch(&mut self.ranks, values.len())?;
        let to_integer = inlined!(|value: f64| (value + ROUNDING_BIAS).to_bits() as i32);
        let (mut min, mut max, mut has_fraction) = (i32::MAX, i32::MIN, 0);
        for &value in values {
            let present_mask = -i32::from(!value.is_nan());
            has_fraction |= i32::from(f64::from(to_integer(value)) != value) & present_mask;
            min = min.min(to_integer(value) & present_mask | i32::MAX & !present_mask);
            max = max.max(to_integer(value) & present_mask | i32::MIN & !present_mask);
        }
        let max_offset = max.abs_diff(min) as usize;
        let distinct_count = if has_fraction == 0 && min <= max && max_offset <= 4 * values.len() {
            for (offset, &value) in self.ranks.iter_mut().zip(values) {
                *offset = if value.is_nan() {
                    max_offset as u32 + 1
                } else {
                    to_integer(value).wrapping_sub(min) as u32
                };
            }
            self.rank_offsets(values.len(), max_offset)?
        } else {
            self.rank_by_sorting(simd, values)?
        };
        Ok((&self.ranks[..values.len()], distinct_count))
    }

    /// Replaces the first `count` items of `self.ranks` by their ranks. Each is in
    /// `0..=max_offset`, or is `max_offset + 1` for a missing value.
    #[inline(always)]
    fn rank_offsets(&mut self, count: usize, max_offset: usize) -> Result<u32> {
        let table = memory::get_scratch(&mut self.lookup_table, max_offset + 2)?;
        table.fill(0);
        for &offset in &self.ranks[..count] {
            table[offset as usize] = 1;
        }
        table[max_offset + 1] = 0;
        let distinct_count = convert_counts_to_offsets(table);
        for offset in &mut self.ranks[..count] {
            *offset = table[*offset as usize];
        }
        Ok(distinct_count)
    }

    /// Sorts by the value rounded up to `f32`, then sorts each run of equal `f32`s by exact value.
    #[inline(always)]
    fn rank_by_sorting<S: Simd>(&mut self, simd: S, values: &[f64]) -> Result<u32> {
        let pairs = memory::get_scratch(&mut self.pairs, values.len())?;
        let (mut min_key, mut max_key, mut is_rounded) = (MISSING_SORT_KEY, 0, false);
        for ((pair, &value), row) in pairs.iter_mut().zip(values).zip(0..) {
            let sort_key = if value.is_nan() {
                MISSING_SORT_KEY
            } else {
                (to_key(value) ^ i32::MIN) as u32
            };
            *pair = pack_pair(sort_key, row);
            (min_key, max_key) = (min_key.min(sort_key), max_key.max(sort_key));
            is_rounded |= (f64::from(value as f32) != value) & !value.is_nan();
        }
        self.sorter.sort_pairs(simd, pairs, min_key, max_key)?;
        let present_count = pairs.partition_point(|&pair| unpack_key(pair) != MISSING_SORT_KEY);
        let (present, missing) = pairs.split_at_mut(present_count);
        let get_value = |pair: u64| values[unpack_payload(pair) as usize];
        let (ranks, mut distinct_count) = (&mut self.ranks[..], 0);
        if is_rounded {
            for run in present.chunk_by_mut(|&a, &b| unpack_key(a) == unpack_key(b)) {
                run.sort_unstable_by(|&a, &b| get_value(a).total_cmp(&get_value(b)));
                for (index, &pair) in run.iter().enumerate() {
                    let is_new = index == 0 || get_value(run[index - 1]) != get_value(pair);
                    distinct_count += u32::from(is_new);
                    ranks[unpack_payload(pair) as usize] = distinct_count - 1;
                }
            }
        } else {
            let mut previous_key = MISSING_SORT_KEY;
            for &pair in &*present {
                distinct_count += u32::from(unpack_key(pair) != previous_key);
                previous_key = unpack_key(pair);
                ranks[unpack_payload(pair) as usize] = distinct_count - 1;
            }
        }
        for &pair in &*missing {
            ranks[unpack_payload(pair) as usize] = distinct_count;
        }
        Ok(distinct_count)
    }
}

/// Sets `distinct_values[rank] = value` for each non-missing value.
pub fn write_distinct_values(values: &[f64], ranks: &[u32], distinct_values: &mut [f64]) {
    for (&value, &rank) in values.iter().zip(ranks) {
        if let Some(distinct_value) = distinct_values.get_mut(rank as usize) {
            *distinct_value = value;
        }
    }
}
