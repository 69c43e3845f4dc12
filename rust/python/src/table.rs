//! The `Table` class: a core table, its schema, and the owners of its memory.

#![allow(unsafe_code)]

use bosky::data::{Column, Features, Kind, NumericSlice, SparseRows};
use bosky::{Runner, Schema, Table, memory};
use numpy::{IntoPyArray, PyReadonlyArray1, PyUntypedArray};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyMapping};

use crate::arrays::{Matrix, StridedArray, Vector, as_optional_slice, to_matrix};
use crate::columns::{ColumnTuple, InputColumn, PreparedColumn};
use crate::errors::{OrRaise, add_error_location};
use crate::runner::run_job;
use crate::schema::{PySchema, check_column_index};
use crate::values::ObjectReader;

/// A user's table, and the schema that encodes it.
#[pyclass(frozen, name = "Table", module = "bosky._core")]
pub struct PyTable {
    /// Borrows from `_arrays` and `_buffers`. [`Self::as_table`] limits its lifetime to `self`.
    table: Table<'static>,
    _arrays: Vec<Py<PyAny>>,
    _buffers: Vec<Vec<f64>>,
    #[pyo3(get)]
    pub schema: Py<PySchema>,
}

impl PyTable {
    pub fn as_table(&self) -> &Table<'_> {
        &self.table
    }

    pub fn schema(&self) -> &Schema {
        self.schema.get().inner()
    }

    pub fn to_features(&self) -> PyResult<Features<'_>> {
        Features::new(self.as_table(), self.schema()).or_raise()
    }

    /// Runs `body` on the table's features, with the GIL released.
    pub fn run_job<T: Send>(
        &self,
        py: Python<'_>,
        n_jobs: Option<isize>,
        body: impl FnOnce(Features, &Runner) -> bosky::Result<T> + Send,
    ) -> PyResult<T> {
        let features = self.to_features()?;
        run_job(py, n_jobs, None, |runner| body(features, runner))
    }

    /// Creates a table that owns `buffers`, each of which is a column of encoded values.
    pub fn from_encoded_columns(
        buffers: Vec<Vec<f64>>,
        schema: &Bound<'_, PySchema>,
    ) -> PyResult<Self> {
        let columns = buffers.iter().map(|buffer| {
            // SAFETY: the table takes ownership of `buffers`, and never modifies them.
            Column::new(unsafe { extend_lifetime(buffer) }).with_encoded_values()
        });
        let table = Table::from_columns(columns.collect()).or_raise()?;
        // SAFETY: the table borrows only from `buffers`.
        unsafe { Self::new(table, [], buffers, schema) }
    }

    /// # Safety
    /// `table` must borrow only from the data of `arrays` and from the elements of `buffers`.
    unsafe fn new<'a, 'py: 'a>(
        table: Table<'_>,
        arrays: impl IntoIterator<Item = &'a Bound<'py, PyAny>>,
        buffers: Vec<Vec<f64>>,
        schema: &Bound<'_, PySchema>,
    ) -> PyResult<Self> {
        Features::new(&table, schema.get().inner()).or_raise()?;
        Ok(Self {
            // SAFETY: `self` keeps the owners alive, and moving them does not move their heap data.
            table: unsafe { std::mem::transmute::<Table<'_>, Table<'static>>(table) },
            _arrays: (arrays.into_iter().map(|array| array.clone().unbind())).collect(),
            _buffers: buffers,
            schema: schema.clone().unbind(),
        })
    }

    /// # Safety
    /// `inputs` must borrow only from the data of `arrays`, and from Python lists.
    unsafe fn from_input_columns<'a, 'py: 'a>(
        inputs: impl Iterator<Item = PyResult<InputColumn<'a, 'py>>>,
        arrays: impl IntoIterator<Item = &'a Bound<'py, PyAny>>,
        schema: &Bound<'_, PySchema>,
    ) -> PyResult<Self> {
        let (py, inner) = (schema.py(), schema.get().inner());
        let (mut columns, mut buffers) = (Vec::new(), Vec::new());
        for (index, input) in inputs.enumerate() {
            let input = input
                .map_err(|error| add_error_location(py, &inner.describe_column(index), error))?;
            let prepared = input
                .prepare_for_kind(py, inner.get_kind(index))
                .or_else(|error| {
                    schema.get().raise_unless_unused(py, index, error)?;
                    let missing = memory::allocate_filled(input.row_count(), f64::NAN);
                    missing.map(PreparedColumn::Owned).or_raise()
                });
            match prepared? {
                PreparedColumn::Borrowed(column) => columns.push(column),
                PreparedColumn::Owned(buffer) => {
                    // SAFETY: the table takes ownership of `buffer`, and never modifies it.
                    let values = unsafe { extend_lifetime(&buffer) };
                    columns.push(Column::new(values).with_encoded_values());
                    buffers.push(buffer);
                }
            }
        }
        let table = Table::from_columns(columns).or_raise()?;
        // SAFETY: the columns borrow from `arrays` or `buffers`. Lists were copied into `buffers`.
        unsafe { Self::new(table, arrays, buffers, schema) }
    }
}

