//! Reads one column of one node from the tree's feature source.

use super::random_threshold::RandomThreshold;
use super::source::FeatureSource;
use super::sparse_loader::{LoadedColumn, SparseLoader};
use super::tree_features::NodeFeatures;
use crate::train::kernel::vector::*;
use crate::train::kernel::{LastRowVector, RowVectors};
use crate::{Result, memory};

/// One thread's buffers for reading columns.
#[derive(Debug, Default)]
pub struct ColumnLoader {
    last_rows: LastRowVector,
    values: Vec<f64>,
    sparse: SparseLoader,
}

impl ColumnLoader {
    /// Must be called before any column of `node` is read.
    #[inline(always)]
    pub fn start_node(&mut self, node: &NodeFeatures) -> Result<()> {
        self.last_rows = node.samples.rows.copy_last_vector(node.samples.count);
        self.sparse.thresholds.clear();
        match node.tree.source {
            FeatureSource::Sparse(columns) => self.sparse.start_node(node, columns),
            FeatureSource::Ranks(_) | FeatureSource::Values(_) => Ok(()),
        }
    }

    #[inline(always)]
    fn get_row_vectors<'a>(&'a self, node: &NodeFeatures<'a>) -> RowVectors<'a> {
        node.samples
            .rows
            .as_vectors(node.samples.count, &self.last_rows)
    }

    /// Writes the node's values in a dense `column` to `out`, padded with the first value. Returns
    /// each lane's `[min, max]`, and whether any value is missing.
    #[inline(always)]
    pub fn load_values<S: Simd>(
        &self,
        simd: S,
        node: &NodeFeatures,
        column: usize,
        out: &mut [f64],
    ) -> ([f64x8<S>; 2], bool) {
        let (tree, samples) = (node.tree, node.samples);
        let empty_range = [
            splat_f64(simd, f64::INFINITY),
            splat_f64(simd, f64::NEG_INFINITY),
        ];
        let [mut min, mut max] = empty_range;
        if let FeatureSource::Values(Some(source)) = tree.source {
            let store_values = inlined!(|values: f64x8<S>, out: &mut [f64; LANES]| {
                values.store_array(out);
                (min, max) = (min.min(values), max.max(values));
            });
            source.gather_column(simd, column, self.get_row_vectors(node), out, store_values);
            if !tree.has_category_order(column) && !source.has_missing(column) {
                return ([min, max], false);
            }
            [min, max] = empty_range;
        } else {
            tree.table
                .gather_column(column, &samples.rows[..samples.count], out);
            let padding = out[0];
            out[samples.count..].fill(padding);
        }
        tree.apply_category_order(column, out);
        let mut has_missing = mask64x8::splat(simd, false);
        for values in out.as_chunks().0 {
            // SIMD `min` and `max` may return NaN for a NaN operand, discarding the earlier values.
            let values = f64x8::load_array_ref(simd, values);
            min = min.min(values.is_nan().select(empty_range[0], values));
            max = max.max(values.is_nan().select(empty_range[1], values));
            has_missing |= values.is_nan();
        }
        ([min, max], has_missing.any_true())
    }

    /// Writes the node's keys in `column` to `keys`, padded with the first key. Returns `None` if
    /// the column is constant in the node. With `may_skip_zeros`, see [`LoadedColumn::zero_key`].
    #[inline(always)]
    pub fn load_keys<S: Simd>(
        &mut self,
        simd: S,
        node: &NodeFeatures,
        column: usize,
        keys: &mut [i32],
        may_skip_zeros: bool,
    ) -> Result<Option<LoadedColumn>> {
        match node.tree.source {
            FeatureSource::Ranks(ranks) => {
                let (category_keys, rows) = (
                    node.tree.get_category_keys(column),
                    self.get_row_vectors(node),
                );
                let use_row_major = node.samples.count <= node.tree.max_row_major_samples;
                let key_range =
                    ranks.load_keys(simd, column, category_keys, rows, use_row_major, keys);
                Ok(key_range.map(|key_range| LoadedColumn {
                    key_range,
                    zero_key: None,
                }))
            }
            FeatureSource::Values(_) => unreachable!("a source of values is read by `load_values`"),
            FeatureSource::Sparse(columns) => {
                self.sparse
                    .load_keys(simd, node, columns, column, keys, may_skip_zeros)
            }
        }
    }

    /// Writes all keys of a `column` that was already loaded for the node.
    pub fn reload_keys<S: Simd>(
        &mut self,
        simd: S,
        node: &NodeFeatures,
        column: usize,
        keys: &mut [i32],
    ) -> Result<()> {
        let threshold_count = self.sparse.thresholds.len();
        kernel!(simd, self.load_keys(simd, node, column, keys, false))?;
        self.sparse.thresholds.truncate(threshold_count);
        Ok(())
    }

    /// Returns the random threshold, if any, of the `index`-th column that [`Self::load_keys`]
    /// found not to be constant.
    #[inline(always)]
    pub fn get_random_threshold(&self, index: usize) -> Option<&RandomThreshold> {
        self.sparse.thresholds.get(index)
    }

    /// Sets `entries` to the node's `(sample, value)` pairs in `column`, without applying a
    /// category order. A sparse source omits zeros.
    pub fn load_entries(
        &mut self,
        node: &NodeFeatures,
        column: usize,
        entries: &mut Vec<(u32, f64)>,
    ) -> Result<()> {
        let (tree, samples) = (node.tree, node.samples);
        entries.clear();
        memory::reserve(entries, samples.count)?;
        if let FeatureSource::Sparse(columns) = tree.source {
            entries.extend(self.sparse.iter_entries(node, columns, column)?);
            return Ok(());
        }
        let values = memory::get_scratch(&mut self.values, samples.count)?;
        tree.read_raw_values(column, &samples.rows[..samples.count], values);
        entries.extend((0..).zip(values.iter().copied()));
        Ok(())
    }

    /// The ascending `(key, sample)` pairs of the column just loaded with a
    /// [`LoadedColumn::zero_key`].
    pub fn sparse_pairs(&self) -> &[u64] {
        self.sparse.pairs()
    }
}
