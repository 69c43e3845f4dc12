//! Finds the leaf of every (row, grid point) pair in one pass over a tree.
//!
//! A split on a grid column depends only on the point, and any other split only on the row:
//!
//! ```text
//! visit(node, rows, points):
//!     if node is a leaf:              report every pair in rows x points
//!     else if node.column is in grid: partition points, and visit both children with all rows
//!     else:                           partition rows, and visit both children with all points
//! ```

use std::ops::Range;

use super::grid::Grid;
use crate::data::Features;
use crate::model::{Node, Prediction, Tree};
use crate::threads::JobContext;
use crate::{Result, memory};

/// The indices of a node's range of rows and its range of points in a pair of ranges.
const ROWS: usize = 0;
const POINTS: usize = 1;

/// One thread's buffers for traversing trees with a block of rows and a grid.
pub struct GridTraverser<'a> {
    features: Features<'a>,
    grid: Grid<'a>,
    job: &'a JobContext,
    /// Row offsets within the block, and point indices. Each node has a range of both, which its
    /// subtree only permutes.
    rows: Vec<u32>,
    points: Vec<u32>,
    /// The split column's value for each row or point that is being partitioned.
    split_values: Vec<f64>,
}

impl<'a> GridTraverser<'a> {
    pub fn new(
        features: Features<'a>,
        grid: Grid<'a>,
        block_size: usize,
        job: &'a JobContext,
    ) -> Result<Self> {
        Ok(Self {
            features,
            grid,
            job,
            rows: memory::with_capacity(block_size)?,
            points: memory::collect(0..grid.count_points() as u32)?,
            split_values: memory::allocate_zeroed(block_size.max(grid.count_points()))?,
        })
    }

    /// Calls `visit_leaf(prediction, rows, points)` for each leaf that at least one pair reaches.
    /// `rows` are offsets from `block.start`.
    pub fn traverse_tree(
        &mut self,
        tree: &Tree,
        block: Range<usize>,
        mut visit_leaf: impl FnMut(Prediction, &[u32], &[u32]),
    ) -> Result<()> {
        self.rows.clear();
        self.rows.extend(0..block.len() as u32);
        let mut stack = memory::with_capacity(tree.depth() + 1)?;
        stack.push((0, [0..self.rows.len(), 0..self.points.len()]));
        while let Some((index, ranges)) = stack.pop() {
            self.job.check_interrupt()?;
            let rows = &mut self.rows[ranges[ROWS].clone()];
            let points = &mut self.points[ranges[POINTS].clone()];
            let (split, right) = match tree.get_node(index) {
                Node::Inner { split, right } => (split, right),
                Node::Leaf(prediction) => {
                    visit_leaf(prediction, rows, points);
                    continue;
                }
            };
            let Grid { columns, values } = self.grid;
            let grid_axis = columns.iter().position(|&column| column == split.column);
            let (dimension, items) = match grid_axis {
                Some(axis) => {
                    for (value, &point) in self.split_values.iter_mut().zip(&*points) {
                        *value = values[point as usize * columns.len() + axis];
                    }
                    (POINTS, points)
                }
                None => {
                    let table_rows = rows.iter().map(|&row| block.start + row as usize);
                    let out = self.split_values.iter_mut();
                    self.features.read_values(split.column, table_rows, out);
                    (ROWS, rows)
                }
            };
            let split_values = &mut self.split_values[..items.len()];
            tree.encode_values(split.column, split_values);
            let mut left_count = 0;
            for (position, &value) in split_values.iter().enumerate() {
                items.swap(position, left_count);
                left_count += usize::from(split.sends_left(value));
            }
            let Range { start, end } = ranges[dimension];
            let middle = start + left_count;
            for (child, range) in [(right, middle..end), (index + 1, start..middle)] {
                if !range.is_empty() {
                    let mut child_ranges = ranges.clone();
                    child_ranges[dimension] = range;
                    stack.push((child, child_ranges));
                }
            }
        }
        self.job.add_progress(block.len());
        Ok(())
    }
}
