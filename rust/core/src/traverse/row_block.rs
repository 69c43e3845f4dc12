//! A block of consecutive rows, converted to row-major keys.

use std::ops::Range;

use super::key_conversion::{Float, KeyConverter};
use super::level_keys::LevelKeys;
use crate::data::Features;
use crate::model::{LEAF_KEY, Model, Tree};
use crate::simd::{SimdLevel, dispatch};
use crate::{Result, memory};

/// The number of values converted at a time, so that their `f64` copy stays in the L1 cache.
const TILE_SIZE: usize = 2048;
/// From this column count, a single row is long enough to convert efficiently with SIMD.
const MIN_DIRECT_COLUMN_COUNT: usize = 128;

/// Rows of keys, each with [`LEAF_KEY`] after its last column.
///
/// Trees have different level orders, so each tree of an interleaved group needs its own *copy* of
/// the rows. If no column has a level order, all trees share one copy.
pub struct RowBlock<'a> {
    pub features: Features<'a>,
    /// The loaded rows of `features`.
    pub rows: Range<usize>,
    pub keys: Vec<i32>,
    /// Whether some tree may read a missing key.
    pub has_missing: bool,
    has_level_maps: bool,
    row_capacity: usize,
    copy_count: usize,
    level_keys: LevelKeys,
    tile: Vec<f64>,
    /// The columns that the trees use, if they are a small fraction of all columns.
    used_columns: Option<Vec<usize>>,
}

impl<'a> RowBlock<'a> {
    /// Allocates a block of `row_capacity` rows, for groups of up to `group_size` trees.
    pub fn new(
        model: &Model,
        features: Features<'a>,
        row_capacity: usize,
        group_size: usize,
    ) -> Result<Self> {
        let level_keys = LevelKeys::new(model, row_capacity)?;
        let copy_count = if level_keys.is_empty() { 1 } else { group_size };
        let stride = features.column_count() + 1;
        let mut keys = memory::allocate_matrix(copy_count * row_capacity, stride)?;
        keys.chunks_exact_mut(stride)
            .for_each(|row| row[stride - 1] = LEAF_KEY);
        // Finding the used columns costs as much as converting a few rows.
        let split_limit = if features.row_count() >= 16 && features.as_sparse().is_none() {
            features.column_count() / 8
        } else {
            0
        };
        let split_count = model.trees().iter().try_fold(0, |sum, tree| {
            Some(sum + tree.node_count() / 2).filter(|&sum| sum < split_limit)
        });
        Ok(Self {
            features,
            used_columns: split_count.map(|_| model.find_used_columns()).transpose()?,
            rows: 0..0,
            keys,
            has_missing: false,
            has_level_maps: model.has_level_maps(),
            row_capacity,
            copy_count,
            level_keys,
            tile: Vec::new(),
        })
    }

    /// The number of keys per row.
    #[inline(always)]
    pub fn stride(&self) -> usize {
        self.features.column_count() + 1
    }

    /// Returns the offset in `keys` of the copy for the tree at `index_in_group`.
    #[inline(always)]
    pub fn get_copy_offset(&self, index_in_group: usize) -> usize {
        index_in_group.min(self.copy_count - 1) * self.row_capacity * self.stride()
    }

    /// Converts `rows` of the features to keys. Rejects infinite values.
    pub fn load_rows(&mut self, rows: Range<usize>, simd_level: SimdLevel) -> Result<()> {
        assert!(rows.len() <= self.row_capacity && rows.end <= self.features.row_count());
        let converter = match self.features.as_sparse() {
            Some(_) => self.load_sparse_rows(rows.clone()),
            None => dispatch!(simd_level, _ => self.load_dense_rows(rows.clone()))?,
        };
        self.rows = rows.clone();
        self.has_missing = converter.has_missing() || self.has_level_maps;
        if converter.has_infinite() {
            return Err(self.features.build_infinity_error(rows));
        }
        let stride = self.stride();
        let key_count = rows.len() * stride;
        self.level_keys
            .save_levels(&self.keys[..key_count], stride)?;
        for copy in 1..self.copy_count {
            let offset = self.get_copy_offset(copy);
            self.keys.copy_within(..key_count, offset);
        }
        Ok(())
    }

    /// Visits only stored values. The key of zero is zero, so it is enough to clear the stored
    /// values of the previous rows and to write those of `rows`.
    fn load_sparse_rows(&mut self, rows: Range<usize>) -> KeyConverter {
        let (stride, mut converter) = (self.stride(), KeyConverter::default());
        if let Some(sparse) = self.features.as_sparse() {
            for (row, keys) in self.rows.clone().zip(self.keys.chunks_exact_mut(stride)) {
                sparse.for_each_stored(row, |column, _| keys[column] = 0);
            }
            for (row, keys) in rows.zip(self.keys.chunks_exact_mut(stride)) {
                sparse.for_each_stored(row, |column, value| {
                    keys[column] = converter.convert_value(value)
                });
            }
        }
        converter
    }

    /// Converts the row-major matrix `values` without an intermediate copy.
    #[inline(always)]
    fn load_contiguous_rows<T: Float>(&mut self, values: &[T]) -> KeyConverter {
        let (column_count, mut converter) = (self.features.column_count(), KeyConverter::default());
        let key_rows = self.keys.chunks_exact_mut(column_count + 1);
        for (keys, values) in key_rows.zip(values.chunks_exact(column_count)) {
            converter.convert_slice(values, keys, self.used_columns.as_deref());
        }
        converter
    }

    #[inline(always)]
    fn load_dense_rows(&mut self, rows: Range<usize>) -> Result<KeyConverter> {
        let (column_count, stride) = (self.features.column_count(), self.stride());
        if column_count >= MIN_DIRECT_COLUMN_COUNT {
            if let Some(values) = self.features.borrow_f32_rows(rows.clone()) {
                return Ok(self.load_contiguous_rows(values));
            }
            if let Some(values) = self.features.borrow_f64_rows(rows.clone()) {
                return Ok(self.load_contiguous_rows(values));
            }
        }
        let mut converter = KeyConverter::default();
        let min_rows_per_tile = if self.features.is_row_major() { 1 } else { 16 };
        let rows_per_tile = (TILE_SIZE / column_count).max(min_rows_per_tile);
        for first_row in (0..rows.len()).step_by(rows_per_tile) {
            let row_count = rows_per_tile.min(rows.len() - first_row);
            let tile = memory::get_scratch(&mut self.tile, row_count * column_count)?;
            let start = rows.start + first_row;
            self.features.read_rows(start..start + row_count, tile);
            // Short rows vectorize poorly, so convert the tile in one loop and then move each row
            // to its stride.
            let keys = &mut self.keys[first_row * stride..][..row_count * stride];
            converter.convert_slice(tile, keys, None);
            for row in (0..row_count).rev() {
                keys.copy_within(row * column_count..(row + 1) * column_count, row * stride);
                keys[row * stride + column_count] = LEAF_KEY;
            }
        }
        Ok(converter)
    }

    /// Applies the level orders of `tree` to `rows`, in the copy for `index_in_group`.
    #[inline(always)]
    pub fn apply_level_orders(&mut self, tree: &Tree, index_in_group: usize, rows: &[u32]) {
        if !self.level_keys.is_empty() {
            let (offset, stride) = (self.get_copy_offset(index_in_group), self.stride());
            self.level_keys
                .write_keys(tree, rows, &mut self.keys[offset..], stride);
        }
    }
}
