//! The storage of a tree's samples.

use super::node::{NodeSamples, RowMap, SampleRange};
use super::partition::SampleArrays;
use crate::data::Targets;
use crate::rng::derive_seed;
use crate::sampling::Bag;
use crate::train::kernel::vector::*;
use crate::train::kernel::{Partition, RowIndices, convert_counts_to_offsets};
use crate::{Result, memory};

/// The order of a regression tree's samples, which partitioning preserves in every node.
/// Classification samples are always sorted by class.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SampleOrder {
    Bag,
    /// By ascending target of the first output, which makes each node's sort for a median linear.
    Target,
}

/// The root's samples and their padding, then a scratch area for the smaller child of a split.
#[derive(Debug, Default)]
pub struct SampleBuffer {
    /// Every item, including padding and the scratch area, is less than `row_bound`.
    rows: Vec<u32>,
    row_bound: usize,
    weights: Vec<f64>,
    targets: Vec<u64>,
    scratch_start: usize,
    /// The next index for each class, during the counting sort.
    class_offsets: Vec<u32>,
}

/// Returns the maximum of `rows`, plus one.
fn compute_row_bound(rows: &[u32]) -> usize {
    rows.iter().fold(0, |max, &row| row.max(max)) as usize + 1
}

/// Returns the item of [`NodeSamples::targets`] for a dataset `row`.
#[inline(always)]
fn encode_first_target(targets: Targets, row: usize) -> u64 {
    match targets {
        Targets::Classes { indices, labels } => indices[row * labels.len()].into(),
        Targets::Numbers {
            values,
            output_count,
        } => values[row * output_count].to_bits(),
        // Pseudo-random targets make every node impure, so the regression code applies unchanged.
        Targets::None => {
            (f64::from(derive_seed(0, row as u64) as u32) / f64::from(u32::MAX)).to_bits()
        }
    }
}

impl SampleBuffer {
    /// Allocates for `count` samples. The caller writes their rows, each less than `row_bound`.
    fn allocate_root(&mut self, count: usize, row_bound: usize) -> Result<SampleRange> {
        self.scratch_start = count + PADDING;
        let capacity = self.scratch_start + count / 2 + PADDING;
        memory::reset_to_zeros(&mut self.rows, capacity)?;
        self.row_bound = row_bound.max(1);
        memory::get_scratch(&mut self.weights, capacity)?;
        memory::get_scratch(&mut self.targets, capacity)?;
        Ok(SampleRange { start: 0, count })
    }

    /// Replaces the contents by the samples of `bag`, with row indices that suit `row_map`.
    pub fn load_bag(
        &mut self,
        bag: &Bag,
        targets: Targets,
        row_map: RowMap,
        order: SampleOrder,
    ) -> Result<SampleRange> {
        let (uses_bag_indices, row_bound) = match row_map {
            RowMap::Identity => (false, compute_row_bound(&bag.rows)),
            RowMap::Bag(_) => (true, bag.rows.len()),
        };
        let root = self.allocate_root(bag.rows.len(), row_bound)?;
        let (rows, weights, encoded_targets) = (
            &mut self.rows[..],
            &mut self.weights[..],
            &mut self.targets[..],
        );
        let mut write_sample = inlined!(|sample: usize, bag_index: usize| {
            let row = bag.rows[bag_index] as usize;
            rows[sample] = if uses_bag_indices { bag_index } else { row } as u32;
            weights[sample] = bag.get_weight(bag_index);
            encoded_targets[sample] = encode_first_target(targets, row);
        });
        if let Targets::Classes { indices, labels } = targets {
            let classes = bag
                .rows
                .iter()
                .map(|&row| indices[row as usize * labels.len()] as usize);
            let offsets = memory::get_scratch(&mut self.class_offsets, labels[0].len())?;
            offsets.fill(0);
            classes.clone().for_each(|class| offsets[class] += 1);
            convert_counts_to_offsets(offsets);
            for (bag_index, class) in classes.enumerate() {
                write_sample(offsets[class] as usize, bag_index);
                offsets[class] += 1;
            }
        } else if order == SampleOrder::Target {
            let get_target = |bag_index: u32| {
                f64::from_bits(encode_first_target(
                    targets,
                    bag.rows[bag_index as usize] as usize,
                ))
            };
            let mut bag_indices = memory::collect(0..root.count as u32)?;
            bag_indices
                .sort_unstable_by(|&a, &b| get_target(a).total_cmp(&get_target(b)).then(a.cmp(&b)));
            for (sample, bag_index) in bag_indices.into_iter().enumerate() {
                write_sample(sample, bag_index as usize);
            }
        } else {
            (0..root.count).for_each(|sample| write_sample(sample, sample));
        }
        Ok(root)
    }

    /// Replaces the contents by a copy of `samples`.
    pub fn load_samples(&mut self, samples: NodeSamples) -> Result<SampleRange> {
        let count = samples.count;
        let root = self.allocate_root(count, compute_row_bound(&samples.rows[..count]))?;
        self.rows[..count].copy_from_slice(&samples.rows[..count]);
        self.weights[..count].copy_from_slice(&samples.weights[..count]);
        self.targets[..count].copy_from_slice(&samples.targets[..count]);
        Ok(root)
    }

    #[inline(always)]
    #[allow(unsafe_code)]
    pub fn get_samples(&self, range: SampleRange) -> NodeSamples<'_> {
        let padded = range.start..range.start + range.count + PADDING;
        NodeSamples {
            count: range.count,
            // SAFETY: every item of `self.rows` is less than `self.row_bound`. The `load_*` methods
            // establish that, and `partition_samples` only copies items within the array.
            rows: unsafe { RowIndices::new(&self.rows[padded.clone()], self.row_bound) },
            weights: &self.weights[padded.clone()],
            targets: &self.targets[padded],
        }
    }

    /// Stably partitions the samples in `range`, and returns the left and right child's ranges.
    #[inline(always)]
    pub fn partition_samples<S: Simd>(
        &mut self,
        simd: S,
        range: SampleRange,
        partition: Partition,
    ) -> [SampleRange; 2] {
        SampleArrays::new(
            &mut self.rows,
            &mut self.weights,
            &mut self.targets,
            self.scratch_start,
        )
        .partition_samples(simd, range, partition)
    }
}
