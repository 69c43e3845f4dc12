//! A validated training set: features, targets, weights and groups.

use super::{Features, Labels};
use crate::error::ensure;
use crate::{Error, Result, limits};

/// The training targets, as a row-major matrix of rows x outputs.
#[derive(Clone, Copy, Debug)]
pub enum Targets<'a> {
    /// Classification targets.
    Classes {
        /// For each row and output, an index into that output's `labels`.
        indices: &'a [u32],
        /// The classes of each output.
        labels: &'a [Labels],
    },
    /// Regression targets.
    Numbers {
        /// A value for each row and output.
        values: &'a [f64],
        /// The number of outputs.
        output_count: usize,
    },
    /// No targets, for isolation forests and embeddings.
    None,
}

impl Targets<'_> {
    /// The number of outputs.
    pub fn output_count(&self) -> usize {
        match self {
            Self::Classes { labels, .. } => labels.len(),
            Self::Numbers { output_count, .. } => *output_count,
            Self::None => 0,
        }
    }

    fn validate_values(&self, row_count: usize) -> Result<()> {
        let output_count = self.output_count();
        let len = match self {
            Self::Classes { indices, .. } => indices.len(),
            Self::Numbers { values, .. } => values.len(),
            Self::None => return Ok(()),
        };
        ensure!(
            output_count > 0,
            Data,
            "y has no columns; expected at least 1"
        );
        limits::check_count("outputs", output_count, limits::MAX_CLASSES)?;
        ensure!(
            len == row_count * output_count,
            Data,
            "Found input variables with inconsistent numbers of samples: X has {row_count}, \
             y has {}",
            len / output_count
        );
        let invalid_target = match *self {
            Self::Classes { indices, labels } => {
                let class_count = labels.iter().map(Labels::len).sum();
                limits::check_count("classes", class_count, limits::MAX_CLASSES)?;
                find_invalid_class(indices, labels)
            }
            Self::Numbers { values, .. } => find_invalid_number(values),
            Self::None => None,
        };
        invalid_target.map_or(Ok(()), |(position, description)| {
            let row = position / output_count;
            Err(Error::Data(format!(
                "Input y contains {description}, at row {row}"
            )))
        })
    }
}

/// Returns the position and a description of the first class index that is out of range.
fn find_invalid_class(indices: &[u32], labels: &[Labels]) -> Option<(usize, String)> {
    // Finding the maximum is much faster than the search below, and suffices for one output.
    let max_index = indices.iter().fold(0, |max, &class| class.max(max)) as usize;
    if labels.iter().all(|labels| max_index < labels.len()) {
        return None;
    }
    let mut pairs = indices.iter().zip(labels.iter().cycle());
    let position = pairs.position(|(&class, labels)| class as usize >= labels.len())?;
    Some((
        position,
        format!("class index {}, which has no label", indices[position]),
    ))
}

/// Returns the position and a description of the first value that is NaN, infinite or too large.
fn find_invalid_number(values: &[f64]) -> Option<(usize, String)> {
    let is_valid = |value: &f64| value.abs() <= limits::MAX_TARGET_MAGNITUDE;
    let position = values.iter().position(|value| !is_valid(value))?;
    let description = match values[position] {
        value if value.is_nan() => "NaN".to_owned(),
        value if value.is_infinite() => "infinity".to_owned(),
        _ => format!(
            "a value too large (the limit is {:e})",
            limits::MAX_TARGET_MAGNITUDE
        ),
    };
    Some((position, description))
}

/// The features, targets, sample weights and groups of a fit.
#[derive(Clone, Copy, Debug)]
pub struct Dataset<'a> {
    pub(super) features: Features<'a>,
    pub(super) targets: Targets<'a>,
    pub(super) weights: Option<&'a [f64]>,
    pub(super) groups: Option<&'a [u32]>,
}

impl<'a> Dataset<'a> {
    /// Returns an error unless there is at least one row, and a valid target for each row.
    pub fn new(features: Features<'a>, targets: Targets<'a>) -> Result<Self> {
        ensure!(
            features.row_count() > 0,
            Data,
            "the table has no rows; expected at least 1"
        );
        limits::check_count("rows", features.row_count(), limits::MAX_ROWS)?;
        targets.validate_values(features.row_count())?;
        Ok(Self {
            features,
            targets,
            weights: None,
            groups: None,
        })
    }

    /// Sets the sample weights, which must be finite, non-negative and not all zero.
    pub fn with_weights(self, weights: &'a [f64]) -> Result<Self> {
        self.check_length("sample_weight", weights.len())?;
        let is_valid = |weight: &f64| (0.0..f64::INFINITY).contains(weight);
        if let Some(row) = weights.iter().position(|weight| !is_valid(weight)) {
            return Err(Error::Data(format!(
                "sample_weight must be finite and not negative, but is {} at row {row}",
                weights[row]
            )));
        }
        let total: f64 = weights.iter().sum();
        ensure!(total > 0.0, Data, "sample_weight is zero for every row");
        ensure!(
            total.is_finite(),
            Data,
            "the sum of sample_weight overflows"
        );
        Ok(Self {
            weights: Some(weights),
            ..self
        })
    }

    /// Sets each row's group index, which must be less than the row count. Bags are then drawn by
    /// group.
    pub fn with_groups(self, groups: &'a [u32]) -> Result<Self> {
        self.check_length("groups", groups.len())?;
        ensure!(
            groups.iter().all(|&group| (group as usize) < groups.len()),
            Data,
            "each index in groups must be less than the row count, {}",
            groups.len()
        );
        Ok(Self {
            groups: Some(groups),
            ..self
        })
    }

    fn check_length(&self, name: &str, len: usize) -> Result<()> {
        let row_count = self.row_count();
        ensure!(
            len == row_count,
            Data,
            "{name} has {len} values for {row_count} rows"
        );
        Ok(())
    }

    /// The number of rows.
    pub fn row_count(&self) -> usize {
        self.features.row_count()
    }

    /// The features.
    pub fn features(&self) -> Features<'a> {
        self.features
    }

    /// The targets.
    pub fn targets(&self) -> Targets<'a> {
        self.targets
    }

    /// The sample weights, if any.
    pub fn weights(&self) -> Option<&'a [f64]> {
        self.weights
    }

    /// The group index of each row, if any.
    pub fn groups(&self) -> Option<&'a [u32]> {
        self.groups
    }
}
