//! The `TrainingSet` class, which grows trees and computes out-of-bag predictions.

use bosky::Runner;
use bosky::data::{Dataset, Labels, Targets};
use bosky::sampling::{Population, RowInputs};
use bosky::train::{Plan, RowCounts, Trainer};
use numpy::{IntoPyArray, PyArray1, PyArray2, PyArrayMethods, PyUntypedArrayMethods};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::arrays::{Matrix, Vector, as_optional_slice, to_matrix};
use crate::errors::OrRaise;
use crate::labels::extract_classes;
use crate::model::PyModel;
use crate::params::{extract_params, to_estimator_exception};
use crate::runner::run_job;
use crate::table::PyTable;

/// C-ordered arrays of rows x outputs.
enum TargetArray {
    Classes(Py<PyArray2<u32>>, Vec<Labels>),
    Numbers(Py<PyArray2<f64>>),
    None,
}

/// The Python objects that own a dataset's memory.
struct TrainingInputs {
    table: Py<PyTable>,
    targets: TargetArray,
    weights: Option<Py<PyArray1<f64>>>,
    groups: Option<Py<PyArray1<u32>>>,
}

impl TrainingInputs {
    /// Calls `body` with a dataset that borrows the arrays. They are validated on every call,
    /// because Python code can modify them.
    fn borrow_dataset<T>(
        &self,
        py: Python<'_>,
        body: impl FnOnce(&Dataset) -> PyResult<T>,
    ) -> PyResult<T> {
        let (indices, values);
        let targets = match &self.targets {
            TargetArray::Classes(array, labels) => {
                indices = array.bind(py).try_readonly()?;
                let indices = indices.as_slice()?;
                Targets::Classes { indices, labels }
            }
            TargetArray::Numbers(array) => {
                values = array.bind(py).try_readonly()?;
                let (values, output_count) = (values.as_slice()?, values.shape()[1]);
                Targets::Numbers {
                    values,
                    output_count,
                }
            }
            TargetArray::None => Targets::None,
        };
        let weights = self
            .weights
            .as_ref()
            .map(|array| array.bind(py).try_readonly());
        let groups = self
            .groups
            .as_ref()
            .map(|array| array.bind(py).try_readonly());
        let (weights, groups) = (weights.transpose()?, groups.transpose()?);
        let mut data = Dataset::new(self.table.get().to_features()?, targets).or_raise()?;
        if let Some(weights) = as_optional_slice(&weights)? {
            data = data.with_weights(weights).or_raise()?;
        }
        if let Some(groups) = as_optional_slice(&groups)? {
            data = data.with_groups(groups).or_raise()?;
        }
        body(&data)
    }
}

/// A validated table with its targets, weights and groups. Its features are ranked once, and the
/// ranks are reused by every call of `grow_trees`.
#[pyclass(frozen, module = "bosky._core")]
pub struct TrainingSet {
    /// Borrows from `inputs`, so it is declared first in order to be dropped first.
    trainer: Trainer<'static>,
    inputs: TrainingInputs,
}

/// Parameter values that are resolved for one training set.
#[pyclass(frozen, get_all, name = "Plan", module = "bosky._core")]
pub struct PyPlan {
    tree_count: usize,
    columns_per_node: usize,
}

impl TrainingSet {
    pub fn trainer(&self) -> &Trainer<'_> {
        &self.trainer
    }

    /// Runs `body` on the dataset, with the GIL released. See [`run_job`].
    pub fn run_job<T: Send>(
        &self,
        py: Python<'_>,
        n_jobs: Option<isize>,
        progress: Option<&Bound<'_, PyAny>>,
        body: impl FnOnce(&Dataset, &Runner) -> bosky::Result<T> + Send,
    ) -> PyResult<T> {
        self.inputs.borrow_dataset(py, |data| {
            run_job(py, n_jobs, progress, |runner| body(data, runner))
        })
    }
}

