//! Weighted sampling of units: rows, groups or partitions.

use super::strategy::are_all_equal;
use super::with_replacement::{self, WithReplacement};
use super::without_replacement::WithoutReplacement;
use super::{Bag, ClassFactors, Sampling};
use crate::error::ensure;
use crate::rng::Rng;
use crate::threads::JobContext;
use crate::{Result, limits, memory};

/// The units that a bag is drawn from. Each slice has `count` finite, non-negative values.
#[derive(Clone, Copy, Debug)]
pub struct Units<'a> {
    /// The number of units.
    pub count: usize,
    /// The sample weights, which default to 1.
    pub weights: Option<&'a [f64]>,
    /// The maximum number of draws of each unit without replacement, which defaults to 1.
    pub copies: Option<&'a [f64]>,
    /// The factors from the class weights.
    pub class_factors: Option<&'a ClassFactors>,
    /// The number of draws without class weights. `None` disables withholding.
    pub baseline_draws: Option<f64>,
}

/// Draws bags of units. Their expected total weight is the number of draws.
#[derive(Debug)]
pub struct UnitSampler {
    /// The units of positive weight, or `None` if that is all. The other fields index this list.
    active_units: Option<Vec<u32>>,
    method: Method,
    /// `None` if all multipliers are 1.
    multipliers: Option<Vec<f64>>,
}

#[derive(Debug)]
enum Method {
    Uniform(Sampling, usize),
    WithReplacement(WithReplacement),
    WithoutReplacement(WithoutReplacement),
}

impl UnitSampler {
    /// Without replacement, the number of draws is capped at the total number of copies.
    pub fn new(sampling: Sampling, units: Units) -> Result<Self> {
        let weight_factors = units.class_factors.map(|factors| &factors.weight[..]);
        let draw_factors = (units.class_factors).and_then(|factors| factors.probability.as_deref());
        let slices = [units.weights, units.copies, weight_factors, draw_factors];
        ensure!(
            (slices.iter().flatten()).all(|slice| slice.len() == units.count),
            Data,
            "weights, copies and class_factors must each have length {}, the number of units",
            units.count
        );
        if units.weights.is_none() && weight_factors.is_none() && units.copies.is_none() {
            return Self::new_uniform(sampling, units.count);
        }
        let get_or_one =
            |slice: Option<&[f64]>, unit: u32| slice.map_or(1.0, |values| values[unit as usize]);
        let mut active = memory::with_capacity(units.count)?;
        let is_active =
            |&unit: &u32| get_or_one(units.weights, unit) * get_or_one(weight_factors, unit) > 0.0;
        active.extend((0..units.count as u32).filter(is_active));
        ensure!(!active.is_empty(), Data, "no row has a positive weight");
        let gather_products = |weights, factors| {
            memory::collect(
                active
                    .iter()
                    .map(|&unit| get_or_one(weights, unit) * get_or_one(factors, unit)),
            )
        };
        let tree_weights = gather_products(units.weights, weight_factors)?;
        let (method, multipliers) = match sampling.draw_count() {
            None => (Method::Uniform(sampling, active.len()), Some(tree_weights)),
            Some(draws) => {
                let probabilities = normalize_weights(gather_products(
                    units.weights,
                    draw_factors.or(weight_factors),
                )?);
                let baseline_draws = units.baseline_draws.filter(|_| weight_factors.is_some());
                let baseline = baseline_draws.map(|_| gather_products(units.weights, None));
                let baseline = baseline.transpose()?.map(normalize_weights);
                let (method, multipliers) = if sampling.has_replacement() {
                    let baseline = baseline.as_deref().zip(baseline_draws);
                    (
                        Method::with_replacement(draws, &probabilities, baseline)?,
                        None,
                    )
                } else {
                    let copies = gather_products(units.copies, None)?;
                    Method::without_replacement(draws, &probabilities, copies, baseline.as_deref())?
                };
                match draw_factors {
                    None => (method, multipliers),
                    Some(_) => {
                        let mut ratios = normalize_weights(tree_weights);
                        for (unit, ratio) in (0..).zip(&mut ratios) {
                            *ratio *= get_or_one(multipliers.as_deref(), unit)
                                / probabilities[unit as usize];
                        }
                        (method, Some(ratios))
                    }
                }
            }
        };
        Ok(Self {
            active_units: (active.len() < units.count).then_some(active),
            method,
            multipliers,
        })
    }

