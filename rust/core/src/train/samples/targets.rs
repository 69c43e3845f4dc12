//! Reading every output's targets for the samples of a node.

use super::node::{NodeSamples, RowMap};
use crate::data::Targets;
use crate::model::Criterion;
use crate::train::kernel::vector::PADDING;
use crate::train::plan::Plan;
use crate::{Result, memory};

/// The targets and weights of one tree, and the criterion that applies to them.
#[derive(Clone, Copy)]
pub struct TreeTargets<'a> {
    pub dataset_targets: Targets<'a>,
    row_map: RowMap<'a>,
    pub criterion: Criterion,
    pub output_count: usize,
    /// The length of a dense prediction: the number of outputs, or of all outputs' classes.
    pub prediction_width: usize,
    /// The sum of the weights of the tree's samples.
    pub total_weight: f64,
    /// Whether the weights are positive integers whose sum fits in a `u32`, as draw counts are.
    pub has_integer_weights: bool,
}

impl<'a> TreeTargets<'a> {
    pub fn new(targets: Targets<'a>, plan: &Plan, row_map: RowMap<'a>, root: NodeSamples) -> Self {
        let weights = &root.weights[..root.count];
        let total_weight = weights.iter().sum();
        let is_integer = |&weight: &f64| weight >= 1.0 && f64::from(weight as u32) == weight;
        Self {
            dataset_targets: targets,
            row_map,
            criterion: plan.criterion,
            output_count: plan.task.output_count(),
            prediction_width: plan.task.width(),
            total_weight,
            has_integer_weights: total_weight <= f64::from(u32::MAX)
                && weights.iter().all(is_integer),
        }
    }

    /// Returns the targets of `samples`, output-major with a stride of `samples.count + PADDING`.
    /// Each is the bits of an `f64`, or a class's index in the dense prediction.
    #[inline(always)]
    pub fn gather_targets<'b>(
        &self,
        samples: NodeSamples<'b>,
        buffer: &'b mut Vec<u64>,
    ) -> Result<&'b [u64]> {
        if self.output_count == 1 {
            return Ok(samples.targets);
        }
        let stride = samples.count + PADDING;
        let gathered = memory::get_scratch(buffer, self.output_count * stride)?;
        for (sample, &row) in samples.rows[..samples.count].iter().enumerate() {
            let offset = self.row_map.get_dataset_row(row) * self.output_count;
            let outputs = gathered[sample..].iter_mut().step_by(stride);
            match self.dataset_targets {
                Targets::Classes { indices, labels } => {
                    let mut class_offset = 0;
                    for ((target, &class), labels) in outputs.zip(&indices[offset..]).zip(labels) {
                        *target = class_offset + u64::from(class);
                        class_offset += labels.len() as u64;
                    }
                }
                Targets::Numbers { values, .. } => {
                    for (target, value) in outputs.zip(&values[offset..]) {
                        *target = value.to_bits();
                    }
                }
                Targets::None => {}
            }
        }
        Ok(gathered)
    }
}
