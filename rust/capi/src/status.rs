//! Converts errors and panics to status codes and messages.

use std::cell::RefCell;
use std::ffi::c_char;
use std::panic::{AssertUnwindSafe, catch_unwind};

use bosky::{Error, FileError, Result};

use crate::pointers::TerminatedString;

/// The result of a call. After any status other than OK, `bosky_last_error` returns a message.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BoskyStatus {
    Ok = 0,
    /// A null pointer, an unknown index or name, or an output buffer of the wrong size.
    BadArgument = 1,
    /// Invalid input rows: a wrong column count, a value of the wrong type, or infinity.
    BadData = 2,
    /// The file could not be read.
    Io = 3,
    /// The file is not a model file, or is truncated or damaged.
    BadFile = 4,
    /// The file has a newer format version than this release supports.
    NewerFile = 5,
    /// An allocation failed.
    NoResources = 6,
    /// An internal error in bosky.
    Internal = 7,
}

thread_local! {
    static LAST_ERROR: RefCell<TerminatedString> = RefCell::new(TerminatedString::new(""));
}

/// Returns the message of this thread's last failed call, or an empty string if none has failed.
/// The pointer is valid until this thread's next failed call.
#[unsafe(no_mangle)]
pub extern "C" fn bosky_last_error() -> *const c_char {
    (LAST_ERROR.try_with(|message| message.borrow().as_ptr())).unwrap_or(c"".as_ptr())
}

fn to_status(error: &Error) -> BoskyStatus {
    match error {
        Error::Parameter(_) => BoskyStatus::BadArgument,
        Error::Data(_) | Error::Limit { .. } => BoskyStatus::BadData,
        Error::Io { .. } => BoskyStatus::Io,
        Error::File(FileError::UnsupportedVersion { .. }) => BoskyStatus::NewerFile,
        Error::File(_) => BoskyStatus::BadFile,
        Error::OutOfMemory { .. } => BoskyStatus::NoResources,
        _ => BoskyStatus::Internal,
    }
}

/// Runs the `body` of a C function, and converts an error or a panic to a status.
pub fn run_guarded(body: impl FnOnce() -> Result<()>) -> BoskyStatus {
    // Models are immutable, so a panic cannot leave one in an inconsistent state.
    let (status, message) = match catch_unwind(AssertUnwindSafe(body)) {
        Ok(Ok(())) => return BoskyStatus::Ok,
        Ok(Err(error)) => (to_status(&error), error.to_string()),
        Err(_) => (BoskyStatus::Internal, "internal error in bosky".into()),
    };
    // This fails only in a thread that is exiting, and the message is then discarded.
    _ = LAST_ERROR.try_with(|last_error| last_error.replace(TerminatedString::new(message)));
    status
}

#[cfg(test)]
mod tests {
    use std::ffi::CStr;

    use super::*;

    #[test]
    fn panic_returns_internal_status() {
        assert_eq!(
            run_guarded(|| panic!("intentional panic")),
            BoskyStatus::Internal
        );
        // SAFETY: the message is a C string until this thread's next failure.
        let message = unsafe { CStr::from_ptr(bosky_last_error()) };
        assert_eq!(message, c"internal error in bosky");
    }
}
