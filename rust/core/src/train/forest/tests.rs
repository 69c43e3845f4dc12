//! Compares every search method with brute force, at every node of random trees.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::trainer::Trainer;
use crate::Runner;
use crate::data::{Dataset, Features, Indices, Labels, Schema, SparseRows, Table, Targets};
use crate::model::{Criterion, Model, Node, Tree};
use crate::rng::Rng;
use crate::simd::SimdLevel;
use crate::train::features::{FeatureCache, TreeFeatures};
use crate::train::params::{Amount, Params, Splitter};
use crate::train::plan::Plan;
use crate::train::samples::RowMap;
use crate::train::split::compute_max_presorted_samples;
use crate::train::tuning::TuningConstants;

const COLUMN_COUNT: usize = 4;

/// Selects the sorted search for every column, and keeps a table with any zero sparse.
const SORTED: TuningConstants = TuningConstants {
    batches_single_thresholds: false,
    max_all_pairs_samples: 0,
    max_all_pairs_thresholds: 0,
    bins_per_sqrt_sample: 1.0,
    max_exact_sums_per_sample: 0,
    max_nearly_exact_sums_per_sample: 0,
    max_binned_sums_per_sample: 0,
    max_presorted_entries: 0,
    min_presorted_depth: 0,
    max_ranked_sparsity: 1,
    max_ranked_sparsity_if_large: 1,
};
const ALL_PAIRS: TuningConstants = TuningConstants {
    max_all_pairs_samples: TuningConstants::MAX_ALL_PAIRS_LANES,
    max_all_pairs_thresholds: TuningConstants::MAX_ALL_PAIRS_LANES,
    ..SORTED
};
const EXACT_HISTOGRAM: TuningConstants = TuningConstants {
    max_exact_sums_per_sample: 1 << 16,
    ..SORTED
};
const BINNED_HISTOGRAM: TuningConstants = TuningConstants {
    max_binned_sums_per_sample: 1 << 16,
    ..SORTED
};
const FINELY_BINNED_HISTOGRAM: TuningConstants = TuningConstants {
    bins_per_sqrt_sample: 3.0,
    ..BINNED_HISTOGRAM
};

/// A random dataset with ties, missing values, zeros, heavy tails and weights.
#[derive(Debug)]
struct TestCase {
    /// Row-major.
    values: Vec<f64>,
    output_count: usize,
    targets: Vec<f64>,
    class_count: usize,
    weights: Vec<f64>,
    params: Params,
}

impl TestCase {
    fn new(seed: u64, criterion: Criterion, row_count: usize) -> Self {
        let mut rng = Rng::new(seed);
        let mut select_one = |options: &[f64]| options[rng.next_below(options.len())];
        let distributions = [(); COLUMN_COUNT].map(|()| {
            let distinct_count = select_one(&[2.0, 7.0, 60.0, 1e9]);
            let missing_fraction = select_one(&[0.0, 0.0, 0.2]);
            (
                distinct_count,
                missing_fraction,
                select_one(&[0.0, 0.0, 0.9]),
            )
        });
        let output_count = select_one(&[1.0, 1.0, 1.0, 3.0]) as usize;
        let class_count = select_one(&[2.0, 2.0, 5.0, 40.0]);
        let signal_to_noise = select_one(&[0.0, 1.0, 8.0]);
        let tail_exponent = select_one(&[1.0, 6.0]);
        let weight_kind = select_one(&[0.0, 1.0, 2.0]) as usize;
        let (offset, scale) = (select_one(&[0.0, 1e6]), select_one(&[1e-9, 1.0]));
        let params = Params {
            n_estimators: 1,
            seed,
            criterion: Some(criterion),
            max_features: Some(Amount::Count(COLUMN_COUNT)),
            min_samples_leaf: Amount::Count(select_one(&[1.0, 1.0, 4.0]) as usize),
            min_weight_fraction_leaf: select_one(&[0.0, 0.0, 0.0213]),
            bootstrap: false,
            ..Params::default()
        };
        let (mut values, mut targets, mut weights) = (vec![], vec![], vec![]);
        for _ in 0..row_count {
            let signal = rng.next_f64();
            for (column, distribution) in distributions.into_iter().enumerate() {
                let (distinct_count, missing_fraction, zero_fraction) = distribution;
                let uniform = if column == 0 { signal } else { rng.next_f64() };
                let value = ((uniform - 0.3) * distinct_count).floor();
                let value = if rng.next_f64() < zero_fraction {
                    0.0
                } else {
                    value
                };
                values.push(if rng.next_f64() < missing_fraction {
                    f64::NAN
                } else {
                    value
                });
            }
            for _ in 0..output_count {
                let latent = (signal_to_noise * signal + rng.next_f64()) / (signal_to_noise + 1.0);
                targets.push(match criterion {
                    Criterion::Gini | Criterion::Entropy => (latent * class_count).floor(),
                    Criterion::Poisson => {
                        (latent * 5.0).floor() * scale + f64::from(targets.is_empty()) * scale
                    }
                    Criterion::SquaredError | Criterion::AbsoluteError => {
                        (offset + (latent * tail_exponent).exp()) * scale
                    }
                });
            }
            weights.push(
                [
                    1.0,
                    1.0 + rng.next_below(4) as f64,
                    (rng.next_f64() * 6.0).exp(),
                ][weight_kind],
            );
        }
        Self {
            values,
            output_count,
            targets,
            class_count: class_count as usize,
            weights,
            params,
        }
    }