/// # Safety
/// The result must not be used after the owner of `values` is modified or dropped.
unsafe fn extend_lifetime<'a>(values: &[f64]) -> NumericSlice<'a> {
    // SAFETY: the memory stays valid and unmodified, per `# Safety`.
    NumericSlice::F64(unsafe { std::slice::from_raw_parts(values.as_ptr(), values.len()) })
}

#[pymethods]
impl PyTable {
    /// Borrows a numeric matrix. Only categorical columns are copied, to encode their levels.
    #[staticmethod]
    fn from_matrix(
        matrix: &Bound<'_, PyUntypedArray>,
        schema: &Bound<'_, PySchema>,
    ) -> PyResult<Self> {
        let (array, owners) = (StridedArray::<2>::new(matrix)?, [matrix.as_any()]);
        let (inner, column_count) = (schema.get().inner(), array.shape[1]);
        inner.check_column_count(column_count).or_raise()?;
        if (inner.iter_encoded_columns()).all(|(_, kind)| matches!(kind, Kind::Integer { .. })) {
            // SAFETY: the table borrows only from `matrix`.
            return unsafe { Self::new(array.to_table()?, owners, Vec::new(), schema) };
        }
        let inputs =
            (0..column_count).map(|column| Ok(InputColumn::Array(array.get_column(column)?, None)));
        // SAFETY: `inputs` borrow only from `matrix`.
        unsafe { Self::from_input_columns(inputs, owners, schema) }
    }

    /// Borrows the columns that are arrays of numbers or times, and encodes copies of the others.
    #[staticmethod]
    fn from_columns(columns: Vec<ColumnTuple<'_>>, schema: &Bound<'_, PySchema>) -> PyResult<Self> {
        schema
            .get()
            .inner()
            .check_column_count(columns.len())
            .or_raise()?;
        let inputs = columns.iter().map(ColumnTuple::to_input_column);
        let owners = columns.iter().flat_map(ColumnTuple::iter_arrays);
        // SAFETY: each input borrows only from its column's arrays and list of objects.
        unsafe { Self::from_input_columns(inputs, owners, schema) }
    }

    /// Borrows the arrays of a CSR matrix in canonical form.
    #[staticmethod]
    fn from_csr(
        data: &Bound<'_, PyUntypedArray>,
        indices: &Bound<'_, PyUntypedArray>,
        indptr: &Bound<'_, PyUntypedArray>,
        schema: &Bound<'_, PySchema>,
    ) -> PyResult<Self> {
        let sparse = SparseRows::new(
            StridedArray::new(indptr)?.to_indices()?,
            StridedArray::new(indices)?.to_indices()?,
            StridedArray::new(data)?.to_slice()?,
            schema.get().inner().column_count(),
        );
        let table = Table::from_sparse(sparse.or_raise()?);
        let owners = [data, indices, indptr].map(Bound::as_any);
        // SAFETY: the table borrows only from `owners`.
        unsafe { Self::new(table, owners, Vec::new(), schema) }
    }