#[pymethods]
impl TrainingSet {
    /// If `classes` lists each output's labels, `targets` holds indices into those lists.
    #[new]
    #[pyo3(signature = (table, targets = None, classes = None, weights = None, groups = None))]
    fn new(
        py: Python<'_>,
        table: Py<PyTable>,
        targets: Option<Bound<'_, PyAny>>,
        classes: Option<Vec<Bound<'_, PyAny>>>,
        weights: Option<Py<PyArray1<f64>>>,
        groups: Option<Py<PyArray1<u32>>>,
    ) -> PyResult<Self> {
        let targets = match (targets, classes) {
            (Some(indices), Some(classes)) => {
                TargetArray::Classes(indices.cast_into()?.unbind(), extract_classes(&classes)?)
            }
            (Some(values), None) => TargetArray::Numbers(values.cast_into()?.unbind()),
            (None, _) => TargetArray::None,
        };
        let inputs = TrainingInputs {
            table,
            targets,
            weights,
            groups,
        };
        let trainer = inputs.borrow_dataset(py, |data| {
            #[allow(unsafe_code)]
            // SAFETY: `data` points only into heap memory that `inputs` keeps alive and that does
            // not move with it. The trainer is stored beside `inputs`, and `Self::trainer` limits
            // its lifetime to that of `self`.
            let data = unsafe { std::mem::transmute::<Dataset<'_>, Dataset<'static>>(*data) };
            Ok(Trainer::new(data))
        })?;
        Ok(Self { trainer, inputs })
    }

    /// Validates `params`, and resolves them for this training set.
    fn create_plan(&self, params: &Bound<'_, PyDict>) -> PyResult<PyPlan> {
        let (py, params) = (params.py(), extract_params(params)?);
        self.inputs.borrow_dataset(py, |data| {
            let plan = Plan::new(&params, data).map_err(to_estimator_exception)?;
            Ok(PyPlan {
                tree_count: params.n_estimators,
                columns_per_node: plan.columns_per_node,
            })
        })
    }

    /// Returns the number of rows that the weighted table represents: see [`Population::size`].
    fn compute_population_size(&self, py: Python<'_>) -> PyResult<usize> {
        self.inputs.borrow_dataset(py, |data| {
            Ok(Population::new(data.row_count(), data.weights()).size)
        })
    }

    /// Returns each row's class factors of weight and of probability, or None unless `params` has
    /// class weights that apply before the draw.
    fn compute_class_factors<'py>(
        &self,
        params: &Bound<'py, PyDict>,
    ) -> PyResult<Option<(Vector<'py>, Option<Vector<'py>>)>> {
        let (py, params) = (params.py(), extract_params(params)?);
        let factors = self.inputs.borrow_dataset(py, |data| {
            let classes = RowInputs::from(data).classes;
            (params.class_weight.compute_factors(classes, data.weights())).or_raise()
        })?;
        Ok(factors.map(|factors| {
            let probability = factors.probability.map(|values| values.into_pyarray(py));
            (factors.weight.into_pyarray(py), probability)
        }))
    }

    /// Returns the hash by which a model identifies its training set.
    fn compute_fingerprint(&self, py: Python<'_>, n_jobs: Option<isize>) -> PyResult<u64> {
        self.run_job(py, n_jobs, None, |data, runner| {
            runner.run(|job| data.compute_fingerprint(job))
        })
    }

    /// Raises `ValueError` if the table contains infinity, as `grow_trees` would.
    fn check_finite(&self, py: Python<'_>) -> PyResult<()> {
        self.compute_fingerprint(py, Some(1)).map(drop)
    }

    /// Ranks the features in advance, for later calls of `grow_trees`.
    fn rank_features(
        &self,
        params: &Bound<'_, PyDict>,
        n_jobs: Option<isize>,
        progress: Option<&Bound<'_, PyAny>>,
    ) -> PyResult<()> {
        let (py, params) = (params.py(), extract_params(params)?);
        run_job(py, n_jobs, progress, |runner| {
            self.trainer.prepare(&params, runner)
        })
    }

    /// Grows the trees with indices `start..stop`, and calls `progress` with the number completed.
    #[pyo3(signature = (params, start, stop, n_jobs, progress = None))]
    fn grow_trees(
        &self,
        params: &Bound<'_, PyDict>,
        start: usize,
        stop: usize,
        n_jobs: Option<isize>,
        progress: Option<&Bound<'_, PyAny>>,
    ) -> PyResult<PyModel> {
        let (py, params) = (params.py(), extract_params(params)?);
        let model = run_job(py, n_jobs, progress, |runner| {
            self.trainer.grow(&params, start..stop, runner)
        })?;
        PyModel::new(py, model)
    }

    /// Returns the out-of-bag prediction of each row, or NaN for a row that is in every bag.
    fn predict_out_of_bag<'py>(
        &self,
        py: Python<'py>,
        model: &PyModel,
        n_jobs: Option<isize>,
    ) -> PyResult<Matrix<'py>> {
        model.validate_table(self.inputs.table.get())?;
        let model = model.inner();
        let values = self.run_job(py, n_jobs, None, |data, runner| {
            model.predict_out_of_bag(data, runner)
        })?;
        to_matrix(py, values, model.task().width())
    }
}

