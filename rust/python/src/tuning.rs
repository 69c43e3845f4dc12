//! Hyperparameter tuning and feature selection.

use bosky::tuning::{self, BackwardElimination, Fold};
use numpy::{IntoPyArray, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::arrays::{Matrix, Vector};
use crate::errors::OrRaise;
use crate::inspect::to_estimate_matrix;
use crate::model::PyModel;
use crate::names::parse_metric;
use crate::params::extract_params;
use crate::runner::run_job;
use crate::train::TrainingSet;

/// Returns the number of trees that `model` should have before the next call of this function.
#[pyfunction]
fn estimate_tree_count(
    py: Python<'_>,
    model: &PyModel,
    data: &TrainingSet,
    n_jobs: Option<isize>,
) -> PyResult<usize> {
    data.run_job(py, n_jobs, None, |data, runner| {
        tuning::estimate_tree_count(model.inner(), data, runner)
    })
}

/// `(max_features, min_samples_leaf, tree_count, loss)`.
type TrialTuple = (usize, usize, usize, f64);

/// Returns the trials, the index of the best trial, and the trees that were grown for it.
#[pyfunction]
fn tune_params(
    data: &TrainingSet,
    params: &Bound<'_, PyDict>,
    n_jobs: Option<isize>,
    progress: &Bound<'_, PyAny>,
) -> PyResult<(Vec<TrialTuple>, usize, PyModel)> {
    let (py, params) = (params.py(), extract_params(params)?);
    let result = run_job(py, n_jobs, Some(progress), |runner| {
        tuning::tune_parameters(data.trainer(), &params, runner)
    })?;
    let trials = (result.trials.iter()).map(|trial| {
        (
            trial.max_features,
            trial.min_samples_leaf,
            trial.tree_count,
            trial.loss,
        )
    });
    let model = PyModel::new(py, result.model)?;
    Ok((trials.collect(), result.best_index, model))
}

/// Returns the number of columns at each step of a backward elimination.
#[pyfunction]
fn compute_elimination_sizes(column_count: usize, step: f64) -> PyResult<Vec<usize>> {
    BackwardElimination::list_column_counts(column_count, step).or_raise()
}

/// Returns the column indices in descending order of importance.
#[pyfunction]
fn rank_columns<'py>(
    data: &TrainingSet,
    params: &Bound<'py, PyDict>,
    n_jobs: Option<isize>,
) -> PyResult<Vector<'py, u32>> {
    let (py, params) = (params.py(), extract_params(params)?);
    let ranking = data.run_job(py, n_jobs, None, |data, runner| {
        tuning::rank_columns(data, &params, runner)
    })?;
    Ok(ranking.into_pyarray(py))
}

/// Returns the column ranking, the loss at each step, and the number of selected columns. Each fold
/// is a pair of its rows and the result of `rank_columns` on all other rows.
#[pyfunction]
#[expect(clippy::too_many_arguments, reason = "they are Python arguments")]
fn select_features<'py>(
    data: &TrainingSet,
    params: &Bound<'py, PyDict>,
    scoring: &str,
    step: f64,
    tolerance: f64,
    folds: Vec<(PyReadonlyArray1<'py, u32>, PyReadonlyArray1<'py, u32>)>,
    n_jobs: Option<isize>,
    progress: &Bound<'py, PyAny>,
) -> PyResult<(Vector<'py, u32>, Matrix<'py>, usize)> {
    let (py, params) = (params.py(), extract_params(params)?);
    let elimination = BackwardElimination {
        metric: parse_metric(scoring)?,
        step,
        tolerance,
    };
    let folds = folds.iter().map(|(rows, ranking)| {
        let (rows, ranking) = (rows.as_slice()?, ranking.as_slice()?);
        Ok(Fold { rows, ranking })
    });
    let folds = folds.collect::<PyResult<Vec<_>>>()?;
    let result = data.run_job(py, n_jobs, Some(progress), |data, runner| {
        elimination.select_columns(data, &params, &folds, runner)
    })?;
    let losses = to_estimate_matrix(py, result.steps.iter().map(|(_, loss)| *loss))?;
    Ok((
        result.ranking.into_pyarray(py),
        losses,
        result.selected_count,
    ))
}

pub fn register_items(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("INITIAL_TREE_COUNT", tuning::MIN_AUTO_TREE_COUNT)?;
    module.add("MAX_TREE_COUNT", tuning::MAX_AUTO_TREE_COUNT)?;
    module.add_function(wrap_pyfunction!(estimate_tree_count, module)?)?;
    module.add_function(wrap_pyfunction!(tune_params, module)?)?;
    module.add_function(wrap_pyfunction!(compute_elimination_sizes, module)?)?;
    module.add_function(wrap_pyfunction!(rank_columns, module)?)?;
    module.add_function(wrap_pyfunction!(select_features, module)?)
}
