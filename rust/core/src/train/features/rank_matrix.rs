//! A dense table's ranks, each column in the minimum number of bytes per rank.
//!
//! A large node reads much of each drawn column, which is fastest in column-major order. A small
//! node's rows are far apart, so each read would be a cache miss. It reads a row-major copy
//! instead, where one miss loads many columns for the node and all its descendants.

use super::ranking::{RankEncoding, count_rank_bytes, rank_columns};
use crate::data::Features;
use crate::model::LevelOrder;
use crate::threads::JobContext;
use crate::train::kernel::vector::*;
use crate::train::kernel::{KeyRange, MISSING_KEY, RowVectors, WORD_BYTES};
use crate::{Result, memory};

/// The approximate cache size of one core. A smaller matrix needs no row-major copy.
const CACHE_BYTES: usize = 1 << 23;
/// In a longer row, the columns that a node draws rarely share a cache line.
const MAX_ROW_MAJOR_BYTES: usize = 512;
/// The number of bytes of the row-major copy that one task writes.
const TRANSPOSE_TASK_BYTES: usize = 1 << 17;

/// Each rank is read as a word, so both copies have [`WORD_BYTES`] of padding.
#[derive(Debug)]
pub struct RankMatrix {
    row_count: usize,
    encodings: Vec<RankEncoding>,
    /// For each unordered categorical column, the level of each rank.
    levels: Vec<Vec<f64>>,
    column_major: Vec<u8>,
    column_bytes: usize,
    /// Empty if the matrix fits in the cache, or its rows exceed [`MAX_ROW_MAJOR_BYTES`].
    row_major: Vec<u8>,
    row_bytes: usize,
}

impl RankMatrix {
    /// Ranks `rows`, or all rows.
    pub fn new(features: Features, rows: Option<&[u32]>, job: &JobContext) -> Result<Self> {
        let row_count = rows.map_or(features.row_count(), <[u32]>::len);
        let column_bytes = row_count * count_rank_bytes(row_count - 1) + WORD_BYTES;
        let mut column_major = memory::allocate_matrix(features.column_count(), column_bytes)?;
        let columns = rank_columns(features, rows, &mut column_major, job)?;
        let (mut encodings, levels): (Vec<_>, _) = columns.into_iter().unzip();
        let mut row_bytes = 0;
        for encoding in &mut encodings {
            encoding.row_offset = row_bytes as u32;
            row_bytes += encoding.rank_bytes as usize;
        }
        let mut matrix = Self {
            row_count,
            encodings,
            levels,
            column_major,
            column_bytes,
            row_major: Vec::new(),
            row_bytes,
        };
        if row_count * row_bytes > CACHE_BYTES && row_bytes <= MAX_ROW_MAJOR_BYTES {
            matrix.row_major = matrix.transpose_ranks(job)?;
        }
        Ok(matrix)
    }

    fn transpose_ranks(&self, job: &JobContext) -> Result<Vec<u8>> {
        let byte_count = self.row_count * self.row_bytes;
        let task_rows = (TRANSPOSE_TASK_BYTES / self.row_bytes).max(64);
        let mut row_major = memory::allocate_zeroed(byte_count + WORD_BYTES)?;
        let tasks = row_major[..byte_count]
            .chunks_mut(task_rows * self.row_bytes)
            .enumerate();
        let create_state = || Ok(());
        job.for_each(tasks, create_state, |(), (task, out)| {
            let columns = self.column_major.chunks(self.column_bytes);
            for (ranks, encoding) in columns.zip(&self.encodings) {
                let ranks = &ranks[task * task_rows * encoding.rank_bytes as usize..];
                let out = &mut out[encoding.row_offset as usize..];
                match encoding.rank_bytes {
                    1 => scatter_ranks::<1>(ranks, out, self.row_bytes),
                    2 => scatter_ranks::<2>(ranks, out, self.row_bytes),
                    3 => scatter_ranks::<3>(ranks, out, self.row_bytes),
                    _ => scatter_ranks::<4>(ranks, out, self.row_bytes),
                }
            }
            Ok(())
        })?;
        Ok(row_major)
    }

