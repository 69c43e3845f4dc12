//! Searches columns of large nodes by branch and bound over histogram bins.
//!
//! ```text
//! for each column: sum its samples by bin, score each bin edge, and bound each bin's interior
//! for each bin whose bound reaches the best score of all columns: sort and scan its samples
//! ```

use std::ops::Range;

use super::bins::{BinAccumulator, Binning, convert_to_prefix_sums};
use super::column::DrawnColumn;
use crate::model::ScoreFamily;
use crate::train::criterion::{
    BestCandidates, BinEdges, Components, Scorer, SignedBins, compute_gain_bound,
};
use crate::train::kernel::vector::*;
use crate::{Result, memory};

/// The total length of the pending tables above which their bins must be refined.
const MAX_PENDING_TABLE_LEN: usize = 1 << 18;

/// A column whose bins may contain a better threshold than their edges.
#[derive(Clone, Copy, Debug)]
pub struct PendingHistogram {
    /// The column's [`DrawnColumn::index`].
    pub column_index: usize,
    pub binning: Binning,
    /// The maximum of its bins' bounds.
    pub max_bound: f64,
    table_offset: usize,
}

/// The histograms of one node. [`super::bins`] describes the layout of a table.
#[derive(Debug, Default)]
pub struct HistogramSearch {
    tables: Vec<f64>,
    /// The total length of the tables of `pending`.
    used_len: usize,
    pub pending: Vec<PendingHistogram>,
    accumulator: Box<BinAccumulator>,
}

impl HistogramSearch {
    pub fn clear(&mut self) {
        self.used_len = 0;
        self.pending.clear();
    }

    pub fn is_full(&self) -> bool {
        self.used_len > MAX_PENDING_TABLE_LEN
    }

    /// Scores the bin edges of a column. If bins have several keys, adds the column to `pending`.
    #[inline(always)]
    pub fn add_column<S: Simd>(
        &mut self,
        simd: S,
        scorer: &Scorer,
        drawn: &DrawnColumn,
        keys: &[i32],
        binning: Binning,
        best: &mut BestCandidates<S>,
    ) -> Result<()> {
        kernel!(simd, {
            let negative_row_count = if scorer.node.criterion.is_classification() {
                0
            } else {
                scorer.node.component_count()
            };
            let table_len = (scorer.statistic_count() + 1 + negative_row_count) * binning.row_len();
            let (table_offset, end) = (self.used_len, self.used_len + table_len);
            if self.tables.len() < end {
                memory::reserve(&mut self.tables, table_len)?;
                self.tables.resize(end, 0.0);
            }
            let table = &mut self.tables[table_offset..end];
            table.fill(ROUNDING_BIAS);
            let integers = bytemuck::cast_slice_mut(table);
            self.accumulator
                .accumulate_samples(simd, scorer, keys, binning, integers);
            convert_to_prefix_sums(simd, scorer, binning.row_len(), table);
            *best = score_edges(simd, scorer, drawn, binning, table, *best);
            if binning.shift > 0 {
                let histogram = PendingHistogram {
                    column_index: drawn.index,
                    binning,
                    max_bound: compute_bin_bounds(simd, scorer, binning, table),
                    table_offset,
                };
                memory::push(&mut self.pending, histogram)?;
                self.used_len = end;
            }
            Ok(())
        })
    }

    /// Returns the first range of bins, from `first_bin` on, whose bounds are at least `min_bound`.
    /// The range may include short gaps, because each range costs a pass over the node.
    #[inline(always)]
    pub fn find_bin_range(
        &self,
        scorer: &Scorer,
        histogram: &PendingHistogram,
        first_bin: usize,
        min_bound: f64,
    ) -> Option<Range<usize>> {
        let (bin_count, row_len) = (histogram.binning.bin_count(), histogram.binning.row_len());
        let offset = histogram.table_offset + scorer.statistic_count() * row_len + LANES;
        let bounds = &self.tables[offset..][..bin_count];
        let start = (first_bin..bin_count).find(|&bin| bounds[bin] >= min_bound)?;
        let (mut end, lookahead) = (start + 1, 2 + bin_count / 32);
        while let Some(bin) =
            (end..bin_count.min(end + lookahead)).find(|&bin| bounds[bin] >= min_bound)
        {
            end = bin + 1;
        }
        Some(start..end)
    }

    /// Returns `statistic` for the samples in the bins before `bin`, and with `missing_left` also
    /// the samples with missing values.
    #[inline(always)]
    pub fn sum_left_of_bin(
        &self,
        scorer: &Scorer,
        histogram: &PendingHistogram,
        statistic: usize,
        bin: usize,
        missing_left: bool,
    ) -> f64 {
        let (table, binning) = (&self.tables[histogram.table_offset..], histogram.binning);
        let missing = if missing_left {
            sum_missing(scorer, binning, table, statistic)
        } else {
            0.0
        };
        table[statistic * binning.row_len() + LANES + bin - 1] + missing
    }
}

