//! Weighted draws without replacement.
//!
//! Each copy of a unit is included with a probability proportional to its weight, up to a cap.
//! Multipliers restore the weight that the caps remove (Horvitz and Thompson, 1952). Systematic
//! sampling divides the draws among strata of equal probability, and a stratum's draws are a simple
//! random sample of its copies.

use std::ops::Range;

use super::Bag;
use super::alias::AliasTable;
use super::binomial::draw_binomial;
use super::strategy::MIN_OUT_OF_BAG_FRACTION;
use crate::rng::Rng;
use crate::threads::JobContext;
use crate::{Result, memory};

/// Relative differences of probabilities below this are rounding errors.
const PROBABILITY_TOLERANCE: f64 = 1e-12;

#[derive(Debug)]
pub struct WithoutReplacement {
    draws: f64,
    copies: Vec<f64>,
    /// The units, ordered by stratum.
    units: Vec<u32>,
    strata: Vec<Stratum>,
}

#[derive(Clone, Debug)]
struct Stratum {
    /// Indices into [`WithoutReplacement::units`].
    range: Range<u32>,
    copy_count: f64,
    expected_draws: f64,
}

impl WithoutReplacement {
    /// Returns the sampler, and its multipliers unless all are 1. `baseline` has the probabilities
    /// without class weights, which may raise no inclusion probability above
    /// `1 - MIN_OUT_OF_BAG_FRACTION`.
    pub fn new(
        draws: usize,
        probabilities: &[f64],
        copies: Vec<f64>,
        baseline: Option<&[f64]>,
    ) -> Result<(Self, Option<Vec<f64>>)> {
        let draws = (draws as f64).min(copies.iter().sum());
        let mut caps = memory::copy_slice(&copies)?;
        if let Some(baseline) = baseline {
            let baseline_counts = compute_expected_counts(draws, baseline, &copies)?.0;
            for (cap, count) in caps.iter_mut().zip(baseline_counts) {
                *cap = count.max(*cap * (1.0 - MIN_OUT_OF_BAG_FRACTION));
            }
        }
        let (expected, is_capped) = compute_expected_counts(draws, probabilities, &caps)?;
        let get_multiplier = |(probability, count): (&f64, &f64)| draws * probability / count;
        let multipliers = is_capped
            .then(|| memory::collect(probabilities.iter().zip(&expected).map(get_multiplier)));

        let get_inclusion = |unit: &u32| expected[*unit as usize] / copies[*unit as usize];
        let mut units = memory::collect(0..copies.len() as u32)?;
        units.sort_unstable_by(|a, b| get_inclusion(a).total_cmp(&get_inclusion(b)).then(a.cmp(b)));
        let (mut strata, mut start) = (Vec::new(), 0);
        let is_same_stratum =
            |a: &u32, b: &u32| get_inclusion(b) <= get_inclusion(a) * (1.0 + PROBABILITY_TOLERANCE);
        for members in units.chunk_by(is_same_stratum) {
            let sum_members =
                |values: &[f64]| members.iter().map(|&unit| values[unit as usize]).sum();
            let stratum = Stratum {
                range: start..start + members.len() as u32,
                copy_count: sum_members(&copies),
                expected_draws: sum_members(&expected),
            };
            start = stratum.range.end;
            memory::push(&mut strata, stratum)?;
        }
        let sampler = Self {
            draws,
            copies,
            units,
            strata,
        };
        Ok((sampler, multipliers.transpose()?))
    }

    pub fn draw_bag(&self, rng: &mut Rng, bag: &mut Bag, job: &JobContext) -> Result<()> {
        let mut strata = memory::copy_slice(&self.strata)?;
        rng.shuffle_prefix(&mut strata, self.strata.len());
        let mut counts = memory::allocate_zeroed::<f64>(self.copies.len())?;
        let (mut carry, mut remaining_draws) = (rng.next_f64(), self.draws);
        for (index, stratum) in strata.iter().enumerate() {
            job.check_interrupt()?;
            carry += stratum.expected_draws.fract();
            let mut draws = stratum.expected_draws.floor() + carry.floor();
            carry = carry.fract();
            // The last stratum absorbs the rounding errors.
            if draws > remaining_draws || index + 1 == strata.len() {
                draws = remaining_draws;
            }
            draws = draws.min(stratum.copy_count);
            remaining_draws -= draws;
            match self.units[stratum.range.start as usize..stratum.range.end as usize] {
                _ if draws == 0.0 => {}
                [unit] => counts[unit as usize] = draws,
                ref units => {
                    let copies =
                        memory::collect(units.iter().map(|&unit| self.copies[unit as usize]))?;
                    for (&unit, count) in units
                        .iter()
                        .zip(draw_hypergeometric(&copies, draws, rng, job)?)
                    {
                        counts[unit as usize] = count;
                    }
                }
            }
        }
        bag.fill_from_large_counts(&counts)
    }
}

