//! The value of one class or category level.

use std::fmt;

use crate::{Result, memory};

/// One class or category level, with its original type.
#[derive(Clone, Debug, PartialEq)]
pub enum Label {
    /// A boolean.
    Bool(bool),
    /// An integer.
    Integer(i128),
    /// A floating-point number.
    Float(f64),
    /// A string.
    Text(String),
}

impl Label {
    /// Clones the label, or returns [`Error::OutOfMemory`](crate::Error::OutOfMemory).
    pub fn try_clone(&self) -> Result<Self> {
        match self {
            Self::Text(text) => memory::copy_str(text).map(Self::Text),
            number => Ok(number.clone()),
        }
    }

    pub(super) fn as_text(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            _ => None,
        }
    }
}

impl fmt::Display for Label {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool(value) => value.fmt(formatter),
            Self::Integer(value) => value.fmt(formatter),
            Self::Float(value) => value.fmt(formatter),
            Self::Text(value) => value.fmt(formatter),
        }
    }
}

macro_rules! impl_label_from {
    ($($variant:ident: $($type:ty),+;)+) => {$($(
        impl From<$type> for Label {
            fn from(value: $type) -> Self {
                Self::$variant(value.into())
            }
        }
    )+)+};
}

impl_label_from! {
    Bool: bool;
    Integer: i8, i16, i32, i64, u8, u16, u32, u64;
    Text: &str, String;
}
