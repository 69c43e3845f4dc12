//! Proximities, and the synthetic training set of an unsupervised forest.

use bosky::proximity::{self, Proximity, ProximityKind, ProximityOptions};
use numpy::{IntoPyArray, PyReadonlyArray1};
use pyo3::prelude::*;

use crate::arrays::{Vector, as_optional_slice};
use crate::model::PyModel;
use crate::names::parse_choice;
use crate::runner::run_job;
use crate::table::PyTable;
use crate::train::TrainingSet;

const PROXIMITY_KINDS: &[(&str, ProximityKind)] = &[
    ("all", ProximityKind::All),
    ("oob", ProximityKind::OutOfBag),
    ("gap", ProximityKind::Gap),
];

/// An index of rows by leaf, from which their proximities are computed.
#[pyclass(frozen, name = "Proximity", module = "bosky._core")]
struct PyProximity {
    inner: Proximity,
    model: Py<PyModel>,
    n_jobs: Option<isize>,
}

#[pymethods]
impl PyProximity {
    /// Indexes the first `row_count` rows of `data`.
    #[new]
    #[pyo3(signature = (model, data, *, kind, row_count, exact, classes, n_jobs))]
    fn new(
        model: Bound<'_, PyModel>,
        data: &TrainingSet,
        kind: &str,
        row_count: usize,
        exact: bool,
        classes: Option<PyReadonlyArray1<'_, u32>>,
        n_jobs: Option<isize>,
    ) -> PyResult<Self> {
        let options = ProximityOptions {
            kind: parse_choice(PROXIMITY_KINDS, "kind", kind)?,
            row_count: Some(row_count),
            exact,
            classes: as_optional_slice(&classes)?,
        };
        let (py, forest) = (model.py(), model.get().inner());
        let inner = data.run_job(py, n_jobs, None, |data, runner| {
            Proximity::new(forest, data, &options, runner)
        })?;
        Ok(Self {
            inner,
            model: model.unbind(),
            n_jobs,
        })
    }

    #[getter]
    fn row_count(&self) -> usize {
        self.inner.row_count()
    }

    /// Returns the values, column indices and row offsets of a CSR proximity matrix.
    #[pyo3(signature = (k, new_rows = None))]
    fn compute_matrix<'py>(
        &self,
        py: Python<'py>,
        k: Option<usize>,
        new_rows: Option<&PyTable>,
    ) -> PyResult<(Vector<'py>, Vector<'py, i32>, Vector<'py, u64>)> {
        let new_rows = new_rows.map(|table| self.model.get().validate_table(table));
        let new_rows = new_rows.transpose()?;
        let matrix = run_job(py, self.n_jobs, None, |runner| match new_rows {
            Some(table) => self.inner.compute_matrix_for(table, k, runner),
            None => self.inner.compute_matrix(k, runner),
        })?;
        let columns: Vec<_> = matrix.columns.into_iter().map(u32::cast_signed).collect();
        Ok((
            matrix.values.into_pyarray(py),
            columns.into_pyarray(py),
            matrix.row_offsets.into_pyarray(py),
        ))
    }

    fn multiply_vector<'py>(&self, vector: PyReadonlyArray1<'py, f64>) -> PyResult<Vector<'py>> {
        let (py, vector) = (vector.py(), vector.as_slice()?);
        let product = run_job(py, self.n_jobs, None, |runner| {
            self.inner.multiply_vector(vector, runner)
        })?;
        Ok(product.into_pyarray(py))
    }

    fn compute_outlier_scores<'py>(&self, py: Python<'py>) -> PyResult<Vector<'py>> {
        let scores = run_job(py, self.n_jobs, None, |runner| {
            self.inner.compute_outlier_scores(runner)
        })?;
        Ok(scores.into_pyarray(py))
    }

    fn find_prototypes(&self, py: Python<'_>, count: usize) -> PyResult<Vec<Vec<u32>>> {
        run_job(py, self.n_jobs, None, |runner| {
            self.inner.select_prototypes(count, runner)
        })
    }
}

/// Returns the rows of `table`, followed by a copy in which each column is shuffled independently.
#[pyfunction]
fn append_shuffled_copy(
    py: Python<'_>,
    table: &PyTable,
    seed: u64,
    n_jobs: Option<isize>,
) -> PyResult<PyTable> {
    let columns = table.run_job(py, n_jobs, |features, runner| {
        proximity::append_shuffled_copy(features, seed, runner)
    })?;
    PyTable::from_encoded_columns(columns, table.schema.bind(py))
}

pub fn register_items(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<PyProximity>()?;
    module.add_function(wrap_pyfunction!(append_shuffled_copy, module)?)
}
