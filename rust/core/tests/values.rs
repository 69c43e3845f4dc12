//! Tests the encoding of input values through the Rust API.
#![cfg(feature = "train")]

use bosky::data::{ByteBool, Clock, Column, Dataset, Features, Kind, Targets};
use bosky::{Model, Params, Result, Runner, Schema, Table, Value};

const TARGETS: [f64; 5] = [10.0, 20.0, 30.0, 40.0, 50.0];

/// Fits a tree that maps the five rows of `table` to [`TARGETS`].
fn fit_tree(table: &Table, kind: Kind) -> Result<Model> {
    let schema = Schema::new_numeric(table.column_count())?.with_kind(0, kind)?;
    let targets = Targets::Numbers {
        values: &TARGETS,
        output_count: 1,
    };
    let params = Params {
        n_estimators: 1,
        bootstrap: false,
        ..Params::default()
    };
    let data = Dataset::new(Features::new(table, &schema)?, targets)?;
    bosky::train::fit(&data, &params, &Runner::new(1))
}

#[test]
fn numeric_levels_are_read_by_value_unless_declared_as_indices() -> Result<()> {
    let kind = Kind::new_category(&[1, 2, 3, 4, 5].map(Value::Integer), false)?;
    let model = fit_tree(&Table::from_rows(&[1, 2, 3, 4, 5][..], 1)?, kind)?;
    let (query, runner) = ([1.0, 2.0, 3.0], Runner::new(1));
    let matrix = Table::from_rows(&query[..], 1)?;
    for table in [matrix, Table::from_columns(vec![Column::new(&query[..])])?] {
        assert_eq!(model.predict(&table, &runner)?, TARGETS[..3]);
        let indices = table.with_level_indices();
        assert_eq!(model.predict(&indices, &runner)?, TARGETS[1..4]);
    }
    let values = query.map(Value::Float);
    assert_eq!(model.predict_values(&values, &runner)?, TARGETS[..3]);
    Ok(())
}

#[test]
fn numeric_input_for_digit_string_levels_requires_with_level_indices() -> Result<()> {
    let kind = Kind::new_category(&["1", "2", "3", "4", "5"].map(Value::from), false)?;
    let table = Table::from_rows(&[0, 1, 2, 3, 4][..], 1)?;
    assert!(fit_tree(&table, kind.clone()).is_err());
    let model = fit_tree(&table.with_level_indices(), kind)?;
    assert_eq!(
        model.predict_values(&["2".into()], &Runner::new(1))?,
        [20.0]
    );
    Ok(())
}

#[test]
fn strings_encode_as_levels_or_times_and_are_ignored_in_unused_columns() -> Result<()> {
    let (runner, nan) = (Runner::new(1), f64::NAN);
    let rows = [0.0, nan, 1.0, nan, 2.0, nan, 3.0, nan, 4.0, nan];
    let table = Table::from_rows(&rows[..], 2)?;

    let levels = ["(0, 18]", "maybe", "no", "unsure", "yes"].map(Value::from);
    let model = fit_tree(&table, Kind::new_category(&levels, false)?)?;
    let query = [" Yes", "a note", "(0.0, 18.0]", ""].map(Value::from);
    assert_eq!(model.predict_values(&query, &runner)?, [50.0, 10.0]);

    let kind = Kind::infer(["1970-01-01", "1970-01-05"].map(Value::from).into_iter())?;
    assert_eq!(kind.clock(), Some(Clock::Wall));
    let model = fit_tree(&table, kind)?;
    let predict_text = |text: &str| model.predict_values(&[text.into(), Value::Missing], &runner);
    assert_eq!(predict_text("1970-01-03T01:00")?, [30.0]);
    assert!(predict_text("1970-01-03T10:75").is_err());
    assert!(predict_text("1970-01-03T01:00Z").is_err());
    Ok(())
}

#[test]
fn any_nonzero_byte_is_true_in_values_and_masks() -> Result<()> {
    let values = [0, 255, 2, 1].map(ByteBool);
    let column = Column::new(&values[..]).with_missing_bytes(&[0, 0, 0, 255])?;
    let expected = [0, 1, 1].map(Value::Integer).into_iter();
    assert!(
        column
            .iter_values(None)
            .eq(expected.chain([Value::Missing]))
    );
    Ok(())
}
