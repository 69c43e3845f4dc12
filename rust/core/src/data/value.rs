//! A single input value of any type.

use std::borrow::Cow;
use std::fmt;

use super::{Clock, Label};
use crate::Error;

/// One input value, before its column's [`Kind`](super::Kind) encodes it.
#[derive(Clone, Debug, PartialEq)]
pub enum Value<'a> {
    /// A missing value.
    Missing,
    /// An integer, or a boolean as 0 or 1.
    Integer(i128),
    /// A floating-point number. NaN is a missing value.
    Float(f64),
    /// A string.
    Text(Cow<'a, str>),
    /// A timestamp or a duration, in nanoseconds.
    Time(i128, Clock),
}

impl<'a> From<&'a str> for Value<'a> {
    fn from(text: &'a str) -> Self {
        Self::Text(text.into())
    }
}

impl<'a> From<&'a Label> for Value<'a> {
    fn from(label: &'a Label) -> Self {
        match *label {
            Label::Bool(value) => Self::Integer(value.into()),
            Label::Integer(value) => Self::Integer(value),
            Label::Float(value) => Self::Float(value),
            Label::Text(ref text) => text.as_str().into(),
        }
    }
}

impl fmt::Display for Value<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Missing => write!(formatter, "a missing value"),
            Self::Integer(value) => write!(formatter, "the number {value}"),
            Self::Float(value) => write!(formatter, "the number {value}"),
            Self::Text(text) => write!(formatter, "the string '{text:.80}'"),
            Self::Time(_, clock) => write!(formatter, "{}", clock.describe_type()),
        }
    }
}

impl Value<'_> {
    /// Returns whether this is [`Value::Missing`] or NaN.
    pub fn is_missing(&self) -> bool {
        matches!(self, Self::Missing) || matches!(self, Self::Float(value) if value.is_nan())
    }

    /// Returns a copy that borrows the string of a [`Value::Text`].
    pub fn as_borrowed(&self) -> Value<'_> {
        match self {
            Self::Text(text) => Value::Text(Cow::Borrowed(text)),
            other => other.clone(),
        }
    }

    pub(super) fn build_type_error(&self, expected_type: &str) -> Error {
        Error::Data(format!("expected {expected_type}, but found {self}"))
    }
}
