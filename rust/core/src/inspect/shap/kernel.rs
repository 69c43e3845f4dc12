//! One tree's Shapley values for a block of rows, with one row per SIMD lane.
//!
//! For each quadrature point, in the notation of the parent module:
//!
//! ```text
//! push an edge: product = parent's product * q / (q of the previous edge on the same column)
//!               sum     = product * leaf value, or 0 at a split
//! pop an edge:  shap[column] += sum * (coefficient - coefficient of the column's previous edge)
//!               parent's sum += sum
//! ```
//!
//! The coefficient is `weight * (o - z) / q`. Along a path, the differences telescope to the
//! coefficient of the column's last edge.

use std::array::from_fn;
use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{f64x8, mask64x8};

use super::prepared_tree::{LeafValue, PreparedTree};
use crate::data::Features;
use crate::simd::dispatch;
use crate::threads::JobContext;
use crate::{Result, memory};

/// The number of rows in a SIMD vector.
const LANES: usize = 8;
/// The maximum number of vectors in a block. They share the computation of each edge's
/// coefficients.
const MAX_VECTORS: usize = 4;
/// The maximum number of rows in a block.
pub const MAX_BLOCK_SIZE: usize = MAX_VECTORS * LANES;
/// The maximum number of quadrature points in one traversal, which bounds the size of the stack. A
/// larger rule takes several traversals.
const MAX_POINTS: usize = 16;

/// One value for each row of the block.
type RowValues<S, const N: usize> = [f64x8<S>; N];

/// The state of one edge of the current path.
#[derive(Clone, Copy)]
struct PathEntry<S: Simd, const N: usize> {
    node: usize,
    /// `o`: the rows that satisfy the path's conditions on this column, up to this edge.
    satisfied: [mask64x8<S>; N],
    /// `1 / q` at each point, for rows with `o = 1`.
    inverse_factors: [f64; MAX_POINTS],
    /// `weight * (1 - z) / q` at each point: the coefficient for rows with `o = 1`.
    coefficients: [f64; MAX_POINTS],
}

struct ShapKernel<'a, S: Simd, const N: usize> {
    simd: S,
    prepared: &'a PreparedTree<'a>,
    /// The rows' feature values and accumulated Shapley values, indexed like `prepared.columns`.
    feature_values: Vec<RowValues<S, N>>,
    shap_values: Vec<RowValues<S, N>>,
    /// The number of valid elements in the per-point arrays. The rest are padding.
    point_count: usize,
    points: [f64; MAX_POINTS],
    weights: [f64; MAX_POINTS],
    /// `-weight / (1 - t)`: the coefficient for rows with `o = 0`, which does not depend on `z`.
    unsatisfied_coefficients: [f64; MAX_POINTS],
    depth: usize,
    path: Vec<PathEntry<S, N>>,
    /// For each depth and point: `∏ q`, and the sum of `value * ∏ q` over the subtree's leaves.
    products: Vec<RowValues<S, N>>,
    sums: Vec<RowValues<S, N>>,
}

/// Appends one tree's nonzero Shapley values for up to [`MAX_BLOCK_SIZE`] `rows` to `entries`, each
/// with its index in the result for the whole table.
pub fn explain_block(
    tree: &PreparedTree,
    features: Features,
    rows: Range<usize>,
    entries: &mut Vec<(usize, f64)>,
    job: &JobContext,
) -> Result<()> {
    let row_count = rows.len();
    dispatch!(job.simd_level(), simd => match row_count > LANES {
        true => ShapKernel::<_, MAX_VECTORS>::new(simd, tree, features, rows.clone())?
            .explain_rows(rows, entries, job),
        false => ShapKernel::<_, 1>::new(simd, tree, features, rows.clone())?
            .explain_rows(rows, entries, job),
    })?;
    job.add_progress(row_count);
    Ok(())
}

