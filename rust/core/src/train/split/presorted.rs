//! Searches regression subtrees through a presorted index, with one pass per column.
//!
//! ```text
//! for each drawn column, and each entry of its sorted list:
//!     left += the statistics of the entry's sample
//!     if the next entry has another rank: score the split after this entry
//! ```
//!
//! A candidate's threshold here is the position in the list of the last entry that goes left.

use super::column::ColumnBuffers;
use super::presorted_index::{
    MAX_SAMPLES, PresortedIndex, PresortedRange, SAMPLE_BITS, SAMPLE_INDEX_COUNT, SortedList,
    unpack_sample,
};
use super::request::{BestSplit, InheritedState, SplitCondition, SplitRequest, Threshold};
use crate::rng::Rng;
use crate::train::criterion::{
    BestCandidates, Candidate, CandidateGroup, Components, NodeTargets, Scorer,
};
use crate::train::features::{FeatureSource, TreeFeatures};
use crate::train::kernel::Partition;
use crate::train::kernel::vector::*;
use crate::train::params::Splitter;
use crate::train::plan::Plan;
use crate::{Result, memory};

const MAX_OUTPUTS: usize = 7;
const MAX_PAIR_TABLES: usize = (MAX_OUTPUTS + 1).div_ceil(2);

/// Each sample's summands of two statistics, interleaved so that one load reads both. It has an
/// item for every sample index that an entry can hold, so indexing needs no bounds check.
type PairTable = [[f64; 2]; SAMPLE_INDEX_COUNT];

/// Returns the maximum sample count of a node that should build a presorted index, or 0 if none.
///
/// It is constant within a tree, so a subtree is searched the same way on any thread.
pub fn compute_max_presorted_samples(
    plan: &Plan,
    features: &TreeFeatures,
    root_sample_count: usize,
) -> usize {
    let is_supported = matches!(features.source, FeatureSource::Ranks(_))
        && plan.criterion.properties().benefits_from_presorting
        && plan.splitter == Splitter::Best
        && plan.task.output_count() <= MAX_OUTPUTS
        // The index requires depth-first growth, and this search ignores monotonic constraints.
        && plan.params.max_leaf_nodes.is_none()
        && plan.monotonic_constraints.is_none();
    let column_count = features.columns.len();
    let max_samples = (plan.tuning.max_presorted_entries / column_count).min(MAX_SAMPLES);
    let start_depth = root_sample_count.div_ceil(max_samples.max(1)).ilog2() as usize;
    let is_faster = plan.max_depth >= start_depth + plan.tuning.min_presorted_depth
        && column_count <= 3 * plan.columns_per_node;
    if is_supported && is_faster {
        max_samples
    } else {
        0
    }
}

/// One thread's buffers for the presorted search.
#[derive(Debug, Default)]
pub struct PresortedSearch {
    index: PresortedIndex,
    /// Consecutive [`PairTable`]s.
    pair_tables: Vec<[f64; 2]>,
}

impl PresortedSearch {
    /// Sorts the node's columns, for the node and all its descendants.
    pub fn build_index<S: Simd>(
        &mut self,
        simd: S,
        request: &SplitRequest,
        buffers: &mut ColumnBuffers,
    ) -> Result<PresortedRange> {
        let (node, sample_count) = (&request.node, request.sample_count());
        buffers.start_loading(node)?;
        let ColumnBuffers {
            sampler,
            loader,
            keys,
        } = buffers;
        let columns = node.tree.columns;
        self.index
            .reset_lists(sample_count, columns.len(), node.tree.table_column_count())?;
        kernel!(simd, {
            for column in columns.iter().map(|&column| column as usize) {
                if sampler.is_constant(column) {
                    continue;
                }
                match loader.load_keys(simd, node, column, keys, false)? {
                    Some(loaded) => {
                        let keys = &keys[..sample_count];
                        self.index
                            .add_column(simd, column, keys, loaded.key_range)?;
                    }
                    None => sampler.mark_constant(column),
                }
            }
            Ok(self.index.get_root_range(sample_count))
        })
    }

