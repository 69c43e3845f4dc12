//! Weighted draws with replacement: a multinomial distribution, from which units may be withheld.

use super::Bag;
use super::alias::AliasTable;
use super::binomial::draw_binomial;
use super::strategy::MIN_OUT_OF_BAG_FRACTION;
use crate::rng::Rng;
use crate::threads::JobContext;
use crate::{Result, limits, memory};

/// With more draws per unit than this, one binomial variate per unit is faster than single draws.
const MAX_ENUMERATED_DRAWS_PER_UNIT: usize = 64;

/// Units in ascending order, each with the probability that it is withheld from a bag.
pub type Withholding = Vec<(u32, f64)>;

/// Whether the draws are made one at a time.
pub fn is_enumerated(draws: usize, unit_count: usize) -> bool {
    draws <= (unit_count.saturating_mul(MAX_ENUMERATED_DRAWS_PER_UNIT)).min(limits::MAX_ROWS)
}

/// Restores the out-of-bag rate of each unit to its rate without class weights, up to
/// [`MIN_OUT_OF_BAG_FRACTION`]. A unit that is in every bag by its sample weight is not withheld.
pub fn plan_withholding(
    draws: usize,
    probabilities: &[f64],
    (baseline_probabilities, baseline_draws): (&[f64], f64),
) -> Result<Withholding> {
    let mut withholding = Vec::new();
    for (unit, (probability, baseline)) in
        (0..).zip(probabilities.iter().zip(baseline_probabilities))
    {
        let get_target = || libm::exp(-baseline * baseline_draws).min(MIN_OUT_OF_BAG_FRACTION);
        if let Some(rate) = compute_withholding_rate(probability * draws as f64, get_target) {
            memory::push(&mut withholding, (unit, rate))?;
        }
    }
    Ok(withholding)
}

/// Returns the withholding probability that gives a unit with `expected_count` draws the out-of-bag
/// rate `get_target()`, which is at most [`MIN_OUT_OF_BAG_FRACTION`].
pub fn compute_withholding_rate(expected_count: f64, get_target: impl Fn() -> f64) -> Option<f64> {
    // exp(-2) exceeds every target.
    if expected_count <= 2.0 {
        return None;
    }
    let out_of_bag_rate = libm::exp(-expected_count);
    Some((get_target() - out_of_bag_rate) / (1.0 - out_of_bag_rate)).filter(|&rate| rate > 0.0)
}

/// Draws the units that are withheld from one bag, in ascending order.
pub fn draw_withheld_units(withholding: &Withholding, rng: &mut Rng) -> Result<Vec<u32>> {
    let mut units = memory::with_capacity(withholding.len())?;
    let selected = withholding
        .iter()
        .filter(|(_, rate)| rng.next_f64() < *rate);
    units.extend(selected.map(|(unit, _)| *unit));
    Ok(units)
}

#[derive(Debug)]
pub struct WithReplacement {
    draws: usize,
    withholding: Withholding,
    /// The probabilities, raised to compensate for the bags from which a unit is withheld.
    weights: Vec<f64>,
    total_weight: f64,
    alias: AliasTable,
}

impl WithReplacement {
    pub fn new(draws: usize, probabilities: &[f64], withholding: Withholding) -> Result<Self> {
        let mut weights = memory::copy_slice(probabilities)?;
        (withholding.iter()).for_each(|&(unit, rate)| weights[unit as usize] /= 1.0 - rate);
        Ok(Self {
            draws,
            withholding,
            total_weight: weights.iter().sum(),
            alias: AliasTable::new(&weights)?,
            weights,
        })
    }

    /// Fills `bag` in O(unit count) time, for any number of draws.
    pub fn draw_bag(&self, rng: &mut Rng, bag: &mut Bag, job: &JobContext) -> Result<()> {
        if is_enumerated(self.draws, self.weights.len()) {
            return self.draw_individually(rng, bag, job);
        }
        let mut counts = self.get_weights_without(&draw_withheld_units(&self.withholding, rng)?)?;
        // Each weight becomes the probability of its unit, given that no later unit is drawn.
        let mut prefix_sum = 0.0;
        for weight in counts.iter_mut().filter(|weight| **weight > 0.0) {
            prefix_sum += *weight;
            *weight /= prefix_sum;
        }
        let mut remaining_draws = self.draws as f64;
        for count in counts.iter_mut().rev() {
            job.check_interrupt()?;
            *count = draw_binomial(remaining_draws, *count, rng);
            remaining_draws -= *count;
        }
        bag.fill_from_large_counts(&counts)
    }

    /// Fills `bag` in O(draws) time. `draws` must be at most [`limits::MAX_ROWS`].
    pub fn draw_individually(&self, rng: &mut Rng, bag: &mut Bag, job: &JobContext) -> Result<()> {
        let (unit_count, draws) = (self.weights.len(), self.draws);
        let withheld = draw_withheld_units(&self.withholding, rng)?;
        if withheld.is_empty() {
            return bag.fill_from_draws(unit_count, draws, job, || self.alias.draw_unit(rng));
        }
        let withheld_weight: f64 = withheld
            .iter()
            .map(|&unit| self.weights[unit as usize])
            .sum();
        if withheld_weight > self.total_weight / 2.0 {
            // Rejection sampling would take too many attempts.
            let alias = AliasTable::new(&self.get_weights_without(&withheld)?)?;
            return bag.fill_from_draws(unit_count, draws, job, || alias.draw_unit(rng));
        }
        let mut is_withheld = memory::allocate_zeroed::<bool>(unit_count)?;
        (withheld.iter()).for_each(|&unit| is_withheld[unit as usize] = true);
        bag.fill_from_draws(unit_count, draws, job, || {
            loop {
                let unit = self.alias.draw_unit(rng);
                if !is_withheld[unit] {
                    return unit;
                }
            }
        })
    }

    /// Returns the weights with those of `units` set to zero, unless all weights would be zero.
    fn get_weights_without(&self, units: &[u32]) -> Result<Vec<f64>> {
        let mut weights = memory::copy_slice(&self.weights)?;
        units.iter().for_each(|&unit| weights[unit as usize] = 0.0);
        if weights.iter().all(|&weight| weight == 0.0) {
            weights.copy_from_slice(&self.weights);
        }
        Ok(weights)
    }
}