    /// A sampler of `unit_count` units of equal weight.
    pub(super) fn new_uniform(sampling: Sampling, unit_count: usize) -> Result<Self> {
        ensure!(unit_count > 0, Data, "cannot draw a bag from 0 rows");
        limits::check_count(
            "draws in a bag",
            sampling.draw_count().unwrap_or(0),
            limits::MAX_ROWS,
        )?;
        Ok(Self {
            active_units: None,
            method: Method::Uniform(sampling, unit_count),
            multipliers: None,
        })
    }

    /// Fills `bag` with units.
    pub fn draw_bag(&self, rng: &mut Rng, bag: &mut Bag, job: &JobContext) -> Result<()> {
        match self.method {
            Method::Uniform(Sampling::All, count) => bag.fill_all(count)?,
            Method::Uniform(Sampling::WithReplacement(draws), count) => {
                bag.fill_from_draws(count, draws, job, || rng.next_below(count))?;
            }
            Method::Uniform(Sampling::WithoutReplacement(draws), count) => {
                bag.fill_distinct(count, draws, rng, job)?;
            }
            Method::WithReplacement(ref sampler) => sampler.draw_bag(rng, bag, job)?,
            Method::WithoutReplacement(ref sampler) => sampler.draw_bag(rng, bag, job)?,
        }
        if let Some(multipliers) = &self.multipliers {
            bag.scale_weights(|_, unit| multipliers[unit])?;
        }
        if let Some(active_units) = &self.active_units {
            bag.map_rows(active_units);
        }
        Ok(())
    }
}

impl Method {
    /// `baseline` has the probabilities and the draws without class weights.
    fn with_replacement(
        draws: usize,
        probabilities: &[f64],
        baseline: Option<(&[f64], f64)>,
    ) -> Result<Self> {
        let withholding = match baseline {
            Some(baseline) => with_replacement::plan_withholding(draws, probabilities, baseline)?,
            None => Vec::new(),
        };
        let unit_count = probabilities.len();
        if withholding.is_empty()
            && are_all_equal(probabilities)
            && with_replacement::is_enumerated(draws, unit_count)
        {
            return Ok(Self::Uniform(Sampling::WithReplacement(draws), unit_count));
        }
        WithReplacement::new(draws, probabilities, withholding).map(Self::WithReplacement)
    }

    /// Returns the method and its multipliers. `baseline` has the probabilities without class
    /// weights.
    fn without_replacement(
        draws: usize,
        probabilities: &[f64],
        copies: Vec<f64>,
        baseline: Option<&[f64]>,
    ) -> Result<(Self, Option<Vec<f64>>)> {
        if are_all_equal(probabilities) && copies.iter().all(|&count| count == 1.0) {
            let sampling = Sampling::WithoutReplacement(draws);
            return Ok((Self::Uniform(sampling, copies.len()), None));
        }
        let (sampler, multipliers) =
            WithoutReplacement::new(draws, probabilities, copies, baseline)?;
        Ok((Self::WithoutReplacement(sampler), multipliers))
    }
}

/// Scales positive `weights` to a sum of one. They stay positive.
fn normalize_weights(mut weights: Vec<f64>) -> Vec<f64> {
    /// Negligible as a probability, but large enough that dividing by it does not overflow.
    const MIN_PROBABILITY: f64 = 1e-250;
    let total: f64 = weights.iter().sum();
    (weights.iter_mut()).for_each(|weight| *weight = (*weight / total).max(MIN_PROBABILITY));
    weights
}
