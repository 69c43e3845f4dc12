//! Describes a model's columns, levels and classes.

use std::ffi::c_char;
use std::ptr;

use bosky::data::Kind;
use bosky::model::Task;
use bosky::{Error, Result};

use crate::model::BoskyModel;
use crate::pointers::{TerminatedString, borrow_str, borrow_value, write_output};
use crate::status::{BoskyStatus, run_guarded};

/// The task of a model, which determines the contents of a prediction.
#[repr(C)]
pub enum BoskyTask {
    /// The probability of each class. The classes of several outputs are concatenated.
    Classification = 0,
    /// A number for each output.
    Regression = 1,
    /// An anomaly score from -1 to 0. Lower is more anomalous.
    Isolation = 2,
    /// No meaningful prediction: the forest only maps rows to leaves.
    Embedding = 3,
}

/// The task and the dimensions of a model.
#[repr(C)]
pub struct BoskyInfo {
    pub task: BoskyTask,
    pub columns: usize,
    pub outputs: usize,
    /// The number of values in one row's prediction.
    pub width: usize,
    pub trees: usize,
    /// The score below which an isolation forest classifies a row as an outlier; otherwise NaN.
    pub outlier_below: f64,
}

/// The data type of a column.
#[repr(C)]
pub enum BoskyKind {
    Number = 0,
    /// Integers that a double cannot represent exactly. `bosky_predict_values` does not round them.
    Integer = 1,
    /// Times since 1970 in UTC.
    UtcTime = 2,
    /// Dates or times since 1970 in wall-clock time, without a time zone.
    WallTime = 3,
    Duration = 4,
    Category = 5,
}

/// The name and data type of one column.
#[repr(C)]
pub struct BoskyColumn {
    /// Null if the model's columns have no names.
    pub name: *const c_char,
    pub kind: BoskyKind,
    /// The number of levels of a categorical column; otherwise 0.
    pub levels: usize,
    /// The nanoseconds in one unit of a time or duration; otherwise 0.
    pub unit: i64,
}

/// Writes `get_property(model)` to `out`.
///
/// # Safety
/// `model` and `out` must satisfy the pointer contract.
unsafe fn write_property<T>(
    model: *const BoskyModel,
    out: *mut T,
    get_property: impl FnOnce(&BoskyModel) -> Result<T>,
) -> BoskyStatus {
    // SAFETY: the caller's pointers satisfy the pointer contract, per `# Safety`.
    run_guarded(|| unsafe { write_output(out, get_property(borrow_value(model, "model")?)?) })
}

fn check_index(index: usize, count: usize, name: &str) -> Result<usize> {
    (index < count).then_some(index).ok_or_else(|| {
        Error::Parameter(format!(
            "{name} index {index} is out of range; expected less than {count}"
        ))
    })
}

impl BoskyModel {
    fn get_info(&self) -> BoskyInfo {
        let task = self.model.task();
        let (code, outlier_below) = match *task {
            Task::Classification { .. } => (BoskyTask::Classification, f64::NAN),
            Task::Regression { .. } => (BoskyTask::Regression, f64::NAN),
            Task::Isolation { offset, .. } => (BoskyTask::Isolation, offset),
            Task::Embedding => (BoskyTask::Embedding, f64::NAN),
        };
        BoskyInfo {
            task: code,
            columns: self.model.schema().column_count(),
            outputs: task.output_count(),
            width: self.model.prediction_width(),
            trees: self.model.trees().len(),
            outlier_below,
        }
    }

    fn get_column(&self, column: usize) -> Result<BoskyColumn> {
        let schema = self.model.schema();
        let (kind, unit) =
            match *schema.get_kind(check_index(column, schema.column_count(), "column")?) {
                Kind::Number => (BoskyKind::Number, 0),
                Kind::Integer { .. } => (BoskyKind::Integer, 0),
                Kind::Timestamp { unit, zoned, .. } if zoned => {
                    (BoskyKind::UtcTime, unit.to_nanoseconds())
                }
                Kind::Timestamp { unit, .. } => (BoskyKind::WallTime, unit.to_nanoseconds()),
                Kind::Duration { unit, .. } => (BoskyKind::Duration, unit.to_nanoseconds()),
                Kind::Category { .. } => (BoskyKind::Category, 0),
            };
        Ok(BoskyColumn {
            name: self
                .names
                .get(column)
                .map_or(ptr::null(), TerminatedString::as_ptr),
            kind,
            levels: self.levels.get(&column).map_or(0, Vec::len),
            unit,
        })
    }

