//! The inputs that are constant while one tree grows.

use crate::threads::JobContext;
use crate::train::criterion::{GainScale, SplitConstraints};
use crate::train::features::TreeFeatures;
use crate::train::plan::Plan;
use crate::train::samples::TreeTargets;
use crate::train::split::{SearchContext, compute_max_presorted_samples};

pub struct TreeContext<'a> {
    pub(super) features: TreeFeatures<'a>,
    pub(super) targets: TreeTargets<'a>,
    pub(super) search: SearchContext<'a>,
    /// The minimum gain of a split, from `min_impurity_decrease`.
    pub(super) min_gain: f64,
    /// Whether all splits of a node of two samples are allowed and equally good.
    pub(super) skips_scoring_pairs: bool,
    /// Whether inner nodes store an estimate, because it cannot be derived from their leaves.
    pub(super) stores_inner_estimates: bool,
    /// A split whose children both have this many samples passes one of them to another thread.
    pub(super) min_spawned_samples: usize,
}

impl<'a> TreeContext<'a> {
    pub fn new(
        plan: &'a Plan<'a>,
        job: &'a JobContext,
        features: TreeFeatures<'a>,
        targets: TreeTargets<'a>,
        root_sample_count: usize,
        min_spawned_samples: usize,
    ) -> Self {
        let (params, properties) = (plan.params, plan.criterion.properties());
        let needs_gain = params.max_leaf_nodes.is_some() || params.min_impurity_decrease > 0.0;
        let gain_scale = needs_gain.then(|| GainScale::new(&targets));
        let min_gain = gain_scale.map_or(0.0, |scale| {
            scale.convert_to_gain(&targets, params.min_impurity_decrease)
        });
        let is_monotonic = plan.monotonic_constraints.is_some();
        Self {
            search: SearchContext {
                plan,
                job,
                gain_scale,
                max_presorted_samples: compute_max_presorted_samples(
                    plan,
                    &features,
                    root_sample_count,
                ),
            },
            // Rounding must not reject a split whose gain is exactly the minimum.
            min_gain: min_gain * (1.0 - 1e-12),
            skips_scoring_pairs: targets.output_count == 1
                && !needs_gain
                && !is_monotonic
                && params.min_weight_fraction_leaf == 0.0
                && !properties.requires_positive_mean,
            stores_inner_estimates: is_monotonic || !properties.is_additive(),
            min_spawned_samples,
            features,
            targets,
        }
    }

    #[inline(always)]
    pub(super) fn plan(&self) -> &'a Plan<'a> {
        self.search.plan
    }

    /// Returns the constraints on the splits of a node with `prediction_bounds`.
    #[inline(always)]
    pub(super) fn get_constraints(&self, prediction_bounds: [f64; 2]) -> SplitConstraints {
        let plan = self.plan();
        SplitConstraints {
            min_samples: plan.min_rows_leaf,
            min_weight: plan.params.min_weight_fraction_leaf * self.targets.total_weight,
            prediction_bounds: self.get_active_bounds(prediction_bounds),
        }
    }

    /// Returns `prediction_bounds` if the tree has monotonic constraints.
    #[inline(always)]
    pub(super) fn get_active_bounds(&self, prediction_bounds: [f64; 2]) -> Option<[f64; 2]> {
        self.plan().monotonic_constraints.map(|_| prediction_bounds)
    }
}
