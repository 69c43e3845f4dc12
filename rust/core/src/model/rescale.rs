//! Converting split thresholds to a different time unit or origin.

use super::forest::Model;
use crate::data::{Clock, Kind};
use crate::{Result, memory};

/// Every integer up to this magnitude is exact in an `f64`.
const MAX_EXACT_INTEGER: f64 = (1u64 << 53) as f64;
/// The largest rounding error that a conversion may add, as a fraction of the median distance
/// between a column's thresholds.
pub(super) const MAX_ROUNDING_ERROR: f64 = 1.0 / 1024.0;

/// The unit and origin with which a non-categorical column encodes its values.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Scale {
    /// `None` for a numeric column.
    pub clock: Option<Clock>,
    /// The length of the time unit in nanoseconds, or 1 for a numeric column.
    pub unit: i64,
    /// The value that is encoded as zero, in multiples of `unit`.
    pub origin: i128,
}

impl Scale {
    /// Returns `None` for a categorical column.
    pub fn from_kind(kind: &Kind) -> Option<Self> {
        let (unit, origin) = match *kind {
            Kind::Number => (1, 0),
            Kind::Integer { origin } => (1, origin),
            Kind::Timestamp { unit, origin, .. } | Kind::Duration { unit, origin } => {
                (unit.to_nanoseconds(), origin.into())
            }
            Kind::Category { .. } => return None,
        };
        Some(Self {
            clock: kind.clock(),
            unit,
            origin,
        })
    }

    /// Whether encoding leaves the values unchanged. They then need not be integers.
    fn is_identity(self) -> bool {
        self.clock.is_none() && self.origin == 0
    }
}

/// The map from one [`Scale`] to another: `(threshold + source.origin) * ratio - target.origin`.
#[derive(Clone, Copy)]
pub(super) struct Rescaling {
    source: Scale,
    target: Scale,
    ratio: i64,
}

impl Rescaling {
    /// Returns `None` unless both scales have the same clock, and `target.unit` divides
    /// `source.unit`.
    pub fn new(source: Scale, target: Scale) -> Option<Self> {
        (source.clock == target.clock && source.unit % target.unit == 0).then_some(Self {
            source,
            target,
            ratio: source.unit / target.unit,
        })
    }

    /// Returns the threshold in the target scale that routes every integer value as `threshold`
    /// does.
    pub fn convert_threshold(self, threshold: f64) -> f64 {
        let ratio = self.ratio as f64;
        if threshold.abs() >= i128::MAX as f64 {
            return threshold * ratio;
        }
        let integer_part = threshold.floor();
        let remainder = (threshold - integer_part) * ratio;
        let last_left = (integer_part as i128)
            .saturating_add(self.source.origin)
            .saturating_mul(self.ratio.into())
            .saturating_sub(self.target.origin)
            .saturating_add(remainder as i128);
        // Adding the fraction must not round up to the first integer that goes right.
        let upper_bound = (last_left.saturating_add(1) as f64).next_down();
        (last_left as f64 + remainder.fract())
            .min(upper_bound)
            .max(last_left as f64)
    }

    /// Estimates the rounding error that the target scale adds near `thresholds`, as a fraction of
    /// the median distance between them. It is zero if every value is routed as before.
    pub fn estimate_rounding_error(self, thresholds: ThresholdSummary) -> f64 {
        let [low, high] = [thresholds.min, thresholds.max].map(|end| self.convert_threshold(end));
        let magnitude = low.abs().max(high.abs());
        let is_exact = magnitude < MAX_EXACT_INTEGER && !self.source.is_identity();
        if is_exact || self.source == self.target {
            return 0.0;
        }
        (magnitude.next_up() - magnitude) / (thresholds.median_distance * self.ratio as f64)
    }
}

/// The range and spacing of a model's distinct finite thresholds on one column.
#[derive(Clone, Copy)]
pub(super) struct ThresholdSummary {
    min: f64,
    max: f64,
    /// The median distance between adjacent thresholds, or 1 if there is only one threshold.
    median_distance: f64,
}

impl ThresholdSummary {
    /// Returns `None` if no split on `column` has a finite threshold.
    pub fn from_model(model: &Model, column: usize, scale: Scale) -> Result<Option<Self>> {
        let mut values = Vec::new();
        for split in model.trees().iter().flat_map(|tree| tree.iter_splits()) {
            if split.column == column && split.threshold.is_finite() {
                memory::push(&mut values, split.threshold)?;
            }
        }
        if scale.origin != 0 {
            // The origin is a training value, so it defines a distance even for a single threshold.
            memory::push(&mut values, 0.0)?;
        }
        values.sort_unstable_by(f64::total_cmp);
        values.dedup();
        let (Some(&min), Some(&max)) = (values.first(), values.last()) else {
            return Ok(None);
        };
        let mut distances = memory::collect(values.windows(2).map(|pair| pair[1] - pair[0]))?;
        let median_distance = match distances.len() {
            0 => 1.0,
            count => *(distances.select_nth_unstable_by((count - 1) / 2, f64::total_cmp)).1,
        };
        Ok(Some(Self {
            min,
            max,
            median_distance,
        }))
    }
}
