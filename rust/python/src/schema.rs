//! The `Schema` class.

use std::collections::BTreeMap;

use bosky::data::{Kind, Labels};
use bosky::{Model, Schema, limits};
use numpy::PyUntypedArray;
use pyo3::exceptions::{PyIndexError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyString, PyTuple};

use crate::arrays::StridedArray;
use crate::columns::{self, ColumnTuple, InputColumn};
use crate::errors::{OrRaise, add_error_location, is_input_error};
use crate::labels::{extract_labels, to_label_list};
use crate::names::parse_time_unit;

/// The names and kinds of a model's columns.
#[pyclass(frozen, name = "Schema", module = "bosky._core")]
pub struct PySchema {
    inner: Schema,
    /// Cached as a Python tuple, because every prediction compares the names or looks them up.
    #[pyo3(get)]
    pub names: Option<Py<PyTuple>>,
    /// The model that has this schema, if any, which determines the columns that are in use.
    model: Option<Model>,
}

impl PySchema {
    pub fn new(py: Python<'_>, inner: Schema) -> PyResult<Self> {
        let names = inner.names().map(|names| {
            let names = names.iter().map(|name| PyString::new(py, name));
            PyTuple::new(py, names).map(Bound::unbind)
        });
        let names = names.transpose()?;
        let model = None;
        Ok(Self {
            inner,
            names,
            model,
        })
    }

    pub fn from_model(py: Python<'_>, model: &Model) -> PyResult<Self> {
        let schema = Self::new(py, model.schema().clone())?;
        let model = Some(model.clone());
        Ok(Self { model, ..schema })
    }

    /// Raises `error` with the name of `column`, unless it is an input error in a column that no
    /// tree uses.
    pub fn raise_unless_unused(&self, py: Python<'_>, column: usize, error: PyErr) -> PyResult<()> {
        match &self.model {
            Some(model)
                if is_input_error(py, &error) && !model.uses_column(column).or_raise()? =>
            {
                Ok(())
            }
            _ => Err(add_error_location(
                py,
                &self.inner.describe_column(column),
                error,
            )),
        }
    }

    pub fn inner(&self) -> &Schema {
        &self.inner
    }

    /// Creates a schema in which each of `columns` has the kind `get_kind(column)`. All other
    /// columns are numeric.
    fn from_kinds(
        py: Python<'_>,
        column_count: usize,
        names: Option<Vec<String>>,
        columns: impl IntoIterator<Item = usize>,
        get_kind: impl Fn(usize) -> PyResult<Kind>,
    ) -> PyResult<Self> {
        let mut schema = Schema::new_numeric(column_count).or_raise()?;
        if let Some(names) = names {
            schema = schema.with_names(names).or_raise()?;
        }
        for column in columns {
            let kind = get_kind(column)
                .map_err(|error| add_error_location(py, &schema.describe_column(column), error))?;
            schema = schema.with_kind(column, kind).or_raise()?;
        }
        Self::new(py, schema)
    }
}

