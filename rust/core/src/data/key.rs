//! Equality, ordering and hashing of levels and classes.

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};

use unicode_normalization::UnicodeNormalization;

use super::parse::parse_number_or_time;
use super::{Label, Value};
use crate::{Result, memory};

/// The canonical form of a level or class: 1, 1.0 and `true` have the same key.
#[derive(Clone, Copy, Debug)]
pub(super) enum Key<'a> {
    Integer(i128),
    /// A number that an `i128` cannot represent.
    Float(f64),
    Text(&'a str),
}

impl<'a> Key<'a> {
    fn from_float(value: f64) -> Self {
        let integer = value as i128;
        match integer as f64 == value {
            true => Self::Integer(integer),
            false => Self::Float(value),
        }
    }

    pub fn from_label(label: &'a Label) -> Self {
        match *label {
            Label::Bool(value) => Self::Integer(value.into()),
            Label::Integer(value) => Self::Integer(value),
            Label::Float(value) => Self::from_float(value),
            Label::Text(ref text) => Self::Text(text),
        }
    }

    /// Returns the key of `value`, or `None` if it is missing.
    pub fn from_value(value: &'a Value) -> Option<Self> {
        match value {
            Value::Text(text) => Some(Self::Text(text)),
            _ => Self::from_number(value),
        }
    }

    /// Returns the key of a number or of a time in nanoseconds, and `None` for any other value.
    pub fn from_number(value: &Value) -> Option<Self> {
        match *value {
            Value::Integer(value) | Value::Time(value, _) => Some(Self::Integer(value)),
            Value::Float(value) if !value.is_nan() => Some(Self::from_float(value)),
            _ => None,
        }
    }

    pub fn to_label(self) -> Result<Label> {
        match self {
            Self::Integer(value) => Ok(Label::Integer(value)),
            Self::Float(value) => Ok(Label::Float(value)),
            Self::Text(text) => memory::copy_str(text).map(Label::Text),
        }
    }

    /// Parses a string key such as `(0, 18]` as an interval.
    pub fn parse_interval(self) -> Option<Interval> {
        let Self::Text(text) = self else { return None };
        let bounds = text.strip_prefix(['(', '['])?.strip_suffix([')', ']'])?;
        let (low, high) = bounds.split_once(',')?;
        let parse_bound = |bound| Key::from_number(&parse_number_or_time(bound)?);
        Some(Interval {
            bounds: [parse_bound(low)?, parse_bound(high)?],
            is_closed: [text.starts_with('['), text.ends_with(']')],
        })
    }
}

/// Numbers sort in ascending order before strings, which sort by code point.
impl Ord for Key<'_> {
    fn cmp(&self, other: &Self) -> Ordering {
        match (*self, *other) {
            (Self::Integer(a), Self::Integer(b)) => a.cmp(&b),
            (Self::Integer(a), Self::Float(b)) => (a as f64).total_cmp(&b),
            (Self::Float(a), Self::Integer(b)) => a.total_cmp(&(b as f64)),
            (Self::Float(a), Self::Float(b)) => a.total_cmp(&b),
            (Self::Text(a), Self::Text(b)) => a.cmp(b),
            (Self::Text(_), _) => Ordering::Greater,
            (_, Self::Text(_)) => Ordering::Less,
        }
    }
}

impl PartialOrd for Key<'_> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Key<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Key<'_> {}

impl Hash for Key<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self {
            Self::Integer(value) => value.hash(state),
            Self::Float(value) => value.to_bits().hash(state),
            Self::Text(text) => text.hash(state),
        }
    }
}

/// The canonical form of an interval level, so that `(0, 18]` equals `(0.0, 18.0]`.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct Interval {
    bounds: [Key<'static>; 2],
    is_closed: [bool; 2],
}

/// A string that compares and hashes without regard to case, outer whitespace, Unicode
/// normalization form, or the difference between a space and a no-break space.
#[derive(Clone, Copy)]
pub(super) struct FoldedText<'a>(pub &'a str);

impl FoldedText<'_> {
    fn iter_folded_chars(self) -> impl Iterator<Item = char> {
        // The round trip through upper case also folds 'ß' to "ss", and a final sigma.
        (self.0.trim().nfd())
            .flat_map(char::to_uppercase)
            .flat_map(char::to_lowercase)
            .map(|char| if char == '\u{a0}' { ' ' } else { char })
    }
}

impl PartialEq for FoldedText<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.iter_folded_chars().eq(other.iter_folded_chars())
    }
}

impl Hash for FoldedText<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.iter_folded_chars().for_each(|char| char.hash(state));
    }
}