/// Resolves `params` for a table that is not in memory. Returns the number of draws in a bag, the
/// minimum row counts of a split and of a leaf, and whether the weights are counts. The other
/// arguments are those of [`Population::from_totals`].
#[pyfunction]
#[pyo3(signature = (params, row_count, integer_total = None))]
fn resolve_row_counts(
    params: &Bound<'_, PyDict>,
    row_count: usize,
    integer_total: Option<f64>,
) -> PyResult<(usize, usize, usize, bool)> {
    let population = Population::from_totals(row_count, integer_total);
    let counts =
        RowCounts::new(&extract_params(params)?, population).map_err(to_estimator_exception)?;
    let draw_count = counts.sampling.draw_count().unwrap_or(row_count);
    Ok((
        draw_count,
        counts.min_rows_split,
        counts.min_rows_leaf,
        population.has_counts,
    ))
}

/// Returns whether all trees were grown on exactly the rows, targets, weights and groups of `data`.
#[pyfunction]
fn is_trained_on(
    py: Python<'_>,
    model: &PyModel,
    data: &TrainingSet,
    n_jobs: Option<isize>,
) -> PyResult<bool> {
    data.run_job(py, n_jobs, None, |data, runner| {
        runner.run(|job| model.inner().is_trained_on(data, job))
    })
}

/// Returns whether some tree was grown on the rows and targets of `data`, in any order and with any
/// weights and groups.
#[pyfunction]
fn is_any_tree_trained_on(
    py: Python<'_>,
    model: &PyModel,
    data: &TrainingSet,
    n_jobs: Option<isize>,
) -> PyResult<bool> {
    data.run_job(py, n_jobs, None, |data, runner| {
        runner.run(|job| model.inner().is_any_tree_trained_on(data, job))
    })
}

/// Returns a copy of `model` which records that its parameters were selected out of bag.
#[pyfunction]
fn mark_as_tuned(py: Python<'_>, model: &PyModel) -> PyResult<PyModel> {
    PyModel::new(py, model.inner().clone().mark_as_tuned())
}

/// Returns whether the parameters of some tree were selected out of bag.
#[pyfunction]
fn is_tuned(model: &PyModel) -> bool {
    model.inner().runs().iter().any(|run| run.is_tuned)
}

/// Returns `model` with `fingerprint` in place of the fingerprint of its last training run.
#[pyfunction]
fn replace_fingerprint(py: Python<'_>, model: &PyModel, fingerprint: u64) -> PyResult<PyModel> {
    PyModel::new(py, model.inner().clone().replace_fingerprint(fingerprint))
}

pub fn register_items(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<TrainingSet>()?;
    module.add_class::<PyPlan>()?;
    module.add_function(wrap_pyfunction!(resolve_row_counts, module)?)?;
    module.add_function(wrap_pyfunction!(is_trained_on, module)?)?;
    module.add_function(wrap_pyfunction!(is_any_tree_trained_on, module)?)?;
    module.add_function(wrap_pyfunction!(mark_as_tuned, module)?)?;
    module.add_function(wrap_pyfunction!(is_tuned, module)?)?;
    module.add_function(wrap_pyfunction!(replace_fingerprint, module)?)
}
