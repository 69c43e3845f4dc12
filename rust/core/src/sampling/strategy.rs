//! The sampling strategy, and definitions that all samplers share.

/// Class weights never reduce a unit's out-of-bag rate below this fraction.
pub(super) const MIN_OUT_OF_BAG_FRACTION: f64 = 0.1;

/// The method and the number of draws with which each bag is sampled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sampling {
    /// Every tree uses every row, with the product of its sample weight and its class weight.
    All,
    /// The bootstrap: the given number of independent draws, in proportion to the weights.
    WithReplacement(usize),
    /// The given number of distinct rows, or copies of rows, in proportion to the weights.
    WithoutReplacement(usize),
}

impl Sampling {
    /// Samples `draws` times, with replacement if `replace`.
    pub fn new(draws: usize, replace: bool) -> Self {
        match replace {
            true => Self::WithReplacement(draws),
            false => Self::WithoutReplacement(draws),
        }
    }

    /// The number of draws in a bag, or `None` for [`Sampling::All`].
    pub fn draw_count(self) -> Option<usize> {
        match self {
            Self::All => None,
            Self::WithReplacement(draws) | Self::WithoutReplacement(draws) => Some(draws),
        }
    }

    pub(super) fn has_replacement(self) -> bool {
        matches!(self, Self::WithReplacement(_))
    }
}

pub(super) fn are_all_equal(values: &[f64]) -> bool {
    values.iter().all(|&value| value == values[0])
}
