//! Time units and clocks.

/// The unit in which a timestamp or duration column counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum TimeUnit {
    Nanosecond,
    Microsecond,
    Millisecond,
    Second,
    Day,
}

impl TimeUnit {
    /// All units, shortest first.
    pub const ALL: [Self; 5] = [
        Self::Nanosecond,
        Self::Microsecond,
        Self::Millisecond,
        Self::Second,
        Self::Day,
    ];

    /// Returns the length of the unit in nanoseconds.
    pub fn to_nanoseconds(self) -> i64 {
        match self {
            Self::Nanosecond => 1,
            Self::Microsecond => 1_000,
            Self::Millisecond => 1_000_000,
            Self::Second => 1_000_000_000,
            Self::Day => 86_400_000_000_000,
        }
    }

    /// The code of the unit in numpy's `datetime64` and `timedelta64`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Nanosecond => "ns",
            Self::Microsecond => "us",
            Self::Millisecond => "ms",
            Self::Second => "s",
            Self::Day => "D",
        }
    }
}

/// The reference point of a time value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Clock {
    /// The Unix epoch: 1970-01-01 00:00 UTC.
    Utc,
    /// 1970-01-01 00:00 in wall-clock time, without a time zone.
    Wall,
    /// No reference point: the value is a duration.
    Elapsed,
}

impl Clock {
    /// Returns the type of a value on this clock, for error messages.
    pub(super) fn describe_type(self) -> &'static str {
        match self {
            Self::Utc => "a time with a zone",
            Self::Wall => "a date or a time without a zone",
            Self::Elapsed => "a duration",
        }
    }
}
