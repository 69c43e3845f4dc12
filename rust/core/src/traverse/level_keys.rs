//! The keys of the categorical columns for which every tree has its own level order.

use crate::model::{LevelOrder, MISSING_KEY, Model, Tree, key_to_value, to_level_index};
use crate::{Result, limits, memory};

/// The level indices of a block's rows, from which each tree's keys are computed.
pub struct LevelKeys {
    /// See [`Model::level_order_columns`].
    columns: Vec<(usize, usize)>,
    /// A row-major matrix of each row's level in each of `columns`, as an index into `key_table`.
    table_indices: Vec<u32>,
    /// For each of `columns`, the current tree's key of every level, followed by the missing key.
    /// Empty if keys are computed per row instead.
    key_table: Vec<i32>,
}

impl LevelKeys {
    /// Allocates buffers for `row_capacity` rows.
    pub fn new(model: &Model, row_capacity: usize) -> Result<Self> {
        let columns = memory::collect(model.level_order_columns())?;
        Ok(Self {
            table_indices: memory::allocate_matrix(columns.len(), row_capacity)?,
            columns,
            key_table: Vec::new(),
        })
    }

    pub fn is_empty(&self) -> bool {
        self.columns.is_empty()
    }

    /// Saves the level indices in `keys`, a matrix with the row stride `stride`, before
    /// [`LevelKeys::write_keys`] overwrites them.
    pub fn save_levels(&mut self, keys: &[i32], stride: usize) -> Result<()> {
        let mut table_len = 0;
        for (index, &(column, level_count)) in self.columns.iter().enumerate() {
            let table_indices = self.table_indices[index..]
                .iter_mut()
                .step_by(self.columns.len());
            for (table_index, row_keys) in table_indices.zip(keys.chunks_exact(stride)) {
                // `MISSING_KEY` has the bits of a NaN, so it converts to `level_count`.
                let level = to_level_index(key_to_value(row_keys[column]), level_count);
                *table_index = (table_len + level) as u32;
            }
            table_len += level_count + 1;
        }
        limits::check_count("levels in all columns", table_len, u32::MAX as usize)?;
        // A table of every level's key is faster only if there are more values than levels.
        if table_len * stride <= keys.len() * self.columns.len() {
            memory::get_scratch(&mut self.key_table, table_len)?;
        }
        Ok(())
    }

    /// Writes the keys of the levels of `rows` under the level orders of `tree`.
    #[inline(always)]
    pub fn write_keys(&mut self, tree: &Tree, rows: &[u32], keys: &mut [i32], stride: usize) {
        let column_count = self.columns.len();
        let orders = tree.extras().level_orders.iter().map(|(_, order)| order);
        let iter_orders = || orders.clone().zip(&self.columns);
        let compute_key =
            |order: &LevelOrder, level: usize, level_count: usize| match level < level_count {
                true => order.compute_key(level as u32),
                false => MISSING_KEY,
            };
        let rows = rows.iter().map(|&row| {
            (
                row as usize * stride,
                &self.table_indices[row as usize * column_count..][..column_count],
            )
        });
        if self.key_table.is_empty() {
            for (row_offset, table_indices) in rows {
                let mut table_offset = 0;
                for ((order, &(column, level_count)), &index) in iter_orders().zip(table_indices) {
                    let level = index as usize - table_offset;
                    keys[row_offset + column] = compute_key(order, level, level_count);
                    table_offset += level_count + 1;
                }
            }
            return;
        }
        let level_keys = iter_orders().flat_map(|(order, &(_, level_count))| {
            (0..=level_count).map(move |level| compute_key(order, level, level_count))
        });
        (self.key_table.iter_mut().zip(level_keys)).for_each(|(entry, key)| *entry = key);
        let (key_table, columns) = (&self.key_table[..], &self.columns[..]);
        for (row_offset, table_indices) in rows {
            let row_keys = &mut keys[row_offset..row_offset + stride];
            for (&(column, _), &index) in columns.iter().zip(table_indices) {
                row_keys[column] = key_table[index as usize];
            }
        }
    }
}
