//! Benchmarks of the core crate. docs/benchmarks.md explains how to compare with a saved baseline.

use std::hint::black_box;

use bosky::data::{Dataset, Features, Labels, Targets};
use bosky::model::Criterion as SplitCriterion;
use bosky::rng::Rng;
use bosky::train::{Params, Splitter, Trainer, fit};
use bosky::{Runner, Schema, Table};
use criterion::{Criterion, criterion_group, criterion_main};

const COLUMN_COUNT: usize = 16;

/// A generated table whose target is a noisy function of its first four columns.
struct SyntheticData {
    values: Vec<f32>,
    targets: Vec<f64>,
    classes: Vec<u32>,
    labels: [Labels; 1],
    schema: Schema,
}

impl SyntheticData {
    /// Each column has up to `cardinality` distinct values.
    fn new(row_count: usize, cardinality: usize, class_count: usize) -> Self {
        let mut rng = Rng::new(0);
        let values: Vec<_> = (0..row_count * COLUMN_COUNT)
            .map(|_| rng.next_below(cardinality) as f32 / cardinality as f32)
            .collect();
        let draw_target =
            |row: &[f32]| (f64::from(row[0] + row[1] * row[2] + row[3]) + rng.next_f64()) / 4.0;
        let targets: Vec<_> = values.chunks(COLUMN_COUNT).map(draw_target).collect();
        Self {
            classes: targets
                .iter()
                .map(|target| (target * class_count as f64) as u32)
                .collect(),
            labels: [Labels::from_count(class_count)],
            schema: Schema::new_numeric(COLUMN_COUNT).unwrap(),
            values,
            targets,
        }
    }

    fn to_table(&self) -> Table<'_> {
        Table::from_rows(&self.values, COLUMN_COUNT).unwrap()
    }

    fn to_dataset<'a>(&'a self, table: &'a Table, criterion: SplitCriterion) -> Dataset<'a> {
        let targets = match criterion.is_classification() {
            true => Targets::Classes {
                indices: &self.classes,
                labels: &self.labels,
            },
            false => Targets::Numbers {
                values: &self.targets,
                output_count: 1,
            },
        };
        Dataset::new(Features::new(table, &self.schema).unwrap(), targets).unwrap()
    }
}

fn build_params(
    criterion: SplitCriterion,
    n_estimators: usize,
    max_depth: Option<usize>,
) -> Params {
    Params {
        criterion: Some(criterion),
        n_estimators,
        max_depth,
        ..Params::default()
    }
}

/// Fits one stump, so that reading and ranking the table dominate the time.
fn bench_ranking(harness: &mut Criterion) {
    for (name, cardinality) in [("few-values", 200), ("continuous", 1 << 24)] {
        let input = SyntheticData::new(100_000, cardinality, 2);
        let table = input.to_table();
        let data = input.to_dataset(&table, SplitCriterion::Gini);
        let params = build_params(SplitCriterion::Gini, 1, Some(1));
        harness.bench_function(&format!("ranking/{name}"), |bencher| {
            bencher.iter(|| fit(&data, &params, &Runner::new(1)).unwrap())
        });
    }
}

/// Grows a shallow tree on a ranked table, whose shape selects the named split search method.
fn bench_split_search(harness: &mut Criterion) {
    use SplitCriterion::{AbsoluteError, Gini, SquaredError};
    let shapes = [
        ("single_threshold", 20_000, 2, 2, SquaredError),
        ("all_pairs", 100, 1 << 24, 2, SquaredError),
        ("histogram", 20_000, 1 << 24, 2, SquaredError),
        ("sorted", 20_000, 1 << 24, 2000, Gini),
        ("median", 20_000, 1 << 24, 2, AbsoluteError),
    ];
    for (name, row_count, cardinality, class_count, criterion) in shapes {
        let input = SyntheticData::new(row_count, cardinality, class_count);
        let table = input.to_table();
        let trainer = Trainer::new(input.to_dataset(&table, criterion));
        let params = build_params(criterion, 1, Some(4));
        harness.bench_function(&format!("search/{name}"), |bencher| {
            bencher.iter(|| trainer.grow(&params, 0..1, &Runner::new(1)).unwrap())
        });
    }
}

fn bench_fit(harness: &mut Criterion) {
    let input = SyntheticData::new(20_000, 1 << 24, 3);
    let table = input.to_table();
    let forests = [
        ("classifier", SplitCriterion::Gini, Splitter::Best),
        ("regressor", SplitCriterion::SquaredError, Splitter::Best),
        ("extra-trees", SplitCriterion::Gini, Splitter::Random),
    ];
    for (name, criterion, splitter) in forests {
        let data = input.to_dataset(&table, criterion);
        let params = Params {
            splitter,
            ..build_params(criterion, 10, None)
        };
        harness.bench_function(&format!("fit/{name}"), |bencher| {
            bencher.iter(|| fit(&data, &params, &Runner::default()).unwrap())
        });
    }
}

fn bench_prediction(harness: &mut Criterion) {
    let (input, runner) = (SyntheticData::new(20_000, 1 << 24, 2), Runner::default());
    let table = input.to_table();
    let data = input.to_dataset(&table, SplitCriterion::Gini);
    let model = fit(&data, &Params::default(), &runner).unwrap();
    harness.bench_function("predict/batch", |bencher| {
        bencher.iter(|| model.predict(&table, &runner).unwrap())
    });
    let mut rows = input.values.chunks(COLUMN_COUNT).cycle();
    harness.bench_function("predict/one-row", |bencher| {
        bencher.iter(|| {
            let row = Table::from_rows(black_box(rows.next().unwrap()), COLUMN_COUNT).unwrap();
            model.predict(&row, &runner).unwrap()
        });
    });
}

criterion_group! {
    name = benches;
    config = Criterion::default().sample_size(20);
    targets = bench_ranking, bench_split_search, bench_fit, bench_prediction
}
criterion_main!(benches);
