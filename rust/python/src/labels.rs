//! Converts classes and category levels from and to Python objects.

use bosky::data::{Label, Labels, Value};
use bosky::memory;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyInt, PyList, PyString};
use pyo3::{IntoPyObjectExt, ffi};

use crate::errors::OrRaise;
use crate::values::{read_builtin, try_collect};

fn extract_label(object: &Bound<'_, PyAny>) -> PyResult<Label> {
    if let Ok(value) = object.cast::<PyBool>() {
        return Ok(Label::Bool(value.is_true()));
    }
    match read_builtin(object)? {
        Some(Value::Integer(value)) => Ok(Label::Integer(value)),
        Some(Value::Float(value)) => Ok(Label::Float(value)),
        Some(Value::Text(text)) => memory::copy_str(&text).map(Label::Text).or_raise(),
        _ => Err(PyTypeError::new_err(format!(
            "a label must be a bool, int, float or str, not {}",
            object.get_type().name()?
        ))),
    }
}

/// Converts an iterable of `bool`, `int`, `float` or `str` objects.
pub fn extract_labels(objects: &Bound<'_, PyAny>) -> PyResult<Labels> {
    let labels = objects.try_iter()?.map(|item| extract_label(&item?));
    Labels::try_new(try_collect(objects.py(), labels)?).or_raise()
}

/// Converts the classes of each output.
pub fn extract_classes(outputs: &[Bound<'_, PyAny>]) -> PyResult<Vec<Labels>> {
    outputs.iter().map(extract_labels).collect()
}

/// Raises `MemoryError` if an allocation fails, where PyO3's conversions would panic.
#[allow(unsafe_code)]
fn to_label_object<'py>(py: Python<'py>, label: &Label) -> PyResult<Bound<'py, PyAny>> {
    match *label {
        Label::Bool(value) => value.into_bound_py_any(py),
        Label::Integer(value) => match i64::try_from(value) {
            // SAFETY: the call returns a new reference, or null with an exception set.
            Ok(value) => unsafe {
                Bound::from_owned_ptr_or_err(py, ffi::PyLong_FromLongLong(value))
            },
            Err(_) => py
                .get_type::<PyInt>()
                .call1((PyString::from_bytes(py, value.to_string().as_bytes())?,)),
        },
        // SAFETY: the call returns a new reference, or null with an exception set.
        Label::Float(value) => unsafe {
            Bound::from_owned_ptr_or_err(py, ffi::PyFloat_FromDouble(value))
        },
        Label::Text(ref text) => PyString::from_bytes(py, text.as_bytes()).map(Bound::into_any),
    }
}

pub fn to_label_list<'py>(py: Python<'py>, labels: &Labels) -> PyResult<Bound<'py, PyList>> {
    let list = py.get_type::<PyList>().call0()?.cast_into::<PyList>()?;
    for label in labels.values() {
        list.append(to_label_object(py, label)?)?;
    }
    Ok(list)
}
