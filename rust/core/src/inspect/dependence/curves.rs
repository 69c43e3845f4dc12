//! Predictions for every row at every grid point, and their mean over the rows.

use super::grid::Grid;
use super::traverser::GridTraverser;
use crate::data::{Dataset, Table, Targets};
use crate::inspect::reduce::add_elementwise;
use crate::inspect::validation::{allocate_result, validate_features};
use crate::model::{Model, Prediction, Tree};
use crate::{Result, Runner, memory};

/// The rows per block when averaging. It is constant because it determines the summation order.
const MEAN_BLOCK_SIZE: usize = 1 << 14;
/// The maximum number of values in the curves of one block of rows, so that they stay in the cache.
const MAX_BLOCK_VALUES: usize = 1 << 17;
/// The trees per thread in one batch, which bounds the memory of the per-tree means.
const TREES_PER_THREAD: usize = 16;

impl Model {
    /// For each point of `grid`, the weighted mean prediction over the rows of `table`, with the
    /// grid's columns set to that point. The result has shape points x
    /// [`Task::width`](crate::model::Task::width). For an isolation forest it is the mean path
    /// length. Progress is counted in rows times trees.
    pub fn compute_partial_dependence(
        &self,
        table: &Table,
        weights: Option<&[f64]>,
        grid: Grid,
        runner: &Runner,
    ) -> Result<Vec<f64>> {
        grid.validate(self.schema())?;
        let (row_count, width) = (table.row_count(), self.task().width());
        runner.run(|job| {
            let features = validate_features(self, table, job)?;
            let data = Dataset::new(features, Targets::None)?;
            if let Some(weights) = weights {
                // This call only validates `weights`.
                data.with_weights(weights)?;
            }
            let total_weight = weights.map_or(row_count as f64, |weights| weights.iter().sum());
            let sum_weights = |start: usize, rows: &[u32]| match weights {
                Some(weights) => rows.iter().map(|&row| weights[start + row as usize]).sum(),
                None => rows.len() as f64,
            };
            let create_traverser =
                || GridTraverser::new(features, grid, row_count.min(MEAN_BLOCK_SIZE), job);
            let compute_tree_means = |traverser: &mut GridTraverser, tree: &Tree| {
                let mut means = memory::allocate_matrix::<f64>(grid.count_points(), width)?;
                for start in (0..row_count).step_by(MEAN_BLOCK_SIZE) {
                    let block = start..row_count.min(start + MEAN_BLOCK_SIZE);
                    traverser.traverse_tree(tree, block, |prediction, rows, points| {
                        let fraction = sum_weights(start, rows) / total_weight;
                        add_prediction(&mut means, width, points, prediction, fraction);
                    })?;
                }
                Ok(means)
            };
            let mut sums = memory::allocate_matrix::<f64>(grid.count_points(), width)?;
            for trees in self.trees().chunks(TREES_PER_THREAD * job.thread_count()) {
                let tree_means =
                    job.map_with(trees.len(), create_traverser, |traverser, index| {
                        compute_tree_means(traverser, &trees[index])
                    })?;
                for means in tree_means {
                    add_elementwise(&mut sums, &means);
                }
            }
            self.transform_curves(&mut sums);
            Ok(sums)
        })
    }

    /// The per-row curves that [`Model::compute_partial_dependence`] averages, with shape rows x
    /// points x width.
    pub fn compute_individual_curves(
        &self,
        table: &Table,
        grid: Grid,
        runner: &Runner,
    ) -> Result<Vec<f64>> {
        grid.validate(self.schema())?;
        let width = self.task().width();
        let curve_len = grid.count_points().saturating_mul(width);
        runner.run(|job| {
            let features = validate_features(self, table, job)?;
            let mut curves = allocate_result(table.row_count(), curve_len)?;
            let rows_per_thread = table.row_count().div_ceil(job.thread_count());
            let cached_row_count = (MAX_BLOCK_VALUES / curve_len).max(32);
            let block_size = cached_row_count.min(rows_per_thread).max(1);
            let blocks = curves.chunks_mut(block_size * curve_len).enumerate();
            let create_traverser = || GridTraverser::new(features, grid, block_size, job);
            job.for_each(blocks, create_traverser, |traverser, (index, curves)| {
                let start = index * block_size;
                let block = start..start + curves.len() / curve_len;
                for tree in self.trees() {
                    traverser.traverse_tree(tree, block.clone(), |prediction, rows, points| {
                        for &row in rows {
                            let curve = &mut curves[row as usize * curve_len..];
                            add_prediction(curve, width, points, prediction, 1.0);
                        }
                    })?;
                }
                self.transform_curves(curves);
                Ok(())
            })?;
            Ok(curves)
        })
    }

    /// Converts sums over all trees to predictions, or to an isolation forest's mean path lengths.
    fn transform_curves(&self, sums: &mut [f64]) {
        let transform = self.output_transform().without_anomaly_score();
        transform.apply(sums, self.trees().len());
    }
}

/// Adds `prediction * weight` to each of `points` in `curve`, which has shape points x `width`.
#[inline]
fn add_prediction(
    curve: &mut [f64],
    width: usize,
    points: &[u32],
    prediction: Prediction,
    weight: f64,
) {
    prediction.for_each_entry(|output, value| {
        for &point in points {
            curve[point as usize * width + output] += value * weight;
        }
    });
}
