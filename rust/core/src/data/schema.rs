//! The names and data types of a model's columns.

use std::collections::BTreeMap;

use super::encoder::Encoder;
use super::{Kind, Labels};
use crate::error::ensure;
use crate::{Result, limits};

/// The columns of a model: their count, their optional names, and their kinds.
#[derive(Clone, Debug, PartialEq)]
pub struct Schema {
    column_count: usize,
    names: Option<Vec<String>>,
    /// The kinds other than [`Kind::Number`], so that numeric columns take no memory.
    encoded_columns: BTreeMap<usize, Kind>,
    /// Finite and strictly ascending.
    missing_codes: Vec<f64>,
}

impl Schema {
    /// Creates a schema of `column_count` unnamed numeric columns.
    pub fn new_numeric(column_count: usize) -> Result<Self> {
        ensure!(
            column_count > 0,
            Data,
            "the table has no columns; expected at least 1"
        );
        limits::check_count("columns", column_count, limits::MAX_COLUMNS)?;
        Ok(Self {
            column_count,
            names: None,
            encoded_columns: BTreeMap::new(),
            missing_codes: Vec::new(),
        })
    }

    /// Sets the column names.
    pub fn with_names(self, names: Vec<String>) -> Result<Self> {
        let (name_count, column_count) = (names.len(), self.column_count);
        ensure!(
            name_count == column_count,
            Data,
            "got {name_count} names for {column_count} columns; expected one name per column"
        );
        Ok(Self {
            names: Some(names),
            ..self
        })
    }

    /// Sets the kind of `column`.
    pub fn with_kind(mut self, column: usize, kind: Kind) -> Result<Self> {
        let column_count = self.column_count;
        ensure!(
            column < column_count,
            Data,
            "column index {column} is out of range for {column_count} columns"
        );
        if let Kind::Category { levels, .. } = &kind {
            limits::check_count("levels", levels.len(), limits::MAX_LEVELS)?;
        }
        match kind {
            Kind::Number => self.encoded_columns.remove(&column),
            kind => self.encoded_columns.insert(column, kind),
        };
        Ok(self)
    }

    /// Makes `column` categorical with these `levels`. An ordered column stays ordered.
    pub(crate) fn with_levels(self, column: usize, levels: Labels) -> Result<Self> {
        let ordered = matches!(self.get_kind(column), Kind::Category { ordered: true, .. });
        self.with_kind(column, Kind::Category { levels, ordered })
    }

    /// Sets the sentinel numbers, such as -999, that denote a missing value in any numeric column.
    pub fn with_missing_codes(self, missing_codes: Vec<f64>) -> Result<Self> {
        ensure!(
            missing_codes.iter().all(|code| code.is_finite())
                && missing_codes.is_sorted_by(|a, b| a < b),
            Data,
            "missing_codes must be finite and strictly ascending"
        );
        Ok(Self {
            missing_codes,
            ..self
        })
    }

    /// The sentinel numbers that denote a missing value in any numeric column, in ascending order.
    pub fn missing_codes(&self) -> &[f64] {
        &self.missing_codes
    }

    /// Returns whether `value`, encoded for a column of `kind`, is one of the missing-value codes.
    pub(super) fn is_missing_code(&self, kind: &Kind, value: f64) -> bool {
        match kind {
            Kind::Number => self.missing_codes.contains(&value),
            Kind::Integer { .. } => (self.missing_codes.iter()).any(|&code| {
                code.fract() == 0.0
                    && Encoder::new(kind, None).encode_integer(code as i128) == value
            }),
            _ => false,
        }
    }

    /// The number of columns.
    pub fn column_count(&self) -> usize {
        self.column_count
    }

    /// Returns an error unless `actual` equals the number of columns.
    pub fn check_column_count(&self, actual: usize) -> Result<()> {
        let expected = self.column_count;
        ensure!(
            actual == expected,
            Data,
            "X has {actual} features, but the model is expecting {expected} features as input"
        );
        Ok(())
    }

    /// The column names, if there are any.
    pub fn names(&self) -> Option<&[String]> {
        self.names.as_deref()
    }

    /// Returns the kind of `column`.
    #[inline]
    pub fn get_kind(&self, column: usize) -> &Kind {
        self.encoded_columns.get(&column).unwrap_or(&Kind::Number)
    }

    /// Iterates over the columns whose kind is not [`Kind::Number`], in ascending order.
    pub fn iter_encoded_columns(&self) -> impl ExactSizeIterator<Item = (usize, &Kind)> {
        self.encoded_columns
            .iter()
            .map(|(&column, kind)| (column, kind))
    }

    /// Iterates over the (index, level count) of the unordered categorical columns. Each tree has
    /// its own order of their levels.
    pub fn iter_unordered_columns(&self) -> impl Iterator<Item = (usize, usize)> {
        self.iter_encoded_columns()
            .filter_map(|(column, kind)| match kind {
                Kind::Category { levels, ordered } if !ordered => Some((column, levels.len())),
                _ => None,
            })
    }

    /// Formats the name of `column`, or else its index, for an error message.
    pub fn describe_column(&self, column: usize) -> String {
        match &self.names {
            Some(names) => format!("column '{}'", names[column]),
            None => format!("column {column}"),
        }
    }
}
