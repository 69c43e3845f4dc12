//! Groups of rows that are in or out of a bag together.

use super::population::compute_standard_draws;
use super::strategy::are_all_equal;
use super::{Bag, ClassFactors, Population, Sampling, UnitSampler, Units};
use crate::error::ensure;
use crate::rng::Rng;
use crate::threads::JobContext;
use crate::{Result, memory};

/// Each row's group, numbered consecutively.
#[derive(Debug)]
pub struct Groups<'a> {
    row_groups: &'a [u32],
    /// Maps each group number in `row_groups` to its rank among the numbers that occur.
    indices: Vec<u32>,
    count: usize,
}

impl<'a> Groups<'a> {
    pub fn new(row_groups: &'a [u32]) -> Result<Self> {
        let mut indices = memory::allocate_zeroed::<u32>(row_groups.len())?;
        for &group in row_groups {
            let row_count = indices.len();
            ensure!(
                (group as usize) < row_count,
                Data,
                "group {group} is out of range for {row_count} rows"
            );
            indices[group as usize] = 1;
        }
        let mut count = 0;
        for index in &mut indices {
            count += std::mem::replace(index, count);
        }
        Ok(Self {
            row_groups,
            indices,
            count: count as usize,
        })
    }

    pub fn count(&self) -> usize {
        self.count
    }

    #[inline]
    pub fn get_index(&self, row: usize) -> usize {
        self.indices[self.row_groups[row] as usize] as usize
    }

    /// Sums `get_value(row)` over each group's rows.
    pub fn compute_sums(&self, get_value: impl Fn(usize) -> f64) -> Result<Vec<f64>> {
        let mut sums = memory::allocate_zeroed::<f64>(self.count)?;
        (0..self.row_groups.len()).for_each(|row| sums[self.get_index(row)] += get_value(row));
        Ok(sums)
    }

    /// Replaces a bag of groups with those of their rows that are `is_active`.
    pub fn expand_bag(&self, bag: &mut Bag, is_active: impl Fn(usize) -> bool) -> Result<()> {
        let mut group_counts = memory::allocate_zeroed::<u32>(self.count)?;
        let mut multipliers = memory::allocate_zeroed::<f64>(self.count)?;
        for ((&group, &count), weight) in bag.rows.iter().zip(&bag.counts).zip(bag.iter_weights()) {
            group_counts[group as usize] = count;
            multipliers[group as usize] = weight / f64::from(count);
        }
        bag.fill_from_dense_counts(self.row_groups.len(), |counts| {
            for (row, count) in counts.iter_mut().enumerate() {
                *count = group_counts[self.get_index(row)] * u32::from(is_active(row));
            }
            Ok(())
        })?;
        bag.scale_weights(|_, row| multipliers[self.get_index(row)])
    }
}

/// Returns `max(draws * group_count / size, 1)`.
pub fn scale_draws(draws: usize, group_count: usize, size: usize) -> usize {
    ((draws as u128 * group_count as u128 / size.max(1) as u128) as usize).max(1)
}

/// Draws groups, and then rows within them if `max_samples` is below the standard bag size.
///
/// Sample weights act as multipliers. Like repeated rows, they do not affect which groups are
/// drawn.
#[derive(Debug)]
pub struct GroupSampler<'a> {
    group_sampler: UnitSampler,
    /// The sampling of rows within the drawn groups, or `None` to use all their rows.
    row_sampling: Option<Sampling>,
    weights: Option<&'a [f64]>,
    has_counts: bool,
    class_factors: Option<ClassFactors>,
}

