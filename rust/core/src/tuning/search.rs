//! Hill-climbing search over `max_features` and `min_samples_leaf`, by out-of-bag loss.
//!
//! A candidate's quadratic loss is extrapolated from a few trees to the full forest. All candidates
//! use the same bags, so comparisons are paired.
//!
//! ```text
//! start from the initial parameters
//! evaluate the grid neighbors of the best candidate, until it has no unevaluated neighbor
//! give the finalists more trees, and repeat the previous step with that tree count
//! return the best finalist that is significantly better than the initial parameters, or else those
//! ```
//!
//! Unlike a full grid search, this skips expensive candidates that are unlikely to be better.

use super::oob_losses::score_rows;
use crate::data::Dataset;
use crate::error::ensure;
use crate::inspect::OobPass;
use crate::metrics::{EnsembleLoss, Estimate, Loss, Metric};
use crate::model::Model;
use crate::oob::OobMask;
use crate::train::{Amount, Params, Plan, Trainer};
use crate::{Result, Runner, memory};

const LEAF_SIZES: [usize; 10] = [1, 3, 8, 20, 50, 125, 300, 750, 2000, 5000];
/// A candidate's budget in the first round, in rows times trees, and the bounds on its tree count.
const FIRST_ROUND_BUDGET: usize = 160_000;
const MIN_FIRST_ROUND_TREES: usize = 8;
const MAX_FIRST_ROUND_TREES: usize = 100;
/// The number of best candidates that keep their forests.
const FINALIST_COUNT: usize = 4;
/// The ratio of the second round's tree count to the first's.
const SECOND_ROUND_TREE_FACTOR: usize = 3;
/// Error rates are compared with `n_estimators` trees, up to this count.
const MAX_ERROR_RATE_TREES: usize = 100;
/// The index of the candidate with the caller's parameters.
const INITIAL_CANDIDATE: usize = 0;

/// One evaluated pair of parameter values.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Trial {
    /// The number of columns drawn at each node.
    pub max_features: usize,
    /// The minimum number of rows in a leaf.
    pub min_samples_leaf: usize,
    /// The number of trees that were grown with these values.
    pub tree_count: usize,
    /// The Brier score or `1 - R²`, extrapolated to `n_estimators` trees. The minimum over the
    /// trials is an optimistic estimate of the loss on new rows.
    pub loss: f64,
}

/// The result of [`tune_parameters`].
#[derive(Clone, Debug)]
pub struct TuningResult {
    /// All trials in evaluation order. The first has the initial parameters.
    pub trials: Vec<Trial>,
    /// The index of the selected trial.
    pub best_index: usize,
    /// The trees grown for the selected trial, which may be more or fewer than `n_estimators`.
    pub model: Model,
}

/// Indices into the grid's values of `max_features` and of `min_samples_leaf`.
type GridPosition = [usize; 2];

struct Candidate {
    position: GridPosition,
    trial: Trial,
    /// `None` after the candidate is eliminated.
    model: Option<Model>,
    /// Each row's extrapolated loss.
    row_losses: Vec<f64>,
}

struct Search<'a> {
    data: &'a Dataset<'a>,
    params: &'a Params,
    trainer: &'a Trainer<'a>,
    runner: &'a Runner<'a>,
    quadratic_loss: Loss<'a>,
    grid: [Vec<usize>; 2],
    candidates: Vec<Candidate>,
    /// A tree count and the out-of-bag mask for it, which is the same for every candidate.
    cached_mask: Option<(usize, OobMask)>,
    /// The number of trees grown for all candidates, for progress reports.
    total_tree_count: usize,
}

