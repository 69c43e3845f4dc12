//! A block of arbitrary rows, converted to column-major keys for permuted traversals.

use super::step::routes_right;
use crate::data::Features;
use crate::model::{LEAF_KEY, MISSING_KEY, Model, Tree, to_key_or_missing};
use crate::{Result, limits, memory};

/// The location of one column in a block.
#[derive(Clone, Copy, Debug)]
pub(super) struct ColumnSlot {
    /// The index of the column's first key.
    pub key_offset: u32,
    /// The index of the set of columns that it is permuted with.
    pub set: u32,
}

/// The layout that all blocks of a job share. A block has `stride` copies of [`LEAF_KEY`], followed
/// by `stride` keys for each column that the model uses.
pub struct ColumnLayout {
    used_columns: Vec<usize>,
    /// One for each column, and a last one for leaves. Leaves and unused columns have offset zero.
    slots: Vec<ColumnSlot>,
    stride: usize,
}

impl ColumnLayout {
    /// Creates the layout for blocks of up to `stride` rows. `column_sets` has the set index of
    /// each of `used_columns`.
    pub fn new(
        column_count: usize,
        used_columns: Vec<usize>,
        column_sets: &[u32],
        stride: usize,
    ) -> Result<Self> {
        let key_count = (used_columns.len() + 1).saturating_mul(stride);
        limits::check_count("values in a block", key_count, u32::MAX as usize)?;
        let leaf_slot = ColumnSlot {
            key_offset: 0,
            set: u32::MAX,
        };
        let mut slots = memory::allocate_filled(column_count + 1, leaf_slot)?;
        for (index, (&column, &set)) in used_columns.iter().zip(column_sets).enumerate() {
            let key_offset = ((index + 1) * stride) as u32;
            // Slicing protects the leaves' slot, on which the unchecked steps rely.
            slots[..column_count][column] = ColumnSlot { key_offset, set };
        }
        Ok(Self {
            used_columns,
            slots,
            stride,
        })
    }
}

/// The keys of a list of rows. A row's *position* is its index in that list.
pub struct ColumnBlock<'a> {
    features: Features<'a>,
    layout: &'a ColumnLayout,
    keys: Vec<i32>,
    has_missing: bool,
    rows: Vec<u32>,
    value_buffer: Vec<f64>,
    /// The index and values of each used column that has a level order. Its keys differ by tree.
    categorical_columns: Vec<(usize, Vec<f64>)>,
}

#[inline(always)]
fn write_keys(keys: &mut [i32], values: impl Iterator<Item = f64>) {
    for (key, value) in keys.iter_mut().zip(values) {
        *key = to_key_or_missing(value);
    }
}

impl<'a> ColumnBlock<'a> {
    pub fn new(model: &Model, features: Features<'a>, layout: &'a ColumnLayout) -> Result<Self> {
        let mut keys = memory::allocate_matrix(layout.used_columns.len() + 1, layout.stride)?;
        keys[..layout.stride].fill(LEAF_KEY);
        let categorical_columns = (model.level_order_columns())
            .filter(|&(column, _)| layout.slots[column].key_offset > 0)
            .map(|(column, _)| Ok((column, memory::allocate_zeroed(layout.stride)?)));
        Ok(Self {
            features,
            layout,
            keys,
            has_missing: false,
            rows: memory::with_capacity(layout.stride)?,
            value_buffer: memory::allocate_zeroed(layout.stride)?,
            categorical_columns: categorical_columns.collect::<Result<_>>()?,
        })
    }

    #[inline(always)]
    pub(super) fn keys(&self) -> &[i32] {
        &self.keys
    }

    #[inline(always)]
    pub(super) fn slots(&self) -> &[ColumnSlot] {
        &self.layout.slots
    }

    /// The number of keys per column.
    #[inline(always)]
    pub(super) fn stride(&self) -> usize {
        self.layout.stride
    }

    /// Whether any key may be missing.
    #[inline(always)]
    pub(super) fn has_missing(&self) -> bool {
        self.has_missing
    }

    /// Converts `rows` to keys. There may be at most `stride` of them, with no infinite values.
    pub fn load_rows(&mut self, rows: impl Iterator<Item = u32>) {
        self.rows.clear();
        self.rows.extend(rows);
        self.convert_rows();
        self.has_missing = self.keys.contains(&MISSING_KEY);
    }

    fn convert_rows(&mut self) {
        let ColumnLayout {
            used_columns,
            slots,
            stride,
        } = self.layout;
        if let Some(sparse) = self.features.as_sparse() {
            self.keys[*stride..].fill(to_key_or_missing(0.0));
            for (position, &row) in self.rows.iter().enumerate() {
                sparse.for_each_stored(row as usize, |column, value| {
                    if let offset @ 1.. = slots[column].key_offset as usize {
                        self.keys[offset + position] = to_key_or_missing(value);
                    }
                });
            }
            return;
        }
        for (&column, keys) in used_columns
            .iter()
            .zip(self.keys.chunks_mut(*stride).skip(1))
        {
            self.features
                .gather_column(column, &self.rows, &mut self.value_buffer);
            write_keys(keys, self.value_buffer.iter().copied());
        }
        for (column, values) in &mut self.categorical_columns {
            self.features.gather_column(*column, &self.rows, values);
        }
    }

    /// Rewrites the keys of the categorical columns with the level orders of `tree`.
    #[inline(always)]
    pub fn apply_level_orders(&mut self, tree: &Tree) {
        for (column, values) in &self.categorical_columns {
            if let Some(order) = tree.get_level_order(*column) {
                // A level map encodes a level that the tree was not trained on as NaN.
                self.has_missing |= order.get_map().is_some();
                let keys = &mut self.keys[self.layout.slots[*column].key_offset as usize..];
                let values = values[..self.rows.len()].iter();
                write_keys(keys, values.map(|&value| order.encode_value(value)));
            }
        }
    }

    /// Returns whether the row at `position` goes right at a node whose bound equals its key.
    #[cold]
    #[inline(never)]
    pub(super) fn resolve_tie(&self, tree: &Tree, node_index: usize, position: usize) -> bool {
        routes_right(
            tree,
            node_index,
            self.features,
            self.rows[position] as usize,
        )
    }
}
