//! Out-of-bag statistics and feature importances.

use bosky::data::Dataset;
use bosky::inspect::{self, OobData, PermutationImportance};
use bosky::metrics::{self, Estimate};
use bosky::{Model, Runner, memory};
use numpy::{IntoPyArray, PyArray1, PyArrayMethods, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;

use crate::arrays::{Matrix, Vector, as_optional_slice, to_matrix};
use crate::errors::OrRaise;
use crate::model::PyModel;
use crate::names::parse_metric;
use crate::runner::run_job;
use crate::table::PyTable;
use crate::train::TrainingSet;

/// Converts `estimates` to a matrix whose columns are the mean and the standard error.
pub fn to_estimate_matrix(
    py: Python<'_>,
    estimates: impl ExactSizeIterator<Item = Estimate>,
) -> PyResult<Matrix<'_>> {
    let pairs = memory::collect(estimates.map(|estimate| [estimate.mean, estimate.standard_error]));
    to_matrix(py, pairs.or_raise()?.into_flattened(), 2)
}

/// Evaluates `model` on `data`, with optional scoring `weights`.
#[pyclass(frozen, module = "bosky._core")]
struct Evaluator {
    model: Py<PyModel>,
    data: Py<TrainingSet>,
    weights: Option<Py<PyArray1<f64>>>,
    n_jobs: Option<isize>,
}

impl Evaluator {
    fn run_job<T: Send>(
        &self,
        py: Python<'_>,
        progress: Option<&Bound<'_, PyAny>>,
        body: impl FnOnce(&Model, &Dataset, OobData, &Runner) -> bosky::Result<T> + Send,
    ) -> PyResult<T> {
        let weights = self
            .weights
            .as_ref()
            .map(|array| array.bind(py).try_readonly());
        let weights = weights.transpose()?;
        let weights = as_optional_slice(&weights)?;
        self.data
            .get()
            .run_job(py, self.n_jobs, progress, |data, runner| {
                let oob_data = OobData::new(data).with_scoring_weights(weights)?;
                body(self.model.get().inner(), data, oob_data, runner)
            })
    }
}

#[pymethods]
impl Evaluator {
    #[new]
    fn new(
        model: Py<PyModel>,
        data: Py<TrainingSet>,
        weights: Option<Py<PyArray1<f64>>>,
        n_jobs: Option<isize>,
    ) -> Self {
        Self {
            model,
            data,
            weights,
            n_jobs,
        }
    }

    /// Returns the mean loss of `predictions`, the mean loss of a constant prediction, and the
    /// target scale by which both are divided.
    fn compute_mean_loss(
        &self,
        py: Python<'_>,
        scoring: &str,
        predictions: PyReadonlyArray2<'_, f64>,
    ) -> PyResult<(f64, f64, f64)> {
        let (metric, predictions) = (parse_metric(scoring)?, predictions.as_slice()?);
        let loss = self.run_job(py, None, |model, _, oob_data, _| {
            metrics::compute_mean_loss(metric, model.task(), &oob_data.scoring_data, predictions)
        })?;
        Ok((loss.value, loss.baseline, loss.target_scale))
    }

    fn compute_oob_curve<'py>(
        &self,
        scoring: &str,
        progress: &Bound<'py, PyAny>,
    ) -> PyResult<Vector<'py>> {
        let (py, metric) = (progress.py(), parse_metric(scoring)?);
        let losses = self.run_job(py, Some(progress), |model, _, oob_data, runner| {
            inspect::compute_oob_curve(model, oob_data, metric, runner)
        })?;
        Ok(losses.into_pyarray(py))
    }

    fn compute_strength_correlation(
        &self,
        py: Python<'_>,
        progress: &Bound<'_, PyAny>,
    ) -> PyResult<(f64, f64, f64)> {
        let result = self.run_job(py, Some(progress), |model, _, oob_data, runner| {
            inspect::compute_strength_correlation(model, oob_data, runner)
        })?;
        Ok((result.strength, result.correlation, result.bound))
    }

    fn compute_unbiased_importance<'py>(
        &self,
        progress: &Bound<'py, PyAny>,
    ) -> PyResult<Vector<'py>> {
        let importances =
            self.run_job(progress.py(), Some(progress), |model, data, _, runner| {
                inspect::compute_unbiased_importance(model, data, runner)
            })?;
        Ok(importances.into_pyarray(progress.py()))
    }

    /// Returns the loss without permutation, and the loss increase for each column group. With
    /// `per_class`, the increases within each class follow.
    #[expect(clippy::too_many_arguments, reason = "they are Python arguments")]
    fn compute_permutation_importance<'py>(
        &self,
        oob: bool,
        scoring: &str,
        repeat_count: usize,
        seed: u64,
        column_groups: Option<PyReadonlyArray1<'py, u32>>,
        per_class: bool,
        progress: &Bound<'py, PyAny>,
    ) -> PyResult<(f64, Matrix<'py>)> {
        let py = progress.py();
        let permutation = PermutationImportance {
            column_sets: as_optional_slice(&column_groups)?,
            metric: parse_metric(scoring)?,
            repeat_count,
            seed,
            per_class,
        };
        let result = self.run_job(
            py,
            Some(progress),
            |model, data, oob_data, runner| match oob {
                true => permutation.compute_out_of_bag(model, oob_data, runner),
                false => permutation.compute_held_out(model, data, runner),
            },
        )?;
        let loss_increases = to_estimate_matrix(py, result.loss_increases.into_iter())?;
        Ok((result.baseline, loss_increases))
    }
}

/// Returns each column's group index. Groups are numbered in the order of their first columns.
#[pyfunction]
fn group_correlated_columns<'py>(
    py: Python<'py>,
    model: &PyModel,
    table: &PyTable,
    min_association: f64,
    n_jobs: Option<isize>,
) -> PyResult<Vector<'py, u32>> {
    let table = model.validate_table(table)?;
    let groups = run_job(py, n_jobs, None, |runner| {
        inspect::find_correlated_sets(model.inner(), table, min_association, runner)
    })?;
    Ok(groups.into_pyarray(py))
}

pub fn register_items(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Evaluator>()?;
    module.add_function(wrap_pyfunction!(group_correlated_columns, module)?)
}
