//! Ranking of columns by out-of-bag permutation importance.

use crate::data::Dataset;
use crate::error::ensure;
use crate::inspect::{OobData, PermutationImportance};
use crate::metrics::Metric;
use crate::sampling::{ClassIndices, ClassWeight};
use crate::train::{Params, Plan, Trainer};
use crate::{Result, Runner, memory};

/// The expected number of root nodes that draw each column, for a table of up to
/// [`REFERENCE_ROW_COUNT`] rows. Larger tables have more nodes per tree, and need fewer trees.
const ROOT_DRAWS_PER_COLUMN: usize = 50;
const REFERENCE_ROW_COUNT: usize = 500;
const MAX_TREE_COUNT: usize = 5000;
const PERMUTATION_REPEAT_COUNT: usize = 8;

/// The column indices by decreasing out-of-bag permutation importance, in a forest that is large
/// enough to draw every column many times.
pub fn rank_columns(data: &Dataset, params: &Params, runner: &Runner) -> Result<Vec<u32>> {
    let plan = Plan::new(params, data)?;
    ensure!(
        params.bootstrap,
        Parameter,
        "feature selection uses the out-of-bag loss, so it needs bootstrap=True"
    );
    let column_count = data.features().column_count();
    let trees_per_draw = column_count.div_ceil(plan.columns_per_node);
    let tree_count = (ROOT_DRAWS_PER_COLUMN * trees_per_draw * REFERENCE_ROW_COUNT
        / data.row_count().max(REFERENCE_ROW_COUNT))
    .min(MAX_TREE_COUNT)
    .max(plan.params.n_estimators);
    let model = Trainer::new(*data).grow(plan.params, 0..tree_count, runner)?;

    let class_weight = &plan.params.class_weight;
    let (classes, sample_weights) = (ClassIndices::from_targets(data.targets()), data.weights());
    let mut oob_data = OobData::new(data);
    let mut class_factors = class_weight.compute_factors(classes, sample_weights)?;
    if let Some(factors) = &mut class_factors {
        let weights = &mut factors.weight;
        for (weight, sample_weight) in weights.iter_mut().zip(sample_weights.unwrap_or_default()) {
            *weight *= sample_weight;
        }
        oob_data = oob_data.with_scoring_weights(Some(weights))?;
    }
    let is_balanced_per_bag = *class_weight == ClassWeight::BalancedPerBag;
    let importance = PermutationImportance {
        metric: match is_balanced_per_bag && plan.task.output_count() == 1 {
            true => Metric::BalancedErrorRate,
            false => Metric::select_quadratic(&plan.task),
        },
        repeat_count: PERMUTATION_REPEAT_COUNT,
        seed: plan.params.seed,
        column_sets: None,
        per_class: false,
    };
    let importances = importance.compute_out_of_bag(&model, oob_data, runner)?;
    let get_importance = |column: &u32| importances.loss_increases[*column as usize].mean;
    let mut ranking = memory::collect(0..column_count as u32)?;
    ranking.sort_unstable_by(|a, b| {
        let order = get_importance(b).total_cmp(&get_importance(a));
        order.then(a.cmp(b))
    });
    Ok(ranking)
}
