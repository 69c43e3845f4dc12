//! The impurity criteria, and the table of their properties.
//!
//! Other code tests these properties, and matches on a [`Criterion`] only exhaustively, where each
//! has its own formula. A new criterion therefore fails to compile until it is defined everywhere.

// Only the trainer reads some of the properties.
#![cfg_attr(not(feature = "train"), allow(dead_code))]

/// The measure of a node's impurity, which splits reduce. It is averaged over the outputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Criterion {
    /// The probability that two random samples of the node have different classes.
    Gini,
    /// Shannon entropy of the classes, in bits; also called log loss.
    Entropy,
    /// Variance about the mean.
    SquaredError,
    /// Mean absolute deviation from the median. Leaves predict the median.
    AbsoluteError,
    /// Half the mean Poisson deviance.
    Poisson,
}

/// How a split's score is computed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ScoreFamily {
    /// From the square of each component's sum.
    Quadratic,
    /// From `s ln s` of each component's sum `s`.
    Logarithmic,
    /// From the distances to each child's median, which no fixed set of sums determines.
    Median,
}

/// The formula of the upper bound on the gain of thresholds inside a histogram bin.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum BinBound {
    Quadratic,
    Entropy,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct CriterionProperties {
    /// Whether the targets are classes rather than numbers.
    is_classification: bool,
    pub family: ScoreFamily,
    /// `None` if no bound is implemented, so a histogram needs one bin per key.
    pub bin_bound: Option<BinBound>,
    /// Multiplying the targets by `c` multiplies the impurity by `c` to this power.
    pub impurity_degree: u32,
    /// Whether each child's mean must be positive. Targets then cannot be centered.
    pub requires_positive_mean: bool,
    /// Whether small targets decide the split even beside an outlier. They then need the finest
    /// fixed-point scale, which takes an extra pass to find.
    pub needs_fine_scale: bool,
    /// Whether the presorted search supports the criterion and is faster for it. It is not faster
    /// for classes, whose subtrees are shallow and whose histograms are cheap.
    pub benefits_from_presorting: bool,
}

impl CriterionProperties {
    /// Whether scores and predictions depend only on sums over the samples. If not, searches must
    /// visit every sample in order, and inner nodes store their own prediction and impurity.
    #[inline(always)]
    pub const fn is_additive(self) -> bool {
        match self.family {
            ScoreFamily::Quadratic | ScoreFamily::Logarithmic => true,
            ScoreFamily::Median => false,
        }
    }
}

impl Criterion {
    #[inline(always)]
    pub(crate) const fn properties(self) -> CriterionProperties {
        match self {
            Self::Gini => CriterionProperties {
                is_classification: true,
                family: ScoreFamily::Quadratic,
                bin_bound: Some(BinBound::Quadratic),
                impurity_degree: 0,
                requires_positive_mean: false,
                needs_fine_scale: false,
                benefits_from_presorting: false,
            },
            Self::Entropy => CriterionProperties {
                is_classification: true,
                family: ScoreFamily::Logarithmic,
                bin_bound: Some(BinBound::Entropy),
                impurity_degree: 0,
                requires_positive_mean: false,
                needs_fine_scale: false,
                benefits_from_presorting: false,
            },
            Self::SquaredError => CriterionProperties {
                is_classification: false,
                family: ScoreFamily::Quadratic,
                bin_bound: Some(BinBound::Quadratic),
                impurity_degree: 2,
                requires_positive_mean: false,
                needs_fine_scale: false,
                benefits_from_presorting: true,
            },
            Self::AbsoluteError => CriterionProperties {
                is_classification: false,
                family: ScoreFamily::Median,
                bin_bound: None,
                impurity_degree: 1,
                requires_positive_mean: false,
                needs_fine_scale: true,
                benefits_from_presorting: false,
            },
            Self::Poisson => CriterionProperties {
                is_classification: false,
                family: ScoreFamily::Logarithmic,
                bin_bound: None,
                impurity_degree: 1,
                requires_positive_mean: true,
                needs_fine_scale: true,
                benefits_from_presorting: false,
            },
        }
    }

    /// Whether the criterion applies to classes rather than numbers.
    #[inline]
    pub fn is_classification(self) -> bool {
        self.properties().is_classification
    }

    /// Returns the impurity that a child adds to its parent per unit of weight, given their means
    /// in one class or output.
    #[inline]
    pub(crate) fn compute_divergence(self, child_mean: f64, parent_mean: f64) -> f64 {
        let compute_relative_entropy = || match child_mean > 0.0 && parent_mean > 0.0 {
            true => {
                let log_ratio = libm::log(child_mean / parent_mean);
                (child_mean * log_ratio - child_mean + parent_mean).max(0.0)
            }
            false => parent_mean,
        };
        match self {
            Self::Entropy => compute_relative_entropy() * std::f64::consts::LOG2_E,
            Self::Poisson => compute_relative_entropy(),
            Self::Gini | Self::SquaredError | Self::AbsoluteError => {
                (child_mean - parent_mean) * (child_mean - parent_mean)
            }
        }
    }

    /// Estimates the variance of a regression leaf's targets from its impurity and predicted value.
    #[inline(always)]
    pub(crate) fn estimate_variance(self, impurity: f64, value: f64) -> f64 {
        match self {
            Self::AbsoluteError => impurity * impurity,
            Self::Poisson => 2.0 * impurity * value.abs(),
            Self::Gini | Self::Entropy | Self::SquaredError => impurity,
        }
    }
}