    fn with_dataset<T>(&self, table: &Table, operation: impl FnOnce(Dataset, Plan) -> T) -> T {
        let schema = Schema::new_numeric(COLUMN_COUNT).unwrap();
        let indices: Vec<_> = self.targets.iter().map(|&class| class as u32).collect();
        let labels = vec![Labels::from_count(self.class_count); self.output_count];
        let targets = match self.params.criterion.unwrap().is_classification() {
            true => Targets::Classes {
                indices: &indices,
                labels: &labels,
            },
            false => Targets::Numbers {
                values: &self.targets,
                output_count: self.output_count,
            },
        };
        let data = Dataset::new(Features::new(table, &schema).unwrap(), targets).unwrap();
        let data = data.with_weights(&self.weights).unwrap();
        operation(data, Plan::new(&self.params, &data).unwrap())
    }

    fn fit_table(&self, table: &Table, tuning: TuningConstants, runner: &Runner) -> Model {
        self.with_dataset(table, |data, plan| {
            let trees = 0..self.params.n_estimators;
            Trainer::new(data)
                .execute_plan(&Plan { tuning, ..plan }, trees, runner)
                .unwrap()
        })
    }

    fn fit_dense(&self, tuning: TuningConstants, runner: &Runner) -> Model {
        let table = Table::from_rows(&self.values, COLUMN_COUNT).unwrap();
        self.fit_table(&table, tuning, runner)
    }

    fn fit_sparse(&self, tuning: TuningConstants) -> Model {
        let (mut offsets, mut columns, mut values) = (vec![0], vec![], vec![]);
        for row in self.values.chunks(COLUMN_COUNT) {
            for (column, &value) in (0..).zip(row).filter(|(_, value)| **value != 0.0) {
                columns.push(column);
                values.push(value);
            }
            offsets.push(values.len() as i32);
        }
        let (offsets, columns) = (Indices::I32(&offsets), Indices::I32(&columns));
        let sparse = SparseRows::new(offsets, columns, (&values).into(), COLUMN_COUNT).unwrap();
        self.fit_table(&Table::from_sparse(sparse), tuning, &Runner::new(1))
    }

    fn sum_weights(&self, rows: &[usize]) -> f64 {
        rows.iter().map(|&row| self.weights[row]).sum()
    }

    fn get_target(&self, row: usize, output: usize) -> f64 {
        self.targets[row * self.output_count + output]
    }

    fn is_constant_output(&self, rows: &[usize], output: usize) -> bool {
        rows.iter()
            .all(|&row| self.get_target(row, output) == self.get_target(rows[0], output))
    }

