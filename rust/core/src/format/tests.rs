//! Round trips of random models, and the loading of corrupted files.

use super::array::{CompressedArray, create_compressor, create_decompressor};
use super::container::{
    HEADER_LEN, PartKind, VERSION, decode_container, encode_container, write_length_and_checksum,
};
use crate::data::{Kind, Label, Labels, Schema, Table, TimeUnit};
use crate::model::{
    Criterion, LeafStats, LevelOrder, Model, Prediction, Split, Task, TrainingRun, Tree,
    TreeBuilder, TreeExtras,
};
use crate::rng::Rng;
use crate::sampling::{ClassWeight, Sampling, Weighting};
use crate::{Error, FileError, Result, Runner};

const COLUMN_COUNT: usize = 7;
const SINGLE_ROW_STATS: LeafStats = LeafStats {
    row_count: 1,
    weight: 1.0,
    impurity: 0.0,
};

fn make_labels_of_every_type() -> Labels {
    Labels::new(vec![
        Label::Bool(true),
        Label::Integer(i128::MIN),
        Label::Float(-0.5),
        Label::Text("é\0\n".into()),
    ])
}

fn make_schema_of_every_kind() -> Result<Schema> {
    let make_category = |ordered| Kind::Category {
        levels: make_labels_of_every_type(),
        ordered,
    };
    let kinds = [
        Kind::Integer { origin: 1 << 63 },
        Kind::Timestamp {
            unit: TimeUnit::Day,
            origin: -3,
            zoned: true,
        },
        Kind::Duration {
            unit: TimeUnit::Nanosecond,
            origin: i64::MAX,
        },
        make_category(false),
        make_category(true),
        make_category(false),
    ];
    let names = (0..COLUMN_COUNT).map(|column| "ß".repeat(column)).collect();
    let schema = Schema::new_numeric(COLUMN_COUNT)?.with_names(names)?;
    (kinds.into_iter().enumerate()).try_fold(schema, |schema, (index, kind)| {
        schema.with_kind(index, kind)
    })
}

fn generate_tree(schema: &Schema, task: &Task, split_count: usize, rng: &mut Rng) -> Result<Tree> {
    let mut builder = TreeBuilder::new(schema, task);
    let draw_value = |rng: &mut Rng| {
        [0.5, -7.0, 1e-300, rng.next_f64(), rng.next_f64() * 1e9][rng.next_below(5)]
    };
    let draw_values =
        |count, rng: &mut Rng| (0..count).map(|_| draw_value(rng)).collect::<Vec<_>>();
    let (mut remaining_splits, mut open_node_count) = (split_count, 1);
    while open_node_count > 0 {
        if remaining_splits > 0 && (open_node_count == 1 || rng.next_below(2) == 0) {
            builder.add_split(Split {
                column: rng.next_below(COLUMN_COUNT),
                threshold: [draw_value(rng), draw_value(rng), f64::INFINITY][rng.next_below(3)],
                missing_left: rng.next_below(2) == 0,
            })?;
            (remaining_splits, open_node_count) = (remaining_splits - 1, open_node_count + 1);
            continue;
        }
        let (values, probabilities) = (draw_values(task.width(), rng), [rng.next_f64(), 0.25]);
        let prediction = match (task.is_classification(), rng.next_below(2)) {
            (true, 0) => Prediction::Class(rng.next_below(task.width()) as u32),
            (true, _) => Prediction::Probabilities(&[1, 5], &probabilities),
            (false, _) => Prediction::Values(&values),
        };
        let stats = LeafStats {
            row_count: (rng.next_u64() >> (32 + rng.next_below(32))) as u32,
            weight: draw_value(rng).abs(),
            impurity: draw_value(rng).max(0.0),
        };
        builder.add_leaf(prediction, stats)?;
        open_node_count -= 1;
    }
    let criterion = match task.is_classification() {
        true => [Criterion::Gini, Criterion::Entropy][rng.next_below(2)],
        false => [
            Criterion::SquaredError,
            Criterion::AbsoluteError,
            Criterion::Poisson,
        ][rng.next_below(3)],
    };
    let stores_impurities = criterion == Criterion::AbsoluteError || rng.next_below(2) == 0;
    let extras = TreeExtras {
        level_orders: vec![
            (3, LevelOrder::Random(rng.next_u64())),
            (5, LevelOrder::Explicit([2, 70_000, 0, 1].into())),
        ],
        inner_impurities: stores_impurities.then(|| draw_values(split_count, rng)),
        inner_values: (rng.next_below(2) == 0)
            .then(|| draw_values(split_count * task.width(), rng)),
    };
    builder.build(criterion, extras)
}

