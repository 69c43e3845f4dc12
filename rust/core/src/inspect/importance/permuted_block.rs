//! The loss increase of each row in a block, when a column set takes its values from *donor* rows.
//!
//! ```text
//! for each tree, and each (row, set, repeat) that reaches another leaf than the unpermuted row:
//!     out of bag: delta[row, set] += loss(permuted leaf) - loss(original leaf)
//!     held out:   delta[row, set, repeat] += permuted leaf - original leaf
//! out of bag: increase = delta / (tree_count * repeat_count)
//! held out:   increase = mean over repeats of loss(predict(sum + delta)) - loss(predict(sum))
//! ```

use fearless_simd::Simd;

use crate::data::Features;
use crate::metrics::Loss;
use crate::model::Model;
use crate::oob::OobMask;
use crate::simd::dispatch;
use crate::threads::JobContext;
use crate::traverse::{ColumnBlock, ColumnLayout, MAX_DONORS, PermutedTraversal};
use crate::{Result, memory};

/// Out of bag, the trees cycle through this many donor offsets, which approximates an independent
/// permutation for each tree.
const DONOR_OFFSET_COUNT: usize = 64;

/// The inputs that all blocks of one permutation importance computation share.
pub struct PermutationContext<'a> {
    pub model: &'a Model,
    pub features: Features<'a>,
    pub loss: &'a Loss<'a>,
    /// If present, each tree is scored separately on its out-of-bag rows.
    pub oob_mask: Option<&'a OobMask>,
    /// The indices of the rows to score.
    pub rows: &'a [u32],
    /// A random permutation of `rows`. The donors of `rows[i]` start at `donors[i]`.
    pub donors: &'a [u32],
    pub repeat_count: usize,
    pub set_count: usize,
    pub block_size: usize,
}

impl PermutationContext<'_> {
    /// The number of donors that a block needs in addition to one per row.
    fn count_extra_donors(&self) -> usize {
        self.repeat_count + self.oob_mask.map_or(0, |_| DONOR_OFFSET_COUNT)
    }

    /// The row capacity of a [`ColumnBlock`]: the rows, their donors, and padding for SIMD loads.
    pub fn compute_stride(&self) -> usize {
        2 * self.block_size + self.count_extra_donors() + MAX_DONORS
    }

    /// The number of deltas per row and set: one loss out of bag, or else one prediction per
    /// repeat.
    pub fn count_deltas_per_set(&self) -> usize {
        self.oob_mask
            .map_or(self.repeat_count * self.model.task().width(), |_| 1)
    }
}

/// The deltas of each (row, set) pair. They are allocated on first use, because most pairs of a
/// wide table never change a leaf.
struct SparseDeltas {
    /// A matrix of rows x sets: the end offset of the pair's deltas in `values`, or 0 if it has
    /// none.
    end_offsets: Vec<usize>,
    values: Vec<f64>,
    set_count: usize,
    deltas_per_set: usize,
}

impl SparseDeltas {
    #[inline(always)]
    fn get_or_insert(&mut self, position: usize, set: usize) -> Result<&mut [f64]> {
        let end = &mut self.end_offsets[position * self.set_count + set];
        if *end == 0 {
            memory::reserve(&mut self.values, self.deltas_per_set)?;
            *end = self.values.len() + self.deltas_per_set;
            self.values.resize(*end, 0.0);
        }
        Ok(&mut self.values[*end - self.deltas_per_set..*end])
    }

    /// Yields (set, deltas) for each set that has deltas for the row at `position`.
    #[inline]
    fn iter_row(&self, position: usize) -> impl Iterator<Item = (usize, &[f64])> {
        let end_offsets = &self.end_offsets[position * self.set_count..][..self.set_count];
        (end_offsets.iter().enumerate())
            .filter(|(_, end)| **end > 0)
            .map(|(set, &end)| (set, &self.values[end - self.deltas_per_set..end]))
    }

    fn clear(&mut self) {
        self.end_offsets.fill(0);
        self.values.clear();
    }
}

/// One thread's buffers, and the results of its last block. A *position* is a row's index within
/// the block.
pub struct PermutedBlock<'a> {
    context: &'a PermutationContext<'a>,
    columns: ColumnBlock<'a>,
    traversal: PermutedTraversal,
    deltas: SparseDeltas,
    /// The positions that the current tree scores.
    selected_positions: Vec<u32>,
    /// Out of bag, the current tree's loss for each unpermuted row.
    original_losses: Vec<f64>,
    /// For each row, the sum of the trees' leaves. Out of bag, it is the sum of their losses and
    /// the tree count instead.
    totals: Vec<f64>,
    /// Scratch space for one prediction.
    prediction: Vec<f64>,
}

impl<'a> PermutedBlock<'a> {
    pub fn new(context: &'a PermutationContext<'a>, layout: &'a ColumnLayout) -> Result<Self> {
        let (block_size, set_count) = (context.block_size, context.set_count);
        let width = context.model.task().width();
        Ok(Self {
            context,
            columns: ColumnBlock::new(context.model, context.features, layout)?,
            traversal: PermutedTraversal::new(block_size, set_count)?,
            deltas: SparseDeltas {
                end_offsets: memory::allocate_matrix(block_size, set_count)?,
                values: Vec::new(),
                set_count,
                deltas_per_set: context.count_deltas_per_set(),
            },
            selected_positions: memory::with_capacity(block_size)?,
            original_losses: memory::allocate_zeroed(block_size)?,
            totals: memory::allocate_matrix(block_size, width.max(2))?,
            prediction: memory::allocate_zeroed(width)?,
        })
    }

