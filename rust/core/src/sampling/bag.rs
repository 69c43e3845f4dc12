//! The sampled rows of one tree, and functions that fill them from random draws.

use crate::rng::Rng;
use crate::threads::JobContext;
use crate::{Result, memory};

/// The number of draws between two interrupt checks.
const DRAWS_PER_CHECK: usize = 1 << 18;

/// One tree's rows, ascending, with the number of draws and the weight of each.
#[derive(Clone, Debug, Default)]
pub struct Bag {
    /// The distinct rows.
    pub rows: Vec<u32>,
    /// The number of draws of each row, saturating at `u32::MAX`.
    pub counts: Vec<u32>,
    /// Empty if the weights equal `counts`.
    weights: Vec<f64>,
    /// One flag per unit for small bags without replacement; all false between bags.
    is_drawn: Vec<bool>,
    /// The unsorted draws of a small bag.
    drawn_units: Vec<u32>,
}

impl Bag {
    /// Returns the weight of `rows[index]` in the tree.
    #[inline(always)]
    pub fn get_weight(&self, index: usize) -> f64 {
        match self.weights.get(index) {
            Some(&weight) => weight,
            None => f64::from(self.counts[index]),
        }
    }

    /// Iterates over the weights of `rows` in the tree.
    pub fn iter_weights(&self) -> impl ExactSizeIterator<Item = f64> {
        (0..self.rows.len()).map(|index| self.get_weight(index))
    }

    /// Multiplies each weight by `get_factor(index, row)`.
    pub(super) fn scale_weights(&mut self, get_factor: impl Fn(usize, usize) -> f64) -> Result<()> {
        if self.weights.is_empty() {
            memory::reserve(&mut self.weights, self.counts.len())?;
            (self.weights).extend(self.counts.iter().map(|&count| f64::from(count)));
        }
        for (index, (weight, &row)) in self.weights.iter_mut().zip(&self.rows).enumerate() {
            // A row of the bag must keep a positive weight if the product underflows.
            *weight = (*weight * get_factor(index, row as usize)).max(f64::MIN_POSITIVE);
        }
        Ok(())
    }

    /// Replaces each row with its entry in the ascending `table_rows`.
    pub(super) fn map_rows(&mut self, table_rows: &[u32]) {
        (self.rows.iter_mut()).for_each(|row| *row = table_rows[*row as usize]);
    }

    /// Selects each of `unit_count` units once.
    pub(super) fn fill_all(&mut self, unit_count: usize) -> Result<()> {
        self.fill_from_dense_counts(unit_count, |counts| {
            counts.fill(1);
            Ok(())
        })
    }

    /// Sets the integer count of every unit, which may exceed `u32::MAX`.
    pub(super) fn fill_from_large_counts(&mut self, counts: &[f64]) -> Result<()> {
        self.fill_from_dense_counts(counts.len(), |saturated| {
            (saturated.iter_mut().zip(counts)).for_each(|(out, &count)| *out = count as u32);
            Ok(())
        })?;
        memory::reserve(&mut self.weights, self.rows.len())?;
        (self.weights).extend(self.rows.iter().map(|&unit| counts[unit as usize]));
        Ok(())
    }

    /// Counts the results of `draws` calls of `draw_unit`, which are below `unit_count`.
    #[inline]
    pub(super) fn fill_from_draws(
        &mut self,
        unit_count: usize,
        draws: usize,
        job: &JobContext,
        mut draw_unit: impl FnMut() -> usize,
    ) -> Result<()> {
        if !is_small_sample(draws, unit_count) {
            return self.fill_from_dense_counts(unit_count, |counts| {
                repeat_with_checks(draws, job, |_| counts[draw_unit()] += 1)
            });
        }
        self.clear_and_reserve(draws)?;
        repeat_with_checks(draws, job, |_| self.drawn_units.push(draw_unit() as u32))?;
        self.count_drawn_units();
        Ok(())
    }

    /// Selects `draws` distinct units, each with the same probability, by Floyd's algorithm.
    pub(super) fn fill_distinct(
        &mut self,
        unit_count: usize,
        draws: usize,
        rng: &mut Rng,
        job: &JobContext,
    ) -> Result<()> {
        let draws = draws.min(unit_count);
        let first_bound = unit_count - draws;
        if !is_small_sample(draws, unit_count) {
            return self.fill_from_dense_counts(unit_count, |counts| {
                repeat_with_checks(draws, job, |step| {
                    let (last, unit) = (first_bound + step, rng.next_below(first_bound + step + 1));
                    counts[if counts[unit] == 0 { unit } else { last }] = 1;
                })
            });
        }
        self.clear_and_reserve(draws)?;
        if self.is_drawn.len() != unit_count {
            self.is_drawn = memory::allocate_zeroed(unit_count)?;
        }
        let result = repeat_with_checks(draws, job, |step| {
            let (last, unit) = (first_bound + step, rng.next_below(first_bound + step + 1));
            let unit = if self.is_drawn[unit] { last } else { unit };
            self.is_drawn[unit] = true;
            self.drawn_units.push(unit as u32);
        });
        (self.drawn_units.iter()).for_each(|&unit| self.is_drawn[unit as usize] = false);
        result.map(|()| self.count_drawn_units())
    }

    /// Calls `add_draws` with a zeroed count per unit, and keeps the units whose count is positive.
    #[inline]
    pub(super) fn fill_from_dense_counts(
        &mut self,
        unit_count: usize,
        add_draws: impl FnOnce(&mut [u32]) -> Result<()>,
    ) -> Result<()> {
        self.weights.clear();
        memory::reset_to_zeros(&mut self.counts, unit_count)?;
        let counts = &mut self.counts[..];
        add_draws(counts)?;
        let drawn_count = counts.iter().filter(|&&count| count > 0).count();
        // One spare slot lets the compaction write without a branch.
        memory::reset_to_zeros(&mut self.rows, drawn_count + 1)?;
        let (rows, mut len) = (&mut self.rows[..], 0);
        for unit in 0..counts.len() {
            let count = counts[unit];
            (rows[len], counts[len]) = (unit as u32, count);
            len += usize::from(count > 0);
        }
        self.rows.truncate(len);
        self.counts.truncate(len);
        Ok(())
    }

    fn clear_and_reserve(&mut self, draws: usize) -> Result<()> {
        self.weights.clear();
        for list in [&mut self.drawn_units, &mut self.rows, &mut self.counts] {
            list.clear();
            memory::reserve(list, draws)?;
        }
        Ok(())
    }

    fn count_drawn_units(&mut self) {
        self.drawn_units.sort_unstable();
        for repeats in self.drawn_units.chunk_by(u32::eq) {
            self.rows.push(repeats[0]);
            self.counts.push(repeats.len() as u32);
        }
    }
}

/// Whether sorting the draws costs less than a pass over all units.
fn is_small_sample(draws: usize, unit_count: usize) -> bool {
    draws < unit_count / 16
}

/// Calls `step` for each of `0..count`, and fails soon after an interrupt.
#[inline(always)]
fn repeat_with_checks(count: usize, job: &JobContext, mut step: impl FnMut(usize)) -> Result<()> {
    for start in (0..count).step_by(DRAWS_PER_CHECK) {
        job.check_interrupt()?;
        (start..count.min(start + DRAWS_PER_CHECK)).for_each(&mut step);
    }
    Ok(())
}
