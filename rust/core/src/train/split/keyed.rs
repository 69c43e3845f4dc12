//! The general search: loads each drawn column as keys, and passes it to the fastest method.
//!
//! ```text
//! for each drawn column:
//!     load its keys; skip it if they are constant
//!     score it, or add it to its method's batch
//! score the remaining batches, and refine the histogram bins that may contain a better split
//! ```

use super::all_pairs::AllPairsSearch;
use super::association::AssociationRanker;
use super::bins::Binning;
use super::column::{ColumnBuffers, DrawnColumn, compute_key_capacity, compute_key_stride};
use super::histogram::HistogramSearch;
use super::method::{SearchMethod, select_method};
use super::request::{BestSplit, InheritedState, SplitCondition, SplitRequest, Threshold};
use super::single_threshold::SingleThresholdSearch;
use super::sorted::SortedSearch;
use crate::rng::Rng;
use crate::train::criterion::{BestCandidates, Candidate, Scorer};
use crate::train::kernel::Partition;
use crate::train::kernel::vector::*;
use crate::train::params::Splitter;
use crate::{Result, memory};

/// The offset in the key buffer that is reserved for reloading a column.
const RELOAD_OFFSET: usize = 0;

/// One thread's buffers for the keyed search.
#[derive(Debug, Default)]
pub struct KeyedSearch {
    /// The node's non-constant columns so far, indexed by [`DrawnColumn::index`].
    drawn_columns: Vec<DrawnColumn>,
    /// The offset in the key buffer for the next column.
    next_key_offset: usize,
    /// The index of the first column whose keys have not been overwritten.
    first_buffered_index: usize,
    single_threshold: SingleThresholdSearch,
    all_pairs: AllPairsSearch,
    histograms: HistogramSearch,
    sorted: SortedSearch,
    associations: AssociationRanker,
}

