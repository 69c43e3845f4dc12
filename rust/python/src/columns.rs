//! Infers the kind of a column from `bosky._data.column`, and encodes its values.

use bosky::data::{Clock, Column, Kind, Value};
use bosky::memory;
use numpy::PyUntypedArray;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyList;

use crate::arrays::StridedArray;
use crate::errors::{OrRaise, is_input_error};
use crate::names::{parse_clock, parse_time_unit};
use crate::runner::run_with_signal_checks;
use crate::values::{ObjectReader, try_collect};

/// The fields of the named tuple `bosky._data.column.Column`, which documents them.
#[derive(FromPyObject)]
pub struct ColumnTuple<'py>(
    Option<Bound<'py, PyUntypedArray>>,
    Option<Bound<'py, PyUntypedArray>>,
    Option<(String, String)>,
    Option<Bound<'py, PyList>>,
    Option<bool>,
    #[expect(dead_code, reason = "only Python reads the declared type")] bool,
);

/// A column of the user's table, before it is encoded.
pub enum InputColumn<'a, 'py> {
    /// Numbers or, with a clock, times.
    Array(Column<'a>, Option<Clock>),
    /// Python objects: one for each row or, with `codes`, the entries of a dictionary.
    Objects {
        objects: &'a Bound<'py, PyList>,
        codes: Option<Column<'a>>,
        ordered: Option<bool>,
    },
}

/// A column that the core can read.
pub enum PreparedColumn<'a> {
    Borrowed(Column<'a>),
    /// Encoded values.
    Owned(Vec<f64>),
}

impl<'py> ColumnTuple<'py> {
    /// Iterates over the numpy arrays that the result of [`Self::to_input_column`] borrows.
    pub fn iter_arrays(&self) -> impl Iterator<Item = &Bound<'py, PyAny>> {
        self.0.iter().chain(&self.1).map(Bound::as_any)
    }

    pub fn to_input_column(&self) -> PyResult<InputColumn<'_, 'py>> {
        let Self(array, missing_mask, time_type, objects, ordered, _) = self;
        let array = (array.as_ref()).map(|array| StridedArray::<1>::new(array)?.to_column());
        match (array.transpose()?, objects) {
            (codes, Some(objects)) => Ok(InputColumn::Objects {
                objects,
                codes,
                ordered: *ordered,
            }),
            (Some(mut column), None) => {
                if let Some(mask) = missing_mask {
                    let mask = StridedArray::<1>::new(mask)?.to_bytes()?;
                    column = column.with_missing_bytes(mask).or_raise()?;
                }
                let Some((clock, unit)) = time_type else {
                    return Ok(InputColumn::Array(column, None));
                };
                let column = column.with_time_unit(parse_time_unit(unit)?);
                Ok(InputColumn::Array(column, Some(parse_clock(clock)?)))
            }
            (None, None) => Err(PyValueError::new_err(
                "a column's values and objects cannot both be None",
            )),
        }
    }
}

impl<'a> InputColumn<'a, '_> {
    pub fn row_count(&self) -> usize {
        match self {
            Self::Array(column, _) => column.row_count(),
            Self::Objects { objects, codes, .. } => {
                codes.map_or(objects.len(), |codes| codes.row_count())
            }
        }
    }

    pub fn infer_kind(&self, py: Python<'_>, is_categorical: bool) -> PyResult<Kind> {
        match *self {
            Self::Array(column, clock) if is_categorical => {
                run_with_signal_checks(py, |check| column.infer_category(clock, check))
            }
            Self::Array(column, clock) => column.infer_kind(clock).or_raise(),
            Self::Objects { ordered: None, .. } if is_categorical => Err(PyValueError::new_err(
                "the ordered dictionaries of its chunks do not determine one order of the \
                 levels; give every chunk the same dictionary",
            )),
            Self::Objects {
                objects,
                codes,
                ordered,
            } => {
                let ordered = is_categorical && ordered == Some(true);
                let objects = mask_unused_objects(objects, codes.as_ref().filter(|_| !ordered))?;
                let reader = ObjectReader::default();
                let values =
                    (objects.iter()).map(|object| reader.read_value(object, is_categorical));
                let values = try_collect(py, values)?;
                run_with_signal_checks(py, |check| match is_categorical {
                    true => Kind::infer_category(&values, ordered, check),
                    false => Kind::infer(values.iter().map(Value::as_borrowed)),
                })
            }
        }
    }

    /// Borrows the column if the core can encode it as `kind`, and otherwise encodes a copy.
    pub fn prepare_for_kind(&self, py: Python<'_>, kind: &Kind) -> PyResult<PreparedColumn<'a>> {
        let encoded = match *self {
            Self::Array(column, clock) => {
                if clock == kind.clock() && !matches!(kind, Kind::Category { .. }) {
                    return Ok(PreparedColumn::Borrowed(column));
                }
                let values = column.iter_values(clock);
                try_collect(py, values.map(|value| kind.encode_value(&value).or_raise()))?
            }
            Self::Objects { objects, codes, .. } => {
                let reader = ObjectReader::default();
                if let (Some(codes), Kind::Category { levels, .. }) = (codes, kind)
                    && objects.len() == levels.len()
                    && levels.len() <= codes.row_count()
                    && are_levels_in_order(objects, kind)?
                {
                    return Ok(PreparedColumn::Borrowed(codes.with_level_indices()));
                }
                let objects = mask_unused_objects(objects, codes.as_ref())?;
                let encoded = (objects.iter()).map(|object| reader.encode_object(object, kind));
                let encoded = try_collect(py, encoded)?;
                match codes {
                    Some(codes) => expand_dictionary(encoded, &codes).or_raise()?,
                    None => encoded,
                }
            }
        };
        Ok(PreparedColumn::Owned(encoded))
    }
}

