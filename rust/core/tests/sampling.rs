//! Compares sampled bags with their theoretical distributions, and with frozen expected values.

use bosky::Runner;
use bosky::sampling::{Bag, ClassIndices, ClassWeight, RowInputs, RowSampler, Sampling, Weighting};

const BAG_COUNT: u64 = 4000;
const UNIFORM: Weighting = Weighting::Version2(ClassWeight::Uniform);
const BALANCED: Weighting = Weighting::Version2(ClassWeight::Balanced);

fn draw_bags(
    sampling: Sampling,
    weighting: &Weighting,
    row_count: usize,
    inputs: RowInputs,
    seeds: std::ops::Range<u64>,
) -> Vec<Bag> {
    let sampler = RowSampler::new(sampling, weighting, row_count, inputs).unwrap();
    let bags = Runner::new(1).run(|job| {
        let mut bag = Bag::default();
        let draw_bag = |seed| sampler.draw_bag(seed, &mut bag, job).map(|()| bag.clone());
        seeds.map(draw_bag).collect()
    });
    bags.unwrap()
}

/// Statistics of one row's weight over the bags.
#[derive(Clone, Copy, Debug, PartialEq)]
struct RowStatistics {
    mean: f64,
    variance: f64,
    out_of_bag_rate: f64,
}

fn compute_statistics(
    sampling: Sampling,
    weighting: &Weighting,
    row_count: usize,
    inputs: RowInputs,
) -> Vec<RowStatistics> {
    let mut weights = vec![vec![0.0; BAG_COUNT as usize]; row_count];
    let bags = draw_bags(sampling, weighting, row_count, inputs, 0..BAG_COUNT);
    for (index, bag) in bags.iter().enumerate() {
        assert!(!bag.rows.is_empty() && bag.rows.is_sorted_by(|a, b| a < b));
        for (&row, weight) in bag.rows.iter().zip(bag.iter_weights()) {
            weights[row as usize][index] = weight;
        }
    }
    let summarize_row = |weights: &Vec<f64>| {
        let compute_mean = |map: &dyn Fn(f64) -> f64| {
            weights.iter().map(|&weight| map(weight)).sum::<f64>() / BAG_COUNT as f64
        };
        let mean = compute_mean(&|weight| weight);
        RowStatistics {
            mean,
            variance: compute_mean(&|weight| (weight - mean).powi(2)),
            out_of_bag_rate: compute_mean(&|weight| f64::from(weight == 0.0)),
        }
    };
    weights.iter().map(summarize_row).collect()
}

fn build_weighted_inputs(weights: &[f64]) -> RowInputs<'_> {
    RowInputs {
        weights: Some(weights),
        ..RowInputs::default()
    }
}

#[track_caller]
fn assert_near(actual: f64, expected: f64, tolerance: f64) {
    assert!(
        (actual - expected).abs() <= tolerance,
        "{actual} is not within {tolerance} of {expected}"
    );
}

#[test]
fn uniform_bags_give_rows_equal_inclusion_rates_at_any_size() {
    for draws in [3, 50, 100] {
        let fraction = draws as f64 / 100.0;
        for replace in [true, false] {
            let sampling = Sampling::new(draws, replace);
            for row in compute_statistics(sampling, &UNIFORM, 100, RowInputs::default()) {
                assert_near(row.mean, fraction, 0.07 * fraction.sqrt());
                match replace {
                    true => assert_near(row.out_of_bag_rate, 0.99f64.powi(draws as i32), 0.035),
                    false => assert_near(row.out_of_bag_rate, 1.0 - row.mean, 1e-9),
                }
            }
        }
    }
}

#[test]
fn counts_have_multinomial_and_hypergeometric_moments_at_any_scale() {
    for scale in [1.0, 1e3, 1e13] {
        let counts = [2.0, 0.0, 3.0 * scale, 40.0 * scale, 7.0 * scale];
        let total: f64 = counts.iter().sum();
        for (fraction, replace) in [(1.0, true), (0.3, true), (0.3, false), (0.9, false)] {
            let draws = (fraction * total).floor();
            let sampling = Sampling::new(draws as usize, replace);
            let rows = compute_statistics(sampling, &UNIFORM, 5, build_weighted_inputs(&counts));
            let correction = if replace {
                1.0
            } else {
                (total - draws) / (total - 1.0)
            };
            for (row, count) in rows.iter().zip(counts) {
                let probability = count / total;
                let variance = draws * probability * (1.0 - probability) * correction;
                let standard_error = (variance / BAG_COUNT as f64).sqrt();
                assert_near(row.mean, draws * probability, 4.5 * standard_error);
                assert_near(row.variance, variance, 0.15 * variance);
            }
        }
    }
}

