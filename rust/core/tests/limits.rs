//! Input that exceeds a limit is rejected before any work starts.

use bosky::data::{Dataset, Features, Targets};
use bosky::train::fit;
use bosky::{Error, Params, Runner, Schema, Table, limits};

#[track_caller]
fn assert_limit_error<T: std::fmt::Debug>(result: bosky::Result<T>, expected_name: &str) {
    assert!(
        matches!(result, Err(Error::Limit { name, .. }) if name == expected_name),
        "{result:?}"
    );
}

#[test]
fn exceeding_a_limit_returns_an_error_that_names_it() {
    let schema = Schema::new_numeric(1).unwrap();
    // A stride of zero repeats one value, so the table needs no memory.
    let create_table =
        |row_count| Table::from_strided([0.0f32][..].into(), [row_count, 1], 0, [0, 0]).unwrap();
    let (large_table, small_table) = (create_table(limits::MAX_ROWS + 1), create_table(2));
    let create_dataset =
        |table, targets| Dataset::new(Features::new(table, &schema).unwrap(), targets);

    assert_limit_error(Schema::new_numeric(limits::MAX_COLUMNS + 1), "columns");
    assert_limit_error(create_dataset(&large_table, Targets::None), "rows");
    let targets = Targets::Numbers {
        values: &[],
        output_count: limits::MAX_CLASSES + 1,
    };
    assert_limit_error(create_dataset(&small_table, targets), "outputs");
    let params = Params {
        n_estimators: limits::MAX_TREES + 1,
        ..Params::default()
    };
    let data = create_dataset(&small_table, Targets::None).unwrap();
    assert_limit_error(fit(&data, &params, &Runner::new(1)), "trees");
}