impl<'a, S: Simd, const N: usize> ShapKernel<'a, S, N> {
    #[inline(always)]
    fn new(
        simd: S,
        prepared: &'a PreparedTree,
        features: Features,
        rows: Range<usize>,
    ) -> Result<Self> {
        let mut feature_values = memory::with_capacity(prepared.columns.len())?;
        let mut buffer = [0.0; MAX_BLOCK_SIZE];
        for &column in &prepared.columns {
            let values = &mut buffer[..rows.len()];
            features.read_column(column, rows.clone(), values);
            prepared.tree.encode_values(column, values);
            feature_values.push(from_fn(|vector| {
                f64x8::from_slice(simd, &buffer[vector * LANES..][..LANES])
            }));
        }
        let root = PathEntry {
            node: 0,
            satisfied: [mask64x8::splat(simd, true); N],
            inverse_factors: [1.0; MAX_POINTS],
            coefficients: [0.0; MAX_POINTS],
        };
        let (max_path_len, zeros) = (prepared.tree.depth() + 1, [f64x8::splat(simd, 0.0); N]);
        let stack_len = max_path_len * prepared.quadrature_rule.len().min(MAX_POINTS);
        Ok(Self {
            simd,
            prepared,
            shap_values: memory::allocate_filled(feature_values.len(), zeros)?,
            feature_values,
            point_count: 0,
            points: [0.5; MAX_POINTS],
            weights: [0.0; MAX_POINTS],
            unsatisfied_coefficients: [0.0; MAX_POINTS],
            depth: 0,
            path: memory::allocate_filled(max_path_len, root)?,
            products: memory::allocate_filled(stack_len, zeros)?,
            sums: memory::allocate_filled(stack_len, zeros)?,
        })
    }