    fn find_column(&self, name: &str) -> Result<usize> {
        let names = self.model.schema().names().unwrap_or_default();
        (names.iter().position(|candidate| candidate == name))
            .ok_or_else(|| Error::Parameter(format!("the model has no column named '{name}'")))
    }

    fn get_level_names(&self, column: usize) -> Result<&[TerminatedString]> {
        let build_error = || Error::Parameter(format!("column {column} is not categorical"));
        Ok(self.levels.get(&column).ok_or_else(build_error)?)
    }

    fn get_class_names(&self, output: usize) -> Result<&[TerminatedString]> {
        Ok(&self.classes[check_index(output, self.classes.len(), "classification output")?])
    }
}

fn get_string(strings: &[TerminatedString], index: usize, name: &str) -> Result<*const c_char> {
    Ok(strings[check_index(index, strings.len(), name)?].as_ptr())
}

/// Writes the task and the dimensions of `model` to `out`.
///
/// # Safety
/// The pointers must satisfy the pointer contract.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bosky_info(model: *const BoskyModel, out: *mut BoskyInfo) -> BoskyStatus {
    // SAFETY: the caller's pointers satisfy the pointer contract, per `# Safety`.
    unsafe { write_property(model, out, |model| Ok(model.get_info())) }
}

/// Writes the name and data type of `column` to `out`.
///
/// # Safety
/// The pointers must satisfy the pointer contract.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bosky_column(
    model: *const BoskyModel,
    column: usize,
    out: *mut BoskyColumn,
) -> BoskyStatus {
    // SAFETY: the caller's pointers satisfy the pointer contract, per `# Safety`.
    unsafe { write_property(model, out, |model| model.get_column(column)) }
}

/// Writes the index of the column called `name` to `out`.
///
/// # Safety
/// The pointers must satisfy the pointer contract.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bosky_find_column(
    model: *const BoskyModel,
    name: *const c_char,
    out: *mut usize,
) -> BoskyStatus {
    // SAFETY: the caller's pointers satisfy the pointer contract, per `# Safety`.
    unsafe {
        write_property(model, out, |model| {
            model.find_column(borrow_str(name, "name")?)
        })
    }
}

/// Writes the name of `level` of a categorical `column` to `out`.
///
/// # Safety
/// The pointers must satisfy the pointer contract.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bosky_level_name(
    model: *const BoskyModel,
    column: usize,
    level: usize,
    out: *mut *const c_char,
) -> BoskyStatus {
    let get_name = |model: &BoskyModel| get_string(model.get_level_names(column)?, level, "level");
    // SAFETY: the caller's pointers satisfy the pointer contract, per `# Safety`.
    unsafe { write_property(model, out, get_name) }
}

/// Writes the value that encodes the level `name` in `bosky_predict` to `out`: its index, or NaN
/// for a level that did not occur in training.
///
/// # Safety
/// The pointers must satisfy the pointer contract.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bosky_find_level(
    model: *const BoskyModel,
    column: usize,
    name: *const c_char,
    out: *mut f64,
) -> BoskyStatus {
    let encode_level = |model: &BoskyModel| {
        model.get_level_names(column)?;
        // SAFETY: the caller's pointers satisfy the pointer contract, per `# Safety`.
        let name = unsafe { borrow_str(name, "name") }?;
        model
            .model
            .schema()
            .get_kind(column)
            .encode_value(&name.into())
    };
    // SAFETY: the caller's pointers satisfy the pointer contract, per `# Safety`.
    unsafe { write_property(model, out, encode_level) }
}

/// Writes the number of classes of a classifier's `output` to `out`.
///
/// # Safety
/// The pointers must satisfy the pointer contract.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bosky_class_count(
    model: *const BoskyModel,
    output: usize,
    out: *mut usize,
) -> BoskyStatus {
    // SAFETY: the caller's pointers satisfy the pointer contract, per `# Safety`.
    unsafe { write_property(model, out, |model| Ok(model.get_class_names(output)?.len())) }
}

/// Writes the name of class `index` of a classifier's `output` to `out`.
///
/// # Safety
/// The pointers must satisfy the pointer contract.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn bosky_class_name(
    model: *const BoskyModel,
    output: usize,
    index: usize,
    out: *mut *const c_char,
) -> BoskyStatus {
    let get_name = |model: &BoskyModel| get_string(model.get_class_names(output)?, index, "class");
    // SAFETY: the caller's pointers satisfy the pointer contract, per `# Safety`.
    unsafe { write_property(model, out, get_name) }
}