#[test]
fn only_class_weights_withhold_a_row() {
    let mut weights = vec![1.0; 200];
    weights[0] = 20.5;
    let classes: Vec<u32> = (0..200).map(|row| u32::from(row >= 195)).collect();
    let inputs = RowInputs {
        classes: Some(ClassIndices {
            indices: &classes,
            output_count: 1,
        }),
        ..build_weighted_inputs(&weights)
    };
    for sampling in [Sampling::new(200, true), Sampling::new(126, false)] {
        let rows = compute_statistics(sampling, &BALANCED, 200, inputs);
        let draws = sampling.draw_count().unwrap() as f64;
        assert_near(rows[0].out_of_bag_rate, 0.0, 1e-3);
        assert_near(rows[0].mean, draws / 2.0 * 20.5 / 214.5, 0.3);
        assert_near(rows[199].out_of_bag_rate, 0.1, 0.02);
        assert_near(rows[199].mean, draws / 10.0, 0.6);
    }
}

#[test]
fn extreme_weights_give_finite_positive_bags() {
    let weights = [1e300, 1.0, 1e-300, 5e-324, 0.0];
    for sampling in [
        Sampling::All,
        Sampling::new(3, true),
        Sampling::new(3, false),
    ] {
        for bag in draw_bags(
            sampling,
            &UNIFORM,
            5,
            build_weighted_inputs(&weights),
            0..50,
        ) {
            assert_eq!(bag.rows[0], 0);
            assert!(
                bag.iter_weights()
                    .all(|weight| weight > 0.0 && weight.is_finite())
            );
        }
    }
}

#[test]
fn rows_of_a_group_are_drawn_together() {
    let groups: Vec<u32> = (0..60).map(|row| row % 20 * 3).collect();
    let inputs = RowInputs {
        groups: Some(&groups),
        ..RowInputs::default()
    };
    let rows = compute_statistics(Sampling::WithReplacement(60), &UNIFORM, 60, inputs);
    assert_eq!(rows[..40], rows[20..]);
    assert_near(rows[0].out_of_bag_rate, 0.95f64.powi(20), 0.03);
}

/// Formats the rows and counts of one bag drawn from eight rows.
fn format_bag(
    weighting: &Weighting,
    (draws, replace): (usize, bool),
    weights: Option<&[f64]>,
    groups: Option<&[u32]>,
) -> String {
    let inputs = RowInputs {
        weights,
        groups,
        classes: Some(ClassIndices {
            indices: &[0, 0, 0, 0, 0, 0, 0, 1],
            output_count: 1,
        }),
    };
    let bag = &draw_bags(Sampling::new(draws, replace), weighting, 8, inputs, 7..8)[0];
    format!("{:?}{:?}", bag.rows, bag.counts)
}

const WEIGHTS: Option<&[f64]> = Some(&[1.0, 9.0, 2.0, 0.0, 1.0, 30.0, 1.0, 1.0]);
const GROUPS: Option<&[u32]> = Some(&[0, 0, 1, 1, 2, 2, 5, 5]);

/// Saved models regenerate their bags, so this and the next two tests must pass in every release.
#[test]
fn unweighted_bags_match_frozen_values() {
    for weighting in [Weighting::Version1, UNIFORM] {
        let actual = [(8, true), (4, false)].map(|size| format_bag(&weighting, size, None, None));
        let expected = [
            "[0, 1, 3, 4, 6, 7][1, 1, 1, 3, 1, 1]",
            "[0, 2, 3, 6][1, 1, 1, 1]",
        ];
        assert_eq!(actual, expected);
    }
}

#[test]
fn version_1_bags_match_frozen_values() {
    let actual = [
        format_bag(&Weighting::Version1, (8, true), WEIGHTS, None),
        format_bag(&Weighting::Version1, (4, false), WEIGHTS, None),
        format_bag(&Weighting::Version1, (8, true), WEIGHTS, GROUPS),
    ];
    let expected = [
        "[1, 5, 6][2, 5, 1]",
        "[1, 2, 5, 6][1, 1, 1, 1]",
        "[0, 1, 4, 5, 6, 7][2, 2, 1, 1, 1, 1]",
    ];
    assert_eq!(actual, expected);
}

#[test]
fn version_2_bags_match_frozen_values() {
    let actual = [
        format_bag(&UNIFORM, (8, true), WEIGHTS, None),
        format_bag(&UNIFORM, (4500, true), WEIGHTS, None),
        format_bag(&UNIFORM, (30, false), WEIGHTS, None),
        format_bag(&UNIFORM, (7, true), WEIGHTS, GROUPS),
        format_bag(&BALANCED, (8, true), None, None),
        format_bag(&BALANCED, (5, false), None, None),
        format_bag(&BALANCED, (8, true), None, GROUPS),
        format_bag(&BALANCED, (3, false), WEIGHTS, GROUPS),
    ];
    let expected = [
        "[1, 5, 6, 7][2, 4, 1, 1]",
        "[0, 1, 2, 4, 5, 6, 7][110, 918, 188, 95, 2965, 114, 110]",
        "[0, 1, 2, 4, 5, 6][1, 8, 2, 1, 17, 1]",
        "[0, 1, 2, 4, 5, 6, 7][1, 1, 1, 1, 1, 1, 1]",
        "[1, 3, 6, 7][1, 2, 2, 3]",
        "[0, 3, 4, 5, 7][1, 1, 1, 1, 1]",
        "[4, 5, 6, 7][2, 2, 2, 2]",
        "[5, 7][2, 1]",
    ];
    assert_eq!(actual, expected);
}
