//! Draws a node's columns without replacement.

use crate::rng::Rng;
use crate::{Result, memory};

/// A partial Fisher-Yates shuffle that is undone for each node. A node's draws therefore depend
/// only on its seed, not on the order in which nodes are grown or on the thread.
#[derive(Debug, Default)]
pub struct ColumnSampler {
    columns: Vec<u32>,
    /// For each of the node's draws, the index that it was swapped with.
    swaps: Vec<u32>,
    /// Indexed by column: whether it is known to be constant in the current node.
    is_constant: Vec<bool>,
    /// Those columns, as a stack with the ones found nearest the root first.
    constant_columns: Vec<u32>,
}

impl ColumnSampler {
    /// Starts a tree that may use `columns` of a table of `table_column_count` columns.
    pub fn start_tree(&mut self, columns: &[u32], table_column_count: usize) -> Result<()> {
        self.start_node(0);
        self.columns.clear();
        memory::extend(&mut self.columns, columns)?;
        memory::reserve(&mut self.swaps, columns.len())?;
        memory::reserve(&mut self.constant_columns, columns.len())?;
        memory::get_scratch(&mut self.is_constant, table_column_count).map(drop)
    }

    /// Starts a node in which the first `constant_count` known constant columns are constant.
    #[inline(always)]
    pub fn start_node(&mut self, constant_count: usize) {
        for (index, &other) in self.swaps.iter().enumerate().rev() {
            self.columns.swap(index, other as usize);
        }
        self.swaps.clear();
        for column in self.constant_columns.drain(constant_count..) {
            self.is_constant[column as usize] = false;
        }
    }

    /// Returns the next `(draw_index, column)` that is not known to be constant.
    ///
    /// Constant columns count toward `min_draws`, as in scikit-learn. After that many draws,
    /// drawing continues only until the caller `has_splittable_column`.
    #[inline(always)]
    pub fn draw_column(
        &mut self,
        rng: &mut Rng,
        min_draws: usize,
        has_splittable_column: bool,
    ) -> Option<(usize, usize)> {
        loop {
            let index = self.swaps.len();
            if (index >= min_draws && has_splittable_column) || index == self.columns.len() {
                return None;
            }
            let other = index + rng.next_below(self.columns.len() - index);
            self.columns.swap(index, other);
            self.swaps.push(other as u32);
            let column = self.columns[index] as usize;
            if !self.is_constant[column] {
                return Some((index, column));
            }
        }
    }

    #[inline(always)]
    pub fn get_drawn_column(&self, draw_index: usize) -> usize {
        self.columns[draw_index] as usize
    }

    #[inline(always)]
    pub fn is_constant(&self, column: usize) -> bool {
        self.is_constant[column]
    }

    #[inline(always)]
    pub fn mark_constant(&mut self, column: usize) {
        self.is_constant[column] = true;
        self.constant_columns.push(column as u32);
    }

    /// The number of columns known to be constant in the current node, and so in its children.
    #[inline(always)]
    pub fn constant_count(&self) -> usize {
        self.constant_columns.len()
    }
}
