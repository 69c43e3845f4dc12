//! A sparse accumulator: a sum for each entry, and a list of the entries whose sum is not zero.

use std::ops::Range;

use super::index::Proximity;
use super::options::ProximityKind;
use crate::{Result, memory};

/// A tree index, and an index range within that tree's leaf members.
pub type LeafRange = (usize, Range<usize>);

/// One thread's sums. All are zero between rows.
#[derive(Default)]
pub struct Accumulator {
    sums: Vec<f64>,
    /// The first `nonzero_count` are the entries whose sum is not zero. One spare slot lets an
    /// entry be written before it is known to be new, which avoids a branch.
    nonzero: Vec<u32>,
    nonzero_count: usize,
}

impl Accumulator {
    pub fn new(entry_count: usize) -> Result<Self> {
        Ok(Self {
            sums: memory::allocate_zeroed(entry_count)?,
            nonzero: memory::allocate_zeroed(entry_count + 1)?,
            nonzero_count: 0,
        })
    }

    /// Adds the weight of each member of `leaves` to its sum, in the order of `leaves`.
    #[inline(always)]
    pub fn add_leaves(&mut self, index: &Proximity, leaves: &[LeafRange]) {
        let (sums, nonzero) = (&mut self.sums[..], &mut self.nonzero[..]);
        let visit_count: usize = leaves.iter().map(|(_, range)| range.len()).sum();
        let mut count = 0;
        if visit_count > sums.len() {
            // One scan of all the sums is cheaper than updating the list on every visit.
            for_each_member(index, leaves, |entry, weight| {
                sums[entry as usize] += weight
            });
            for (entry, sum) in (0..).zip(sums) {
                nonzero[count] = entry;
                count += usize::from(sum.to_bits() != 0);
            }
        } else {
            count = self.nonzero_count;
            for_each_member(index, leaves, |entry, weight| {
                let sum = &mut sums[entry as usize];
                nonzero[count] = entry;
                count += usize::from(sum.to_bits() == 0);
                *sum += weight;
            });
        }
        self.nonzero_count = count;
    }

    /// The number of sums that are positive and at least `min_sum`.
    #[inline(always)]
    pub fn count_at_least(&self, min_sum: f64) -> usize {
        let entries = self.nonzero[..self.nonzero_count].iter();
        (entries.filter(|&&entry| self.sums[entry as usize] >= min_sum)).count()
    }

    /// Calls `visit` with each entry whose sum is not zero, and resets the sums.
    #[inline(always)]
    pub fn drain_sums(&mut self, mut visit: impl FnMut(u32, f64)) {
        for &entry in &self.nonzero[..std::mem::take(&mut self.nonzero_count)] {
            visit(entry, std::mem::take(&mut self.sums[entry as usize]));
        }
    }
}

#[inline(always)]
fn for_each_member(index: &Proximity, leaves: &[LeafRange], mut visit: impl FnMut(u32, f64)) {
    for (tree, range) in leaves {
        let members = &index.members[*tree];
        let entries = &members.entries.items()[range.clone()];
        if index.kind == ProximityKind::Gap {
            for (&entry, &weight) in entries.iter().zip(&members.weights[range.clone()]) {
                visit(entry, weight);
            }
        } else {
            for &entry in entries {
                visit(entry, 1.0);
            }
        }
    }
}
