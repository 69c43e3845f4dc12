//! Conversions from C pointers to Rust references, and from Rust strings to C strings.

use std::ffi::{CStr, c_char};
use std::fmt::Display;

use bosky::{Error, Result};

/// A NUL-terminated string. Unlike a `CString`, it can contain a NUL, at which C truncates it.
pub struct TerminatedString(String);

impl TerminatedString {
    pub fn new(text: impl Display) -> Self {
        Self(format!("{text}\0"))
    }

    /// Like `new`, but returns an error if the allocation fails.
    pub fn try_new(text: &str) -> Result<Self> {
        let (mut buffer, bytes) = (String::new(), text.len() + 1);
        (buffer.try_reserve_exact(bytes)).map_err(|_| Error::OutOfMemory { bytes })?;
        buffer.extend([text, "\0"]);
        Ok(Self(buffer))
    }

    pub fn as_ptr(&self) -> *const c_char {
        self.0.as_ptr().cast()
    }
}

fn build_null_error(name: &str) -> Error {
    Error::Parameter(format!("{name} is null"))
}

/// # Safety
/// `pointer` must be null, or aligned and valid for reads during `'a`.
pub unsafe fn borrow_value<'a, T>(pointer: *const T, name: &str) -> Result<&'a T> {
    // SAFETY: `pointer` is null or valid, per `# Safety`.
    unsafe { pointer.as_ref() }.ok_or_else(|| build_null_error(name))
}

/// # Safety
/// `out` must be null or valid for a write.
pub unsafe fn write_output<T>(out: *mut T, value: T) -> Result<()> {
    check_pointer(out, 1, "out")?;
    // SAFETY: `out` is aligned and not null, so it is valid per `# Safety`.
    unsafe { out.write(value) };
    Ok(())
}

/// # Safety
/// `pointer` must be null, or a NUL-terminated string that is valid during `'a`.
pub unsafe fn borrow_str<'a>(pointer: *const c_char, name: &str) -> Result<&'a str> {
    check_pointer(pointer, 1, name)?;
    // SAFETY: `pointer` is not null, so it is a valid C string per `# Safety`.
    let text = unsafe { CStr::from_ptr(pointer) }.to_str();
    text.map_err(|_| Error::Parameter(format!("{name} is not valid UTF-8")))
}

/// # Safety
/// `pointer` must be null, or valid for reads of `len` elements during `'a`.
pub unsafe fn borrow_slice<'a, T>(pointer: *const T, len: usize, name: &str) -> Result<&'a [T]> {
    if len == 0 {
        return Ok(&[]);
    }
    check_pointer(pointer, len, name)?;
    // SAFETY: `pointer` is aligned and not null, so it is valid per `# Safety`.
    Ok(unsafe { std::slice::from_raw_parts(pointer, len) })
}

/// # Safety
/// `pointer` must be null, or valid for writes of `len` elements and not aliased during `'a`.
pub unsafe fn borrow_slice_mut<'a, T>(
    pointer: *mut T,
    len: usize,
    name: &str,
) -> Result<&'a mut [T]> {
    if len == 0 {
        return Ok(&mut []);
    }
    check_pointer(pointer, len, name)?;
    // SAFETY: `pointer` is aligned and not null, so it is valid per `# Safety`.
    Ok(unsafe { std::slice::from_raw_parts_mut(pointer, len) })
}

fn check_pointer<T>(pointer: *const T, len: usize, name: &str) -> Result<()> {
    if pointer.is_null() {
        return Err(build_null_error(name));
    }
    if !pointer.is_aligned() || len > isize::MAX as usize / size_of::<T>() {
        let message =
            format!("{name} is misaligned, or its length {len} is larger than the address space");
        return Err(Error::Parameter(message));
    }
    Ok(())
}
