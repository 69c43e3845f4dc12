//! Compares batch prediction with a recursive reference traversal, on random trees and rows.

use bosky::data::{Kind, Labels};
use bosky::model::{
    Criterion, LeafStats, LevelOrder, Prediction, Split, Task, TreeBuilder, TreeExtras,
};
use bosky::rng::Rng;
use bosky::simd::SimdLevel;
use bosky::{Model, Runner, Schema, Table};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const LEVEL_COUNT: usize = 5;
const STATS: LeafStats = LeafStats {
    row_count: 1,
    weight: 1.0,
    impurity: 0.0,
};

enum ReferenceTree {
    Leaf(f64),
    Split(Split, Box<[ReferenceTree; 2]>),
}

/// Draws a value near zero, outside the `f32` range, or within `f32` rounding error of another.
fn draw_edge_case(rng: &mut Rng) -> f64 {
    let value = [0.0, -0.0, 0.1, -0.5, 1.7e9, 1e-300, -1e300, 1e300][rng.next_below(8)];
    [
        value,
        f64::next_up(value),
        f64::next_down(value),
        f64::from(value as f32).clamp(-1e30, 1e30),
    ][rng.next_below(4)]
}

impl ReferenceTree {
    /// Column 0 is categorical if the tree has an order for it.
    fn new_random(
        rng: &mut Rng,
        depth: usize,
        column_count: usize,
        order: Option<&LevelOrder>,
    ) -> Self {
        if depth == 0 || rng.next_below(5) == 0 {
            return Self::Leaf(rng.next_f64());
        }
        let column = [0, 1, column_count - 1][rng.next_below(3)];
        let threshold = match order.filter(|_| column == 0) {
            Some(order) => f64::from(order.get_position(rng.next_below(LEVEL_COUNT) as u32)) + 0.5,
            None => draw_edge_case(rng),
        };
        let split = Split {
            column,
            threshold,
            missing_left: rng.next_below(2) == 0,
        };
        Self::Split(
            split,
            Box::new([(); 2].map(|()| Self::new_random(rng, depth - 1, column_count, order))),
        )
    }

    fn add_nodes(&self, builder: &mut TreeBuilder) {
        match self {
            Self::Leaf(value) => builder
                .add_leaf(Prediction::Values(&[*value]), STATS)
                .unwrap(),
            Self::Split(split, children) => {
                builder.add_split(*split).unwrap();
                children.iter().for_each(|child| child.add_nodes(builder));
            }
        }
    }

    fn predict_row(&self, row: &[f64], order: Option<&LevelOrder>) -> f64 {
        let (split, children) = match self {
            Self::Leaf(value) => return *value,
            Self::Split(split, children) => (split, children),
        };
        let value = match (row[split.column], order.filter(|_| split.column == 0)) {
            (level, Some(order)) if level < LEVEL_COUNT as f64 => {
                order.get_position(level as u32).into()
            }
            (_, Some(_)) => f64::NAN,
            (value, None) => value,
        };
        let is_left = if value.is_nan() {
            split.missing_left
        } else {
            value <= split.threshold
        };
        children[usize::from(!is_left)].predict_row(row, order)
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 96, rng_seed: RngSeed::Fixed(0), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn predictions_match_reference_for_all_layouts_and_simd_levels(
        seed: u64,
        // With 2^21 columns, the child offsets of the larger trees do not fit in a packed node.
        (column_count, row_count) in prop::sample::select(&[(3, 1), (3, 9), (3, 150), (3, 5000), (200, 40), (40_000, 20), (1 << 21, 1)][..]),
        is_categorical: bool,
        has_missing: bool,
    ) {
        let mut rng = Rng::new(seed);
        let mut schema = Schema::new_numeric(column_count).unwrap();
        if is_categorical {
            schema = schema.with_kind(0, Kind::Category { levels: Labels::from_count(LEVEL_COUNT), ordered: false }).unwrap();
        }
        let task = Task::Regression { output_count: 1 };
        let (mut builder, mut references, mut trees) = (TreeBuilder::new(&schema, &task), vec![], vec![]);
        for index in 0..7 {
            let orders = [LevelOrder::Random(rng.next_u64()), LevelOrder::Explicit([3, 0, 4, 1, 2].into())];
            let order = is_categorical.then(|| orders[index % 2].clone());
            let tree = ReferenceTree::new_random(&mut rng, 2 * index + 2, column_count, order.as_ref());
            tree.add_nodes(&mut builder);
            let level_orders = order.iter().map(|order| (0, order.clone())).collect();
            trees.push(builder.build(Criterion::SquaredError, TreeExtras { level_orders, ..TreeExtras::default() }).unwrap());
            references.push((tree, order));
        }
        let model = Model::new(schema, task, trees, vec![]).unwrap();

        let mut values = vec![0.0; row_count * column_count];
        for row in values.chunks_mut(column_count) {
            for column in [0, 1, column_count - 1] {
                let is_level = is_categorical && column == 0;
                row[column] = if is_level { rng.next_below(LEVEL_COUNT + 1) as f64 } else { draw_edge_case(&mut rng) };
                if has_missing && rng.next_below(4) == 0 {
                    row[column] = f64::NAN;
                }
            }
        }
        let predict_reference = |values: &[f64]| -> Vec<f64> {
            let predict_row = |row| references.iter().map(|(tree, order)| tree.predict_row(row, order.as_ref())).sum::<f64>() / 7.0;
            values.chunks(column_count).map(predict_row).collect()
        };
        let column_major: Vec<_> = (0..values.len()).map(|index| values[index % row_count * column_count + index / row_count]).collect();
        let f32_values: Vec<_> = values.iter().map(|value| value.clamp(-1e30, 1e30) as f32).collect();
        let tables = [
            (Table::from_rows(&values, column_count), predict_reference(&values)),
            (Table::from_strided((&column_major).into(), [row_count, column_count], 0, [1, row_count as isize]), predict_reference(&values)),
            (Table::from_rows(&f32_values, column_count), predict_reference(&f32_values.iter().map(|&value| value.into()).collect::<Vec<_>>())),
        ];
        for (table, expected) in tables {
            let table = table.unwrap();
            for (simd_level, thread_count) in SimdLevel::list_available().into_iter().zip(1..) {
                prop_assert_eq!(&model.predict(&table, &Runner::new(thread_count).with_simd_level(simd_level)).unwrap(), &expected);
            }
        }
    }
}
