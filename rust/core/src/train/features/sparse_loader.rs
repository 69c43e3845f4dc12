//! Reads the nonzero entries that one node has in a sparse column.

use super::random_threshold::{RandomThreshold, RandomThresholds};
use super::sparse_columns::{SparseColumns, canonicalize_nan, sort_entries};
use super::tree_features::NodeFeatures;
use crate::train::kernel::vector::*;
use crate::train::kernel::{KeyRange, MISSING_KEY, pack_pair, unpack_key, unpack_payload};
use crate::{Result, memory};

/// Above this many entries per sample of the node, looking up each row beats scanning the column.
const MAX_SCANNED_ENTRIES_PER_SAMPLE: usize = 16;
/// Up to this many samples, writing every key costs less than setting up a scan of the nonzeros.
const MAX_ALWAYS_DENSE_SAMPLES: usize = 32;

/// A column that is not constant in a node.
pub struct LoadedColumn {
    pub key_range: KeyRange,
    /// If set, no keys were written: every sample has this key, except for the loader's
    /// `sparse_pairs`.
    pub zero_key: Option<i32>,
}

/// One thread's buffers for reading sparse columns.
#[derive(Debug, Default)]
pub struct SparseLoader {
    /// Incremented for each node, which invalidates `row_samples` and `column_stamps`.
    node_stamp: u32,
    /// For each row, the packed `(node_stamp, sample)` of the last node that contained it.
    row_samples: Vec<u64>,
    /// For each column, the stamp of the last node known to have an entry in it.
    column_stamps: Vec<u32>,
    /// Whether `column_stamps` is complete for the current node.
    has_column_stamps: bool,
    /// The node's entries in the last column: first `(value index, sample)`, then `(key, sample)`.
    pairs: Vec<u64>,
    pair_count: usize,
    /// The entries found by row lookups, as `(value, packed (row, sample))`, and their values.
    lookup_entries: Vec<(f64, u64)>,
    lookup_values: Vec<f64>,
    /// With random thresholds, the threshold of each non-constant column loaded for the node.
    pub thresholds: Vec<RandomThreshold>,
}

impl SparseLoader {
    pub fn start_node(&mut self, node: &NodeFeatures, columns: &SparseColumns) -> Result<()> {
        let (table, samples) = (node.tree.table, node.samples);
        let row_samples = memory::get_scratch(&mut self.row_samples, table.row_count())?;
        let column_stamps = memory::get_scratch(&mut self.column_stamps, table.column_count())?;
        memory::get_scratch(&mut self.pairs, samples.count + 1)?;
        if self.node_stamp == u32::MAX {
            row_samples.fill(0);
            column_stamps.fill(0);
            self.node_stamp = 0;
        }
        self.node_stamp += 1;
        let rows = &samples.rows[..samples.count];
        for (&row, sample) in rows.iter().zip(0..) {
            row_samples[row as usize] = pack_pair(self.node_stamp, sample);
        }
        // Most columns are empty in a small node, which is faster to detect from its rows.
        let entries_per_row =
            (columns.mean_column_len + 1) * table.column_count() / table.row_count();
        self.has_column_stamps = samples.count * entries_per_row
            <= table.column_count().isqrt() * (columns.mean_column_len + 8);
        if let (Some(sparse), true) = (table.as_sparse(), self.has_column_stamps) {
            for &row in rows {
                sparse.for_each_stored(row as usize, |column, _| {
                    column_stamps[column] = self.node_stamp
                });
            }
        }
        Ok(())
    }

    pub fn pairs(&self) -> &[u64] {
        &self.pairs[..self.pair_count]
    }

