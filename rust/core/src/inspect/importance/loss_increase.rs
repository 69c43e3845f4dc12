//! Accumulates per-row loss increases into means with standard errors.
//!
//! There is a sum for each column set in each *subset* of the rows: all rows, then each class.

use crate::metrics::{UnitSums, UnitWeights};
use crate::{Result, memory};

/// The sums over the finished sampling units, and over the rows of the current unit.
pub struct LossIncreases {
    set_count: usize,
    /// One element per subset.
    unit_weights: Vec<UnitWeights>,
    /// A matrix of subsets x column sets.
    unit_sums: Vec<UnitSums>,
    current_weights: Vec<f64>,
    current_sums: Vec<f64>,
    /// The indices of `current_sums` that may be nonzero.
    nonzero_indices: Vec<usize>,
}

impl LossIncreases {
    pub fn new(subset_count: usize, set_count: usize) -> Result<Self> {
        let sum_count = subset_count.saturating_mul(set_count);
        Ok(Self {
            set_count,
            unit_weights: memory::allocate_filled(subset_count, UnitWeights::default())?,
            unit_sums: memory::allocate_filled(sum_count, UnitSums::default())?,
            current_weights: memory::allocate_zeroed(subset_count)?,
            current_sums: memory::allocate_zeroed(sum_count)?,
            nonzero_indices: Vec::new(),
        })
    }

    /// Adds a row to the current unit. `increases` has (set, loss increase) pairs, and may omit
    /// zeros.
    pub fn add_row(
        &mut self,
        subset: usize,
        weight: f64,
        increases: &[(usize, f64)],
    ) -> Result<()> {
        self.current_weights[subset] += weight;
        for &(set, increase) in increases {
            let index = subset * self.set_count + set;
            if self.current_sums[index] == 0.0 && increase != 0.0 {
                memory::push(&mut self.nonzero_indices, index)?;
            }
            self.current_sums[index] += weight * increase;
        }
        Ok(())
    }

    pub fn finish_unit(&mut self) {
        for index in self.nonzero_indices.drain(..) {
            let sum = std::mem::take(&mut self.current_sums[index]);
            self.unit_sums[index].add_unit(self.current_weights[index / self.set_count], sum);
        }
        for (weights, weight) in self.unit_weights.iter_mut().zip(&mut self.current_weights) {
            weights.add_unit(std::mem::take(weight));
        }
    }

    pub fn merge_from(&mut self, other: &Self) {
        for (weights, &other_weights) in self.unit_weights.iter_mut().zip(&other.unit_weights) {
            weights.merge_from(other_weights);
        }
        for (sums, &other_sums) in self.unit_sums.iter_mut().zip(&other.unit_sums) {
            sums.merge_from(other_sums);
        }
    }

    /// Yields each subset's unit weights, with its sums for each column set.
    pub fn iter_subsets(&self) -> impl Iterator<Item = (UnitWeights, &[UnitSums])> {
        let sums = self.unit_sums.chunks(self.set_count);
        self.unit_weights.iter().copied().zip(sums)
    }
}