    #[inline(always)]
    fn explain_rows(
        &mut self,
        rows: Range<usize>,
        entries: &mut Vec<(usize, f64)>,
        job: &JobContext,
    ) -> Result<()> {
        let prepared = self.prepared;
        let (column_count, width) = (prepared.tree.column_count(), prepared.tree.width());
        for leaves in prepared.leaf_values.chunk_by(|a, b| a.output == b.output) {
            for rule in prepared.quadrature_rule.chunks(MAX_POINTS) {
                self.load_points(rule);
                self.visit_leaves(leaves, job)?;
            }
            for (&column, values) in prepared.columns.iter().zip(&mut self.shap_values) {
                for (lane, row) in rows.clone().enumerate() {
                    let value = values[lane / LANES][lane % LANES];
                    let index = (row * column_count + column) * width + leaves[0].output as usize;
                    if value != 0.0 {
                        memory::push(entries, (index, value))?;
                    }
                }
                *values = [f64x8::splat(self.simd, 0.0); N];
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn load_points(&mut self, rule: &[(f64, f64)]) {
        self.point_count = rule.len();
        for (index, &(point, weight)) in rule.iter().enumerate() {
            (self.points[index], self.weights[index]) = (point, weight);
            self.unsatisfied_coefficients[index] = -weight / (1.0 - point);
            self.products[index] = [f64x8::splat(self.simd, 1.0); N];
        }
    }

    /// Traverses the paths to `leaves` depth first, starting and ending at the root.
    #[inline(always)]
    fn visit_leaves(&mut self, leaves: &[LeafValue], job: &JobContext) -> Result<()> {
        let edges = &self.prepared.edges;
        for (index, leaf) in leaves.iter().enumerate() {
            job.check_interrupt()?;
            let mut node = self.path[self.depth].node;
            while node != leaf.node as usize {
                let right = edges[node + 1].subtree_end;
                node = if leaf.node < right {
                    node + 1
                } else {
                    right as usize
                };
                let is_leaf = node == leaf.node as usize;
                self.push_edge(node, if is_leaf { leaf.value } else { 0.0 });
            }
            let next_leaf = leaves.get(index + 1).map_or(u32::MAX, |leaf| leaf.node);
            while self.depth > 0 && edges[self.path[self.depth].node].subtree_end <= next_leaf {
                self.pop_edge();
            }
        }
        Ok(())
    }

    /// Extends the path to `node`. `value` is its leaf value, or 0 for a split.
    #[inline(always)]
    fn push_edge(&mut self, node: usize, value: f64) {
        let (simd, point_count, edge) = (self.simd, self.point_count, self.prepared.edges[node]);
        self.depth += 1;
        let (ancestors, rest) = self.path.split_at_mut(self.depth);
        let (previous, entry) = (&ancestors[edge.previous_depth as usize], &mut rest[0]);
        let was_satisfied = previous.satisfied;
        let mut satisfied = was_satisfied;
        let missing_left = mask64x8::splat(simd, edge.missing_left);
        let is_right = mask64x8::splat(simd, !edge.is_left);
        for (vector, satisfied) in satisfied.iter_mut().enumerate() {
            let values = self.feature_values[edge.column_index as usize][vector];
            // The SIMD form of `Split::sends_left`.
            let goes_left = values.simd_le(edge.threshold) | (values.is_nan() & missing_left);
            *satisfied &= goes_left ^ is_right;
        }
        (entry.node, entry.satisfied) = (node, satisfied);

        // The ratio of the new `q` to the previous one, for rows with `o = 1` and for rows whose
        // `o` becomes 0 at this edge. For rows that already had `o = 0`, the ratio is `edge.cover`.
        let (mut satisfied_ratios, mut failed_ratios) = ([0.0; MAX_POINTS], [0.0; MAX_POINTS]);
        for point in 0..MAX_POINTS {
            let failed_factor = edge.column_cover * (1.0 - self.points[point]);
            let satisfied_factor = failed_factor + self.points[point];
            satisfied_ratios[point] = satisfied_factor * previous.inverse_factors[point];
            failed_ratios[point] = failed_factor * previous.inverse_factors[point];
            entry.inverse_factors[point] = 1.0 / satisfied_factor;
            entry.coefficients[point] =
                self.weights[point] * (1.0 - edge.column_cover) * entry.inverse_factors[point];
        }

        let cover = f64x8::splat(simd, edge.cover);
        let (parent_products, products) =
            self.products[(self.depth - 1) * point_count..].split_at_mut(point_count);
        let products = &mut products[..point_count];
        let sums = &mut self.sums[self.depth * point_count..][..point_count];
        for point in 0..point_count.min(MAX_POINTS) {
            let (parent_products, products) = (&parent_products[point], &mut products[point]);
            let sums = &mut sums[point];
            let satisfied_ratio = f64x8::splat(simd, satisfied_ratios[point]);
            let failed_ratio = f64x8::splat(simd, failed_ratios[point]);
            for vector in 0..N {
                let unsatisfied_ratio = was_satisfied[vector].select(failed_ratio, cover);
                let ratio = satisfied[vector].select(satisfied_ratio, unsatisfied_ratio);
                products[vector] = parent_products[vector] * ratio;
                sums[vector] = products[vector] * value;
            }
        }
    }

    /// Removes the last edge from the path, and adds its contribution to its column's values.
    #[inline(always)]
    fn pop_edge(&mut self) {
        let (simd, point_count, entry) = (self.simd, self.point_count, &self.path[self.depth]);
        let edge = self.prepared.edges[entry.node];
        let (previous, satisfied) = (&self.path[edge.previous_depth as usize], entry.satisfied);
        self.depth -= 1;
        let zero = f64x8::splat(simd, 0.0);
        let mut contributions = [zero; N];
        let (parent_sums, sums) = self.sums[self.depth * point_count..].split_at_mut(point_count);
        let sums = &sums[..point_count];
        for point in 0..point_count.min(MAX_POINTS) {
            let (parent_sums, sums) = (&mut parent_sums[point], &sums[point]);
            let previous_coefficient = previous.coefficients[point];
            let satisfied_delta =
                f64x8::splat(simd, entry.coefficients[point] - previous_coefficient);
            let failed_delta = f64x8::splat(
                simd,
                self.unsatisfied_coefficients[point] - previous_coefficient,
            );
            for vector in 0..N {
                parent_sums[vector] += sums[vector];
                contributions[vector] +=
                    sums[vector] * satisfied[vector].select(satisfied_delta, failed_delta);
            }
        }
        let values = &mut self.shap_values[edge.column_index as usize];
        for vector in 0..N {
            // The coefficient does not change for a row that already had `o = 0`.
            values[vector] += previous.satisfied[vector].select(contributions[vector], zero);
        }
    }
}
