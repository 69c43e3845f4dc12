//! Evaluates a tree's top splits for all rows of a block with SIMD comparisons.
//! [`top_nodes`](crate::model::top_nodes) has the algorithm.

use fearless_simd::i32x16;
use fearless_simd::prelude::*;

use crate::model::Model;
use crate::model::packed::compute_link_shift;
use crate::model::top_nodes::TopNodes;
use crate::simd::{SimdLevel, dispatch};
use crate::{Result, memory};

/// The number of rows evaluated together: enough vectors to hide the latency of each transition.
pub const CHUNK_SIZE: usize = 128;
const VECTORS_PER_CHUNK: usize = CHUNK_SIZE / 16;

#[derive(Clone, Copy)]
#[repr(align(64))]
struct KeyChunk([i32; CHUNK_SIZE]);

/// A column-major copy of a block's keys. Each column is copied when a tree first needs it.
pub struct TopNodeEvaluator {
    /// Element `chunk * column_count + column` has that column's keys for that chunk of rows.
    keys: Vec<KeyChunk>,
    is_copied: Vec<bool>,
}

/// With only four keys per vector, the evaluation is no faster than a traversal.
fn has_wide_vectors<S: Simd>(_: S) -> bool {
    S::i32s::LEN >= 8
}

impl TopNodeEvaluator {
    /// Creates an evaluator for blocks of `row_count` rows, or returns `None` if traversing from
    /// the root is faster.
    pub fn create_if_faster(
        model: &Model,
        row_count: usize,
        simd_level: SimdLevel,
    ) -> Result<Option<Self>> {
        let (tree, tree_count) = (&model.trees()[0], model.trees().len());
        let (top_nodes, column_count) = (tree.top_nodes(), model.schema().column_count());
        let min_row_count = if top_nodes.step_fraction > 0.9 {
            CHUNK_SIZE / 3
        } else {
            CHUNK_SIZE
        };
        let saved_steps = tree_count as f32 * tree.mean_depth as f32 * top_nodes.step_fraction;
        // A column with a level order is copied again for every tree.
        let copy_count = (column_count + tree_count * tree.extras().level_orders.len())
            .min(tree_count * top_nodes.transitions.len());
        if row_count < min_row_count
            || saved_steps < 2.0 * copy_count as f32
            || !dispatch!(simd_level, simd => has_wide_vectors(simd))
        {
            return Ok(None);
        }
        let chunk_count = row_count.div_ceil(CHUNK_SIZE);
        Ok(Some(Self {
            keys: memory::allocate_filled(chunk_count * column_count, KeyChunk([0; CHUNK_SIZE]))?,
            is_copied: memory::allocate_zeroed(column_count)?,
        }))
    }

    /// Marks the copies of `columns` as stale.
    pub fn invalidate_columns(&mut self, columns: impl Iterator<Item = usize>) {
        columns.for_each(|column| self.is_copied[column] = false);
    }

    /// Copies the stale columns that `top_nodes` uses from `row_major_keys`, whose row stride is
    /// `column_count + 1`.
    #[inline(always)]
    pub fn copy_columns(&mut self, top_nodes: &TopNodes, row_major_keys: &[i32]) {
        let column_count = self.is_copied.len();
        let stride = column_count + 1;
        for transition in &top_nodes.transitions {
            let column = transition
                .split
                .get_column(compute_link_shift(column_count));
            if std::mem::replace(&mut self.is_copied[column], true) {
                continue;
            }
            let chunks = self.keys[column..].iter_mut().step_by(column_count);
            for (chunk, rows) in chunks.zip(row_major_keys.chunks(CHUNK_SIZE * stride)) {
                for (key, row) in chunk.0.iter_mut().zip(rows.chunks_exact(stride)) {
                    *key = row[column];
                }
            }
        }
    }

    /// Returns the index of the exit node for each row of the chunk `chunk_index`, and a bitmask of
    /// the rows whose exit is an inner node. Results past the block's last row are arbitrary.
    /// `MISSING` may be false if no key is missing, which is faster.
    #[inline(always)]
    pub fn find_exits<S: Simd, const MISSING: bool>(
        &self,
        simd: S,
        top_nodes: &TopNodes,
        chunk_index: usize,
    ) -> ([i32; CHUNK_SIZE], u128) {
        let column_count = self.is_copied.len();
        let keys = &self.keys[chunk_index * column_count..][..column_count];
        let shift = compute_link_shift(column_count);
        let mut exit_vectors = [i32x16::splat(simd, top_nodes.first_exit); VECTORS_PER_CHUNK];
        for transition in &top_nodes.transitions {
            let (split, to) = (transition.split, i32x16::splat(simd, transition.to));
            let key_vectors = keys[split.get_column(shift)].0.as_chunks().0;
            for (exits, keys) in exit_vectors.iter_mut().zip(key_vectors) {
                let keys = i32x16::load_array_ref(simd, keys);
                let goes_right = match MISSING {
                    true => (keys + split.missing_left()).simd_gt(split.adjusted_bound()),
                    false => keys.simd_gt(split.bound),
                };
                // Rows that go left compare with -1, which is not an exit. This keeps the
                // dependency chain on `exits` to one comparison and one select.
                let from = goes_right.select(
                    i32x16::splat(simd, transition.from),
                    i32x16::splat(simd, -1),
                );
                *exits = exits.simd_eq(from).select(to, *exits);
            }
        }
        let (mut exit_nodes, mut inner_mask) = ([0; CHUNK_SIZE], 0);
        for (index, exits) in exit_vectors.into_iter().enumerate() {
            inner_mask |= u128::from(exits.simd_lt(0).to_bitmask()) << (16 * index);
            (exits & i32::MAX).store_slice(&mut exit_nodes[16 * index..][..16]);
        }
        (exit_nodes, inner_mask)
    }
}