/// Tunes `max_features` and `min_samples_leaf` for a forest of `params.n_estimators` trees,
/// starting from the values in `params`. Progress is counted in trees.
pub fn tune_parameters(
    trainer: &Trainer,
    params: &Params,
    runner: &Runner,
) -> Result<TuningResult> {
    let data = trainer.data();
    let plan = Plan::new(params, data)?;
    ensure!(
        params.bootstrap,
        Parameter,
        "tuning compares parameters on out-of-bag rows, so it needs bootstrap=True"
    );
    let create_loss = |metric| {
        let mut loss = Loss::new(metric, &plan.task, data)?;
        loss.apply_class_weight(&params.class_weight).map(|()| loss)
    };
    let initial_values = [plan.columns_per_node, plan.min_rows_leaf];
    let grid = build_grid(initial_values, plan.columns_per_tree, data.row_count());
    let initial_position =
        [0, 1].map(|axis| grid[axis].partition_point(|&value| value < initial_values[axis]));
    let mut search = Search {
        data,
        params,
        trainer,
        runner,
        quadratic_loss: create_loss(Metric::select_quadratic(&plan.task))?,
        grid,
        candidates: Vec::new(),
        cached_mask: None,
        total_tree_count: 0,
    };

    let first_round_trees =
        (FIRST_ROUND_BUDGET / data.row_count()).clamp(MIN_FIRST_ROUND_TREES, MAX_FIRST_ROUND_TREES);
    search.add_candidate(initial_position, first_round_trees)?;
    search.explore_neighbors(first_round_trees)?;

    let second_round_trees = SECOND_ROUND_TREE_FACTOR * first_round_trees;
    for index in search.rank_active_candidates() {
        search.evaluate_candidate(index, second_round_trees)?;
    }
    search.explore_neighbors(second_round_trees)?;

    let error_rate = (plan.task.is_classification())
        .then(|| create_loss(Metric::ErrorRate))
        .transpose()?;
    let error_rate_trees = (params.n_estimators.min(MAX_ERROR_RATE_TREES)).max(second_round_trees);
    let best_index = search.select_candidate(error_rate.as_ref(), error_rate_trees)?;
    let trials = search.candidates.iter().map(|candidate| candidate.trial);
    Ok(TuningResult {
        trials: trials.collect(),
        best_index,
        model: search.grow_forest(best_index, 1)?,
    })
}

/// The ascending values of `max_features` and of `min_samples_leaf`, including the initial ones.
fn build_grid(
    [max_features, min_samples_leaf]: [usize; 2],
    column_count: usize,
    row_count: usize,
) -> [Vec<usize>; 2] {
    let halved = std::iter::successors(Some(max_features), |&count| {
        (count > 1).then(|| count.div_ceil(2))
    });
    let doubled = std::iter::successors(Some(max_features), |&count| {
        (count < column_count).then(|| column_count.min(2 * count))
    });
    let leaf_sizes = LEAF_SIZES
        .into_iter()
        .filter(|&size| size <= (row_count / 8).max(1))
        .chain([min_samples_leaf]);
    [halved.chain(doubled).collect(), leaf_sizes.collect()].map(|mut values: Vec<usize>| {
        values.sort_unstable();
        values.dedup();
        values
    })
}

