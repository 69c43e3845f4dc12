//! SHAP values and partial dependence.

use bosky::inspect::Grid;
use numpy::{IntoPyArray, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;

use crate::arrays::{Matrix, Vector, as_optional_slice, to_matrix};
use crate::model::PyModel;
use crate::runner::run_job;
use crate::table::PyTable;

/// Returns the SHAP values as a flattened array of rows x columns x width, and the base value of
/// each class or output.
#[pyfunction]
fn compute_shap_values<'py>(
    py: Python<'py>,
    model: &PyModel,
    table: &PyTable,
    n_jobs: Option<isize>,
    progress: Option<&Bound<'_, PyAny>>,
) -> PyResult<(Vector<'py>, Vector<'py>)> {
    let (table, model) = (model.validate_table(table)?, model.inner());
    let result = run_job(py, n_jobs, progress, |runner| {
        model.compute_shap_values(table, runner)
    })?;
    Ok((
        result.values.into_pyarray(py),
        result.base_values.into_pyarray(py),
    ))
}

/// Returns a flattened array of points x width. `grid` is a flattened array of points x `columns`.
#[pyfunction]
fn compute_partial_dependence<'py>(
    model: &PyModel,
    table: &PyTable,
    columns: Vec<usize>,
    grid: PyReadonlyArray1<'py, f64>,
    weights: Option<PyReadonlyArray1<f64>>,
    n_jobs: Option<isize>,
    progress: Option<&Bound<'_, PyAny>>,
) -> PyResult<Vector<'py>> {
    let (py, table, model) = (grid.py(), model.validate_table(table)?, model.inner());
    let (columns, values) = (&columns[..], grid.as_slice()?);
    let weights = as_optional_slice(&weights)?;
    let means = run_job(py, n_jobs, progress, |runner| {
        model.compute_partial_dependence(table, weights, Grid { columns, values }, runner)
    })?;
    Ok(means.into_pyarray(py))
}

/// Returns individual conditional expectation curves, as a flattened array of rows x points x
/// width.
#[pyfunction]
fn compute_ice_curves<'py>(
    model: &PyModel,
    table: &PyTable,
    columns: Vec<usize>,
    grid: PyReadonlyArray1<'py, f64>,
    n_jobs: Option<isize>,
    progress: Option<&Bound<'_, PyAny>>,
) -> PyResult<Vector<'py>> {
    let (py, table, model) = (grid.py(), model.validate_table(table)?, model.inner());
    let (columns, values) = (&columns[..], grid.as_slice()?);
    let curves = run_job(py, n_jobs, progress, |runner| {
        model.compute_individual_curves(table, Grid { columns, values }, runner)
    })?;
    Ok(curves.into_pyarray(py))
}

/// Returns the prediction for each row of `grid`, which has values only for `columns`. The other
/// columns are marginalised out.
#[pyfunction]
fn predict_marginal<'py>(
    model: &PyModel,
    columns: Vec<usize>,
    grid: PyReadonlyArray2<'py, f64>,
    n_jobs: Option<isize>,
) -> PyResult<Matrix<'py>> {
    let (py, grid, model) = (grid.py(), grid.as_slice()?, model.inner());
    let values = run_job(py, n_jobs, None, |runner| {
        model.predict_marginal(&columns, grid, runner)
    })?;
    to_matrix(py, values, model.task().width())
}

pub fn register_items(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(compute_shap_values, module)?)?;
    module.add_function(wrap_pyfunction!(compute_partial_dependence, module)?)?;
    module.add_function(wrap_pyfunction!(compute_ice_curves, module)?)?;
    module.add_function(wrap_pyfunction!(predict_marginal, module)?)
}
