//! An upper bound on the score increase of any threshold inside a histogram bin.
//!
//! The increase is a sum over components, each a convex function of the left child's component sum
//! `s` and weight `w`. For any order of a bin's samples, `(s, w)` stays inside a polygon, so the
//! maximum is at one of its vertices. For a node with component total `S` and weight `W`:
//!
//! ```text
//! quadratic:  W (s - w S / W)^2 / (w (W - w))
//! entropy:    sum over both children of e (u ln u - u + 1), where e = w S / W and u = s / e
//! ```

use super::score::Scorer;
use crate::model::BinBound;
use crate::train::kernel::vector::*;

/// One component in eight bins: the left child's sum and weight at each bin's `[start, end]`.
#[derive(Clone, Copy)]
pub struct BinEdges<S: Simd> {
    /// The component's sum over the node.
    pub total: f64,
    pub sums: [f64x8<S>; 2],
    pub weights: [f64x8<S>; 2],
}

/// The additional data of a regression component, whose summands have both signs.
#[derive(Clone, Copy)]
pub struct SignedBins<S: Simd> {
    /// The magnitude of each bin's sum of negative weighted targets.
    pub negative_sums: f64x8<S>,
    /// The component's item of `Components::Outputs::inverse_slopes`.
    pub inverse_slopes: [f64; 2],
}

/// The maximum over vertices, kept as a fraction to avoid a division per vertex.
struct VertexMaximum<S: Simd> {
    is_entropy: bool,
    total: f64,
    total_weight: f64,
    /// `total / total_weight`.
    mean: f64,
    /// Replaces the weight of an empty child, whose increase is zero. For regression it is tiny,
    /// because a vertex may have a fractional weight, and rounding that up would lower the bound.
    min_child_weight: f64,
    numerator: f64x8<S>,
    denominator: f64x8<S>,
}

impl<S: Simd> VertexMaximum<S> {
    #[inline(always)]
    fn add_vertex(&mut self, sum: f64x8<S>, weight: f64x8<S>) {
        let simd = sum.token();
        let residual = sum - weight * self.mean;
        let weights = [
            weight.max(self.min_child_weight),
            (splat_f64(simd, self.total_weight) - weight).max(self.min_child_weight),
        ];
        let (mut numerator, mut denominator) = (residual * residual, weights[0] * weights[1]);
        if self.is_entropy {
            // Uses ln u <= (u - 1)(u + 5) / (4u + 2), which is within 4% for u up to 2.
            let sums = [sum, splat_f64(simd, self.total) - sum];
            let expected = [weights[0] * self.mean, weights[1] * self.mean];
            let left_denominator = expected[0] * (sums[0] * 4.0 + expected[0] * 2.0);
            let right_denominator = expected[1] * (sums[1] * 4.0 + expected[1] * 2.0);
            numerator *= (sums[0] + expected[0] * 2.0) * right_denominator
                + (sums[1] + expected[1] * 2.0) * left_denominator;
            denominator = left_denominator * right_denominator;
        }
        let is_greater = (numerator * self.denominator).simd_gt(self.numerator * denominator);
        self.numerator = is_greater.select(numerator, self.numerator);
        self.denominator = is_greater.select(denominator, self.denominator);
    }
}

/// Returns, for each bin, the most that one component can add to the parent's score. The criterion
/// must have a `bin_bound`. `signed` is `None` for a class.
#[inline(always)]
pub fn compute_gain_bound<S: Simd>(
    scorer: &Scorer,
    edges: BinEdges<S>,
    signed: Option<SignedBins<S>>,
) -> f64x8<S> {
    let BinEdges {
        total,
        sums,
        weights,
    } = edges;
    let (simd, total_weight) = (sums[0].token(), scorer.node.total_weight);
    let is_entropy = match scorer.node.properties().bin_bound {
        Some(BinBound::Entropy) => true,
        Some(BinBound::Quadratic) | None => false,
    };
    let mut maximum = VertexMaximum {
        is_entropy,
        total,
        total_weight,
        mean: total / total_weight,
        min_child_weight: if signed.is_some() { 1e-9 } else { 1.0 },
        numerator: splat_f64(simd, 0.0),
        denominator: splat_f64(simd, 1.0),
    };
    maximum.add_vertex(sums[0], weights[0]);
    maximum.add_vertex(sums[1], weights[1]);
    let bin_sums = sums[1] - sums[0];
    match signed {
        // In the extreme orders, the class's samples are all first or all last in the bin.
        None => {
            maximum.add_vertex(sums[1], weights[0] + bin_sums);
            maximum.add_vertex(sums[0], weights[1] - bin_sums);
        }
        // The node's extreme targets limit how fast the sum can change per unit of weight.
        Some(SignedBins {
            negative_sums,
            inverse_slopes,
        }) => {
            let positive_sums = negative_sums + bin_sums;
            let min_positive_weight = positive_sums * inverse_slopes[0];
            let min_negative_weight = negative_sums * inverse_slopes[1];
            let clamp_weight = inlined!(|weight: f64x8<S>| weight.max(weights[0]).min(weights[1]));
            let (max_sum, min_sum) = (sums[0] + positive_sums, sums[0] - negative_sums);
            maximum.add_vertex(max_sum, clamp_weight(weights[0] + min_positive_weight));
            maximum.add_vertex(max_sum, clamp_weight(weights[1] - min_negative_weight));
            maximum.add_vertex(min_sum, clamp_weight(weights[0] + min_negative_weight));
            maximum.add_vertex(min_sum, clamp_weight(weights[1] - min_positive_weight));
        }
    }
    let scale = if is_entropy {
        scorer.log_scale
    } else {
        total_weight
    };
    maximum.numerator / maximum.denominator * scale
}
