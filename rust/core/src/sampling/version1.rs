//! The sampling algorithm of format version 1, which regenerates the bags of such models.
//!
//! A unit's probability is its weight, which for a group is the mean over its rows. Units of high
//! probability are withheld from some bags. A bag has the same fraction of groups as of rows.

use super::binomial::draw_log_uniform;
use super::groups::{Groups, scale_draws};
use super::strategy::{MIN_OUT_OF_BAG_FRACTION, are_all_equal};
use super::with_replacement::{
    WithReplacement, Withholding, compute_withholding_rate, draw_withheld_units,
};
use super::{Bag, Sampling, UnitSampler, Units};
use crate::rng::Rng;
use crate::threads::JobContext;
use crate::{Result, limits, memory};

#[derive(Debug)]
pub struct Version1Sampler {
    method: Method,
    /// With groups and weights, each row's weight divided by the mean weight of its group.
    multipliers: Option<Vec<f64>>,
}

#[derive(Debug)]
enum Method {
    /// The draws do not depend on weights, so version 2's sampler gives the same bags.
    Unweighted(UnitSampler),
    WithReplacement(WithReplacement),
    WithoutReplacement {
        draws: usize,
        probabilities: Vec<f64>,
        withholding: Withholding,
    },
}

impl Version1Sampler {
    pub fn new(
        sampling: Sampling,
        row_count: usize,
        weights: Option<&[f64]>,
        groups: Option<&Groups>,
    ) -> Result<Self> {
        let Some(draws) = sampling.draw_count() else {
            let rows = Units {
                count: row_count,
                weights,
                copies: None,
                class_factors: None,
                baseline_draws: None,
            };
            return Ok(Self {
                method: Method::Unweighted(UnitSampler::new(sampling, rows)?),
                multipliers: None,
            });
        };
        limits::check_count("draws in a bag", draws, limits::MAX_ROWS)?;
        let (mut group_means, mut multipliers) = (None, None);
        if let (Some(groups), Some(weights)) = (groups, weights) {
            let mut means = groups.compute_sums(|row| weights[row])?;
            let sizes = groups.compute_sums(|_| 1.0)?;
            (means.iter_mut().zip(sizes)).for_each(|(mean, size)| *mean /= size);
            let get_multiplier = |row: usize| weights[row] / means[groups.get_index(row)];
            multipliers = Some(memory::collect((0..row_count).map(get_multiplier))?);
            group_means = Some(means);
        }
        let unit_count = groups.map_or(row_count, Groups::count);
        let (draws, replace) = (
            scale_draws(draws, unit_count, row_count),
            sampling.has_replacement(),
        );
        let method = match group_means.as_deref().or(weights) {
            Some(weights) if !are_all_equal(weights) => {
                Method::new_weighted(weights, draws, replace)?
            }
            _ => Method::Unweighted(UnitSampler::new_uniform(
                Sampling::new(draws, replace),
                unit_count,
            )?),
        };
        Ok(Self {
            method,
            multipliers,
        })
    }

    pub fn draw_bag(
        &self,
        groups: Option<&Groups>,
        rng: &mut Rng,
        bag: &mut Bag,
        job: &JobContext,
    ) -> Result<()> {
        match &self.method {
            Method::Unweighted(sampler) => sampler.draw_bag(rng, bag, job)?,
            Method::WithReplacement(sampler) => sampler.draw_individually(rng, bag, job)?,
            Method::WithoutReplacement {
                draws,
                probabilities,
                withholding,
            } => draw_distinct(*draws, probabilities, withholding, rng, bag)?,
        }
        let Some(groups) = groups else {
            return Ok(());
        };
        let get_multiplier =
            |row: usize| self.multipliers.as_ref().map_or(1.0, |values| values[row]);
        groups.expand_bag(bag, |row| get_multiplier(row) > 0.0)?;
        bag.scale_weights(|_, row| get_multiplier(row))
    }
}

impl Method {
    fn new_weighted(weights: &[f64], draws: usize, replace: bool) -> Result<Self> {
        let total: f64 = weights.iter().sum();
        let probabilities = memory::collect(weights.iter().map(|weight| weight / total))?;
        let attempts = match replace {
            true => draws as f64,
            false => estimate_attempts(&probabilities, draws as f64),
        };
        let mut withholding = Vec::new();
        for (unit, probability) in (0..).zip(&probabilities) {
            if let Some(rate) =
                compute_withholding_rate(probability * attempts, || MIN_OUT_OF_BAG_FRACTION)
            {
                memory::push(&mut withholding, (unit, rate))?;
            }
        }
        Ok(match replace {
            true => {
                Self::WithReplacement(WithReplacement::new(draws, &probabilities, withholding)?)
            }
            false => Self::WithoutReplacement {
                draws,
                probabilities,
                withholding,
            },
        })
    }
}

/// Estimates the number of draws with replacement that give `distinct_count` distinct units, if
/// each unit is out of at least [`MIN_OUT_OF_BAG_FRACTION`] of the bags.
fn estimate_attempts(probabilities: &[f64], distinct_count: f64) -> f64 {
    let mut attempts = distinct_count;
    // The expectation is concave in `attempts`, so Newton's method converges from below.
    for _ in 0..64 {
        let (mut expected_count, mut slope) = (0.0, 0.0);
        for probability in probabilities {
            let out_of_bag_rate = libm::exp(-probability * attempts);
            expected_count += 1.0 - out_of_bag_rate.max(MIN_OUT_OF_BAG_FRACTION);
            if out_of_bag_rate > MIN_OUT_OF_BAG_FRACTION {
                slope += probability * out_of_bag_rate;
            }
        }
        if distinct_count - expected_count < 0.01 || slope == 0.0 {
            break;
        }
        attempts = (attempts + (distinct_count - expected_count) / slope).min(f64::MAX);
    }
    attempts
}

/// Selects the units with the smallest exponential variates, whose rates are the probabilities.
/// Withheld units sort last.
fn draw_distinct(
    draws: usize,
    probabilities: &[f64],
    withholding: &Withholding,
    rng: &mut Rng,
    bag: &mut Bag,
) -> Result<()> {
    let mut withheld = draw_withheld_units(withholding, rng)?
        .into_iter()
        .peekable();
    let mut keys = memory::with_capacity(probabilities.len())?;
    for (unit, &probability) in (0..).zip(probabilities) {
        if probability > 0.0 {
            // The variate is not negative, so its bit pattern has the same order as its value.
            let variate = (-draw_log_uniform(rng) / probability).to_bits();
            keys.push((withheld.next_if_eq(&unit).is_some(), variate, unit));
        }
    }
    if draws < keys.len() {
        keys.select_nth_unstable(draws);
    }
    bag.fill_from_dense_counts(probabilities.len(), |counts| {
        (keys.iter().take(draws)).for_each(|&(.., unit)| counts[unit as usize] = 1);
        Ok(())
    })
}
