//! Converts the core's errors to Python exceptions.

use bosky::Error;
use pyo3::exceptions::{PyKeyboardInterrupt, PyMemoryError, PyOSError, PyTypeError, PyValueError};
use pyo3::prelude::*;

/// Converts `error` to the corresponding built-in exception.
pub fn to_exception(error: Error) -> PyErr {
    let message = error.to_string();
    match error {
        Error::OutOfMemory { .. } | Error::TooLarge { .. } => PyMemoryError::new_err(message),
        // Python selects the subclass, such as FileNotFoundError, from the error code.
        Error::Io { path, source } => match source.raw_os_error() {
            Some(code) => build_os_error(code, source.to_string(), path.into_os_string()),
            None => std::io::Error::new(source.kind(), message).into(),
        },
        Error::Interrupted => PyKeyboardInterrupt::new_err(message),
        _ => PyValueError::new_err(message),
    }
}

fn build_os_error(code: i32, message: String, path: std::ffi::OsString) -> PyErr {
    match cfg!(windows) {
        true => PyOSError::new_err((code, message, path, code)),
        false => PyOSError::new_err((code, message, path)),
    }
}

/// Converts the error of a core result with [`to_exception`].
pub trait OrRaise<T> {
    fn or_raise(self) -> PyResult<T>;
}

impl<T> OrRaise<T> for bosky::Result<T> {
    fn or_raise(self) -> PyResult<T> {
        self.map_err(to_exception)
    }
}

/// Returns whether `error` reports invalid input, as opposed to a failed allocation or a signal.
pub fn is_input_error(py: Python<'_>, error: &PyErr) -> bool {
    error.is_instance_of::<PyValueError>(py) || error.is_instance_of::<PyTypeError>(py)
}

/// Prefixes the message of an input error with `location`, such as a column name.
pub fn add_error_location(py: Python<'_>, location: &str, error: PyErr) -> PyErr {
    let message = format!("{location}: {}", error.value(py));
    if error.is_instance_of::<PyTypeError>(py) {
        PyTypeError::new_err(message)
    } else if error.is_instance_of::<PyValueError>(py) {
        PyValueError::new_err(message)
    } else {
        error
    }
}
