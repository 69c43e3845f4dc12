//! The samples of one node.

use crate::train::kernel::RowIndices;

/// The position of a node's samples in its tree's sample buffer.
#[derive(Clone, Copy, Debug)]
pub struct SampleRange {
    pub(super) start: usize,
    pub count: usize,
}

/// A node's samples. Each slice has `count` items, followed by padding.
#[derive(Clone, Copy)]
pub struct NodeSamples<'a> {
    pub count: usize,
    /// Indices into the tree's feature source. [`RowMap`] converts them to dataset rows.
    pub rows: RowIndices<'a>,
    pub weights: &'a [f64],
    /// The first output: a class index, by which the samples are sorted, or the bits of an `f64`.
    pub targets: &'a [u64],
}

/// How the row indices of a tree's samples map to rows of the dataset.
#[derive(Clone, Copy)]
pub enum RowMap<'a> {
    /// They are rows of the dataset.
    Identity,
    /// They index these dataset rows, because the tree's feature source holds only its bag.
    Bag(&'a [u32]),
}

impl RowMap<'_> {
    #[inline(always)]
    pub fn get_dataset_row(self, row: u32) -> usize {
        match self {
            Self::Identity => row as usize,
            Self::Bag(rows) => rows[row as usize] as usize,
        }
    }
}
