//! A column under search, and the buffers through which every search reads columns.

use super::column_sampler::ColumnSampler;
use crate::train::criterion::{Candidate, CandidateGroup};
use crate::train::features::{ColumnLoader, NodeFeatures};
use crate::train::kernel::KeyRange;
use crate::train::kernel::vector::PADDING;
use crate::{Result, memory};

/// A drawn column that is not constant in the node.
#[derive(Clone, Copy, Debug)]
pub struct DrawnColumn {
    /// The [`Candidate::column_index`] of its candidates.
    pub index: usize,
    /// Its index in the table.
    pub column: usize,
    pub key_range: KeyRange,
    /// Its monotonic constraint: 1, -1 or 0.
    pub monotonicity: i8,
    /// The offset of its keys in [`ColumnBuffers::keys`].
    pub key_offset: usize,
}

impl DrawnColumn {
    #[inline(always)]
    pub fn get_candidates(&self, missing_left: bool) -> CandidateGroup {
        CandidateGroup {
            base: Candidate::new(self.index, missing_left, 0),
            monotonicity: self.monotonicity,
        }
    }
}

/// One thread's buffers for drawing and loading columns.
#[derive(Debug, Default)]
pub struct ColumnBuffers {
    pub sampler: ColumnSampler,
    pub loader: ColumnLoader,
    /// The keys of recently loaded columns, at multiples of [`compute_key_stride`].
    pub keys: Vec<i32>,
}

impl ColumnBuffers {
    /// Prepares `loader` and `keys` for loading columns of `node`.
    #[inline(always)]
    pub fn start_loading(&mut self, node: &NodeFeatures) -> Result<()> {
        let stride = compute_key_stride(node.samples.count);
        memory::get_scratch(&mut self.keys, compute_key_capacity(stride))?;
        self.loader.start_node(node)
    }
}

/// Returns the padded length of one column's keys.
#[inline(always)]
pub fn compute_key_stride(sample_count: usize) -> usize {
    sample_count.next_multiple_of(PADDING)
}

/// Returns the length of the key buffer: enough for all columns of a small node, and otherwise for
/// four columns and one that is reloaded.
#[inline(always)]
pub fn compute_key_capacity(stride: usize) -> usize {
    (5 * stride).max(1 << 16)
}
