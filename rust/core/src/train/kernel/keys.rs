//! Keys: integers that order a node's samples as their values in one column do.

use super::sort::{PairSorter, pack_pair};
use super::vector::*;
use crate::Result;

/// The key of a missing value. Every other key is in `0..2^30`.
pub const MISSING_KEY: i32 = i32::MAX;

/// The range of one column's keys in one node.
#[derive(Clone, Copy, Debug)]
pub struct KeyRange {
    /// The minimum and maximum of the keys other than [`MISSING_KEY`].
    pub min: i32,
    pub max: i32,
    pub has_missing: bool,
}

impl KeyRange {
    /// The range of keys that encode a side: 0 for left and 1 for right.
    pub const BINARY: Self = Self {
        min: 0,
        max: 1,
        has_missing: false,
    };

    /// Counts the thresholds that leave neither child empty if every key in the range occurs.
    #[inline(always)]
    pub fn count_thresholds(self) -> usize {
        (self.max - self.min) as usize + usize::from(self.has_missing)
    }

    /// Yields the values of `missing_left` that a search must try.
    #[inline(always)]
    pub fn iter_missing_directions(self) -> impl Iterator<Item = bool> {
        [false, true]
            .into_iter()
            .take(1 + usize::from(self.has_missing))
    }
}

/// Fills `pairs` with each sample's `(key, sample)`, ascending. [`MISSING_KEY`] is replaced by
/// `range.max + 1`.
#[inline(always)]
pub fn sort_samples_by_key<S: Simd>(
    simd: S,
    sorter: &mut PairSorter,
    keys: &[i32],
    range: KeyRange,
    pairs: &mut [u64],
) -> Result<()> {
    for ((pair, &key), sample) in pairs.iter_mut().zip(keys).zip(0..) {
        *pair = pack_pair(key.min(range.max + 1) as u32, sample);
    }
    let max_key = range.max + i32::from(range.has_missing);
    sorter.sort_pairs(simd, pairs, range.min as u32, max_key as u32)
}