    /// Returns the node's entries in `column` as `(value index, sample)` pairs, by ascending value,
    /// and the values that they index.
    #[inline(always)]
    fn select_entries<'a>(
        &'a mut self,
        node: &NodeFeatures,
        columns: &'a SparseColumns,
        column: usize,
    ) -> Result<(&'a mut [u64], &'a [f64])> {
        self.pair_count = 0;
        if self.has_column_stamps && self.column_stamps[column] != self.node_stamp {
            return Ok((&mut [], &[]));
        }
        let entries = columns.offsets[column]..columns.offsets[column + 1];
        if entries.len() / MAX_SCANNED_ENTRIES_PER_SAMPLE > node.samples.count {
            self.look_up_entries(node, column)?;
            return Ok((&mut self.pairs[..self.pair_count], &self.lookup_values));
        }
        let (row_samples, pairs) = (&self.row_samples[..], &mut self.pairs[..]);
        let (node_stamp, mut count) = (self.node_stamp, 0);
        for (&row, value_index) in columns.rows[entries.clone()].iter().zip(0..) {
            let stamped_sample = row_samples[row as usize];
            pairs[count] = pack_pair(value_index, unpack_payload(stamped_sample));
            count += usize::from(unpack_key(stamped_sample) == node_stamp);
        }
        self.pair_count = count;
        Ok((&mut pairs[..count], &columns.values[entries]))
    }

    /// Finds the entries through the node's rows, so that a nearly dense column does not cost its
    /// full length in every node.
    fn look_up_entries(&mut self, node: &NodeFeatures, column: usize) -> Result<()> {
        let (samples, table) = (node.samples, node.tree.table.as_sparse());
        self.lookup_entries.clear();
        memory::reserve(&mut self.lookup_entries, samples.count)?;
        for (&row, sample) in samples.rows[..samples.count].iter().zip(0..) {
            let value = table.map_or(0.0, |table| table.get_value(row as usize, column));
            if value != 0.0 {
                self.lookup_entries
                    .push((canonicalize_nan(value), pack_pair(row, sample)));
            }
        }
        sort_entries(&mut self.lookup_entries);
        self.pair_count = self.lookup_entries.len();
        let values = memory::get_scratch(&mut self.lookup_values, self.pair_count)?;
        for (index, &(value, row_and_sample)) in self.lookup_entries.iter().enumerate() {
            values[index] = value;
            self.pairs[index] = pack_pair(index as u32, unpack_payload(row_and_sample));
        }
        Ok(())
    }

    /// Yields the node's nonzero `(sample, value)` entries in `column`.
    pub fn iter_entries<'a>(
        &'a mut self,
        node: &NodeFeatures,
        columns: &'a SparseColumns,
        column: usize,
    ) -> Result<impl Iterator<Item = (u32, f64)> + use<'a>> {
        let (pairs, values) = self.select_entries(node, columns, column)?;
        Ok(pairs
            .iter()
            .map(|&pair| (unpack_payload(pair), values[unpack_key(pair) as usize])))
    }

    /// The sparse case of `ColumnLoader::load_keys`.
    #[inline(always)]
    pub fn load_keys<S: Simd>(
        &mut self,
        simd: S,
        node: &NodeFeatures,
        columns: &SparseColumns,
        column: usize,
        keys: &mut [i32],
        may_skip_zeros: bool,
    ) -> Result<Option<LoadedColumn>> {
        let (pairs, values) = self.select_entries(node, columns, column)?;
        if pairs.is_empty() {
            return Ok(None);
        }
        let (sample_count, is_random) = (node.samples.count, node.tree.has_random_thresholds);
        let has_zeros = pairs.len() < sample_count;
        let (key_range, zero_key);
        if is_random {
            let Some(threshold) =
                apply_random_threshold(simd, pairs, values, has_zeros, node.seed, column)
            else {
                return Ok(None);
            };
            memory::push(&mut self.thresholds, threshold)?;
            (key_range, zero_key) = (KeyRange::BINARY, threshold.compute_key(0.0));
        } else {
            let Some(ranked) = rank_entries(pairs, values, has_zeros) else {
                return Ok(None);
            };
            (key_range, zero_key) = ranked;
        }
        if may_skip_zeros
            && sample_count > MAX_ALWAYS_DENSE_SAMPLES
            && self.pair_count <= sample_count / 8
        {
            if is_random {
                self.remove_pairs_with_key(zero_key);
            }
            return Ok(Some(LoadedColumn {
                key_range,
                zero_key: Some(zero_key),
            }));
        }
        keys[..sample_count].fill(zero_key);
        for &pair in self.pairs() {
            keys[unpack_payload(pair) as usize] = unpack_key(pair) as i32;
        }
        let padding = keys[0];
        keys[sample_count..sample_count.next_multiple_of(LANES)].fill(padding);
        Ok(Some(LoadedColumn {
            key_range,
            zero_key: None,
        }))
    }

    fn remove_pairs_with_key(&mut self, key: i32) {
        for index in 0..std::mem::take(&mut self.pair_count) {
            self.pairs[self.pair_count] = self.pairs[index];
            self.pair_count += usize::from(unpack_key(self.pairs[index]) as i32 != key);
        }
    }
}

/// Replaces the value indices in `pairs` by dense ranks within the node. Returns their range and
/// the rank of zero, or `None` if the column is constant in the node.
fn rank_entries(pairs: &mut [u64], values: &[f64], has_zeros: bool) -> Option<(KeyRange, i32)> {
    let (mut max_key, mut previous_value) = (-1, f64::NEG_INFINITY);
    let (mut zero_key, mut has_missing) = (None, false);
    for pair in pairs {
        let value = values[unpack_key(*pair) as usize];
        if has_zeros && zero_key.is_none() && value > 0.0 {
            max_key += 1;
            zero_key = Some(max_key);
        }
        has_missing |= value.is_nan();
        max_key += i32::from(value > previous_value);
        previous_value = value;
        let key = if has_missing { MISSING_KEY } else { max_key };
        *pair = pack_pair(key as u32, unpack_payload(*pair));
    }
    let zero_key = zero_key.unwrap_or(max_key + 1);
    let range = KeyRange {
        min: 0,
        max: if has_zeros {
            max_key.max(zero_key)
        } else {
            max_key
        },
        has_missing,
    };
    (range.max + i32::from(has_missing) > 0).then_some((range, zero_key))
}

/// Draws a threshold and replaces the value indices in `pairs` by binary keys. Returns `None` if
/// the column is constant in the node.
#[inline(always)]
fn apply_random_threshold<S: Simd>(
    simd: S,
    pairs: &mut [u64],
    values: &[f64],
    has_zeros: bool,
    seed: u64,
    column: usize,
) -> Option<RandomThreshold> {
    let get_value = |pair: u64| values[unpack_key(pair) as usize];
    let present = &pairs[..pairs.partition_point(|&pair| !get_value(pair).is_nan())];
    let (mut min, mut max) = if has_zeros {
        (0.0, 0.0)
    } else {
        (f64::INFINITY, f64::NEG_INFINITY)
    };
    if let (Some(&first), Some(&last)) = (present.first(), present.last()) {
        (min, max) = (min.min(get_value(first)), max.max(get_value(last)));
    }
    let has_missing = present.len() < pairs.len();
    let range = [splat_f64(simd, min), splat_f64(simd, max)];
    let thresholds = RandomThresholds::from_seed(seed, &[column], range, has_missing.into());
    let threshold = thresholds
        .is_splittable(0)
        .then(|| thresholds.get_threshold(0))?;
    for pair in pairs {
        *pair = pack_pair(
            threshold.compute_key(get_value(*pair)) as u32,
            unpack_payload(*pair),
        );
    }
    Some(threshold)
}
