//! Determinism of SHAP values. The Python tests compare the values with their definition.

use crate::rng::Rng;
use crate::simd::SimdLevel;
use crate::{Model, Params, Result, Runner, Table};

#[test]
fn values_are_identical_across_simd_levels_and_thread_counts() -> Result<()> {
    let rng = &mut Rng::new(1);
    // Mostly zeros, so that paths need more quadrature points than one traversal handles.
    let mut draw_value = || {
        [rng.next_f64(), f64::NAN]
            .get(rng.next_below(80))
            .map_or(0.0, |&value| value)
    };
    let values: Vec<_> = (0..300 * 120).map(|_| draw_value()).collect();
    let classes: Vec<_> = (0..300).map(|_| rng.next_below(3) as u8).collect();
    let params = Params {
        n_estimators: 3,
        ..Params::default()
    };
    let model = Model::fit_classifier(
        &Table::from_rows(&values, 120)?,
        &classes,
        &params,
        &Runner::new(1),
    )?;
    assert!(model.trees()[0].depth() > 40);

    let table = Table::from_rows(&values[..100 * 120], 120)?;
    let expected = model.compute_shap_values(&table, &Runner::new(1))?;
    assert!(expected.values.iter().any(|&value| value != 0.0));
    for level in SimdLevel::list_available() {
        for thread_count in [1, 2, 5] {
            let runner = Runner::new(thread_count).with_simd_level(level);
            let actual = model.compute_shap_values(&table, &runner)?;
            assert!(
                actual == expected,
                "values differ at SIMD level {level:?} with {thread_count} threads"
            );
        }
    }
    Ok(())
}