    /// Returns weight times impurity for one `output`, from the criterion's definition.
    fn compute_output_cost(&self, rows: &[usize], output: usize) -> f64 {
        let total_weight = self.sum_weights(rows);
        let mut pairs: Vec<_> = rows
            .iter()
            .map(|&row| (self.get_target(row, output), self.weights[row]))
            .collect();
        pairs.sort_by(|a, b| a.0.total_cmp(&b.0));
        let min = pairs[0].0;
        let sum_weighted =
            |term: &dyn Fn(f64) -> f64| pairs.iter().map(|&(y, w)| w * term(y)).sum::<f64>();
        let mean_above_min = sum_weighted(&|y| y - min) / total_weight;
        let mean = min + mean_above_min;
        let probabilities = pairs
            .chunk_by(|a, b| a.0 == b.0)
            .map(|run| run.iter().map(|pair| pair.1).sum::<f64>() / total_weight);
        match self.params.criterion.unwrap() {
            Criterion::Gini => total_weight * (1.0 - probabilities.map(|p| p * p).sum::<f64>()),
            Criterion::Entropy => -total_weight * probabilities.map(|p| p * p.log2()).sum::<f64>(),
            Criterion::SquaredError => sum_weighted(&|y| (y - min - mean_above_min).powi(2)),
            Criterion::Poisson if mean == 0.0 => f64::INFINITY,
            Criterion::Poisson => {
                sum_weighted(&|y| if y > 0.0 { y * (y / mean).ln() } else { 0.0 })
            }
            Criterion::AbsoluteError => {
                let mut cumulative_weight = 0.0;
                let median = pairs.iter().find(|pair| {
                    cumulative_weight += pair.1;
                    cumulative_weight >= total_weight / 2.0
                });
                sum_weighted(&|y| (y - median.unwrap().0).abs())
            }
        }
    }

    fn compute_cost(&self, rows: &[usize], outputs: &[usize]) -> f64 {
        outputs
            .iter()
            .map(|&output| self.compute_output_cost(rows, output))
            .sum()
    }

    fn partition_rows(
        &self,
        rows: &[usize],
        column: usize,
        threshold: f64,
        missing_left: bool,
    ) -> [Vec<usize>; 2] {
        let is_left = |value: f64| value <= threshold || (missing_left && value.is_nan());
        rows.iter()
            .partition(|&&row| is_left(self.values[row * COLUMN_COUNT + column]))
            .into()
    }

    /// Returns the total cost of `children`, or infinity if they violate a constraint.
    fn compute_split_cost(&self, children: &[Vec<usize>; 2], outputs: &[usize]) -> f64 {
        let min_weight = self.params.min_weight_fraction_leaf * self.weights.iter().sum::<f64>();
        let Amount::Count(min_rows) = self.params.min_samples_leaf else {
            unreachable!()
        };
        let is_allowed =
            |rows: &Vec<usize>| rows.len() >= min_rows && self.sum_weights(rows) >= min_weight;
        if children.iter().all(is_allowed) {
            self.compute_cost(&children[0], outputs) + self.compute_cost(&children[1], outputs)
        } else {
            f64::INFINITY
        }
    }

    fn find_min_split_cost(&self, rows: &[usize], outputs: &[usize]) -> f64 {
        let mut min_cost = f64::INFINITY;
        for column in 0..COLUMN_COUNT {
            let mut thresholds: Vec<_> = rows
                .iter()
                .map(|&row| self.values[row * COLUMN_COUNT + column])
                .collect();
            thresholds.retain(|value| !value.is_nan());
            let has_missing = thresholds.len() < rows.len();
            thresholds.sort_by(f64::total_cmp);
            thresholds.dedup();
            for threshold in thresholds {
                for missing_left in [false, true].into_iter().take(1 + usize::from(has_missing)) {
                    let children = self.partition_rows(rows, column, threshold, missing_left);
                    min_cost = min_cost.min(self.compute_split_cost(&children, outputs));
                }
            }
        }
        min_cost
    }