impl<'a> GroupSampler<'a> {
    pub fn new(
        sampling: Sampling,
        groups: &Groups,
        population: Population,
        weights: Option<&'a [f64]>,
        class_factors: Option<ClassFactors>,
    ) -> Result<Self> {
        let totals = groups.compute_sums(|row| get_weight(weights, class_factors.as_ref(), row))?;
        let is_active = memory::collect(totals.iter().map(|&total| f64::from(total > 0.0)))?;
        let active_count = totals.iter().filter(|&&total| total > 0.0).count();

        let replace = sampling.has_replacement();
        let default_draws = population.get_default_draws(replace);
        let draws = sampling.draw_count().unwrap_or(default_draws);
        let is_small = draws < compute_standard_draws(population.size, replace);
        let group_draws = match is_small || draws == default_draws {
            true => scale_draws(default_draws, active_count, population.row_count),
            false => scale_draws(draws, active_count, population.size),
        };

        // With class weights, half of the probability is proportional to the group's total weight.
        // The other half is uniform, so that groups of a down-weighted class are still drawn.
        let mut group_factors = None;
        if (class_factors.as_ref()).is_some_and(|factors| !are_all_equal(&factors.weight)) {
            let mean_total = totals.iter().sum::<f64>() / active_count as f64;
            let mixture = totals.iter().map(|total| 1.0 + total / mean_total);
            group_factors = Some(ClassFactors {
                weight: memory::allocate_filled(totals.len(), 1.0)?,
                probability: Some(memory::collect(mixture)?),
            });
        }
        let units = Units {
            count: groups.count(),
            weights: (active_count < groups.count()).then_some(&is_active),
            copies: None,
            class_factors: group_factors.as_ref(),
            baseline_draws: Some(group_draws as f64),
        };
        Ok(Self {
            group_sampler: UnitSampler::new(Sampling::new(group_draws, replace), units)?,
            row_sampling: (is_small && draws != default_draws).then_some(sampling),
            weights,
            has_counts: population.has_counts,
            class_factors,
        })
    }

    pub fn draw_bag(
        &self,
        groups: &Groups,
        rng: &mut Rng,
        bag: &mut Bag,
        job: &JobContext,
    ) -> Result<()> {
        let get_row_weight = |row| get_weight(self.weights, self.class_factors.as_ref(), row);
        self.group_sampler.draw_bag(rng, bag, job)?;
        groups.expand_bag(bag, |row| get_row_weight(row) > 0.0)?;
        match self.row_sampling {
            Some(sampling) => self.subsample_rows(sampling, rng, bag, job),
            None => bag.scale_weights(|_, row| get_row_weight(row)),
        }
    }

    /// Replaces `bag`, whose weights are those of its groups, with a sample of its rows.
    fn subsample_rows(
        &self,
        sampling: Sampling,
        rng: &mut Rng,
        bag: &mut Bag,
        job: &JobContext,
    ) -> Result<()> {
        bag.scale_weights(|_, row| get_weight(self.weights, None, row))?;
        let weights = memory::collect(bag.iter_weights())?;
        let rows = std::mem::take(&mut bag.rows);
        let gather_rows =
            |values: &[f64]| memory::collect(rows.iter().map(|&row| values[row as usize]));
        let copies = self
            .weights
            .filter(|_| self.has_counts)
            .map(gather_rows)
            .transpose()?;
        let class_factors = match &self.class_factors {
            Some(factors) => Some(ClassFactors {
                weight: gather_rows(&factors.weight)?,
                probability: factors
                    .probability
                    .as_deref()
                    .map(gather_rows)
                    .transpose()?,
            }),
            None => None,
        };
        let units = Units {
            count: rows.len(),
            weights: Some(&weights),
            copies: copies.as_deref(),
            class_factors: class_factors.as_ref(),
            // A row is out of bag only with its whole group.
            baseline_draws: None,
        };
        UnitSampler::new(sampling, units)?.draw_bag(rng, bag, job)?;
        bag.map_rows(&rows);
        Ok(())
    }
}

/// The sample weight of `row` times its class factor.
fn get_weight(weights: Option<&[f64]>, class_factors: Option<&ClassFactors>, row: usize) -> f64 {
    weights.map_or(1.0, |weights| weights[row])
        * class_factors.map_or(1.0, |factors| factors.weight[row])
}