    /// Encodes rows that are mappings from column names to values.
    #[staticmethod]
    fn from_records(
        records: Vec<Bound<'_, PyAny>>,
        schema: &Bound<'_, PySchema>,
    ) -> PyResult<Self> {
        let (py, inner) = (schema.py(), schema.get().inner());
        let Some(names) = &schema.get().names else {
            return Err(PyValueError::new_err(
                "X is a dict, but the model was fitted without column names; pass an array",
            ));
        };
        let (row_count, column_count) = (records.len(), inner.column_count());
        let mut buffer =
            memory::with_capacity(row_count.saturating_mul(column_count)).or_raise()?;
        let reader = ObjectReader::default();
        for (row, record) in records.iter().enumerate() {
            py.check_signals()?;
            for (column, name) in names.bind(py).iter().enumerate() {
                let Some(object) = get_record_field(record, &name, row)? else {
                    return Err(PyValueError::new_err(format!(
                        "row {row} of X lacks {}; pass None for a missing value",
                        inner.describe_column(column)
                    )));
                };
                let encoded = reader
                    .encode_object(&object, inner.get_kind(column))
                    .or_else(|error| {
                        (schema.get().raise_unless_unused(py, column, error)).map(|()| f64::NAN)
                    });
                buffer.push(encoded?);
            }
        }
        // SAFETY: the table takes ownership of `buffer`, and never modifies it.
        let values = unsafe { extend_lifetime(&buffer) };
        let create_column = |column| {
            Column::from_strided(values, row_count, column, column_count as isize)
                .map(Column::with_encoded_values)
        };
        let table = match inner.iter_encoded_columns().len() {
            0 => Table::from_rows(values, column_count),
            _ => (0..column_count)
                .map(create_column)
                .collect::<Result<_, _>>()
                .and_then(Table::from_columns),
        };
        // SAFETY: the table borrows only from `buffer`.
        unsafe { Self::new(table.or_raise()?, [], vec![buffer], schema) }
    }

    #[getter]
    fn row_count(&self) -> usize {
        self.table.row_count()
    }

    #[getter]
    fn column_count(&self) -> usize {
        self.table.column_count()
    }

    #[getter]
    fn is_sparse(&self) -> bool {
        self.table.as_sparse().is_some()
    }

    /// Returns a dense copy of the encoded values: levels as indices, and times minus their origin.
    fn to_numpy<'py>(&self, py: Python<'py>) -> PyResult<Matrix<'py>> {
        const BLOCK_ROWS: usize = 256;
        let features = self.to_features()?;
        let column_count = features.column_count();
        let mut values = memory::allocate_matrix(features.row_count(), column_count).or_raise()?;
        for (block, out) in values.chunks_mut(BLOCK_ROWS * column_count).enumerate() {
            let first_row = block * BLOCK_ROWS;
            features.read_rows(first_row..first_row + out.len() / column_count, out);
        }
        to_matrix(py, values, column_count)
    }

    /// Returns the encoded values of `column`, for at most the first `max_rows` rows.
    #[pyo3(signature = (column, max_rows = usize::MAX))]
    fn read_column<'py>(
        &self,
        py: Python<'py>,
        column: usize,
        max_rows: usize,
    ) -> PyResult<Vector<'py>> {
        let features = self.to_features()?;
        check_column_index(column, features.column_count())?;
        let mut values = memory::allocate_zeroed(max_rows.min(features.row_count())).or_raise()?;
        features.read_column(column, 0..values.len(), &mut values);
        Ok(values.into_pyarray(py))
    }

    /// Returns the schema without the levels that occur once in an identifier-like column, or None
    /// if no level is dropped.
    fn drop_identifiers(
        &self,
        py: Python<'_>,
        weights: Option<PyReadonlyArray1<'_, f64>>,
    ) -> PyResult<Option<PySchema>> {
        let weights = as_optional_slice(&weights)?;
        let schema = self.to_features()?.drop_identifiers(weights).or_raise()?;
        ((schema != *self.schema()).then(|| PySchema::new(py, schema))).transpose()
    }

    /// Returns a hash of each row. Rows with equal values have equal hashes.
    fn compute_row_hashes<'py>(&self, py: Python<'py>) -> PyResult<Vector<'py, u64>> {
        Ok(self
            .to_features()?
            .compute_row_hashes()
            .or_raise()?
            .into_pyarray(py))
    }
}

fn get_record_field<'py>(
    record: &Bound<'py, PyAny>,
    name: &Bound<'py, PyAny>,
    row: usize,
) -> PyResult<Option<Bound<'py, PyAny>>> {
    if let Ok(dict) = record.cast::<PyDict>() {
        return dict.get_item(name);
    }
    let Ok(mapping) = record.cast::<PyMapping>() else {
        let actual_type = record.get_type().name()?;
        return Err(PyTypeError::new_err(format!(
            "row 0 of X is a dict, but row {row} is a {actual_type}"
        )));
    };
    (mapping.contains(name)?.then(|| mapping.get_item(name))).transpose()
}