    /// Implements `SplitFinder::find_split` for a node whose lists are at `range`.
    pub fn find_split<'a, S: Simd>(
        &mut self,
        simd: S,
        request: &SplitRequest,
        scorer: &Scorer,
        range: PresortedRange,
        buffers: &'a mut ColumnBuffers,
    ) -> Result<Option<BestSplit<'a>>> {
        kernel!(
            simd,
            match self
                .score_columns(simd, request, scorer, range, buffers)?
                .select_best()
            {
                Some((candidate, score)) => {
                    let gain = request.compute_gain(simd, scorer, score);
                    self.build_split(simd, request, range, buffers, candidate, gain)
                        .map(Some)
                }
                None => Ok(None),
            }
        )
    }

    #[inline(always)]
    fn score_columns<S: Simd>(
        &mut self,
        simd: S,
        request: &SplitRequest,
        scorer: &Scorer,
        range: PresortedRange,
        buffers: &mut ColumnBuffers,
    ) -> Result<BestCandidates<S>> {
        let (sampler, min_draws) = (&mut buffers.sampler, request.context.plan.columns_per_node);
        memory::get_scratch(
            &mut self.pair_tables,
            count_pair_tables(scorer.node) * SAMPLE_INDEX_COUNT,
        )?;
        let search = inlined!(|scorer: &Scorer| {
            let tables = &mut self.pair_tables.as_chunks_mut().0[..count_pair_tables(scorer.node)];
            fill_pair_tables(simd, scorer.node, tables);
            let (mut rng, mut best) = (Rng::new(request.node.seed), BestCandidates::new(simd));
            let mut has_splittable = false;
            while let Some((draw_index, column)) =
                sampler.draw_column(&mut rng, min_draws, has_splittable)
            {
                let list = self.index.get_list(range, request.sample_count(), column);
                if list.is_constant() {
                    sampler.mark_constant(column);
                } else {
                    has_splittable = true;
                    score_list(simd, scorer, draw_index, list, tables, &mut best);
                }
            }
            best
        });
        Ok(scorer.run_specialized(search))
    }

    /// Computes the partition and the threshold of the selected `candidate`, and the children's
    /// lists.
    #[inline(always)]
    fn build_split<'a, S: Simd>(
        &mut self,
        simd: S,
        request: &SplitRequest,
        range: PresortedRange,
        buffers: &'a mut ColumnBuffers,
        candidate: Candidate,
        gain: f64,
    ) -> Result<BestSplit<'a>> {
        let (samples, sampler) = (request.node.samples, &buffers.sampler);
        let column = sampler.get_drawn_column(candidate.column_index());
        let list = self.index.get_list(range, samples.count, column);
        let (last_left, present_count) = (candidate.threshold() as usize, list.count_present());
        let partition = write_binary_keys(list, candidate, &mut buffers.keys);
        let get_row = |position: usize| samples.rows[unpack_sample(list.entries[position])];
        let threshold = match last_left + 1 < present_count {
            true => Threshold::BetweenRows(get_row(last_left), get_row(last_left + 1)),
            false => Threshold::Value(f64::INFINITY),
        };
        let missing_left = (present_count < samples.count).then_some(candidate.missing_left());
        let mut child_states = InheritedState::create_pair(sampler.constant_count());
        if has_searchable_child(request, partition) {
            let [left, right] =
                self.index
                    .partition_lists(simd, range, samples.count, partition, sampler)?;
            child_states[0].presorted_range = Some(left);
            child_states[1].presorted_range = Some(right);
        }
        Ok(BestSplit {
            condition: SplitCondition::new(
                column,
                threshold,
                missing_left,
                partition,
                samples.count,
            ),
            partition,
            gain,
            child_states,
        })
    }
}

/// Whether a child may be split and has more than two samples, so that it needs sorted lists.
#[inline(always)]
fn has_searchable_child(request: &SplitRequest, partition: Partition) -> bool {
    let plan = request.context.plan;
    let max_count = partition
        .left_count
        .max(request.sample_count() - partition.left_count);
    max_count >= plan.min_rows_split.max(3) && request.depth + 1 < plan.max_depth
}

/// Counts the tables needed for the components and the weight.
#[inline(always)]
fn count_pair_tables(node: &NodeTargets) -> usize {
    (node.component_count() + 1).div_ceil(2)
}

#[inline(always)]
fn fill_pair_tables<S: Simd>(simd: S, node: &NodeTargets, tables: &mut [PairTable]) {
    let Components::Outputs {
        weighted_targets, ..
    } = node.components
    else {
        unreachable!("the presorted search supports only regression");
    };
    let get_summands = inlined!(
        |statistic: usize| match statistic < node.component_count() {
            true => &weighted_targets[statistic * node.stride..],
            false => node.weights,
        }
    );
    for (index, table) in tables.iter_mut().enumerate() {
        let (first, second) = (get_summands(2 * index), get_summands(2 * index + 1));
        for offset in (0..node.sample_count).step_by(LANES) {
            let (low, high) =
                load_f64(simd, first, offset).interleave(load_f64(simd, second, offset));
            store_f64(low, table.as_flattened_mut(), 2 * offset);
            store_f64(high, table.as_flattened_mut(), 2 * offset + LANES);
        }
    }
}