/// Returns whether a column of `objects` that has no declared type is categorical.
pub fn is_categorical(objects: &Bound<'_, PyList>, parse_numbers: bool) -> PyResult<bool> {
    let (py, reader) = (objects.py(), ObjectReader::default());
    let objects = memory::collect(objects.iter()).or_raise()?;
    let mut error = None;
    let values = objects.iter().map_while(|object| {
        let value = py
            .check_signals()
            .and_then(|()| reader.read_value(object, false));
        value.map_err(|cause| error = Some(cause)).ok()
    });
    let is_categorical = Kind::is_categorical(values, parse_numbers);
    match error {
        None => Ok(is_categorical),
        // Inferring the column's kind raises this error again, with the column's name.
        Some(error) if is_input_error(py, &error) => Ok(false),
        Some(error) => Err(error),
    }
}

/// Maps a missing code to slot 0 and code `i` to slot `i + 1`, so that a lookup needs no branch.
fn to_slot(code: Option<usize>) -> usize {
    code.map_or(0, |code| code.saturating_add(1))
}

/// Returns `objects` with `None` for each one that no code refers to. An unused level of an
/// unordered column must neither enter the schema nor cause an error.
fn mask_unused_objects<'py>(
    objects: &Bound<'py, PyList>,
    codes: Option<&Column>,
) -> PyResult<Vec<Bound<'py, PyAny>>> {
    let Some(codes) = codes else {
        return memory::collect(objects.iter()).or_raise();
    };
    let mut is_used = memory::allocate_filled(objects.len() + 1, false).or_raise()?;
    let mut are_codes_valid = true;
    codes.for_each_code(|code| match is_used.get_mut(to_slot(code)) {
        Some(is_used) => *is_used = true,
        None => are_codes_valid = false,
    });
    if !are_codes_valid {
        return Err(PyValueError::new_err(format!(
            "a category code is out of range for {} levels",
            objects.len()
        )));
    }
    let none = objects.py().None().into_bound(objects.py());
    let pairs = objects.iter().zip(is_used.into_iter().skip(1));
    memory::collect(pairs.map(|(object, is_used)| if is_used { object } else { none.clone() }))
        .or_raise()
}

/// Returns whether each object is encoded as its own index, so that the codes are level indices.
fn are_levels_in_order(objects: &Bound<'_, PyList>, kind: &Kind) -> PyResult<bool> {
    let (py, reader) = (objects.py(), ObjectReader::default());
    for (index, object) in (0u32..).zip(objects) {
        py.check_signals()?;
        match reader.encode_object(&object, kind) {
            Ok(encoded) if encoded == f64::from(index) => {}
            Err(error) if !is_input_error(py, &error) => return Err(error),
            _ => return Ok(false),
        }
    }
    Ok(true)
}

/// Returns `dictionary[code]` for each code, and NaN for a missing code.
fn expand_dictionary(mut dictionary: Vec<f64>, codes: &Column) -> bosky::Result<Vec<f64>> {
    memory::reserve(&mut dictionary, 1)?;
    dictionary.insert(0, f64::NAN);
    let mut values = memory::with_capacity(codes.row_count())?;
    codes.for_each_code(|code| {
        values.push(dictionary.get(to_slot(code)).copied().unwrap_or(f64::NAN))
    });
    Ok(values)
}
