//! The score of a split, shared by every search method.
//!
//! A score is the sum over both children of `-weight * impurity`, up to a constant and a positive
//! factor per node. For a child with weight `W`, component sums `s` and `m` outputs:
//!
//! ```text
//! Gini, squared error:  sum(s^2) / W
//! entropy:              sum(s ln s) - m W ln W
//! Poisson:              sum(s ln s) - sum(s) ln W
//! absolute error:       -sum(weight * |target - median|)
//! ```

use super::candidate::{BestCandidates, CandidateVector};
use super::gain::{GainScale, scale_impurity};
use super::node_targets::{Components, NodeTargets};
use crate::model::{Criterion, ScoreFamily};
use crate::train::kernel::vector::*;

/// One child of eight candidate splits.
#[derive(Clone, Copy)]
pub struct ChildSums<S: Simd> {
    /// The sum of [`Scorer::compute_term`] over the components; for absolute error, a cost
    /// reduction.
    pub terms: f64x8<S>,
    /// For regression the sum of all components; for classification the last component.
    pub target_sum: f64x8<S>,
}

/// Both children of eight candidate splits.
#[derive(Clone, Copy)]
pub struct SplitSums<S: Simd> {
    pub left: ChildSums<S>,
    pub right: ChildSums<S>,
    pub left_weight: f64x8<S>,
    /// Read only if [`Scorer::needs_counts`].
    pub left_count: f64x8<S>,
}

/// The conditions that both children of a split must satisfy.
#[derive(Clone, Copy, Debug)]
pub struct SplitConstraints {
    pub min_samples: usize,
    pub min_weight: f64,
    /// With monotonic constraints, the `[min, max]` of the children's predictions.
    pub prediction_bounds: Option<[f64; 2]>,
}

/// Scores the splits of one node. Higher is better.
///
/// A search passes it the left child's *statistics*, indexed in this order: each component's sum,
/// the weight and, if [`Self::needs_counts`], the sample count.
#[derive(Clone, Copy)]
pub struct Scorer<'a> {
    pub node: &'a NodeTargets<'a>,
    pub constraints: SplitConstraints,
    /// `constraints.min_weight` in the units of `node.weights`, and at least 1.
    min_weight: f64,
    /// The fixed-point scale of logarithmic terms, which makes their sums exact.
    pub(super) log_scale: f64,
    /// Whether the score is quadratic and `min_weight` is the only constraint.
    is_unconstrained_quadratic: bool,
}

impl<'a> Scorer<'a> {
    #[inline(always)]
    pub fn new(node: &'a NodeTargets<'a>, constraints: SplitConstraints) -> Self {
        let family = node.properties().family;
        let mut log_scale = 1.0;
        if family == ScoreFamily::Logarithmic {
            // Each logarithm is less than 2^6, so the terms sum to less than 2^51.
            log_scale = compute_normalizing_scale(node.totals.iter().sum()) * (1u64 << 45) as f64;
        }
        let mut min_weight = 1.0;
        if constraints.min_weight > 0.0 {
            // Rounding each weight must not reject a child that has exactly the minimum.
            let tolerance = if node.weight_unit == 1.0 {
                0.0
            } else {
                node.sample_count as f64
            };
            min_weight = (constraints.min_weight / node.weight_unit - tolerance).max(1.0);
        }
        Self {
            node,
            constraints,
            min_weight,
            log_scale,
            is_unconstrained_quadratic: family == ScoreFamily::Quadratic
                && constraints.min_samples == 1
                && constraints.prediction_bounds.is_none(),
        }
    }

    /// Calls `search` with this scorer. If inlined, `search` is compiled a second time for
    /// single-output squared error, where constant folding removes its loops over components.
    #[inline(always)]
    pub fn run_specialized<T>(&self, mut search: impl FnMut(&Scorer) -> T) -> T {
        let (Criterion::SquaredError, &[total]) = (self.node.criterion, self.node.totals) else {
            return search(self);
        };
        let node = &NodeTargets {
            criterion: Criterion::SquaredError,
            totals: &[total],
            ..*self.node
        };
        search(&Scorer { node, ..*self })
    }