impl KeyedSearch {
    /// Implements `SplitFinder::find_split` for a source of ranks or sparse columns.
    #[inline(always)]
    pub fn find_split<'a, S: Simd>(
        &mut self,
        simd: S,
        request: &SplitRequest,
        scorer: Option<&Scorer>,
        buffers: &'a mut ColumnBuffers,
    ) -> Result<Option<BestSplit<'a>>> {
        self.start_node(request.sample_count());
        let min_draws = request.get_min_draws(scorer);
        let (mut rng, mut best) = (Rng::new(request.node.seed), BestCandidates::new(simd));
        let conditional_scorer =
            scorer.filter(|_| request.context.plan.splitter == Splitter::Conditional);
        if let Some(scorer) = conditional_scorer {
            self.associations
                .rank_columns(request, scorer.node, buffers)?;
        }
        loop {
            let column = if let Some(scorer) = conditional_scorer {
                // Tries columns by descending association until one has an allowed split.
                self.score_pending_columns(simd, request, scorer, buffers, &mut best)?;
                self.associations
                    .pop_column()
                    .filter(|_| best.select_best().is_none())
            } else {
                let has_splittable = !self.drawn_columns.is_empty();
                let draw = buffers
                    .sampler
                    .draw_column(&mut rng, min_draws, has_splittable);
                draw.map(|(_, column)| column)
            };
            let Some(column) = column else { break };
            self.add_column(simd, request, scorer, buffers, column, &mut best)?;
        }
        let (candidate, gain);
        if let Some(scorer) = scorer {
            self.score_pending_columns(simd, request, scorer, buffers, &mut best)?;
            let Some((best_candidate, score)) = best.select_best() else {
                return Ok(None);
            };
            (candidate, gain) = (best_candidate, request.compute_gain(simd, scorer, score));
        } else {
            let Some(first) = self.drawn_columns.first() else {
                return Ok(None);
            };
            (candidate, gain) = (Candidate::new(0, false, first.key_range.min), 0.0);
        }
        self.build_split(simd, request, buffers, candidate, gain)
            .map(Some)
    }

    #[inline(always)]
    fn start_node(&mut self, sample_count: usize) {
        self.drawn_columns.clear();
        self.single_threshold.clear();
        self.all_pairs.clear();
        self.histograms.clear();
        self.sorted.start_node();
        self.next_key_offset = RELOAD_OFFSET + compute_key_stride(sample_count);
        self.first_buffered_index = 0;
    }

    /// Computes the partition and the threshold of the selected `candidate`.
    #[inline(always)]
    fn build_split<'a, S: Simd>(
        &self,
        simd: S,
        request: &SplitRequest,
        buffers: &'a mut ColumnBuffers,
        candidate: Candidate,
        gain: f64,
    ) -> Result<BestSplit<'a>> {
        let (samples, drawn) = (
            request.node.samples,
            &self.drawn_columns[candidate.column_index()],
        );
        let key_offset = self.ensure_keys_loaded(simd, request, buffers, drawn)?;
        let (partition, adjacent) = Partition::from_threshold(
            simd,
            &buffers.keys[key_offset..],
            samples.count,
            candidate.threshold(),
            candidate.missing_left(),
        );
        let (threshold, missing_left) = match buffers.loader.get_random_threshold(drawn.index) {
            Some(random) => (Threshold::Value(random.value), random.missing_left),
            None => {
                let threshold = match adjacent.above {
                    Some(above) => {
                        Threshold::BetweenRows(samples.rows[adjacent.below], samples.rows[above])
                    }
                    None => Threshold::Value(f64::INFINITY),
                };
                (
                    threshold,
                    drawn
                        .key_range
                        .has_missing
                        .then_some(candidate.missing_left()),
                )
            }
        };
        Ok(BestSplit {
            condition: SplitCondition::new(
                drawn.column,
                threshold,
                missing_left,
                partition,
                samples.count,
            ),
            partition,
            gain,
            child_states: InheritedState::create_pair(buffers.sampler.constant_count()),
        })
    }

    /// Loads `column` and, if there is a scorer, passes it to a search method.
    #[inline(always)]
    fn add_column<S: Simd>(
        &mut self,
        simd: S,
        request: &SplitRequest,
        scorer: Option<&Scorer>,
        buffers: &mut ColumnBuffers,
        column: usize,
        best: &mut BestCandidates<S>,
    ) -> Result<()> {
        let (context, sample_count) = (request.context, request.sample_count());
        let stride = compute_key_stride(sample_count);
        let is_buffer_full = self.next_key_offset + stride > compute_key_capacity(stride);
        if let (Some(scorer), true) = (scorer, is_buffer_full || self.all_pairs.is_full()) {
            context.job.check_interrupt()?;
            self.all_pairs
                .score_batch(simd, scorer, &self.drawn_columns, &buffers.keys, best)?;
            if is_buffer_full {
                self.next_key_offset = RELOAD_OFFSET + stride;
                self.first_buffered_index = self.drawn_columns.len();
            }
        }
        let key_offset = self.next_key_offset;
        let keys = &mut buffers.keys[key_offset..key_offset + stride];
        let may_skip_zeros = scorer.is_some_and(|scorer| scorer.node.properties().is_additive());
        let Some(loaded) =
            buffers
                .loader
                .load_keys(simd, &request.node, column, keys, may_skip_zeros)?
        else {
            buffers.sampler.mark_constant(column);
            return Ok(());
        };
        let drawn = DrawnColumn {
            index: self.drawn_columns.len(),
            column,
            key_range: loaded.key_range,
            monotonicity: context.get_monotonicity(column),
            key_offset: if loaded.zero_key.is_some() {
                RELOAD_OFFSET
            } else {
                key_offset
            },
        };
        memory::push(&mut self.drawn_columns, drawn)?;
        let Some(scorer) = scorer else { return Ok(()) };
        // Methods that are not inlined borrow the stored copy, so `drawn` can stay in registers.
        let get_stored = || &self.drawn_columns[drawn.index];
        if let Some(zero_key) = loaded.zero_key {
            let pairs = buffers.loader.sparse_pairs();
            return self.sorted.search_sparse_column(
                simd,
                scorer,
                get_stored(),
                pairs,
                zero_key,
                best,
            );
        }
        self.next_key_offset += stride;
        match select_method(scorer.node, &drawn, &context.plan.tuning) {
            SearchMethod::SingleThreshold => self
                .single_threshold
                .add_column(simd, scorer, &drawn, keys, best)?,
            SearchMethod::AllPairs => {
                self.all_pairs
                    .add_column(simd, &drawn, &buffers.keys, sample_count)
            }
            SearchMethod::Sorted => {
                self.sorted
                    .search_column(simd, scorer, get_stored(), keys, best)?
            }
            SearchMethod::Histogram { max_bins } => {
                let binning = Binning::new(drawn.key_range, max_bins);
                self.histograms
                    .add_column(simd, scorer, get_stored(), keys, binning, best)?;
                if self.histograms.is_full() {
                    self.refine_histograms(simd, request, scorer, buffers, best)?;
                }
            }
        }
        Ok(())
    }

    /// Completes the search of every column added so far.
    #[inline(always)]
    fn score_pending_columns<S: Simd>(
        &mut self,
        simd: S,
        request: &SplitRequest,
        scorer: &Scorer,
        buffers: &mut ColumnBuffers,
        best: &mut BestCandidates<S>,
    ) -> Result<()> {
        self.single_threshold.score_batch(simd, scorer, best)?;
        self.all_pairs
            .score_batch(simd, scorer, &self.drawn_columns, &buffers.keys, best)?;
        if !self.histograms.pending.is_empty() {
            self.refine_histograms(simd, request, scorer, buffers, best)?;
        }
        Ok(())
    }

    /// Returns the offset of the keys of `drawn`, reloading them if they are not in the buffer.
    #[inline(always)]
    fn ensure_keys_loaded<S: Simd>(
        &self,
        simd: S,
        request: &SplitRequest,
        buffers: &mut ColumnBuffers,
        drawn: &DrawnColumn,
    ) -> Result<usize> {
        if drawn.index >= self.first_buffered_index && drawn.key_offset != RELOAD_OFFSET {
            return Ok(drawn.key_offset);
        }
        let keys = &mut buffers.keys[RELOAD_OFFSET..];
        buffers
            .loader
            .reload_keys(simd, &request.node, drawn.column, keys)?;
        Ok(RELOAD_OFFSET)
    }

    /// Searches inside the pending histogram bins whose bounds reach the best score.
    fn refine_histograms<S: Simd>(
        &mut self,
        simd: S,
        request: &SplitRequest,
        scorer: &Scorer,
        buffers: &mut ColumnBuffers,
        best: &mut BestCandidates<S>,
    ) -> Result<()> {
        kernel!(simd, {
            let parent_score = scorer.score_parent(simd);
            // A bin that could tie must be searched, so allow for rounding in the score and bound.
            let tolerance = 1e-12 * parent_score.abs();
            let compute_min_bound = inlined!(|best: &BestCandidates<S>| {
                ((best.max_score() - parent_score) * (1.0 - 1e-9) - tolerance).max(0.0)
            });
            let histograms = &self.histograms;
            for histogram in &histograms.pending {
                if histogram.max_bound < compute_min_bound(best) {
                    continue;
                }
                request.context.job.check_interrupt()?;
                let drawn = &self.drawn_columns[histogram.column_index];
                let key_offset = self.ensure_keys_loaded(simd, request, buffers, drawn)?;
                let mut first_bin = 1;
                while let Some(bins) =
                    histograms.find_bin_range(scorer, histogram, first_bin, compute_min_bound(best))
                {
                    let sum_left = |statistic, missing_left| {
                        histograms.sum_left_of_bin(
                            scorer,
                            histogram,
                            statistic,
                            bins.start,
                            missing_left,
                        )
                    };
                    let keys = (
                        &buffers.keys[key_offset..],
                        histogram.binning.get_keys(bins.clone()),
                    );
                    self.sorted
                        .search_key_range(simd, scorer, drawn, keys, sum_left, best)?;
                    first_bin = bins.end;
                }
            }
            self.histograms.clear();
            Ok(())
        })
    }
}
