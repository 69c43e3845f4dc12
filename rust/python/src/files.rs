//! The `AtomicFile` class.

use std::path::PathBuf;

use bosky::AtomicFile;
use pyo3::prelude::*;

use crate::errors::OrRaise;

/// A temporary file that replaces `path` when it is committed.
#[pyclass(name = "AtomicFile", module = "bosky._core")]
pub struct PyAtomicFile {
    /// `None` after `commit` or `discard`.
    inner: Option<AtomicFile>,
    #[pyo3(get)]
    temporary_path: PathBuf,
}

#[pymethods]
impl PyAtomicFile {
    #[new]
    fn new(py: Python<'_>, path: PathBuf) -> PyResult<Self> {
        let file = py.detach(|| AtomicFile::create(path)).or_raise()?;
        Ok(Self {
            temporary_path: file.temporary_path().into(),
            inner: Some(file),
        })
    }

    fn commit(&mut self, py: Python<'_>) -> PyResult<()> {
        let file = self.inner.take();
        py.detach(|| file.map_or(Ok(()), AtomicFile::commit))
            .or_raise()
    }

    /// Removes the temporary file, unless it was committed.
    fn discard(&mut self) {
        self.inner = None;
    }
}
