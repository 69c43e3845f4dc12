//! Constructors of the errors from reading and writing files.

use std::fmt::Display;
use std::io;
use std::path::Path;

use crate::{Error, FileError};

#[cold]
pub fn make_damaged_error(cause: impl ToString) -> Error {
    FileError::Damaged(cause.to_string()).into()
}

#[cold]
pub fn make_invalid_code_error(field: &str, code: impl Display) -> Error {
    make_damaged_error(format!("{code} is not a valid {field} code"))
}

pub fn make_io_error(path: &Path, source: io::Error) -> Error {
    let path = path.into();
    Error::Io { path, source }
}
