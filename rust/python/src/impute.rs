//! Imputation of missing values.

use bosky::proximity::Imputer;
use numpy::IntoPyArray;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::arrays::Vector;
use crate::model::PyModel;
use crate::params::extract_params;
use crate::table::PyTable;

/// Pairs of a column index and the forest that predicts that column.
type ColumnForests = Vec<(usize, Py<PyModel>)>;

/// The fields of an [`Imputer`], as values that Python can pickle.
type ImputerState = (Vec<f64>, ColumnForests, usize, ColumnForests);

#[pyfunction]
fn fit_imputer(
    table: &PyTable,
    params: &Bound<'_, PyDict>,
    max_iter: usize,
    fit_all_columns: bool,
    n_jobs: Option<isize>,
) -> PyResult<ImputerState> {
    let (py, params) = (params.py(), extract_params(params)?);
    let imputer = table.run_job(py, n_jobs, |features, runner| {
        Imputer::fit(features, &params, max_iter, fit_all_columns, runner)
    })?;
    let wrap_forest = |(column, model)| Ok((column, Py::new(py, PyModel::new(py, model)?)?));
    let wrap_forests = |forests: Vec<_>| {
        forests
            .into_iter()
            .map(wrap_forest)
            .collect::<PyResult<_>>()
    };
    Ok((
        imputer.fallback_values,
        wrap_forests(imputer.forests)?,
        imputer.iteration_count,
        wrap_forests(imputer.initial_forests)?,
    ))
}

/// Returns the encoded values of each column of `table`, with the missing values imputed.
#[pyfunction]
fn impute_missing<'py>(
    py: Python<'py>,
    table: &PyTable,
    imputer: ImputerState,
    n_jobs: Option<isize>,
) -> PyResult<Vec<Vector<'py>>> {
    let (fallback_values, forests, iteration_count, initial_forests) = imputer;
    let unwrap_forest =
        |(column, model): &(usize, Py<PyModel>)| (*column, model.get().inner().clone());
    let imputer = Imputer {
        fallback_values,
        forests: forests.iter().map(unwrap_forest).collect(),
        iteration_count,
        initial_forests: initial_forests.iter().map(unwrap_forest).collect(),
    };
    let columns = table.run_job(py, n_jobs, |features, runner| {
        imputer.transform(features, runner)
    })?;
    Ok(columns
        .into_iter()
        .map(|values| values.into_pyarray(py))
        .collect())
}

pub fn register_items(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(fit_imputer, module)?)?;
    module.add_function(wrap_pyfunction!(impute_missing, module)?)
}
