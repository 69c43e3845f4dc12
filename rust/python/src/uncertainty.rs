//! Quantiles, prediction intervals and prediction sets.

use bosky::memory;
use numpy::{PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;

use crate::arrays::{Matrix, as_optional_slice, to_matrix};
use crate::errors::OrRaise;
use crate::model::PyModel;
use crate::table::PyTable;
use crate::train::TrainingSet;

#[pyfunction]
fn check_quantiles(quantiles: Vec<f64>) -> PyResult<()> {
    bosky::model::check_quantiles(&quantiles).or_raise()
}

/// Converts `model` to a quantile forest. If `defaults` is empty, `predict` returns the mean.
#[pyfunction]
fn fit_quantiles(
    py: Python<'_>,
    model: &PyModel,
    data: &TrainingSet,
    defaults: Vec<f64>,
    n_jobs: Option<isize>,
) -> PyResult<PyModel> {
    let fitted = data.run_job(py, n_jobs, None, |data, runner| {
        model.inner().with_quantiles(data, &defaults, runner)
    })?;
    Ok(model.with_same_schema(py, fitted))
}

/// Returns the `defaults` of `fit_quantiles`, or None if `model` is not a quantile forest.
#[pyfunction]
fn get_default_quantiles(model: &PyModel) -> Option<Vec<f64>> {
    model.inner().default_quantiles().map(<[f64]>::to_vec)
}

/// Returns a matrix of rows x (outputs x quantiles).
#[pyfunction]
fn predict_quantiles<'py>(
    model: &PyModel,
    table: &Bound<'py, PyTable>,
    quantiles: Vec<f64>,
    n_jobs: Option<isize>,
) -> PyResult<Matrix<'py>> {
    let width = model.inner().task().output_count() * quantiles.len();
    model.map_rows(table, n_jobs, width, |model, table, runner| {
        model.predict_quantiles(table, &quantiles, runner)
    })
}

/// Like `predict_quantiles` for the training rows, using each row's out-of-bag trees.
#[pyfunction]
fn predict_quantiles_out_of_bag<'py>(
    py: Python<'py>,
    model: &PyModel,
    data: &TrainingSet,
    quantiles: Vec<f64>,
    n_jobs: Option<isize>,
) -> PyResult<Matrix<'py>> {
    let model = model.inner();
    let values = data.run_job(py, n_jobs, None, |data, runner| {
        model.predict_quantiles_out_of_bag(data, &quantiles, runner)
    })?;
    to_matrix(py, values, model.task().output_count() * quantiles.len())
}

/// Returns `model` with a calibration table, and its out-of-bag predictions. `summary` is an
/// optional precomputed result of `compute_oob_summary` for all rows.
#[pyfunction]
#[pyo3(signature = (model, data, weights, n_jobs, summary = None))]
fn calibrate_model<'py>(
    py: Python<'py>,
    model: &PyModel,
    data: &TrainingSet,
    weights: Option<PyReadonlyArray1<f64>>,
    n_jobs: Option<isize>,
    summary: Option<PyReadonlyArray2<f64>>,
) -> PyResult<(PyModel, Matrix<'py>)> {
    let (summary, weights) = (as_optional_slice(&summary)?, as_optional_slice(&weights)?);
    let inner = model.inner();
    let (calibrated, predictions) =
        data.run_job(py, n_jobs, None, |data, runner| match summary {
            Some(summary) => {
                inner.calibrate_from_summary(memory::copy_slice(summary)?, data, weights)
            }
            None => inner.calibrate(data, weights, runner),
        })?;
    let predictions = to_matrix(py, predictions, calibrated.task().width())?;
    Ok((model.with_same_schema(py, calibrated), predictions))
}

/// Returns the out-of-bag statistics that `calibrate_model` needs, for the rows `start..stop`.
#[pyfunction]
fn compute_oob_summary<'py>(
    py: Python<'py>,
    model: &PyModel,
    data: &TrainingSet,
    start: usize,
    stop: usize,
    n_jobs: Option<isize>,
    progress: Option<&Bound<'_, PyAny>>,
) -> PyResult<Matrix<'py>> {
    let model = model.inner();
    let summary = data.run_job(py, n_jobs, progress, |data, runner| {
        model.summarize_out_of_bag(data, start..stop, runner)
    })?;
    to_matrix(py, summary, model.summary_width())
}

#[pyfunction]
fn is_calibrated(model: &PyModel) -> bool {
    model.inner().is_calibrated()
}

/// Returns a matrix of rows x (outputs x 2), with the lower and the upper bound of each output.
#[pyfunction]
fn predict_interval<'py>(
    model: &PyModel,
    table: &Bound<'py, PyTable>,
    coverage: f64,
    n_jobs: Option<isize>,
) -> PyResult<Matrix<'py>> {
    let width = 2 * model.inner().task().output_count();
    model.map_rows(table, n_jobs, width, |model, table, runner| {
        model.predict_interval(table, coverage, runner)
    })
}

/// Returns, for each row and each class of each output, whether the class is in the prediction set.
#[pyfunction]
fn predict_set<'py>(
    model: &PyModel,
    table: &Bound<'py, PyTable>,
    coverage: f64,
    n_jobs: Option<isize>,
) -> PyResult<Matrix<'py, bool>> {
    let width = model.inner().task().width();
    model.map_rows(table, n_jobs, width, |model, table, runner| {
        model.predict_set(table, coverage, runner)
    })
}

pub fn register_items(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(check_quantiles, module)?)?;
    module.add_function(wrap_pyfunction!(fit_quantiles, module)?)?;
    module.add_function(wrap_pyfunction!(get_default_quantiles, module)?)?;
    module.add_function(wrap_pyfunction!(predict_quantiles, module)?)?;
    module.add_function(wrap_pyfunction!(predict_quantiles_out_of_bag, module)?)?;
    module.add_function(wrap_pyfunction!(calibrate_model, module)?)?;
    module.add_function(wrap_pyfunction!(compute_oob_summary, module)?)?;
    module.add_function(wrap_pyfunction!(is_calibrated, module)?)?;
    module.add_function(wrap_pyfunction!(predict_interval, module)?)?;
    module.add_function(wrap_pyfunction!(predict_set, module)?)
}
