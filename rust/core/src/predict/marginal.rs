//! Prediction from a subset of the columns, by Friedman's (2001) weighted traversal.

use crate::error::ensure;
use crate::model::{Model, Node, Tree};
use crate::{Result, Runner, memory};

impl Model {
    /// Returns a prediction for each row of `grid`, which has one value for each of `columns`,
    /// encoded as in [`Features`](crate::data::Features). A split on any other column contributes
    /// both children, in proportion to their training weights.
    pub fn predict_marginal(
        &self,
        columns: &[usize],
        grid: &[f64],
        runner: &Runner,
    ) -> Result<Vec<f64>> {
        let (column_count, len) = (columns.len(), grid.len());
        ensure!(
            column_count > 0 && len.is_multiple_of(column_count),
            Parameter,
            "`grid` has length {len} and `columns` has length {column_count}; expected at least \
             1 column, and one value per column in each grid row"
        );
        for (&column, &value) in columns.iter().cycle().zip(grid) {
            if let Some((_, level_count)) =
                self.level_order_columns().find(|entry| entry.0 == column)
            {
                ensure!(
                    value.is_nan() || (value as usize) < level_count,
                    Data,
                    "the grid has level index {value}, which is out of range for the \
                     {level_count} levels of column {column}"
                );
            }
        }
        let (trees, output_count) = (self.trees(), self.task().output_count());
        let by_tree = runner.run(|job| {
            job.map(trees.len(), |index| {
                predict_tree_marginal(&trees[index], columns, grid, output_count)
            })
        })?;
        let mut sums = memory::allocate_matrix::<f64>(len / column_count, self.task().width())?;
        for values in by_tree {
            (sums.iter_mut().zip(values)).for_each(|(sum, value)| *sum += value);
        }
        self.output_transform().apply(&mut sums, trees.len());
        Ok(sums)
    }
}

fn predict_tree_marginal(
    tree: &Tree,
    columns: &[usize],
    grid: &[f64],
    output_count: usize,
) -> Result<Vec<f64>> {
    let weights = tree.compute_node_stats(output_count)?.weights;
    let mut sums = memory::allocate_matrix(grid.len() / columns.len(), tree.width())?;
    // Each entry is a node's index, and the fraction of the grid row's weight that reaches it.
    let mut stack = memory::with_capacity(tree.depth() + 1)?;
    for (point, sums) in (grid.chunks(columns.len())).zip(sums.chunks_mut(tree.width())) {
        stack.push((0, 1.0));
        while let Some((node, fraction)) = stack.pop() {
            let (split, children) = match tree.get_node(node) {
                Node::Inner { split, right } => (split, [node + 1, right]),
                Node::Leaf(prediction) => {
                    prediction.for_each_entry(|index, value| sums[index] += fraction * value);
                    continue;
                }
            };
            match columns.iter().position(|&column| column == split.column) {
                Some(index) => {
                    let goes_right = !tree.routes_left(&split, point[index]);
                    stack.push((children[usize::from(goes_right)], fraction));
                }
                None => stack.extend(
                    children.map(|child| (child, fraction * weights[child] / weights[node])),
                ),
            }
        }
    }
    Ok(sums)
}
