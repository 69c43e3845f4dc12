//! The labels and weights by which a node's splits are scored.
//!
//! The split search sees only [`NodeLabels`], and leaves are estimated only from the original
//! targets. A forest that splits on per-node pseudo-outcomes therefore differs only in this step.

use super::node_targets::MAX_FIXED_POINT_SUM;
use crate::train::kernel::vector::*;
use crate::train::samples::{NodeSamples, TreeTargets};
use crate::{Result, memory};

/// A weighted classification or regression problem on a node's samples.
#[derive(Clone, Copy)]
pub struct NodeLabels<'a> {
    pub sample_count: usize,
    /// Laid out as [`TreeTargets::gather_targets`] returns them.
    pub targets: &'a [u64],
    /// Positive integers, followed by padding.
    pub weights: &'a [f64],
    /// The sample weight that one unit of `weights` represents.
    pub weight_unit: f64,
}

/// Reusable buffers for [`NodeLabels`].
#[derive(Debug, Default)]
pub struct Relabeler {
    targets: Vec<u64>,
    weights: Vec<f64>,
}

impl Relabeler {
    /// Labels `samples` with their own targets, and converts their weights to fixed point.
    #[inline(always)]
    pub fn label_samples<'a, S: Simd>(
        &'a mut self,
        simd: S,
        tree: &TreeTargets,
        samples: NodeSamples<'a>,
    ) -> Result<NodeLabels<'a>> {
        let sample_count = samples.count;
        let targets = tree.gather_targets(samples, &mut self.targets)?;
        let (mut weights, mut weight_unit) = (samples.weights, 1.0);
        if !tree.has_integer_weights {
            let scale = compute_normalizing_scale(sum_slice(simd, weights, sample_count));
            let rounded = memory::get_scratch(&mut self.weights, sample_count + PADDING)?;
            for offset in (0..sample_count).step_by(LANES) {
                let scaled = load_f64(simd, weights, offset) * scale * MAX_FIXED_POINT_SUM;
                store_f64(round_lanes(scaled).max(1.0), rounded, offset);
            }
            (weights, weight_unit) = (rounded, 1.0 / scale / MAX_FIXED_POINT_SUM);
        }
        Ok(NodeLabels {
            sample_count,
            targets,
            weights,
            weight_unit,
        })
    }
}