impl Search<'_> {
    /// The indices of the candidates that have not been eliminated, by increasing loss.
    fn rank_active_candidates(&self) -> Vec<usize> {
        let is_active = |&index: &usize| self.candidates[index].model.is_some();
        let mut indices: Vec<_> = (0..self.candidates.len()).filter(is_active).collect();
        let get_loss = |index: usize| self.candidates[index].trial.loss;
        indices.sort_by(|&a, &b| get_loss(a).total_cmp(&get_loss(b)));
        indices
    }

    /// Evaluates the grid neighbors of the best candidate, until it has no unevaluated neighbor.
    fn explore_neighbors(&mut self, tree_count: usize) -> Result<()> {
        loop {
            let previous_count = self.candidates.len();
            let center = self.candidates[self.rank_active_candidates()[0]].position;
            let [feature_indices, leaf_indices] = [0, 1].map(|axis| {
                center[axis].saturating_sub(1)..self.grid[axis].len().min(center[axis] + 2)
            });
            for feature_index in feature_indices {
                for leaf_index in leaf_indices.clone() {
                    let position = [feature_index, leaf_index];
                    let mut candidates = self.candidates.iter();
                    if candidates.all(|candidate| candidate.position != position) {
                        self.add_candidate(position, tree_count)?;
                    }
                }
            }
            if self.candidates.len() == previous_count {
                return Ok(());
            }
        }
    }

    /// Evaluates a new candidate, and eliminates all but the finalists and the initial candidate.
    fn add_candidate(&mut self, position: GridPosition, tree_count: usize) -> Result<()> {
        let trial = Trial {
            max_features: self.grid[0][position[0]],
            min_samples_leaf: self.grid[1][position[1]],
            tree_count: 0,
            loss: f64::NAN,
        };
        self.candidates.push(Candidate {
            position,
            trial,
            model: None,
            row_losses: Vec::new(),
        });
        self.evaluate_candidate(self.candidates.len() - 1, tree_count)?;
        let ranking = self.rank_active_candidates();
        for index in ranking.into_iter().skip(FINALIST_COUNT) {
            if index != INITIAL_CANDIDATE {
                let candidate = &mut self.candidates[index];
                (candidate.model, candidate.row_losses) = (None, Vec::new());
            }
        }
        Ok(())
    }

    /// Extends the forest of candidate `index` to at least `tree_count` trees, and returns it.
    fn grow_forest(&mut self, index: usize, tree_count: usize) -> Result<Model> {
        let Candidate { trial, model, .. } = &mut self.candidates[index];
        if let Some(model) = model.as_ref().filter(|_| trial.tree_count >= tree_count) {
            return Ok(model.clone());
        }
        let params = Params {
            max_features: Some(Amount::Count(trial.max_features)),
            min_samples_leaf: Amount::Count(trial.min_samples_leaf),
            ..self.params.clone()
        };
        let runner = self.runner.with_progress_offset(self.total_tree_count);
        let tree_indices = trial.tree_count..tree_count;
        let new_trees = self.trainer.grow(&params, tree_indices, &runner)?;
        self.total_tree_count += tree_count - std::mem::replace(&mut trial.tree_count, tree_count);
        let joined = Model::join(&model.iter().chain([&new_trees]).collect::<Vec<_>>())?;
        Ok(model.insert(joined).clone())
    }

    /// Each row's out-of-bag losses for candidate `index`. `loss` defaults to the quadratic loss.
    fn compute_row_losses(
        &mut self,
        index: usize,
        tree_count: usize,
        loss: Option<&Loss>,
    ) -> Result<Vec<EnsembleLoss>> {
        let model = &self.grow_forest(index, tree_count)?;
        let (data, cache) = (self.data, &mut self.cached_mask);
        let loss = loss.unwrap_or(&self.quadratic_loss);
        let runner = self.runner.with_progress_offset(self.total_tree_count);
        runner.run(|job| {
            let (_, mask) = match cache.take().filter(|(count, _)| *count == tree_count) {
                Some(cached) => cache.insert(cached),
                None => cache.insert((tree_count, OobMask::new(model, data, job)?)),
            };
            let pass = OobPass {
                model,
                features: data.features(),
                mask,
            };
            score_rows(pass, loss, job)
        })
    }

    /// Sets the losses of candidate `index`, extrapolated from `tree_count` to `n_estimators`
    /// trees.
    fn evaluate_candidate(&mut self, index: usize, tree_count: usize) -> Result<()> {
        let losses = self.compute_row_losses(index, tree_count, None)?;
        let final_count = self.params.n_estimators as f64;
        let row_losses =
            memory::collect(losses.iter().map(|loss| loss.extrapolate_loss(final_count)))?;
        let weights = &self.quadratic_loss.weights;
        let mean_loss = Estimate::from_rows(self.data, weights, |row| row_losses[row])?.mean;
        let candidate = &mut self.candidates[index];
        (candidate.trial.loss, candidate.row_losses) = (mean_loss, row_losses);
        Ok(())
    }

    /// The best finalist whose loss is more than one standard error below the initial candidate's,
    /// or else the initial candidate.
    ///
    /// More extreme probabilities can lower the Brier score and still misclassify more rows, so a
    /// classifier must also have no higher `error_rate` with `tree_count` trees.
    fn select_candidate(&mut self, error_rate: Option<&Loss>, tree_count: usize) -> Result<usize> {
        for index in self.rank_active_candidates() {
            let initial_losses = &self.candidates[INITIAL_CANDIDATE].row_losses;
            let losses = &self.candidates[index].row_losses;
            let loss_decrease =
                Estimate::from_rows(self.data, &self.quadratic_loss.weights, |row| {
                    initial_losses[row] - losses[row]
                })?;
            let is_significant = loss_decrease.mean > loss_decrease.standard_error;
            if !is_significant {
                continue;
            }
            let Some(error_rate) = error_rate else {
                return Ok(index);
            };
            let initial_errors =
                self.compute_row_losses(INITIAL_CANDIDATE, tree_count, Some(error_rate))?;
            let errors = self.compute_row_losses(index, tree_count, Some(error_rate))?;
            let error_decrease = Estimate::from_rows(self.data, &error_rate.weights, |row| {
                initial_errors[row].forest_loss - errors[row].forest_loss
            })?;
            if error_decrease.mean >= 0.0 {
                return Ok(index);
            }
        }
        Ok(INITIAL_CANDIDATE)
    }
}
