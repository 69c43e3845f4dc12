//! Nodes that are not yet part of the growing tree.

use crate::train::samples::SampleRange;
use crate::train::split::{InheritedState, SplitCondition};

/// A node that has not been made a leaf or a split yet.
#[derive(Clone, Copy, Debug)]
pub struct OpenNode {
    /// Its index in the growing tree.
    pub index: u32,
    pub samples: SampleRange,
    pub depth: usize,
    /// Determines its random draws and its children's seeds, so the order of growth has no effect.
    pub seed: u64,
    pub inherited: InheritedState,
    /// The `[min, max]` of its prediction under monotonic constraints.
    pub prediction_bounds: [f64; 2],
}

/// An open node's best split, by which its samples have already been partitioned.
#[derive(Clone, Copy, Debug)]
pub struct SplitRecord {
    pub condition: SplitCondition,
    pub gain: f64,
    pub child_samples: [SampleRange; 2],
    pub child_states: [InheritedState; 2],
}
