//! The data type of a column.

use super::{Clock, Labels, TimeUnit};

/// The data type of a column, which determines how its values are encoded as `f64`.
#[derive(Clone, Debug, PartialEq)]
pub enum Kind {
    /// Numbers, which need no encoding.
    Number,
    /// Integers that an `f64` cannot represent exactly, encoded as `value - origin`.
    Integer {
        /// Subtracted in integer arithmetic, before the conversion to `f64`.
        origin: i128,
    },
    /// Counts of `unit` since 1970, encoded as `value - origin`.
    Timestamp {
        /// The unit of the values and of `origin`.
        unit: TimeUnit,
        /// Subtracted in integer arithmetic, before the conversion to `f64`.
        origin: i64,
        /// Whether the values are UTC instants rather than wall-clock times.
        zoned: bool,
    },
    /// Counts of `unit`, encoded as `value - origin`.
    Duration {
        /// The unit of the values and of `origin`.
        unit: TimeUnit,
        /// Subtracted in integer arithmetic, before the conversion to `f64`.
        origin: i64,
    },
    /// One of `levels`, encoded as its index. Any other finite value is treated as missing.
    Category {
        /// The levels of the training rows, or all the declared levels if they are `ordered`.
        levels: Labels,
        /// Whether the column is ordinal. Splits then preserve the order of `levels`.
        ordered: bool,
    },
}

impl Kind {
    /// The levels of a categorical column.
    pub fn levels(&self) -> Option<&Labels> {
        match self {
            Self::Category { levels, .. } => Some(levels),
            _ => None,
        }
    }

    /// The clock of a timestamp or duration column.
    pub fn clock(&self) -> Option<Clock> {
        match self {
            Self::Timestamp { zoned: true, .. } => Some(Clock::Utc),
            Self::Timestamp { .. } => Some(Clock::Wall),
            Self::Duration { .. } => Some(Clock::Elapsed),
            _ => None,
        }
    }
}