/// Returns `min(cap, scale * probability)` for each unit, with `scale` such that the sum is
/// `draws`, and whether any cap applies.
fn compute_expected_counts(
    draws: f64,
    probabilities: &[f64],
    caps: &[f64],
) -> Result<(Vec<f64>, bool)> {
    // The scale at which each unit reaches its cap.
    let get_limit = |unit: &u32| caps[*unit as usize] / probabilities[*unit as usize];
    let mut units = memory::collect(0..caps.len() as u32)?;
    let is_capped = units
        .iter()
        .any(|unit| get_limit(unit) * (1.0 + PROBABILITY_TOLERANCE) < draws);
    let mut scale = draws;
    if is_capped {
        units.sort_unstable_by(|a, b| get_limit(a).total_cmp(&get_limit(b)).then(a.cmp(b)));
        let mut suffix_sums =
            memory::collect(units.iter().map(|&unit| probabilities[unit as usize]))?;
        (1..units.len())
            .rev()
            .for_each(|index| suffix_sums[index - 1] += suffix_sums[index]);
        let mut remaining_draws = draws;
        for (unit, uncapped_probability) in units.iter().zip(suffix_sums) {
            // `max` keeps the scale non-decreasing despite rounding errors in `remaining_draws`.
            scale = scale.max(remaining_draws / uncapped_probability);
            if scale <= get_limit(unit) {
                break;
            }
            remaining_draws -= caps[*unit as usize];
        }
    }
    let get_count = |(probability, &cap): (&f64, &f64)| (scale * probability).min(cap);
    Ok((
        memory::collect(probabilities.iter().zip(caps).map(get_count))?,
        is_capped,
    ))
}

/// Draws a multivariate hypergeometric variate: each unit's count in a simple random sample of
/// `draws` of all `copies`.
///
/// Including each copy independently gives a sample of about the right size. Each further round
/// adds or removes copies in the same way, and reduces the error to about its square root.
fn draw_hypergeometric(
    copies: &[f64],
    draws: f64,
    rng: &mut Rng,
    job: &JobContext,
) -> Result<Vec<f64>> {
    let mut counts = memory::allocate_zeroed::<f64>(copies.len())?;
    let mut deficit = draws;
    while deficit != 0.0 {
        let get_candidates = |(&copies, &count): (&f64, &f64)| match deficit > 0.0 {
            true => copies - count,
            false => count,
        };
        let candidates = memory::collect(copies.iter().zip(&counts).map(get_candidates))?;
        let selected = select_copies(&candidates, deficit.abs(), rng, job)?;
        let sign = deficit.signum();
        for (count, selected) in counts.iter_mut().zip(selected) {
            *count += sign * selected;
            deficit -= sign * selected;
        }
    }
    Ok(counts)
}

/// Selects copies with equal probability: exactly `target` of them if that is at most the number
/// of units, and otherwise `target` in expectation.
fn select_copies(copies: &[f64], target: f64, rng: &mut Rng, job: &JobContext) -> Result<Vec<f64>> {
    let mut selected = memory::allocate_zeroed::<f64>(copies.len())?;
    let probability = target / copies.iter().sum::<f64>();
    if target > copies.len() as f64 || probability == 1.0 {
        for (selected, &trials) in selected.iter_mut().zip(copies) {
            job.check_interrupt()?;
            *selected = draw_binomial(trials, probability, rng);
        }
        return Ok(selected);
    }
    let (alias, mut remaining) = (AliasTable::new(copies)?, target);
    while remaining > 0.0 {
        job.check_interrupt()?;
        let unit = alias.draw_unit(rng);
        // A copy that is selected already is rejected.
        if rng.next_f64() * copies[unit] >= selected[unit] {
            selected[unit] += 1.0;
            remaining -= 1.0;
        }
    }
    Ok(selected)
}
