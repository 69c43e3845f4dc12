//! The units of gains, in which splits of different nodes are compared.

use crate::data::Targets;
use crate::model::Criterion;
use crate::train::kernel::vector::compute_normalizing_scale;
use crate::train::samples::TreeTargets;

/// Powers of two by which a tree's targets and weights are multiplied in its gains. Without them
/// the gains of tiny targets underflow to zero, and those of huge weights overflow.
#[derive(Clone, Copy, Debug)]
pub struct GainScale {
    pub(super) target: f64,
    pub(super) weight: f64,
}

impl GainScale {
    pub fn new(tree: &TreeTargets) -> Self {
        let max_magnitude = match tree.dataset_targets {
            Targets::Numbers { values, .. } => values.iter().fold(0.0, |max, y| y.abs().max(max)),
            Targets::Classes { .. } | Targets::None => 1.0,
        };
        Self {
            // Never below 1: that could underflow the gains of small targets beside an outlier.
            target: compute_normalizing_scale(max_magnitude).max(1.0),
            weight: compute_normalizing_scale(tree.total_weight),
        }
    }

    /// Returns the gain of reducing the impurity of the whole `tree` by `decrease`.
    pub fn convert_to_gain(self, tree: &TreeTargets, decrease: f64) -> f64 {
        scale_impurity(tree.criterion, decrease, self.target) * (tree.total_weight * self.weight)
    }
}

/// Returns what `impurity` becomes when the targets are multiplied by `factor`. It multiplies once
/// per degree, because `factor^2` alone could overflow.
#[inline(always)]
pub fn scale_impurity(criterion: Criterion, impurity: f64, factor: f64) -> f64 {
    (0..criterion.properties().impurity_degree).fold(impurity, |scaled, _| scaled * factor)
}