/// Scores every threshold of the column that was drawn at `draw_index`.
#[inline(always)]
fn score_list<S: Simd>(
    simd: S,
    scorer: &Scorer,
    draw_index: usize,
    list: SortedList,
    tables: &[PairTable],
    best: &mut BestCandidates<S>,
) {
    let (component_count, present_count) = (scorer.node.component_count(), list.count_present());
    let zero = splat_f64(simd, 0.0);
    for direction in 0..1 + usize::from(present_count < list.len) {
        let missing_left = direction == 1;
        let left_missing = &list.entries[present_count..if missing_left {
            list.len
        } else {
            present_count
        }];
        let mut carries = [zero; MAX_PAIR_TABLES];
        for (carry, table) in carries.iter_mut().zip(tables) {
            for &entry in left_missing {
                *carry += f64x8::block_splat(f64x2::load_array(simd, table[unpack_sample(entry)]));
            }
        }
        let mut left = [zero; 2 * MAX_PAIR_TABLES + 1];
        let group = CandidateGroup {
            base: Candidate::new(draw_index, missing_left, 0),
            monotonicity: 0,
        };
        for offset in (0..present_count).step_by(LANES) {
            let entries = &list.entries[offset..=offset + LANES];
            for (index, (table, carry)) in tables.iter().zip(&mut carries).enumerate() {
                [left[2 * index], left[2 * index + 1]] =
                    compute_pair_prefix_sums(simd, entries, table, carry);
            }
            if scorer.needs_counts() {
                left[component_count + 1] =
                    get_counts_after(simd, (offset + left_missing.len()) as f64);
            }
            let load_ranks = inlined!(|start: usize| u32x8::from_slice(
                simd,
                &entries[start..start + LANES]
            ) >> SAMPLE_BITS);
            let positions = get_lane_indices(simd) + offset as i32;
            let is_threshold =
                !load_ranks(0).simd_eq(load_ranks(1)) & positions.simd_lt(present_count as i32);
            let thresholds = is_threshold.select(positions, i32x8::splat(simd, -1));
            let get_left = inlined!(|statistic: usize| left[statistic]);
            scorer.score_statistics(get_left, group.with_thresholds(thresholds), best);
        }
    }
}

/// Returns the prefix sums of both statistics of `table` over eight `entries`, starting from
/// `carry`, which holds both sums in every pair of lanes and is advanced.
#[inline(always)]
fn compute_pair_prefix_sums<S: Simd>(
    simd: S,
    entries: &[u32],
    table: &PairTable,
    carry: &mut f64x8<S>,
) -> [f64x8<S>; 2] {
    let load_pair =
        inlined!(|index: usize| f64x2::load_array_ref(simd, &table[unpack_sample(entries[index])]));
    let load_alternate_pairs = inlined!(|start: usize| {
        let low = load_pair(start).combine(load_pair(start + 2));
        low.combine(load_pair(start + 4).combine(load_pair(start + 6)))
    });
    let (zero, odd_pairs) = (splat_f64(simd, 0.0), load_alternate_pairs(1));
    let mut prefix_sums = load_alternate_pairs(0) + odd_pairs;
    prefix_sums += zero.slide::<6>(prefix_sums);
    prefix_sums += zero.slide::<4>(prefix_sums);
    let after_odd = prefix_sums + *carry;
    *carry += f64x8::block_splat(prefix_sums.split().1.split().1);
    let (even_first, even_second) = (after_odd - odd_pairs).deinterleave(zero);
    let (odd_first, odd_second) = after_odd.deinterleave(zero);
    [
        even_first.zip_low(odd_first),
        even_second.zip_low(odd_second),
    ]
}

/// Writes 0 or 1 to `keys` for each sample that `candidate` sends left or right.
#[inline(always)]
fn write_binary_keys<'a>(
    list: SortedList,
    candidate: Candidate,
    keys: &'a mut [i32],
) -> Partition<'a> {
    let right_start = candidate.threshold() as usize + 1;
    let right_end = if candidate.missing_left() {
        list.count_present()
    } else {
        list.len
    };
    let right_count = right_end - right_start;
    for (position, &entry) in list.entries[..list.len].iter().enumerate() {
        keys[unpack_sample(entry)] = i32::from(position.wrapping_sub(right_start) < right_count);
    }
    Partition::from_binary_keys(keys, list.len - right_count)
}
