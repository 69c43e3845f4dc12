//! Validation of the calibration and quantile sections. The Python tests compare the predicted
//! quantiles and intervals with their definitions.

use crate::data::{Dataset, Features, Targets};
use crate::model::Task;
use crate::rng::Rng;
use crate::{Error, Model, Params, Result, Runner, Schema, Table, train};

const ROW_COUNT: usize = 30;

/// Calls `test` with a regressor with two outputs and its training set.
fn run_with_regressor(test: impl FnOnce(Model, &Dataset, &Runner) -> Result<()>) -> Result<()> {
    let rng = &mut Rng::new(0);
    let features: Vec<_> = (0..ROW_COUNT).map(|_| rng.next_below(6) as f64).collect();
    let values: Vec<_> = (0..2 * ROW_COUNT)
        .map(|_| rng.next_below(9) as f64)
        .collect();
    let (table, schema) = (Table::from_rows(&features, 1)?, Schema::new_numeric(1)?);
    let targets = Targets::Numbers {
        values: &values,
        output_count: 2,
    };
    let data = Dataset::new(Features::new(&table, &schema)?, targets)?;
    let params = Params {
        n_estimators: 4,
        ..Params::default()
    };
    let runner = Runner::new(1);
    test(train::fit(&data, &params, &runner)?, &data, &runner)
}

#[test]
fn corrupted_section_is_rejected_or_predicts_ordered_bounds() -> Result<()> {
    run_with_regressor(|regressor, data, runner| {
        let model = regressor.with_quantiles(data, &[0.5], runner)?;
        let model = model.calibrate(data, None, runner)?.0;
        assert_eq!(Model::from_bytes(&model.to_bytes(runner)?, runner)?, model);
        let (table, rng) = (data.features().table(), &mut Rng::new(1));
        for (name, bytes) in crate::format::sections::encode_sections(&model)? {
            let (mut rejected_count, mut loaded_count) = (0, 0);
            for offset in 0..bytes.len() {
                let mut corrupted = bytes.clone();
                match rng.next_below(8) {
                    0 => corrupted.truncate(offset),
                    1 => corrupted.insert(offset, 0),
                    2 => corrupted[offset] = 0xFF,
                    _ => corrupted[offset] ^= 1 << rng.next_below(8),
                }
                let file = regressor
                    .clone()
                    .with_section(name, corrupted)
                    .to_bytes(runner)?;
                let bounds = match Model::from_bytes(&file, runner) {
                    Err(Error::File(_)) => {
                        rejected_count += 1;
                        continue;
                    }
                    Ok(model) if model.is_calibrated() => {
                        model.predict_interval(table, 0.5, runner)?
                    }
                    model => model?.predict_quantiles(table, &[0.0, 1.0], runner)?,
                };
                assert!(
                    bounds.chunks(2).all(|pair| pair[0] <= pair[1]),
                    "{name}, byte {offset}"
                );
                loaded_count += 1;
            }
            assert!(
                rejected_count > 0 && loaded_count > 0,
                "{name}: {rejected_count} and {loaded_count}"
            );
        }
        Ok(())
    })
}

#[test]
fn quantile_section_for_different_trees_is_rejected() -> Result<()> {
    run_with_regressor(|regressor, data, runner| {
        let model = regressor.with_quantiles(data, &[], runner)?;
        let (name, bytes) = crate::format::sections::encode_sections(&model)?.remove(0);
        let file = regressor
            .select_trees(&[0, 1])?
            .with_section(name, bytes)
            .to_bytes(runner)?;
        assert!(matches!(
            Model::from_bytes(&file, runner),
            Err(Error::File(_))
        ));
        assert!(model.with_task(Task::Embedding).is_err());
        Ok(())
    })
}

#[test]
fn with_quantiles_rejects_data_other_than_the_training_set() -> Result<()> {
    run_with_regressor(|regressor, data, runner| {
        let reweighted = data.with_weights(&[2.0; ROW_COUNT])?;
        let result = regressor.with_quantiles(&reweighted, &[], runner);
        assert!(matches!(result, Err(Error::Data(_))));
        Ok(())
    })
}

#[test]
fn calibrate_returns_bit_identical_oob_predictions() -> Result<()> {
    run_with_regressor(|regressor, data, runner| {
        let to_bit_patterns = |values: Vec<f64>| -> Vec<_> {
            let to_bits = |value: f64| (!value.is_nan()).then(|| value.to_bits());
            values.into_iter().map(to_bits).collect()
        };
        let expected = regressor.predict_out_of_bag(data, runner)?;
        assert_eq!(
            to_bit_patterns(regressor.calibrate(data, None, runner)?.1),
            to_bit_patterns(expected)
        );
        Ok(())
    })
}
