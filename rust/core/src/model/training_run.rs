//! The record of how a model's trees were trained.

use std::ops::Range;

use crate::rng::offset_seed;
use crate::sampling::{Sampling, Weighting};

/// The seed and sampling parameters of consecutive trees, from which their bags can be redrawn.
#[derive(Clone, Debug, PartialEq)]
pub struct TrainingRun {
    /// The forest's seed.
    pub seed: u64,
    /// The indices of the trees in the sequence that `seed` generates.
    pub tree_indices: Range<usize>,
    /// The sampling method of the bags.
    pub sampling: Sampling,
    /// How weights and groups were applied to the bags.
    pub weighting: Weighting,
    /// The number of training rows.
    pub row_count: usize,
    /// The training set's [fingerprint](crate::data::Dataset::compute_fingerprint).
    pub fingerprint: u64,
    /// A hash of the training rows and targets in any order, without weights or groups; 0 if
    /// unknown.
    pub unordered_fingerprint: u64,
    /// Whether the parameters were selected by their out-of-bag loss on the training set.
    pub is_tuned: bool,
}

impl TrainingRun {
    /// Iterates over the trees' seeds. A tree's bag and all its other random draws derive from its
    /// seed.
    pub fn iter_tree_seeds(&self) -> impl ExactSizeIterator<Item = u64> + use<> {
        let seed = self.seed;
        (self.tree_indices.clone()).map(move |index| offset_seed(seed, index as u64))
    }

    /// Whether `next` has the same parameters, and starts at the tree index where this run ends.
    fn is_continued_by(&self, next: &Self) -> bool {
        self.tree_indices.end == next.tree_indices.start
            && (self.seed, self.row_count, self.fingerprint)
                == (next.seed, next.row_count, next.fingerprint)
            && (self.sampling, &self.weighting) == (next.sampling, &next.weighting)
            && self.is_tuned == next.is_tuned
    }
}

/// Appends `run`, or extends the last of `runs` if `run` continues it. A forest trained in several
/// steps then equals one trained in a single step.
pub(super) fn append_run(runs: &mut Vec<TrainingRun>, run: TrainingRun) {
    match runs.last_mut() {
        Some(last) if last.is_continued_by(&run) => last.tree_indices.end = run.tree_indices.end,
        _ => runs.push(run),
    }
}

/// Returns a run of only the model's tree at `index`, or `None` if `runs` does not cover it.
pub(super) fn find_tree_run(runs: &[TrainingRun], mut index: usize) -> Option<TrainingRun> {
    for run in runs {
        if let Some(tree_index) = run.tree_indices.clone().nth(index) {
            let tree_indices = tree_index..tree_index + 1;
            return Some(TrainingRun {
                tree_indices,
                ..run.clone()
            });
        }
        index -= run.tree_indices.len();
    }
    None
}
