//! Builds the [`Calibration`] of one output from its out-of-bag scores.

use crate::model::calibration::{Calibration, ScoreTable};
use crate::{Result, memory};

/// Consecutive steps of a table differ by at least this fraction of `1 - coverage`,
/// and by at least [`MIN_COVERAGE_STEP`]. That limits a table to 320 steps for any number of rows.
const RELATIVE_COVERAGE_STEP: f64 = 0.02;
const MIN_COVERAGE_STEP: f64 = 1e-4;
/// The constant added to a row's spread, as a fraction of the mean error. It stabilizes the scores
/// of rows on which the trees agree by coincidence.
const RELATIVE_FLOOR: f64 = 0.1;
/// A spread from fewer trees is often far too small, which inflates the highest scores.
const MIN_SPREAD_TREE_COUNT: u32 = 5;
/// The standard normal quantile for a one-sided test at the 5% level.
const CRITICAL_VALUE: f64 = 1.645;
/// The score of the smallest probability above zero.
const MAX_NONZERO_SCORE: f64 = -f64::MIN_POSITIVE;

/// A regressor's out-of-bag result for one row.
pub struct RegressionSample {
    pub weight: f64,
    /// The number of trees for which the row is out of bag.
    pub tree_count: u32,
    pub absolute_error: f64,
    pub spread: f64,
}

/// A classifier's out-of-bag result for one row.
pub struct ClassSample {
    pub weight: f64,
    /// The number of trees for which the row is out of bag.
    pub tree_count: u32,
    /// The number of those trees that gave `class` a probability above zero.
    pub vote_count: u32,
    /// The true class.
    pub class: u32,
    pub probability: f64,
}

/// Returns the floor and the score table of a regressor's output.
pub fn tabulate_errors(mut samples: Vec<RegressionSample>) -> Result<(f64, ScoreTable)> {
    // A small forest has few rows with `MIN_SPREAD_TREE_COUNT` trees; keep at least half the rows.
    let keeps_half = |&min_count: &u32| {
        let kept = samples.iter().filter(|row| row.tree_count >= min_count);
        2 * kept.count() >= samples.len()
    };
    let min_count = (3..=MIN_SPREAD_TREE_COUNT).rfind(keeps_half).unwrap_or(2);
    samples.retain(|row| row.tree_count >= min_count);

    let total_weight: f64 = samples.iter().map(|row| row.weight).sum();
    let errors = samples.iter().map(|row| row.absolute_error * row.weight);
    let floor = (RELATIVE_FLOOR * (errors.sum::<f64>() / total_weight)).max(f64::MIN_POSITIVE);
    let scores = samples.iter().map(|row| {
        let score = row.absolute_error / (row.spread + floor);
        (score.min(f64::MAX), row.weight)
    });
    Ok((floor, build_table(memory::collect(scores)?)?))
}

/// Returns the calibration of a classifier's output, in a forest of `tree_count` trees.
pub fn calibrate_classes(
    mut samples: Vec<ClassSample>,
    class_count: usize,
    tree_count: usize,
) -> Result<Calibration> {
    let extrapolation = ZeroExtrapolation::new(&samples, tree_count);
    let (pooled_zero_rate, _) = extrapolation.estimate_rate(&samples);
    let pooled = build_class_table(&samples, &extrapolation, pooled_zero_rate)?;

    // Ordering every field that is summed makes the result independent of the sort's tie-breaking.
    samples.sort_unstable_by_key(|row| (row.class, row.tree_count, row.weight.to_bits()));
    let mut by_class = memory::allocate_filled(class_count, ScoreTable { steps: Vec::new() })?;
    for samples in samples.chunk_by(|a, b| a.class == b.class) {
        // Too high a rate puts the class in every set, and with many classes some rates are high
        // due to sampling noise. A rate may therefore exceed the pooled one only by a significant
        // amount.
        let (rate, standard_error) = extrapolation.estimate_rate(samples);
        let rate = (rate - CRITICAL_VALUE * standard_error).max(rate.min(pooled_zero_rate));
        by_class[samples[0].class as usize] = build_class_table(samples, &extrapolation, rate)?;
    }
    Ok(Calibration {
        floor: 0.0,
        pooled,
        by_class,
        uses_leaf_variance: false,
        is_non_negative: false,
    })
}

/// Estimates how often the whole forest gives the true class a probability of zero.
///
/// That is much more frequent among a row's few out-of-bag trees. The rate falls with the number of
/// trees `k` approximately as `k^-exponent`. By the Good-Turing estimate of its slope, the exponent
/// is the weight of the rows with one vote divided by that of the rows with no votes.
struct ZeroExtrapolation {
    exponent: f64,
    tree_count: f64,
    /// The smallest mean probability that the voting trees gave a row's true class.
    min_vote: f64,
}

