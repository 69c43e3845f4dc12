//! The data layout of a proximity index.
//!
//! - An *entry* is a set of rows with identical proximities, which are stored once. Entries are
//!   sorted by their leaves, so that similar entries are close in memory.
//! - A *leaf code* is a leaf's index within its tree, with [`IN_BAG_FLAG`] set if the row is in
//!   that tree's bag and the proximity kind uses bags.
//! - A leaf's *members* are the entries that gain proximity from a query row in that leaf.

use std::ops::Range;

use super::index_lists::IndexLists;
use super::options::ProximityKind;
use crate::model::Model;
use crate::{Result, memory};

/// The flag bit of a leaf code. No tree has enough nodes to need this bit.
pub(super) const IN_BAG_FLAG: u32 = 1 << 31;
/// The number of consecutive trees in a *sort chain*. Each tree of a chain stably sorts the entry
/// order of the previous tree by its own leaves.
pub(super) const SORT_CHAIN_LENGTH: usize = 25;
/// The number of rows in one parallel task.
pub(super) const BLOCK_SIZE: usize = 256;

/// An index of the proximities among the rows of a table.
#[derive(Debug)]
pub struct Proximity {
    pub(super) model: Model,
    pub(super) kind: ProximityKind,
    pub(super) exact: bool,
    pub(super) classes: Option<Vec<u32>>,
    /// Each entry's rows, ascending.
    pub(super) entry_rows: IndexLists,
    /// A matrix of entries x trees.
    pub(super) leaf_codes: Vec<u32>,
    /// For [`ProximityKind::Gap`], entries x trees: the entry's fraction of its leaf's weight.
    pub(super) weights: Vec<f64>,
    /// For [`ProximityKind::OutOfBag`], entries x words: a bit for each tree for which the entry is
    /// out of bag.
    pub(super) oob_masks: Vec<u64>,
    /// One element per tree.
    pub(super) members: Vec<LeafMembers>,
}

impl Proximity {
    /// The number of indexed rows.
    pub fn row_count(&self) -> usize {
        self.entry_rows.items().len()
    }

    pub(super) fn entry_count(&self) -> usize {
        self.entry_rows.len()
    }

    pub(super) fn tree_count(&self) -> usize {
        self.members.len()
    }

    #[inline(always)]
    pub(super) fn get_leaf_codes(&self, entry: u32) -> &[u32] {
        get_matrix_row(&self.leaf_codes, self.tree_count(), entry as usize)
    }

    #[inline(always)]
    pub(super) fn get_weights(&self, entry: u32) -> &[f64] {
        get_matrix_row(&self.weights, self.tree_count(), entry as usize)
    }

    /// The number of rows that were merged into `entry`.
    #[inline(always)]
    pub(super) fn count_entry_rows(&self, entry: u32) -> usize {
        self.entry_rows.get_range(entry).len()
    }

    /// A value for each row: the result of `get_value` for the row's entry.
    pub(super) fn expand_to_rows(&self, get_value: impl Fn(u32) -> f64) -> Result<Vec<f64>> {
        let mut values = memory::allocate_zeroed(self.row_count())?;
        for (entry, rows) in (0..).zip(self.entry_rows.iter()) {
            let value = get_value(entry);
            rows.iter().for_each(|&row| values[row as usize] = value);
        }
        Ok(values)
    }

    /// Each class's rows, ascending. Without classes, all rows are in one list.
    pub(super) fn group_rows_by_class(&self) -> Result<IndexLists> {
        IndexLists::group_by_class(self.row_count(), self.classes.as_deref())
    }
}

/// The members of each leaf of one tree. Within a leaf they are sorted by their leaves in
/// [`iter_preceding_trees`] and then by entry index, so that similar entries are adjacent.
#[derive(Debug)]
pub(super) struct LeafMembers {
    pub entries: IndexLists,
    /// For [`ProximityKind::Gap`], the weight of each of `entries.items()`; otherwise empty.
    pub weights: Vec<f64>,
    /// The prefix sums of the row counts of `entries.items()`; empty if no rows were merged.
    pub row_offsets: Vec<u32>,
}

impl LeafMembers {
    /// An upper bound on what one of the members in `range` adds to the numerator of a proximity.
    #[inline(always)]
    pub fn get_max_weight(&self, range: &Range<usize>) -> f64 {
        let Some(weights) = self.weights.get(range.clone()) else {
            return 1.0;
        };
        // Non-negative floats are ordered as their bits, and an integer maximum vectorizes.
        let bits = weights.iter().map(|weight| weight.to_bits());
        f64::from_bits(bits.fold(0, u64::max))
    }

    /// The total number of rows of the members in `range`.
    #[inline(always)]
    pub fn count_rows(&self, range: &Range<usize>) -> usize {
        match &self.row_offsets[..] {
            [] => range.len(),
            offsets => (offsets[range.end] - offsets[range.start]) as usize,
        }
    }

    /// The index of the member that contains row number `row_offset` of the members in `range`.
    #[inline(always)]
    pub fn find_member(&self, range: &Range<usize>, row_offset: usize) -> usize {
        let Some(offsets) = self.row_offsets.get(range.clone()) else {
            return range.start + row_offset;
        };
        let count = offsets.partition_point(|&offset| (offset - offsets[0]) as usize <= row_offset);
        range.start + count - 1
    }
}

/// The trees before `tree` in its sort chain, nearest first.
pub(super) fn iter_preceding_trees(tree: usize) -> impl Iterator<Item = usize> {
    (tree - tree % SORT_CHAIN_LENGTH..tree).rev()
}

/// The leaf index of `leaf_code`.
#[inline(always)]
pub(super) fn get_leaf_index(leaf_code: u32) -> u32 {
    leaf_code & !IN_BAG_FLAG
}

#[inline(always)]
pub(super) fn is_in_bag(leaf_code: u32) -> bool {
    leaf_code & IN_BAG_FLAG != 0
}

/// Packs one bit per leaf code into words. A bit is set if the row is out of bag.
#[inline(always)]
pub(super) fn pack_oob_mask(leaf_codes: &[u32]) -> impl Iterator<Item = u64> {
    let push_bit = |word: u64, &code: &u32| word << 1 | u64::from(!is_in_bag(code));
    leaf_codes
        .chunks(64)
        .map(move |codes| codes.iter().fold(0, push_bit))
}

/// Row `index` of a row-major `matrix`.
#[inline(always)]
pub(super) fn get_matrix_row<T>(matrix: &[T], width: usize, index: usize) -> &[T] {
    &matrix[index * width..][..width]
}
