//! The inputs and the result of a split search.

use super::presorted_index::PresortedRange;
use crate::threads::JobContext;
use crate::train::criterion::{GainScale, Scorer};
use crate::train::features::NodeFeatures;
use crate::train::kernel::Partition;
use crate::train::kernel::vector::Simd;
use crate::train::plan::Plan;

/// The inputs that are the same for every node of a tree.
pub struct SearchContext<'a> {
    pub plan: &'a Plan<'a>,
    pub job: &'a JobContext,
    /// `None` if gains are not needed, because only splits of the same node are compared.
    pub gain_scale: Option<GainScale>,
    /// The maximum sample count of a node that builds a presorted index.
    pub max_presorted_samples: usize,
}

impl SearchContext<'_> {
    /// Returns 1 or -1 if predictions must not decrease or increase with `column`, otherwise 0.
    #[inline(always)]
    pub fn get_monotonicity(&self, column: usize) -> i8 {
        self.plan
            .monotonic_constraints
            .map_or(0, |constraints| constraints[column])
    }
}

/// What a node's search reuses from its ancestors' searches. It refers to one finder's buffers, and
/// is valid only while that finder grows the subtree depth first. The default reuses nothing.
#[derive(Clone, Copy, Debug, Default)]
pub struct InheritedState {
    /// The number of columns known to be constant.
    pub(super) constant_count: usize,
    /// The node's part of the presorted index, if an ancestor built one.
    pub(super) presorted_range: Option<PresortedRange>,
}

impl InheritedState {
    /// Returns the states of both children of a node that has no presorted index.
    #[inline(always)]
    pub(super) fn create_pair(constant_count: usize) -> [Self; 2] {
        [Self {
            constant_count,
            presorted_range: None,
        }; 2]
    }
}

/// The inputs for one node.
#[derive(Clone, Copy)]
pub struct SplitRequest<'a> {
    pub context: &'a SearchContext<'a>,
    pub node: NodeFeatures<'a>,
    pub depth: usize,
    pub inherited: InheritedState,
}

impl SplitRequest<'_> {
    #[inline(always)]
    pub(super) fn sample_count(&self) -> usize {
        self.node.samples.count
    }

    /// Returns the number of columns to draw. Without a scorer, any splittable column suffices.
    #[inline(always)]
    pub(super) fn get_min_draws(&self, scorer: Option<&Scorer>) -> usize {
        scorer.map_or(0, |_| self.context.plan.columns_per_node)
    }

    /// Returns [`BestSplit::gain`] for a split with `score`.
    #[inline(always)]
    pub(super) fn compute_gain<S: Simd>(&self, simd: S, scorer: &Scorer, score: f64) -> f64 {
        match self.context.gain_scale {
            Some(scale) => scorer.compute_gain(simd, score, scale),
            None => 0.0,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Threshold {
    Value(f64),
    /// Midway between the values of two sample rows. Reading them is usually a cache miss, so it is
    /// deferred until many can be read together.
    BetweenRows(u32, u32),
}

/// A split whose threshold may not have been read yet.
#[derive(Clone, Copy, Debug)]
pub struct SplitCondition {
    pub column: u32,
    pub threshold: Threshold,
    pub missing_left: bool,
}

impl SplitCondition {
    /// `missing_left` is `None` if the node has no missing values; they then go to the larger
    /// child.
    #[inline(always)]
    pub(super) fn new(
        column: usize,
        threshold: Threshold,
        missing_left: Option<bool>,
        partition: Partition,
        sample_count: usize,
    ) -> Self {
        Self {
            column: column as u32,
            threshold,
            missing_left: missing_left.unwrap_or(2 * partition.left_count > sample_count),
        }
    }
}

/// A node's best split.
pub struct BestSplit<'a> {
    pub condition: SplitCondition,
    pub partition: Partition<'a>,
    /// The gain in the units of [`SearchContext::gain_scale`], or 0 if that is `None`.
    pub gain: f64,
    /// The [`SplitRequest::inherited`] of the left and right child.
    pub child_states: [InheritedState; 2],
}