    /// Returns the maximum sample count at which a node should read the row-major copy.
    pub fn compute_max_row_major_samples(&self, columns_per_node: usize) -> usize {
        if self.row_major.is_empty() {
            return 0;
        }
        // The node's rows must fit in the cache, and be fewer bytes than its drawn columns.
        (CACHE_BYTES / self.row_bytes.max(64))
            .min(self.row_count * columns_per_node / self.encodings.len())
    }

    /// Returns the key of each rank of the categorical `column`, under one tree's `order`.
    pub fn compute_category_keys(&self, column: usize, order: &LevelOrder) -> Result<Vec<i32>> {
        let levels = self.levels[column].iter().enumerate();
        let mut by_position = memory::collect(
            levels.map(|(rank, &level)| (order.get_position(level as u32), rank as u32)),
        )?;
        by_position.sort_unstable();
        let mut keys = memory::allocate_filled(by_position.len() + 1, MISSING_KEY)?;
        for (key, tied) in by_position.chunk_by(|a, b| a.0 == b.0).enumerate() {
            for &(_, rank) in tied {
                keys[rank as usize] = key as i32;
            }
        }
        Ok(keys)
    }

    /// Writes the keys of `rows` in `column`, and returns their range, or `None` if all are equal.
    ///
    /// ```text
    /// key = category_keys[rank]   in an unordered categorical column; otherwise
    ///       MISSING_KEY           if rank == distinct_count, else rank
    /// ```
    #[inline(always)]
    pub fn load_keys<S: Simd>(
        &self,
        simd: S,
        column: usize,
        category_keys: Option<&[i32]>,
        rows: RowVectors,
        use_row_major: bool,
        keys: &mut [i32],
    ) -> Option<KeyRange> {
        let RankEncoding {
            distinct_count,
            rank_bytes,
            row_offset,
        } = self.encodings[column];
        let (bytes, stride) = match use_row_major {
            true => (&self.row_major[row_offset as usize..], self.row_bytes),
            false => (
                &self.column_major[column * self.column_bytes..],
                rank_bytes as usize,
            ),
        };
        let rank_mask = (u32::MAX >> (32 - 8 * rank_bytes)) as i32;
        let (missing, zero) = (i32x8::splat(simd, MISSING_KEY), i32x8::splat(simd, 0));
        let (mut min, mut present_end, mut max) = (missing, zero, zero);
        let mut store_keys = inlined!(|vector: i32x8<S>, keys: &mut [i32; LANES]| {
            vector.store_array(keys);
            // Adding 1 wraps `MISSING_KEY` to `i32::MIN`, which excludes it from the maximum.
            (min, present_end, max) = (
                min.min(vector),
                present_end.max(vector + 1),
                max.max(vector),
            );
        });
        match category_keys {
            Some(category_keys) => {
                let convert_words = inlined!(|words: [i32; LANES], keys: &mut [i32; LANES]| {
                    let get_key =
                        inlined!(|lane: usize| category_keys[(words[lane] & rank_mask) as usize]);
                    store_keys(i32x8::from_fn(simd, get_key), keys);
                });
                rows.gather_words(bytes, stride, keys, convert_words);
            }
            None => {
                let convert_words = inlined!(|words: [i32; LANES], keys: &mut [i32; LANES]| {
                    let ranks = i32x8::from_fn(simd, inlined!(|lane| words[lane])) & rank_mask;
                    let is_missing = ranks.simd_eq(distinct_count as i32);
                    store_keys(is_missing.select(missing, ranks), keys);
                });
                rows.gather_words(bytes, stride, keys, convert_words);
            }
        }
        let range = KeyRange {
            min: min.reduce_min(),
            max: present_end.reduce_max() - 1,
            has_missing: max.simd_eq(missing).any_true(),
        };
        (range.min < range.max + i32::from(range.has_missing)).then_some(range)
    }
}

/// Copies contiguous ranks of `N` bytes to `out`, at offsets that are multiples of `stride`.
fn scatter_ranks<const N: usize>(ranks: &[u8], out: &mut [u8], stride: usize) {
    for (out, rank) in out.chunks_mut(stride).zip(ranks.as_chunks::<N>().0) {
        out[..N].copy_from_slice(rank);
    }
}