fn generate_model(seed: u64, tree_count: usize, split_limit: usize) -> Result<Model> {
    let rng = &mut Rng::new(seed);
    let task = match seed % 4 {
        0 => Task::Classification {
            classes: vec![make_labels_of_every_type(), Labels::from_count(2)],
        },
        1 => Task::Regression { output_count: 2 },
        2 => Task::Isolation {
            sample_size: 256,
            offset: -0.4,
        },
        _ => Task::Embedding,
    };
    let schema = make_schema_of_every_kind()?;
    let run = TrainingRun {
        seed: rng.next_u64(),
        tree_indices: 5..5 + tree_count,
        sampling: [
            Sampling::All,
            Sampling::WithReplacement(900),
            Sampling::WithoutReplacement(3),
        ][rng.next_below(3)],
        weighting: match rng.next_below(3) {
            0 => Weighting::Version1,
            1 => Weighting::Version2(ClassWeight::Balanced),
            _ => Weighting::Version2(ClassWeight::Explicit(vec![vec![1.0, 2.5]].into())),
        },
        row_count: 40,
        fingerprint: rng.next_u64(),
        unordered_fingerprint: 7,
        is_tuned: true,
    };
    let trees =
        (0..tree_count).map(|_| generate_tree(&schema, &task, rng.next_below(split_limit), rng));
    let trees = trees.collect::<Result<Vec<_>>>()?;
    let model = Model::new(schema, task, trees, vec![run])?;
    Ok((model.with_section("a", [])).with_section("b", [7; 100]))
}

fn create_sequential_runner() -> Runner<'static> {
    Runner::new(1)
}

fn expect_file_error(bytes: &[u8]) -> FileError {
    match Model::from_bytes(bytes, &create_sequential_runner()) {
        Err(Error::File(error)) => error,
        other => panic!("expected Error::File, got {other:?}"),
    }
}

#[test]
fn models_of_every_task_round_trip() -> Result<()> {
    for seed in 0..64 {
        let model = generate_model(seed, 1 + seed as usize % 7, 300)?;
        let bytes = model.to_bytes(&create_sequential_runner())?;
        assert_eq!(
            Model::from_bytes(&bytes, &create_sequential_runner())?,
            model
        );
    }
    Ok(())
}

#[test]
fn multi_group_file_is_independent_of_thread_count() -> Result<()> {
    let model = generate_model(0, 31, 10_000)?;
    let bytes = model.to_bytes(&Runner::new(3))?;
    let (_, parts) = decode_container(&bytes)?;
    assert!(
        parts
            .iter()
            .filter(|part| part.kind == PartKind::Trees)
            .count()
            > 1
    );
    assert!(bytes == model.to_bytes(&create_sequential_runner())?);
    assert!(Model::from_bytes(&bytes, &Runner::new(3))? == model);
    Ok(())
}

#[test]
fn highly_compressible_tree_loads_only_with_padding() -> Result<()> {
    let (schema, task) = (Schema::new_numeric(1)?, Task::Embedding);
    let mut builder = TreeBuilder::new(&schema, &task);
    let split = Split {
        column: 0,
        threshold: 0.0,
        missing_left: false,
    };
    (0..1_000_000).try_for_each(|_| builder.add_split(split))?;
    (0..=1_000_000)
        .try_for_each(|_| builder.add_leaf(Prediction::Values(&[0.0]), SINGLE_ROW_STATS))?;
    let tree = builder.build(Criterion::SquaredError, TreeExtras::default())?;
    let model = Model::new(schema, task, vec![tree], Vec::new())?;
    let mut bytes = model.to_bytes(&create_sequential_runner())?;
    assert!(Model::from_bytes(&bytes, &create_sequential_runner())? == model);

    // Without its padding, the same file is a decompression bomb.
    bytes.truncate(bytes.len() / 2);
    write_length_and_checksum(&mut bytes);
    let message = expect_file_error(&bytes).to_string();
    assert!(message.contains("more data than its length"), "{message}");
    Ok(())
}

