//! The `Model` class.

use std::path::PathBuf;

use bosky::model::{Task, Tree};
use bosky::{Model, Runner, Table};
use numpy::Element;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyList, PyType};

use crate::arrays::{Matrix, to_matrix};
use crate::errors::OrRaise;
use crate::labels::to_label_list;
use crate::runner::run_job;
use crate::schema::PySchema;
use crate::table::PyTable;

/// A trained forest.
#[pyclass(frozen, name = "Model", module = "bosky._core")]
pub struct PyModel {
    inner: Model,
    #[pyo3(get)]
    schema: Py<PySchema>,
}

impl PyModel {
    pub fn new(py: Python<'_>, inner: Model) -> PyResult<Self> {
        let schema = Py::new(py, PySchema::from_model(py, &inner)?)?;
        Ok(Self { inner, schema })
    }

    /// Wraps `inner`, which must have this model's schema, without copying the schema.
    pub fn with_same_schema(&self, py: Python<'_>, inner: Model) -> Self {
        let schema = self.schema.clone_ref(py);
        Self { inner, schema }
    }

    pub fn inner(&self) -> &Model {
        &self.inner
    }

    pub fn get_tree(&self, index: usize) -> PyResult<&Tree> {
        let trees = self.inner.trees();
        trees.get(index).map(AsRef::as_ref).ok_or_else(|| {
            PyValueError::new_err(format!(
                "tree index {index} is out of range for {} trees",
                trees.len()
            ))
        })
    }

    /// Returns the core table. Raises unless `table` has this model's schema, with or without the
    /// levels that the model dropped.
    pub fn validate_table<'a>(&self, table: &'a PyTable) -> PyResult<&'a Table<'a>> {
        let (expected, actual) = (self.schema.get().inner(), table.schema());
        match std::ptr::eq(expected, actual)
            || expected
                .restore_levels(actual)
                .is_ok_and(|restored| restored == *actual)
        {
            true => Ok(table.as_table()),
            false => Err(PyValueError::new_err(
                "the table was encoded with the schema of another model",
            )),
        }
    }

    /// Runs `body`, which returns `width` values for each row of `table`, with the GIL released.
    pub fn map_rows<'py, T: Element>(
        &self,
        table: &Bound<'py, PyTable>,
        n_jobs: Option<isize>,
        width: usize,
        body: impl FnOnce(&Model, &Table, &Runner) -> bosky::Result<Vec<T>> + Send,
    ) -> PyResult<Matrix<'py, T>> {
        let (py, table) = (table.py(), self.validate_table(table.get())?);
        let values = run_job(py, n_jobs, None, |runner| body(&self.inner, table, runner))?;
        to_matrix(py, values, width)
    }
}

#[pymethods]
impl PyModel {
    /// Deserialises the contents of a model file.
    #[new]
    #[pyo3(signature = (data, n_jobs = None))]
    fn from_bytes(py: Python<'_>, data: &[u8], n_jobs: Option<isize>) -> PyResult<Self> {
        Self::new(
            py,
            run_job(py, n_jobs, None, |runner| Model::from_bytes(data, runner))?,
        )
    }

    #[staticmethod]
    fn load(py: Python<'_>, path: PathBuf, n_jobs: Option<isize>) -> PyResult<Self> {
        Self::new(
            py,
            run_job(py, n_jobs, None, |runner| Model::load(&path, runner))?,
        )
    }

    fn save(&self, py: Python<'_>, path: PathBuf, n_jobs: Option<isize>) -> PyResult<()> {
        run_job(py, n_jobs, None, |runner| self.inner.save(&path, runner))
    }