    fn assert_splits_are_optimal(&self, tree: &Tree) {
        let stats = tree.compute_node_stats(self.output_count).unwrap();
        let mut stack = vec![(0, (0..self.weights.len()).collect::<Vec<_>>())];
        while let Some((index, rows)) = stack.pop() {
            // An output that is constant in the node has no cost, and does not restrict its splits.
            let outputs: Vec<_> = (0..self.output_count)
                .filter(|&output| !self.is_constant_output(&rows, output))
                .collect();
            let is_pure = outputs.is_empty();
            let cost = self.compute_cost(&rows, &outputs);
            let min_split_cost = self.find_min_split_cost(&rows, &outputs);
            assert_eq!(stats.row_counts[index], rows.len() as u64);
            if !is_pure {
                let actual =
                    stats.impurities[index] * stats.weights[index] * self.output_count as f64;
                assert!(
                    (actual - cost).abs() <= 1e-4 * cost,
                    "node {index} has cost {actual}; expected {cost}"
                );
            }
            match tree.get_node(index) {
                Node::Leaf(_) => assert!(
                    is_pure || min_split_cost.is_infinite(),
                    "leaf {index} has an allowed split"
                ),
                Node::Inner { split, right } => {
                    let children = self.partition_rows(
                        &rows,
                        split.column,
                        split.threshold,
                        split.missing_left,
                    );
                    let actual = cost - self.compute_split_cost(&children, &outputs);
                    let expected = cost - min_split_cost;
                    assert!(
                        !is_pure && actual >= expected - 1e-6 * expected.abs() - 1e-11 * cost,
                        "node {index} has gain {actual}; expected {expected}"
                    );
                    stack.extend([index + 1, right].into_iter().zip(children));
                }
            }
        }
    }
}

fn any_criterion() -> impl Strategy<Value = Criterion> {
    use Criterion::*;
    prop::sample::select(&[Gini, Entropy, SquaredError, Poisson, AbsoluteError][..])
}

/// The property tests below cover the presorted search only if this holds.
#[test]
fn default_tuning_presorts_regression_and_sorted_tuning_does_not() {
    let case = TestCase::new(0, Criterion::SquaredError, 200);
    let table = Table::from_rows(&case.values, COLUMN_COUNT).unwrap();
    case.with_dataset(&table, |data, plan| {
        let cache = FeatureCache::new(data.features());
        let source = Runner::new(1).run(|job| cache.prepare_source(&plan, job));
        let (source, columns) = (source.unwrap().unwrap(), [0, 1, 2, 3]);
        let features = TreeFeatures::new(
            data.features(),
            &plan,
            source,
            RowMap::Identity,
            &columns,
            &[],
        )
        .unwrap();
        assert!(compute_max_presorted_samples(&plan, &features, 200) >= 200);
        let plan = Plan {
            tuning: SORTED,
            ..plan
        };
        assert_eq!(compute_max_presorted_samples(&plan, &features, 200), 0);
    });
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(0),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn each_method_finds_the_maximum_gain(
        seed: u64,
        criterion in any_criterion(),
        row_count in 2..200usize,
    ) {
        let case = TestCase::new(seed, criterion, row_count);
        let tunings = [
            ALL_PAIRS,
            BINNED_HISTOGRAM,
            FINELY_BINNED_HISTOGRAM,
            EXACT_HISTOGRAM,
            SORTED,
            TuningConstants::default(),
        ];
        let mut models = tunings.map(|tuning| case.fit_dense(tuning, &Runner::new(1))).to_vec();
        models.push(case.fit_sparse(SORTED));
        models.dedup();
        models.iter().for_each(|model| case.assert_splits_are_optimal(&model.trees()[0]));
    }

    #[test]
    fn models_are_identical_across_methods_layouts_threads_and_simd_levels(
        seed: u64,
        criterion in any_criterion(),
        row_count in prop_oneof![7 => 2..600usize, 1 => 3000..6000usize],
        is_random: bool,
    ) {
        let mut case = TestCase::new(seed, criterion, row_count);
        case.params = Params {
            n_estimators: 2,
            bootstrap: true,
            max_features: Some(Amount::Count(2)),
            splitter: if is_random { Splitter::Random } else { Splitter::Best },
            ..case.params
        };
        let default = TuningConstants::default();
        let expected = case.fit_dense(default, &Runner::new(1));
        for (level, thread_count) in SimdLevel::list_available().into_iter().zip([2, 3, 8]) {
            let runner = Runner::new(thread_count).with_simd_level(level);
            prop_assert!(case.fit_dense(default, &runner) == expected, "{level:?}");
        }
        prop_assert!(case.fit_sparse(default) == expected, "sparse table");
        prop_assert!(case.fit_dense(SORTED, &Runner::new(1)) == expected, "sorted search");
        prop_assert!(case.fit_sparse(SORTED) == expected, "sorted search of a sparse table");
    }
}