    /// Whether the statistics include the sample count.
    #[inline(always)]
    pub fn needs_counts(&self) -> bool {
        self.constraints.min_samples > 1
    }

    #[inline(always)]
    pub fn statistic_count(&self) -> usize {
        self.node.component_count() + 1 + usize::from(self.needs_counts())
    }

    /// Returns the value of `statistic` for all samples of the node.
    #[inline(always)]
    pub fn get_node_total(&self, statistic: usize) -> f64 {
        match self.node.totals.get(statistic) {
            Some(&total) => total,
            None if statistic == self.node.component_count() => self.node.total_weight,
            None => self.node.sample_count as f64,
        }
    }

    /// Returns `s^2` or `s ln s` for one component's sums `s`.
    #[inline(always)]
    pub fn compute_term<S: Simd>(&self, sums: f64x8<S>) -> f64x8<S> {
        let properties = self.node.properties();
        match properties.family {
            // The median family does not use terms.
            ScoreFamily::Quadratic | ScoreFamily::Median => sums * sums,
            ScoreFamily::Logarithmic => {
                let terms = round_lanes(sums * compute_ln(sums.max(1.0)) * self.log_scale);
                if !properties.requires_positive_mean {
                    return terms;
                }
                sums.simd_gt(0.0)
                    .select(terms, splat_f64(sums.token(), f64::NEG_INFINITY))
            }
        }
    }

    /// Scores `candidates`, whose left children have the statistics `get_left(statistic)`, and
    /// updates `best`.
    #[inline(always)]
    pub fn score_statistics<S: Simd>(
        &self,
        get_left: impl Fn(usize) -> f64x8<S>,
        candidates: CandidateVector<S>,
        best: &mut BestCandidates<S>,
    ) {
        let (simd, component_count) = (candidates.lanes.token(), self.node.component_count());
        let zero = splat_f64(simd, 0.0);
        let empty = ChildSums {
            terms: zero,
            target_sum: zero,
        };
        let mut splits = SplitSums {
            left: empty,
            right: empty,
            left_weight: get_left(component_count),
            left_count: zero,
        };
        if self.is_unconstrained_quadratic {
            for (component, &total) in self.node.totals.iter().enumerate() {
                let left = get_left(component);
                let right = splat_f64(simd, total) - left;
                splits.left.terms += left * left;
                splits.right.terms += right * right;
            }
        } else {
            let has_classes = matches!(self.node.components, Components::Classes { .. });
            for (component, &total) in self.node.totals.iter().enumerate() {
                let left = get_left(component);
                let right = splat_f64(simd, total) - left;
                for (child, sum) in [(&mut splits.left, left), (&mut splits.right, right)] {
                    child.terms += self.compute_term(sum);
                    child.target_sum = if has_classes {
                        sum
                    } else {
                        child.target_sum + sum
                    };
                }
            }
            if self.needs_counts() {
                splits.left_count = get_left(component_count + 1);
            }
        }
        self.score_splits(splits, candidates, best);
    }

    /// Scores the `candidates` that satisfy the constraints, and updates `best`.
    #[inline(always)]
    pub fn score_splits<S: Simd>(
        &self,
        splits: SplitSums<S>,
        candidates: CandidateVector<S>,
        best: &mut BestCandidates<S>,
    ) {
        let CandidateVector {
            lanes,
            monotonicity,
        } = candidates;
        let (simd, node) = (lanes.token(), self.node);
        let weights = [
            splits.left_weight,
            splat_f64(simd, node.total_weight) - splits.left_weight,
        ];
        let terms = [splits.left.terms, splits.right.terms];
        let mut is_allowed = lanes.simd_ge(0) & weights[0].min(weights[1]).simd_ge(self.min_weight);
        if self.is_unconstrained_quadratic {
            return best.update_lanes(compute_quadratic_score(terms, weights), is_allowed, lanes);
        }
        if self.needs_counts() {
            let right_count = splat_f64(simd, node.sample_count as f64) - splits.left_count;
            let min_count = splits.left_count.min(right_count);
            is_allowed &= min_count.simd_ge(self.constraints.min_samples as f64);
        }
        if let (Some([min, max]), true) = (self.constraints.prediction_bounds, monotonicity != 0) {
            let left = splits.left.target_sum / weights[0];
            let right = splits.right.target_sum / weights[1];
            let (lower, upper) = if monotonicity > 0 {
                (left, right)
            } else {
                (right, left)
            };
            is_allowed &= lower.simd_le(upper)
                & (lower * node.value_unit + node.center).simd_ge(min)
                & (upper * node.value_unit + node.center).simd_le(max);
        }
        let scores = match node.properties().family {
            ScoreFamily::Quadratic => compute_quadratic_score(terms, weights),
            ScoreFamily::Logarithmic => {
                self.score_child(splits.left, weights[0])
                    + self.score_child(splits.right, weights[1])
            }
            // If most targets equal the median, no threshold reduces the cost. Costs are integers,
            // so adding a fraction breaks such ties in favor of the most balanced split.
            ScoreFamily::Median => {
                let balance = weights[0].min(weights[1]) / node.total_weight;
                terms[0] + terms[1] + balance
            }
        };
        best.update_lanes(scores, is_allowed, lanes);
    }