    #[pyo3(signature = (n_jobs = None))]
    fn to_bytes<'py>(
        &self,
        py: Python<'py>,
        n_jobs: Option<isize>,
    ) -> PyResult<Bound<'py, PyBytes>> {
        let bytes = run_job(py, n_jobs, None, |runner| self.inner.to_bytes(runner))?;
        // Unlike `PyBytes::new`, this raises `MemoryError` if the allocation fails.
        PyBytes::new_with(py, bytes.len(), |out| {
            out.copy_from_slice(&bytes);
            Ok(())
        })
    }

    /// Returns a copy without the levels of the categorical columns that no tree uses.
    fn drop_unused_levels(&self, py: Python<'_>) -> PyResult<Self> {
        Self::new(py, self.inner.drop_unused_levels().or_raise()?)
    }

    /// Returns the bytes of the file section `name`, or None.
    fn get_section(&self, name: &str) -> Option<&[u8]> {
        self.inner.sections().get(name).map(|bytes| &**bytes)
    }

    /// Returns a copy that treats `missing_codes` as missing values in every numeric column.
    fn with_missing_codes(&self, py: Python<'_>, missing_codes: Vec<f64>) -> PyResult<Self> {
        Self::new(
            py,
            self.inner
                .clone()
                .with_missing_codes(missing_codes)
                .or_raise()?,
        )
    }

    /// Returns a copy in which the section `name` is added or replaced.
    fn with_section(&self, py: Python<'_>, name: &str, data: &[u8]) -> Self {
        self.with_same_schema(py, self.inner.clone().with_section(name, data))
    }

    fn __reduce__<'py>(
        &self,
        py: Python<'py>,
    ) -> PyResult<(Bound<'py, PyType>, (Bound<'py, PyBytes>,))> {
        Ok((py.get_type::<Self>(), (self.to_bytes(py, None)?,)))
    }

    fn __deepcopy__(this: Py<Self>, _memo: &Bound<'_, PyAny>) -> Py<Self> {
        this
    }

    #[getter]
    fn task(&self) -> &'static str {
        match self.inner.task() {
            Task::Classification { .. } => "classification",
            Task::Regression { .. } => "regression",
            Task::Isolation { .. } => "isolation",
            Task::Embedding => "embedding",
        }
    }

    /// Each output's classes, or None.
    #[getter]
    fn classes<'py>(&self, py: Python<'py>) -> PyResult<Option<Vec<Bound<'py, PyList>>>> {
        let Task::Classification { classes } = self.inner.task() else {
            return Ok(None);
        };
        let lists = classes.iter().map(|labels| to_label_list(py, labels));
        lists.collect::<PyResult<_>>().map(Some)
    }

    /// The sample size and the outlier threshold of an isolation forest, or None.
    #[getter]
    fn isolation_params(&self) -> Option<(usize, f64)> {
        match *self.inner.task() {
            Task::Isolation {
                sample_size,
                offset,
            } => Some((sample_size, offset)),
            _ => None,
        }
    }

    #[getter]
    fn output_count(&self) -> usize {
        self.inner.task().output_count()
    }

    #[getter]
    fn tree_count(&self) -> usize {
        self.inner.trees().len()
    }

    #[getter]
    fn node_count(&self) -> usize {
        self.inner
            .trees()
            .iter()
            .map(|tree| tree.node_count())
            .sum()
    }

    #[getter]
    fn max_depth(&self) -> usize {
        let depths = self.inner.trees().iter().map(|tree| tree.depth());
        depths.max().unwrap_or(0)
    }

    #[getter]
    fn memory_size(&self) -> usize {
        self.inner.compute_memory_size()
    }

    /// Returns for each row the concatenated class probabilities of all outputs, the regression
    /// outputs, each output's default quantiles, or the anomaly score.
    fn predict<'py>(
        &self,
        table: &Bound<'py, PyTable>,
        n_jobs: Option<isize>,
    ) -> PyResult<Matrix<'py>> {
        self.map_rows(table, n_jobs, self.inner.prediction_width(), Model::predict)
    }

    /// Like `predict`, but a quantile forest returns its mean.
    fn predict_mean<'py>(
        &self,
        table: &Bound<'py, PyTable>,
        n_jobs: Option<isize>,
    ) -> PyResult<Matrix<'py>> {
        self.map_rows(
            table,
            n_jobs,
            self.inner.task().width(),
            Model::predict_mean,
        )
    }

    /// Returns the index of the most probable class, for each row and output.
    fn classify<'py>(
        &self,
        table: &Bound<'py, PyTable>,
        n_jobs: Option<isize>,
    ) -> PyResult<Matrix<'py, u32>> {
        self.map_rows(table, n_jobs, self.output_count(), Model::classify)
    }

    /// Returns the node index of the leaf that each row reaches in each tree.
    fn apply<'py>(
        &self,
        table: &Bound<'py, PyTable>,
        n_jobs: Option<isize>,
    ) -> PyResult<Matrix<'py, u32>> {
        self.map_rows(table, n_jobs, self.tree_count(), Model::apply)
    }

    fn __eq__(&self, other: &Self) -> bool {
        self.inner == other.inner
    }
}