/// Scores the maximum key of each bin as a threshold.
#[inline(always)]
fn score_edges<S: Simd>(
    simd: S,
    scorer: &Scorer,
    drawn: &DrawnColumn,
    binning: Binning,
    table: &[f64],
    mut best: BestCandidates<S>,
) -> BestCandidates<S> {
    let (bin_count, row_len, range) = (binning.bin_count(), binning.row_len(), binning.key_range);
    for first_bin in (0..bin_count).step_by(LANES) {
        let bins = get_lane_indices(simd) + first_bin as i32;
        let thresholds = ((bins << binning.shift) + range.min).min(range.max);
        let thresholds = bins
            .simd_lt(bin_count as i32)
            .select(thresholds, i32x8::splat(simd, -1));
        let get_left = inlined!(|statistic: usize| load_f64(
            simd,
            table,
            statistic * row_len + LANES + first_bin
        ));
        let candidates = drawn.get_candidates(false).with_thresholds(thresholds);
        scorer.score_statistics(get_left, candidates, &mut best);
        if range.has_missing {
            let get_left =
                inlined!(|statistic| get_left(statistic)
                    + sum_missing(scorer, binning, table, statistic));
            let candidates = drawn.get_candidates(true).with_thresholds(thresholds);
            scorer.score_statistics(get_left, candidates, &mut best);
        }
    }
    best
}

/// Returns `statistic` for the samples with missing values.
#[inline(always)]
fn sum_missing(scorer: &Scorer, binning: Binning, table: &[f64], statistic: usize) -> f64 {
    let present = table[statistic * binning.row_len() + LANES + binning.bin_count() - 1];
    scorer.get_node_total(statistic) - present
}

/// Fills the row of bounds in `table`, and returns their maximum.
#[inline(always)]
fn compute_bin_bounds<S: Simd>(
    simd: S,
    scorer: &Scorer,
    binning: Binning,
    table: &mut [f64],
) -> f64 {
    let (node, row_len) = (scorer.node, binning.row_len());
    let (statistic_count, component_count) = (scorer.statistic_count(), node.component_count());
    // Under a quadratic score, two classes have equal bounds, so one is computed and doubled.
    let is_symmetric = component_count == 2
        && node.criterion.is_classification()
        && node.properties().family == ScoreFamily::Quadratic;
    let (computed_count, multiplier) = if is_symmetric {
        (1, 2.0)
    } else {
        (component_count, 1.0)
    };
    let (zero, excluded) = (splat_f64(simd, 0.0), splat_f64(simd, f64::NEG_INFINITY));
    let mut max_bounds = excluded;
    for first_bin in (0..binning.bin_count()).step_by(LANES) {
        let load_edges = inlined!(|statistic: usize, missing_left: bool| {
            let ends = load_f64(simd, table, statistic * row_len + LANES + first_bin);
            let starts = load_f64(simd, table, statistic * row_len + first_bin).slide::<7>(ends);
            let missing = if missing_left {
                sum_missing(scorer, binning, table, statistic)
            } else {
                0.0
            };
            [starts + missing, ends + missing]
        });
        let mut bounds = zero;
        for direction in 0..=u8::from(binning.key_range.has_missing) {
            let missing_left = direction == 1;
            let (weights, mut bound_sum) = (load_edges(component_count, missing_left), zero);
            for (component, &total) in node.totals[..computed_count].iter().enumerate() {
                let signed = match node.components {
                    Components::Classes { .. } => None,
                    Components::Outputs { inverse_slopes, .. } => {
                        let offset =
                            (statistic_count + 1 + component) * row_len + LANES + first_bin;
                        Some(SignedBins {
                            negative_sums: splat_f64(simd, ROUNDING_BIAS)
                                - load_f64(simd, table, offset),
                            inverse_slopes: inverse_slopes[component],
                        })
                    }
                };
                let edges = BinEdges {
                    total,
                    sums: load_edges(component, missing_left),
                    weights,
                };
                bound_sum += compute_gain_bound(scorer, edges, signed);
            }
            bounds = bounds.max(bound_sum * multiplier);
        }
        // There is no threshold inside bin 0, which has one key, or a bin of weight at most 1.
        let [starts, ends] = load_edges(component_count, false);
        let bins = get_lane_indices(simd) + first_bin as i32;
        let is_wide = widen_mask(
            simd,
            bins.simd_gt(0) & bins.simd_lt(binning.bin_count() as i32),
        );
        let bounds = (is_wide & (ends - starts).simd_gt(1.0)).select(bounds, excluded);
        store_f64(bounds, table, statistic_count * row_len + LANES + first_bin);
        max_bounds = max_bounds.max(bounds);
    }
    max_bounds.reduce_max()
}