#[pymethods]
impl PySchema {
    #[new]
    #[pyo3(signature = (
        column_count, names = None, encoded_columns = None, missing_codes = Vec::new()
    ))]
    fn from_parts(
        py: Python<'_>,
        column_count: usize,
        names: Option<Vec<String>>,
        encoded_columns: Option<BTreeMap<usize, Bound<'_, PyAny>>>,
        missing_codes: Vec<f64>,
    ) -> PyResult<Self> {
        let encoded_columns = encoded_columns.unwrap_or_default();
        for &column in encoded_columns.keys() {
            check_column_index(column, column_count)?;
        }
        let get_kind = |column| extract_kind(&encoded_columns[&column]);
        let schema = Self::from_kinds(
            py,
            column_count,
            names,
            encoded_columns.keys().copied(),
            get_kind,
        )?;
        let inner = schema.inner.with_missing_codes(missing_codes).or_raise()?;
        Ok(Self { inner, ..schema })
    }

    /// Infers the schema of a numeric matrix. `categorical` lists column indices in ascending
    /// order.
    #[staticmethod]
    fn infer_from_matrix(
        matrix: &Bound<'_, PyUntypedArray>,
        names: Option<Vec<String>>,
        categorical: Vec<usize>,
    ) -> PyResult<Self> {
        let (py, matrix) = (matrix.py(), StridedArray::<2>::new(matrix)?);
        let (column_count, needs_origin) = (matrix.shape[1], matrix.values.needs_origin());
        let is_categorical = |column| categorical.binary_search(&column).is_ok();
        let columns = (0..column_count).filter(|&column| needs_origin || is_categorical(column));
        Self::from_kinds(py, column_count, names, columns, |column| {
            InputColumn::Array(matrix.get_column(column)?, None)
                .infer_kind(py, is_categorical(column))
        })
    }

    /// Infers the schema of separate columns. `categorical` lists indices in ascending order.
    #[staticmethod]
    fn infer_from_columns(
        py: Python<'_>,
        columns: Vec<ColumnTuple<'_>>,
        names: Option<Vec<String>>,
        categorical: Vec<usize>,
    ) -> PyResult<Self> {
        Self::from_kinds(py, columns.len(), names, 0..columns.len(), |column| {
            let is_categorical = categorical.binary_search(&column).is_ok();
            columns[column]
                .to_input_column()?
                .infer_kind(py, is_categorical)
        })
    }

    /// Returns whether a column of `objects` that has no declared type is categorical.
    #[staticmethod]
    fn is_categorical(objects: &Bound<'_, PyList>, parse_numbers: bool) -> PyResult<bool> {
        columns::is_categorical(objects, parse_numbers)
    }

    /// Raises `ValueError` if `count` exceeds the maximum number of training rows.
    #[staticmethod]
    fn check_row_count(count: usize) -> PyResult<()> {
        limits::check_count("rows", count, limits::MAX_ROWS).or_raise()
    }

    /// The sentinel numbers that denote a missing value in every numeric column.
    #[getter]
    fn missing_codes(&self) -> Vec<f64> {
        self.inner.missing_codes().to_vec()
    }

    /// Whether any categorical column has no levels, as after `Model.drop_unused_levels`.
    #[getter]
    fn has_dropped_levels(&self) -> bool {
        self.inner.iter_columns_without_levels().next().is_some()
    }

    /// Returns a copy in which each categorical column without levels has those of `inferred`.
    fn restore_levels(&self, py: Python<'_>, inferred: &Self) -> PyResult<Self> {
        let schema = Self::new(py, self.inner.restore_levels(&inferred.inner).or_raise()?)?;
        let model = self.model.clone();
        Ok(Self { model, ..schema })
    }

    /// The name of each column's kind.
    #[getter]
    fn kinds<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        let kinds = PyList::new(py, [get_kind_name(&Kind::Number)])?
            .as_sequence()
            .repeat(self.inner.column_count())?;
        for (column, kind) in self.inner.iter_encoded_columns() {
            kinds.set_item(column, get_kind_name(kind))?;
        }
        kinds.to_tuple()
    }

    /// A dict of the kind and its fields, for each column whose kind is not "number".
    #[getter]
    fn encoded_columns<'py>(
        &self,
        py: Python<'py>,
    ) -> PyResult<BTreeMap<usize, Bound<'py, PyDict>>> {
        let convert_kind = |(column, kind)| Ok((column, to_kind_dict(py, kind)?));
        self.inner
            .iter_encoded_columns()
            .map(convert_kind)
            .collect()
    }

    /// Returns the levels of `column`, or None if it is not categorical.
    fn get_levels<'py>(
        &self,
        py: Python<'py>,
        column: usize,
    ) -> PyResult<Option<Bound<'py, PyList>>> {
        let levels = self.inner.get_kind(column).levels();
        levels.map(|levels| to_label_list(py, levels)).transpose()
    }

    fn __len__(&self) -> usize {
        self.inner.column_count()
    }

    fn __eq__(&self, other: &Self) -> bool {
        self.inner == other.inner
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        let arguments = (
            self.inner.column_count(),
            &self.names,
            self.encoded_columns(py)?,
            self.missing_codes(),
        );
        (py.get_type::<Self>(), arguments).into_pyobject(py)
    }
}

/// Raises `IndexError` unless `column` is less than `column_count`.
pub fn check_column_index(column: usize, column_count: usize) -> PyResult<()> {
    match column < column_count {
        true => Ok(()),
        false => Err(PyIndexError::new_err(format!(
            "column index {column} is out of range for {column_count} columns"
        ))),
    }
}

fn get_kind_name(kind: &Kind) -> &'static str {
    match kind {
        Kind::Number => "number",
        Kind::Integer { .. } => "integer",
        Kind::Timestamp { .. } => "timestamp",
        Kind::Duration { .. } => "duration",
        Kind::Category { .. } => "category",
    }
}

fn to_kind_dict<'py>(py: Python<'py>, kind: &Kind) -> PyResult<Bound<'py, PyDict>> {
    let fields = PyDict::new(py);
    fields.set_item("kind", get_kind_name(kind))?;
    match *kind {
        Kind::Number => {}
        Kind::Integer { origin } => fields.set_item("origin", origin)?,
        Kind::Timestamp { unit, origin, .. } | Kind::Duration { unit, origin } => {
            fields.set_item("unit", unit.name())?;
            fields.set_item("origin", origin)?;
        }
        Kind::Category {
            ref levels,
            ordered,
        } => {
            fields.set_item("levels", to_label_list(py, levels)?)?;
            fields.set_item("ordered", ordered)?;
            if levels.has_dropped_numbers() {
                fields.set_item("numeric", true)?;
            }
        }
    }
    if let Kind::Timestamp { zoned, .. } = kind {
        fields.set_item("zoned", zoned)?;
    }
    Ok(fields)
}

fn extract_kind(fields: &Bound<'_, PyAny>) -> PyResult<Kind> {
    let get_field = |key| fields.get_item(key);
    let extract_unit = || parse_time_unit(&get_field("unit")?.extract::<String>()?);
    Ok(match get_field("kind")?.extract::<String>()?.as_str() {
        "number" => Kind::Number,
        "integer" => Kind::Integer {
            origin: get_field("origin")?.extract()?,
        },
        "timestamp" => Kind::Timestamp {
            unit: extract_unit()?,
            origin: get_field("origin")?.extract()?,
            zoned: get_field("zoned")?.extract()?,
        },
        "duration" => Kind::Duration {
            unit: extract_unit()?,
            origin: get_field("origin")?.extract()?,
        },
        "category" => Kind::Category {
            levels: match fields.contains("numeric")? {
                true => Labels::new_dropped_numbers(),
                false => extract_labels(&get_field("levels")?)?,
            },
            ordered: get_field("ordered")?.extract()?,
        },
        other => {
            return Err(PyValueError::new_err(format!(
                "kind must be 'number', 'integer', 'timestamp', 'duration' or 'category', \
                 got '{other}'"
            )));
        }
    })
}
