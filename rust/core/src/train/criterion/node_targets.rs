//! A node's targets in the form that the split search sums.
//!
//! An additive criterion depends only on each child's weight and one sum per component. The
//! summands are fixed-point integers, stored as `f64`, whose total is less than 2^53. Their sums
//! are therefore exact in any order, and equal for every search method, SIMD level and table
//! layout. Scores still round, so with fractional weights two methods may break a tie differently.

use crate::model::{Criterion, CriterionProperties};

/// The bound on a sum of fixed-point magnitudes before rounding. It leaves a margin below 2^53 for
/// the rounding of 2^30 terms.
pub const MAX_FIXED_POINT_SUM: f64 = (1u64 << 50) as f64;

/// What each sample adds to each component.
#[derive(Clone, Copy)]
pub enum Components<'a> {
    /// Its weight, to the component of its class in each output.
    Classes {
        /// With one output the samples are sorted by class; this has each component's end index.
        ends: &'a [u32],
        /// The component of each class that occurs in the node, indexed like a dense prediction.
        class_components: &'a [u32],
    },
    /// `weight * (target - center)` to each output.
    Outputs {
        weighted_targets: &'a [f64],
        /// For each component, `1 / |target - center|` of its `[max, min]` target, in fixed point.
        inverse_slopes: &'a [[f64; 2]],
    },
}

/// One node's targets and weights. Per-sample slices are padded, with `stride` items per output.
#[derive(Clone, Copy)]
pub struct NodeTargets<'a> {
    pub criterion: Criterion,
    pub sample_count: usize,
    pub stride: usize,
    pub output_count: usize,
    /// The unrounded targets: class indices, or the bits of `f64`s.
    pub targets: &'a [u64],
    pub weights: &'a [f64],
    pub total_weight: f64,
    /// The node's sum of each component.
    pub totals: &'a [f64],
    pub components: Components<'a>,
    /// The sample weight that one unit of `weights` represents.
    pub weight_unit: f64,
    /// A child predicts `center + value_unit * sum / weight`, where `sum` is of the last component.
    pub center: f64,
    pub value_unit: f64,
}

impl NodeTargets<'_> {
    #[inline(always)]
    pub fn properties(&self) -> CriterionProperties {
        self.criterion.properties()
    }

    #[inline(always)]
    pub fn component_count(&self) -> usize {
        self.totals.len()
    }

    /// Whether scores come from sums over one contiguous range of samples per component, as every
    /// search except the sorted one requires.
    #[inline(always)]
    pub fn has_contiguous_sums(&self) -> bool {
        match self.components {
            Components::Classes { .. } => self.output_count == 1,
            Components::Outputs { .. } => self.properties().is_additive(),
        }
    }
}
