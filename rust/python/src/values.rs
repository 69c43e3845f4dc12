//! Converts Python objects to the core's values.

use std::cell::OnceCell;

use bosky::data::{Kind, Value};
use bosky::memory;
use pyo3::prelude::*;
use pyo3::types::{PyFloat, PyInt, PyString};

use crate::errors::OrRaise;
use crate::names::parse_clock;

/// Converts the objects in a table to values. `bosky._data.scalars` handles all types except the
/// built-in ones, and is imported when the first such object occurs.
#[derive(Default)]
pub struct ObjectReader<'py>(OnceCell<[Bound<'py, PyAny>; 2]>);

impl<'py> ObjectReader<'py> {
    /// Encodes `object` for a column of `kind`.
    pub fn encode_object(&self, object: &Bound<'py, PyAny>, kind: &Kind) -> PyResult<f64> {
        let is_level = matches!(kind, Kind::Category { .. });
        kind.encode_value(&self.read_value(object, is_level)?)
            .or_raise()
    }

    /// Converts `object` to a value. With `is_level`, any object with a stable string is accepted.
    pub fn read_value<'a>(
        &self,
        object: &'a Bound<'py, PyAny>,
        is_level: bool,
    ) -> PyResult<Value<'a>> {
        if let Some(value) = read_builtin(object)? {
            return Ok(value);
        }
        let [to_scalar, to_level] = self.import_converters(object.py())?;
        let converter = if is_level { to_level } else { to_scalar };
        let converted = converter.call1((object,))?;
        Ok(match read_builtin(&converted)? {
            Some(Value::Missing) => Value::Missing,
            Some(Value::Integer(value)) => Value::Integer(value),
            Some(Value::Float(value)) => Value::Float(value),
            Some(Value::Text(text)) => Value::Text(memory::copy_str(&text).or_raise()?.into()),
            Some(Value::Time(..)) | None => {
                let (nanoseconds, clock): (i128, Bound<'_, PyString>) = converted.extract()?;
                Value::Time(nanoseconds, parse_clock(clock.to_str()?)?)
            }
        })
    }

    fn import_converters(&self, py: Python<'py>) -> PyResult<&[Bound<'py, PyAny>; 2]> {
        if let Some(converters) = self.0.get() {
            return Ok(converters);
        }
        let module = py.import("bosky._data.scalars")?;
        let converters = [module.getattr("to_scalar")?, module.getattr("to_level")?];
        Ok(self.0.get_or_init(|| converters))
    }
}

/// Collects `items`, and checks periodically for signals such as Ctrl-C.
pub fn try_collect<T>(
    py: Python<'_>,
    items: impl Iterator<Item = PyResult<T>>,
) -> PyResult<Vec<T>> {
    const SIGNAL_CHECK_INTERVAL: usize = 1 << 12;
    let mut collected = memory::with_capacity(items.size_hint().0).or_raise()?;
    for item in items {
        memory::push(&mut collected, item?).or_raise()?;
        if collected.len() % SIGNAL_CHECK_INTERVAL == 0 {
            py.check_signals()?;
        }
    }
    Ok(collected)
}

/// Converts a `float`, `str`, `int` or Python's `None`. Returns `Ok(None)` for any other type.
pub fn read_builtin<'a>(object: &'a Bound<'_, PyAny>) -> PyResult<Option<Value<'a>>> {
    Ok(Some(if let Ok(float) = object.cast::<PyFloat>() {
        Value::Float(float.value())
    } else if let Ok(text) = object.cast::<PyString>() {
        text.to_str()?.into()
    } else if object.is_instance_of::<PyInt>() {
        let narrow = object.extract::<i64>().map(i128::from);
        let exact = narrow.or_else(|_| object.extract()).map(Value::Integer);
        exact.unwrap_or_else(|_| Value::Float(object.extract().unwrap_or(f64::INFINITY)))
    } else if object.is_none() {
        Value::Missing
    } else {
        return Ok(None);
    }))
}