    /// Returns one child's part of the score.
    #[inline(always)]
    fn score_child<S: Simd>(&self, child: ChildSums<S>, weight: f64x8<S>) -> f64x8<S> {
        let log_coefficient = match self.node.criterion {
            Criterion::Gini | Criterion::SquaredError => return child.terms / weight,
            Criterion::AbsoluteError => return child.terms,
            Criterion::Entropy => weight * self.node.output_count as f64,
            Criterion::Poisson => child.target_sum,
        };
        child.terms - log_coefficient * compute_ln(weight.max(1.0)) * self.log_scale
    }

    /// Returns the score of not splitting the node.
    #[inline(always)]
    pub fn score_parent<S: Simd>(&self, simd: S) -> f64 {
        if !self.node.properties().is_additive() {
            // These scores are already relative to the parent's cost.
            return 0.0;
        }
        let parent = ChildSums {
            terms: splat_f64(simd, self.sum_terms(simd, self.node.totals)),
            target_sum: splat_f64(simd, self.node.totals.iter().sum()),
        };
        self.score_child(parent, splat_f64(simd, self.node.total_weight))[0]
    }

    /// Sums [`Self::compute_term`] over `sums`, which has one item per component.
    #[inline(always)]
    pub fn sum_terms<S: Simd>(&self, simd: S, sums: &[f64]) -> f64 {
        let (vectors, remainder) = sums.as_chunks::<LANES>();
        let last = f64x8::from_fn(simd, |lane| remainder.get(lane).copied().unwrap_or(0.0));
        let mut terms = mask_first_lanes(simd, remainder.len())
            .select(self.compute_term(last), splat_f64(simd, 0.0));
        for vector in vectors {
            terms += self.compute_term(f64x8::load_array_ref(simd, vector));
        }
        sum_lanes(terms)
    }

    /// Converts a split's `score` to its gain, in the units of `scale`.
    #[inline(always)]
    pub fn compute_gain<S: Simd>(&self, simd: S, score: f64, scale: GainScale) -> f64 {
        let node = self.node;
        let increase = (score - self.score_parent(simd)).max(0.0) / self.log_scale;
        let increase = match node.criterion {
            Criterion::Gini | Criterion::SquaredError | Criterion::Poisson => increase,
            // Entropy is reported in bits.
            Criterion::Entropy => increase * std::f64::consts::LOG2_E,
            // Removes the tie-breaking fraction.
            Criterion::AbsoluteError => increase.floor(),
        };
        let gain = scale_impurity(node.criterion, increase, node.value_unit * scale.target);
        gain * (node.weight_unit * scale.weight) / node.output_count as f64
    }
}

/// Returns `terms[0] / weights[0] + terms[1] / weights[1]` with one division, so that equal
/// rational scores compare equal.
#[inline(always)]
fn compute_quadratic_score<S: Simd>(terms: [f64x8<S>; 2], weights: [f64x8<S>; 2]) -> f64x8<S> {
    (terms[0] * weights[1] + terms[1] * weights[0]) / (weights[0] * weights[1])
}
