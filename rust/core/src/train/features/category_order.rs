//! Each tree's order of the levels of unordered categorical columns.
//!
//! Sorting levels by their mean target in every node overfits, and sorting them before bagging
//! leaks targets into the out-of-bag score. So each tree sorts them once, from its own bag, and
//! only if they have enough rows for reliable means. Otherwise the order is random. A single tree
//! also sorts rare levels, unless there are many and their means differ only as noise would.

use crate::data::{Dataset, Targets};
use crate::model::{LevelOrder, to_level_index};
use crate::rng::{Rng, Stream, derive_seed};
use crate::sampling::Bag;
use crate::train::plan::Plan;
use crate::{Result, memory};

/// The minimum mean number of rows per level for an order by mean target.
const MIN_ROWS_PER_LEVEL: usize = 32;
/// The level count from which a single tree tests whether the levels explain the target.
const MIN_TESTED_LEVEL_COUNT: usize = 64;
/// The number of standard deviations by which the explained variance must exceed that of noise.
const MIN_Z_SCORE: f64 = 3.0;
/// The weight, in rows, of the prior that shrinks each level's mean toward the overall mean.
const PRIOR_ROWS: f64 = 10.0;
/// The prior of a single tree, which only gives levels without rows the overall mean.
const SINGLE_TREE_PRIOR_ROWS: f64 = 1e-9;
/// The number of rows read at a time.
const CHUNK_LEN: usize = 512;

/// Returns `(column, order)` for each unordered categorical column.
pub fn compute_category_orders(
    data: &Dataset,
    plan: &Plan,
    bag: &Bag,
    tree_seed: u64,
) -> Result<Vec<(usize, LevelOrder)>> {
    let mut orders = Vec::new();
    let row_count = plan.get_bag_size(data.row_count()).min(data.row_count());
    let is_single_tree = plan.params.is_single_tree;
    for (column, level_count) in data.features().schema().iter_unordered_columns() {
        let seed = derive_seed(Stream::Levels.derive_seed(tree_seed), column as u64);
        let uses_means = is_single_tree || row_count >= MIN_ROWS_PER_LEVEL * level_count;
        let order = if uses_means && level_count > 2 && data.targets().output_count() > 0 {
            let prior_rows = if is_single_tree {
                SINGLE_TREE_PRIOR_ROWS
            } else {
                PRIOR_ROWS
            };
            let (sums, sum_of_squares) =
                sum_targets_by_level(data, bag, column, level_count, seed)?;
            if is_single_tree && are_means_noise(&sums, sum_of_squares, count_observations(bag)) {
                LevelOrder::Random(seed)
            } else {
                sort_levels_by_mean(&sums, prior_rows / row_count as f64, seed)?
            }
        } else {
            LevelOrder::Random(seed)
        };
        memory::push(&mut orders, (column, order))?;
    }
    Ok(orders)
}

/// Returns the number of rows in `bag`, where integer weights count as repeated rows.
fn count_observations(bag: &Bag) -> f64 {
    if bag.iter_weights().all(|weight| weight.fract() == 0.0) {
        bag.iter_weights().sum()
    } else {
        bag.rows.len() as f64
    }
}

/// Whether there are many rare levels, and they explain no more variance than random ones would.
///
/// For `k` random levels of `n` observations, the explained fraction has a beta distribution with
/// mean `p = (k - 1) / (n - 1)` and variance `2 p (1 - p) / (n + 1)`.
fn are_means_noise(sums: &[[f64; 2]], sum_of_squares: f64, observation_count: f64) -> bool {
    let observed = || sums.iter().filter(|[weight, _]| *weight > 0.0);
    let level_count = observed().count();
    if level_count < MIN_TESTED_LEVEL_COUNT
        || observation_count >= (MIN_ROWS_PER_LEVEL * level_count) as f64
    {
        return false;
    }
    let [total_weight, total_sum] = sum_over_levels(sums);
    let baseline = total_sum * total_sum / total_weight;
    let between: f64 = observed().map(|[weight, sum]| sum * sum / weight).sum();
    let explained = (between - baseline) / (sum_of_squares - baseline);
    let expected = (level_count - 1) as f64 / (observation_count - 1.0);
    let deviation = (2.0 * expected * (1.0 - expected) / (observation_count + 1.0)).sqrt();
    explained < expected + MIN_Z_SCORE * deviation
}

fn sum_over_levels(sums: &[[f64; 2]]) -> [f64; 2] {
    [0, 1].map(|field| sums.iter().map(|sums| sums[field]).sum())
}

/// Returns each level's `[weight, weighted sum]` of one random output or class indicator, and the
/// weighted sum of its squares over all levels.
fn sum_targets_by_level(
    data: &Dataset,
    bag: &Bag,
    column: usize,
    level_count: usize,
    seed: u64,
) -> Result<(Vec<[f64; 2]>, f64)> {
    let (targets, mut rng) = (data.targets(), Rng::new(seed));
    let output = rng.next_below(targets.output_count());
    let get_target_index = |&row: &u32| row as usize * targets.output_count() + output;
    // The class of a random row, so that a class is selected in proportion to its frequency.
    let reference = get_target_index(&bag.rows[rng.next_below(bag.rows.len())]);
    // The last item collects missing values.
    let mut sums = memory::allocate_zeroed::<[f64; 2]>(level_count + 1)?;
    let (mut levels, mut chunk_targets) = ([0.0; CHUNK_LEN], [0.0; CHUNK_LEN]);
    let (mut weights, mut sum_of_squares) = (bag.iter_weights(), 0.0);
    for rows in bag.rows.chunks(CHUNK_LEN) {
        data.features().gather_column(column, rows, &mut levels);
        let outputs = rows.iter().map(get_target_index).zip(&mut chunk_targets);
        match targets {
            Targets::Classes { indices, .. } => {
                for (index, target) in outputs {
                    *target = f64::from(indices[index] == indices[reference]);
                }
            }
            Targets::Numbers { values, .. } => {
                for (index, target) in outputs {
                    *target = values[index] - values[reference];
                }
            }
            Targets::None => {}
        }
        for ((&level, target), weight) in levels[..rows.len()]
            .iter()
            .zip(&chunk_targets)
            .zip(&mut weights)
        {
            let sums = &mut sums[to_level_index(level, level_count)];
            *sums = [sums[0] + weight, sums[1] + weight * target];
            sum_of_squares += f64::from(!level.is_nan()) * weight * target * target;
        }
    }
    sums.truncate(level_count);
    Ok((sums, sum_of_squares))
}

/// Sorts levels by `(sum + prior_fraction * total_sum) / (weight + prior_fraction * total_weight)`,
/// breaking ties at random.
fn sort_levels_by_mean(sums: &[[f64; 2]], prior_fraction: f64, seed: u64) -> Result<LevelOrder> {
    let [total_weight, total_sum] = sum_over_levels(sums);
    let mut levels = memory::collect(sums.iter().enumerate().map(|(level, [weight, sum])| {
        let mean = (sum + prior_fraction * total_sum) / (weight + prior_fraction * total_weight);
        (mean, derive_seed(seed, level as u64), level)
    }))?;
    levels.sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
    let mut positions = memory::allocate_zeroed(sums.len())?;
    for (&(_, _, level), position) in levels.iter().zip(0..) {
        positions[level] = position;
    }
    Ok(LevelOrder::Explicit(positions.into()))
}
