//! Loads and frees models.

use std::collections::BTreeMap;
use std::ffi::c_char;
use std::ptr;

use bosky::data::{Label, Labels};
use bosky::{Model, Result, Runner, memory};

use crate::pointers::{TerminatedString, borrow_slice, borrow_str, write_output};
use crate::status::{BoskyStatus, run_guarded};

/// A loaded forest.
pub struct BoskyModel {
    pub(crate) model: Model,
    thread_count: usize,
    // The model's strings, as C strings.
    pub(crate) names: Vec<TerminatedString>,
    pub(crate) levels: BTreeMap<usize, Vec<TerminatedString>>,
    pub(crate) classes: Vec<Vec<TerminatedString>>,
}

impl BoskyModel {
    fn new(model: Model, thread_count: usize) -> Result<Self> {
        let convert_labels = |labels: &Labels| {
            try_map_slice(labels.values(), |label| match label {
                Label::Text(text) => TerminatedString::try_new(text),
                number => TerminatedString::try_new(&number.to_string()),
            })
        };
        let names = model.schema().names().unwrap_or_default();
        let levels = (model.schema().iter_encoded_columns()).filter_map(|(column, kind)| {
            Some(convert_labels(kind.levels()?).map(|names| (column, names)))
        });
        Ok(Self {
            names: try_map_slice(names, |name| TerminatedString::try_new(name))?,
            levels: levels.collect::<Result<_>>()?,
            classes: try_map_slice(model.classes(), convert_labels)?,
            model,
            thread_count,
        })
    }

    pub(crate) fn create_runner(&self) -> Runner<'static> {
        Runner::new(self.thread_count)
    }
}

fn try_map_slice<T, U>(items: &[T], convert: impl Fn(&T) -> Result<U>) -> Result<Vec<U>> {
    let mut converted = memory::with_capacity(items.len())?;
    for item in items {
        converted.push(convert(item)?);
    }
    Ok(converted)
}

/// # Safety
/// `out` must be null or valid for a write.
unsafe fn load_model_into(
    out: *mut *mut BoskyModel,
    thread_count: usize,
    load_model: impl FnOnce(&Runner) -> Result<Model>,
) -> BoskyStatus {
    run_guarded(|| {
        // SAFETY: `out` is null or valid, per `# Safety`.
        unsafe { write_output(out, ptr::null_mut()) }?;
        let model = BoskyModel::new(load_model(&Runner::new(thread_count))?, thread_count)?;
        // SAFETY: `out` is valid, per `# Safety`.
        unsafe { write_output(out, Box::into_raw(Box::new(model))) }
    })
}

/// Loads a model file into `*out`, which is set to null on failure. Loading and large batches use
/// `thread_count` threads: 1 means only the calling thread, and 0 means one thread per core.
///
/// # Safety
/// The pointers must satisfy the pointer contract.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bosky_load(
    path: *const c_char,
    thread_count: usize,
    out: *mut *mut BoskyModel,
) -> BoskyStatus {
    // SAFETY: the caller's pointers satisfy the pointer contract, per `# Safety`.
    unsafe {
        load_model_into(out, thread_count, |runner| {
            Model::load(borrow_str(path, "path")?, runner)
        })
    }
}

/// Like `bosky_load`, from the contents of a file. `bytes` can be freed after the call.
///
/// # Safety
/// The pointers must satisfy the pointer contract.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bosky_load_bytes(
    bytes: *const u8,
    len: usize,
    thread_count: usize,
    out: *mut *mut BoskyModel,
) -> BoskyStatus {
    // SAFETY: the caller's pointers satisfy the pointer contract, per `# Safety`.
    unsafe {
        load_model_into(out, thread_count, |runner| {
            Model::from_bytes(borrow_slice(bytes, len, "bytes")?, runner)
        })
    }
}

/// Frees `model`. A null pointer is ignored.
///
/// # Safety
/// `model` must not be in use by another thread, and must not be used again.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bosky_free(model: *mut BoskyModel) {
    if !model.is_null() {
        // SAFETY: a non-null `model` came from `Box::into_raw`, and is freed only once.
        drop(unsafe { Box::from_raw(model) });
    }
}

/// Returns the library's version, such as "1.2.3".
#[unsafe(no_mangle)]
pub extern "C" fn bosky_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}