impl ZeroExtrapolation {
    fn new(samples: &[ClassSample], tree_count: usize) -> Self {
        let [no_vote, one_vote] = [0, 1].map(|vote_count| {
            let rows = samples.iter().filter(|row| row.vote_count == vote_count);
            rows.map(|row| row.weight).sum::<f64>()
        });
        let votes = (samples.iter().filter(|row| row.vote_count > 0))
            .map(|row| row.probability * f64::from(row.tree_count) / f64::from(row.vote_count));
        Self {
            min_vote: votes.fold(1.0, f64::min),
            exponent: one_vote / no_vote,
            tree_count: tree_count as f64,
        }
    }

    /// Returns the rate for new rows from the distribution of `samples`, and its standard error.
    fn estimate_rate(&self, samples: &[ClassSample]) -> (f64, f64) {
        let total_weight: f64 = samples.iter().map(|row| row.weight).sum();
        let (mut rate, mut variance) = (0.0, 0.0);
        for row in samples.iter().filter(|row| row.vote_count == 0) {
            let tree_fraction = f64::from(row.tree_count) / self.tree_count;
            let term = row.weight / total_weight * libm::pow(tree_fraction, self.exponent);
            rate += term;
            variance += term * term;
        }
        (rate, variance.sqrt())
    }

    /// Returns the rate at which at most one tree of the whole forest votes for the true class.
    ///
    /// Under the power law, the number of votes from a row's remaining trees is negative binomial,
    /// with a shape of `exponent` plus its out-of-bag votes.
    fn estimate_single_vote_rate(&self, samples: &[ClassSample]) -> f64 {
        let total_weight: f64 = samples.iter().map(|row| row.weight).sum();
        let terms = samples.iter().filter(|row| row.vote_count <= 1).map(|row| {
            let tree_fraction = f64::from(row.tree_count) / self.tree_count;
            let factor = match row.vote_count {
                0 => 1.0 + self.exponent * (1.0 - tree_fraction),
                _ => tree_fraction,
            };
            row.weight * libm::pow(tree_fraction, self.exponent) * factor
        });
        terms.sum::<f64>() / total_weight
    }

    /// Returns a score between those of one vote and of two votes in the whole forest.
    fn compute_two_vote_score(&self) -> f64 {
        (-1.5 * self.min_vote / self.tree_count).min(MAX_NONZERO_SCORE)
    }
}

/// Builds a table in which the rows without out-of-bag votes get the scores that `extrapolation`
/// expects from the whole forest. Only a coverage above `1 - zero_rate` admits a probability of zero.
fn build_class_table(
    samples: &[ClassSample],
    extrapolation: &ZeroExtrapolation,
    zero_rate: f64,
) -> Result<ScoreTable> {
    let get_score = |row: &ClassSample| (-row.probability).clamp(-1.0, MAX_NONZERO_SCORE);
    let scores = samples.iter().map(|row| (get_score(row), row.weight));
    let mut steps = build_table(memory::collect(scores)?)?.steps;
    if let [.., previous, last] = steps[..]
        && last.1 == MAX_NONZERO_SCORE
    {
        let coverage = last.0 * (1.0 - extrapolation.estimate_single_vote_rate(samples));
        if coverage > previous.0 {
            steps.pop();
            steps.push((
                coverage,
                extrapolation.compute_two_vote_score().max(previous.1),
            ));
            memory::push(&mut steps, last)?;
        }
    }
    let nonzero_rate = (1.0 - zero_rate).max(0.0);
    if let Some(&(max_coverage, _)) = steps.last().filter(|step| step.0 > nonzero_rate) {
        let index = steps.partition_point(|step| step.0 < nonzero_rate);
        steps.truncate(index + 1);
        steps[index].0 = nonzero_rate;
        memory::push(&mut steps, (max_coverage, 0.0))?;
    }
    Ok(ScoreTable { steps })
}

/// Builds the table of the `(score, weight)` pairs. A new row counts as an extra pair with an
/// unknown score, so with equal weights the k-th smallest of n scores has coverage k / (n + 1).
fn build_table(mut scores: Vec<(f64, f64)>) -> Result<ScoreTable> {
    scores.sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then(a.1.total_cmp(&b.1)));
    let total_weight: f64 = scores.iter().map(|(_, weight)| weight).sum();
    let squared_weights = scores.iter().map(|(_, weight)| weight * weight);
    let new_row_weight = squared_weights.sum::<f64>() / total_weight;
    let (mut steps, mut cumulative_weight, mut last_coverage) = (Vec::new(), 0.0, 0.0);
    let mut ties = scores.chunk_by(|a, b| a.0 == b.0).peekable();
    while let Some(rows) = ties.next() {
        (rows.iter()).for_each(|(_, weight)| cumulative_weight += weight);
        let coverage = (cumulative_weight / (total_weight + new_row_weight)).min(1.0);
        let min_step = (RELATIVE_COVERAGE_STEP * (1.0 - last_coverage)).max(MIN_COVERAGE_STEP);
        if coverage - last_coverage >= min_step || ties.peek().is_none() {
            memory::push(&mut steps, (coverage, rows[0].0))?;
            last_coverage = coverage;
        }
    }
    Ok(ScoreTable { steps })
}
