//! Fuzzes the model loader. Each input must be rejected, or load as a model that predicts and
//! round-trips.

#![no_main]

use bosky::{Error, Model, Runner, Table};

/// Prediction is skipped above this column count, because the rows could exceed the memory limit.
const MAX_COLUMN_COUNT: usize = 1000;

/// Writes a valid length and checksum, so that the input reaches the later validation steps.
fn write_length_and_checksum(file: &mut [u8]) {
    let len = file.len();
    if len >= 24 {
        file[12..20].copy_from_slice(&(len as u64).to_le_bytes());
        let (contents, checksum) = file.split_at_mut(len - 4);
        checksum.copy_from_slice(&crc32fast::hash(contents).to_le_bytes());
    }
}

fn check_model(model: &Model, runner: &Runner) -> bosky::Result<()> {
    let bytes = model.to_bytes(runner)?;
    assert_eq!(Model::from_bytes(&bytes, runner)?.to_bytes(runner)?, bytes);

    let column_count = model.schema().column_count();
    if column_count <= MAX_COLUMN_COUNT {
        let samples = [0.0, 1.0, f64::NAN, -2.5, 3.0, 1e300, 2.0];
        let values: Vec<_> = samples
            .into_iter()
            .cycle()
            .take(40 * column_count)
            .collect();
        for row_count in [1, 40] {
            let table = Table::from_rows(&values[..row_count * column_count], column_count)?;
            model.predict(&table, runner)?;
            model.decision_path(&table, runner)?;
        }
        model.compute_importances(runner)?;
    }
    Ok(())
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let (mut file, runner) = (input.to_vec(), Runner::new(1));
    write_length_and_checksum(&mut file);
    match Model::from_bytes(&file, &runner) {
        Ok(model) => check_model(&model, &runner)
            .expect("a loaded model must predict and serialize without error"),
        Err(error) => assert!(matches!(error, Error::File(_)), "{error}"),
    }
});
