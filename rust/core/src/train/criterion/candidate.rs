//! Candidate splits, and the running maximum of their scores.

use crate::train::kernel::vector::*;

/// A candidate split, packed as `column_index << 32 | missing_left << 31 | threshold`.
///
/// Among equal scores the smallest candidate is selected: the column that was drawn first, then
/// missing values to the right, then the lowest threshold.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Candidate(pub i64);

impl Candidate {
    /// `column_index` increases with the order in which the node drew its columns.
    #[inline(always)]
    pub fn new(column_index: usize, missing_left: bool, threshold: i32) -> Self {
        Self((column_index as i64) << 32 | i64::from(missing_left) << 31 | i64::from(threshold))
    }

    pub fn column_index(self) -> usize {
        (self.0 >> 32) as usize
    }

    pub fn missing_left(self) -> bool {
        self.0 >> 31 & 1 == 1
    }

    /// The largest key that goes left.
    pub fn threshold(self) -> i32 {
        self.0 as i32 & i32::MAX
    }
}

/// The candidates that share a column and a direction of missing values.
#[derive(Clone, Copy)]
pub struct CandidateGroup {
    /// The candidate with threshold 0.
    pub base: Candidate,
    /// The column's monotonic constraint: 1, -1 or 0.
    pub monotonicity: i8,
}

impl CandidateGroup {
    /// Returns the group's candidates at `thresholds`. A negative threshold marks an unused lane.
    #[inline(always)]
    pub fn with_thresholds<S: Simd>(self, thresholds: i32x8<S>) -> CandidateVector<S> {
        let (low, high) = thresholds.widen();
        CandidateVector {
            lanes: low.combine(high) | self.base.0,
            monotonicity: self.monotonicity,
        }
    }
}

/// Eight packed [`Candidate`]s with one monotonic constraint. Negative lanes are unused.
#[derive(Clone, Copy)]
pub struct CandidateVector<S: Simd> {
    pub lanes: i64x8<S>,
    pub monotonicity: i8,
}

/// The best candidate so far in each lane, and its score.
#[derive(Clone, Copy)]
pub struct BestCandidates<S: Simd> {
    scores: f64x8<S>,
    candidates: i64x8<S>,
}

impl<S: Simd> BestCandidates<S> {
    #[inline(always)]
    pub fn new(simd: S) -> Self {
        Self {
            scores: splat_f64(simd, f64::NEG_INFINITY),
            candidates: i64x8::splat(simd, -1),
        }
    }

    /// Takes each of `candidates` that is allowed and better than its lane's best.
    #[inline(always)]
    pub fn update_lanes(
        &mut self,
        scores: f64x8<S>,
        is_allowed: mask64x8<S>,
        candidates: i64x8<S>,
    ) {
        // The dependency chain between calls has only a `max` and a `min`, not the comparisons.
        let scores = is_allowed.select(scores, splat_f64(scores.token(), f64::NEG_INFINITY));
        let unless_better = scores
            .simd_eq(self.scores)
            .select(candidates.min(self.candidates), self.candidates);
        self.candidates = scores
            .simd_gt(self.scores)
            .select(candidates, unless_better);
        self.scores = self.scores.max(scores);
    }

    #[inline(always)]
    pub fn max_score(&self) -> f64 {
        self.scores.reduce_max()
    }

    /// Returns the best candidate of all lanes and its score, or `None` if none was allowed.
    #[inline(always)]
    pub fn select_best(&self) -> Option<(Candidate, f64)> {
        let (score, excluded) = (
            self.max_score(),
            i64x8::splat(self.scores.token(), i64::MAX),
        );
        let candidate = self
            .scores
            .simd_eq(score)
            .select(self.candidates, excluded)
            .reduce_min();
        (candidate >= 0).then_some((Candidate(candidate), score))
    }
}