    /// Traverses every tree with `rows`, a slice that starts at `context.rows[start]`.
    pub fn traverse_forest(&mut self, start: usize, rows: &[u32], job: &JobContext) -> Result<()> {
        let context = self.context;
        let donor_indices = start..start + rows.len() + context.count_extra_donors();
        let donors = donor_indices.map(|index| context.donors[index % context.donors.len()]);
        self.columns.load_rows(rows.iter().copied().chain(donors));
        self.deltas.clear();
        self.totals.fill(0.0);
        self.prediction.fill(0.0);
        for tree_index in 0..context.model.trees().len() {
            job.check_interrupt()?;
            dispatch!(job.simd_level(), simd => self.traverse_tree(simd, tree_index, rows))?;
        }
        Ok(())
    }

    #[inline(always)]
    fn traverse_tree<S: Simd>(&mut self, simd: S, tree_index: usize, rows: &[u32]) -> Result<()> {
        let PermutationContext {
            model,
            loss,
            oob_mask,
            repeat_count,
            ..
        } = *self.context;
        let (tree, width) = (&*model.trees()[tree_index], self.prediction.len());
        let is_scored =
            |row: u32| oob_mask.is_none_or(|mask| mask.contains(tree_index, row as usize));
        self.selected_positions.clear();
        self.selected_positions.extend(
            (0..)
                .zip(rows)
                .filter(|&(_, &row)| is_scored(row))
                .map(|(position, _)| position),
        );
        self.columns.apply_level_orders(tree);
        let tree_offset = oob_mask.map_or(0, |_| tree_index * repeat_count % DONOR_OFFSET_COUNT);
        let first_donor = rows.len() + tree_offset;
        let end_donor = first_donor + repeat_count;
        for start in (first_donor..end_donor).step_by(MAX_DONORS) {
            let donors = start..(start + MAX_DONORS).min(end_donor);
            self.traversal
                .traverse(simd, tree, &self.columns, &self.selected_positions, donors)?;
            if start == first_donor {
                self.add_original_leaves(tree_index, rows);
            }
            for change in self.traversal.iter_changes(tree, first_donor) {
                let position = change.row;
                let deltas = self.deltas.get_or_insert(position, change.set)?;
                if oob_mask.is_some() {
                    let row = rows[position] as usize;
                    let permuted_loss = loss.score_leaf(row, change.leaf, &mut self.prediction);
                    deltas[0] += permuted_loss - self.original_losses[position];
                } else {
                    let deltas = &mut deltas[change.repeat * width..];
                    change.leaf.add_to(deltas);
                    let original_leaf = self.traversal.get_original_leaf(tree, position);
                    original_leaf.for_each_entry(|index, value| deltas[index] -= value);
                }
            }
        }
        Ok(())
    }

    /// Adds the leaves of the unpermuted rows to `totals`.
    fn add_original_leaves(&mut self, tree_index: usize, rows: &[u32]) {
        let context = self.context;
        let (tree, width) = (&context.model.trees()[tree_index], self.prediction.len());
        for &position in &self.selected_positions {
            let position = position as usize;
            let leaf = self.traversal.get_original_leaf(tree, position);
            if context.oob_mask.is_some() {
                let row = rows[position] as usize;
                let loss = context.loss.score_leaf(row, leaf, &mut self.prediction);
                self.original_losses[position] = loss;
                self.totals[2 * position] += loss;
                self.totals[2 * position + 1] += 1.0;
            } else {
                leaf.add_to(&mut self.totals[position * width..]);
            }
        }
    }

    /// Returns the unpermuted loss of table row `row`, which is at `position` in the block, or
    /// `None` if no tree scored it. Calls `visit(set, increase)` with the mean loss increase, for
    /// each set whose increase may be nonzero.
    pub fn compute_row_losses(
        &mut self,
        position: usize,
        row: usize,
        mut visit: impl FnMut(usize, f64),
    ) -> Option<f64> {
        let PermutationContext { model, loss, .. } = *self.context;
        let repeat_count = self.context.repeat_count as f64;
        let set_deltas = self.deltas.iter_row(position);
        if self.context.oob_mask.is_some() {
            let (loss_sum, tree_count) = (self.totals[2 * position], self.totals[2 * position + 1]);
            set_deltas
                .for_each(|(set, deltas)| visit(set, deltas[0] / (tree_count * repeat_count)));
            return (tree_count > 0.0).then(|| loss_sum / tree_count);
        }
        let (transform, tree_count) = (model.output_transform(), model.trees().len() as f64);
        let (width, prediction) = (self.prediction.len(), &mut self.prediction[..]);
        let totals = &self.totals[position * width..][..width];
        for (mean, total) in prediction.iter_mut().zip(totals) {
            *mean = total / tree_count;
        }
        transform.apply_to_means(prediction);
        let original_loss = loss.score_prediction(row, prediction);
        for (set, deltas) in set_deltas {
            let increases = deltas.chunks(width).map(|deltas| {
                for ((mean, total), delta) in prediction.iter_mut().zip(totals).zip(deltas) {
                    *mean = (total + delta) / tree_count;
                }
                transform.apply_to_means(prediction);
                loss.score_prediction(row, prediction) - original_loss
            });
            visit(set, increases.sum::<f64>() / repeat_count);
        }
        Some(original_loss)
    }
}