#[test]
fn each_type_of_corruption_returns_its_file_error() -> Result<()> {
    let bytes = generate_model(0, 2, 8)?.to_bytes(&create_sequential_runner())?;
    assert_eq!(expect_file_error(b""), FileError::NotAModelFile);
    assert_eq!(
        expect_file_error(b"\x80\x05a pickle, perhaps"),
        FileError::NotAModelFile
    );
    for len in 1..bytes.len() {
        assert_eq!(expect_file_error(&bytes[..len]), FileError::Truncated);
    }
    let longer = [&bytes[..], b"\n"].concat();
    assert!(matches!(expect_file_error(&longer), FileError::Damaged(_)));
    for index in 0..bytes.len() {
        let mut corrupted = bytes.clone();
        corrupted[index] ^= 1 << (index % 8);
        let error = expect_file_error(&corrupted);
        assert!(index < HEADER_LEN || error.to_string().contains("checksum"));
    }
    let mut newer = bytes.clone();
    newer[8] += 1;
    write_length_and_checksum(&mut newer);
    let (version, supported) = (VERSION + 1, VERSION);
    assert_eq!(
        expect_file_error(&newer),
        FileError::UnsupportedVersion { version, supported }
    );
    Ok(())
}

/// Replaces, inserts or removes one element of one array and recompresses it, so that zstd's own
/// validation passes.
fn corrupt_array(file: &[u8], rng: &mut Rng) -> Result<Vec<u8>> {
    let (_, mut parts) = decode_container(file)?;
    let arrays = &mut parts[rng.next_below(2)].arrays;
    let array_index = rng.next_below(arrays.len());
    let mut numbers: Vec<u64> = arrays[array_index].decompress(&mut create_decompressor()?)?;
    let index = rng.next_below(numbers.len().max(1));
    let number = [
        rng.next_u64() % 8,
        rng.next_u64() >> rng.next_below(64),
        u64::MAX,
    ][rng.next_below(3)];
    match rng.next_below(8) {
        _ if numbers.is_empty() => numbers.push(number),
        0 => numbers.insert(index, number),
        1 => _ = numbers.remove(index),
        _ => numbers[index] = number,
    }
    arrays[array_index] = CompressedArray::from_integers(&numbers, &mut create_compressor()?)?;
    encode_container(&parts)
}

fn corrupt_bytes(file: &[u8], rng: &mut Rng) -> Vec<u8> {
    let mut file = file.to_vec();
    for _ in 0..=rng.next_below(3) {
        let index = HEADER_LEN + rng.next_below(file.len() - HEADER_LEN);
        file[index] = [0, 255, rng.next_u64() as u8][rng.next_below(3)];
    }
    write_length_and_checksum(&mut file);
    file
}

#[test]
fn corrupted_file_is_rejected_or_loads_a_usable_model() -> Result<()> {
    let (rng, runner) = (&mut Rng::new(0), &create_sequential_runner());
    let values: Vec<f64> = (0..40 * COLUMN_COUNT)
        .map(|_| rng.next_below(5) as f64)
        .collect();
    let table = Table::from_rows(&values[..], COLUMN_COUNT)?;
    let (mut rejected_count, mut accepted_count) = (0, 0);
    for seed in 0..8 {
        let file = generate_model(seed, 3, 12)?.to_bytes(runner)?;
        for _ in 0..1500 {
            for corrupted in [corrupt_array(&file, rng)?, corrupt_bytes(&file, rng)] {
                let model = match Model::from_bytes(&corrupted, runner) {
                    Err(Error::File(_)) => {
                        rejected_count += 1;
                        continue;
                    }
                    result => result?,
                };
                accepted_count += 1;
                model.predict(&table, runner)?;
                model.decision_path(&table, runner)?;
                model.compute_importances(runner)?;
                model.to_bytes(runner)?;
            }
        }
    }
    assert!(
        rejected_count > 1000 && accepted_count > 1000,
        "{rejected_count}, {accepted_count}"
    );
    Ok(())
}
