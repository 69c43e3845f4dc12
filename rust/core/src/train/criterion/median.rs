//! Absolute error: the cost of both children after each step of a scan, in linear time.
//!
//! ```text
//! cost = sum(weight * |target - median|)
//!      = (sum above the median - sum below it) + median * (weight below - weight above)
//! ```
//!
//! A child is a doubly linked list in target order, with a cursor at its weighted median. Removing
//! a sample moves the cursor by about one position. The shrinking child is computed by removing
//! samples in scan order, and the growing child by removing them in reverse.

use super::node_targets::{Components, NodeTargets};
use crate::{Result, memory};

/// Returns the weighted median, given the first sorted `value` at which the cumulative weight
/// reaches half: that value, or the midpoint to the next one if the weight `is_exactly_half`.
#[inline(always)]
pub fn interpolate_median(
    value: f64,
    is_exactly_half: bool,
    get_next: impl FnOnce() -> f64,
) -> f64 {
    if is_exactly_half {
        value.midpoint(get_next())
    } else {
        value
    }
}

/// A sample in a linked list. Both ends of the list are sentinels of weight zero.
#[derive(Clone, Copy, Debug, Default)]
struct ListEntry {
    previous: u32,
    next: u32,
    weight: f64,
    weighted_target: f64,
}

/// A node's samples, sorted by one output's target.
#[derive(Debug, Default)]
struct SortedOutput {
    entries: Vec<ListEntry>,
    /// Each entry's `weighted_target / weight`.
    values: Vec<f64>,
    /// Each sample's index in `entries`.
    positions: Vec<u32>,
}

/// One child's samples.
struct MedianList<'a> {
    entries: &'a mut [ListEntry],
    values: &'a [f64],
    cursor: usize,
    total_weight: f64,
    total_sum: f64,
    /// The weight and the sum of the entries before `cursor`.
    lower_weight: f64,
    lower_sum: f64,
}

impl MedianList<'_> {
    /// Moves `cursor` to the first entry at which the cumulative weight reaches half.
    #[inline(always)]
    fn seek_median(&mut self) {
        while 2.0 * (self.lower_weight + self.entries[self.cursor].weight) < self.total_weight {
            let entry = self.entries[self.cursor];
            self.lower_weight += entry.weight;
            self.lower_sum += entry.weighted_target;
            self.cursor = entry.next as usize;
        }
        while 2.0 * self.lower_weight >= self.total_weight && self.lower_weight > 0.0 {
            self.cursor = self.entries[self.cursor].previous as usize;
            self.lower_weight -= self.entries[self.cursor].weight;
            self.lower_sum -= self.entries[self.cursor].weighted_target;
        }
    }

    #[inline(always)]
    fn remove_entry(&mut self, position: usize) {
        let entry = self.entries[position];
        self.entries[entry.previous as usize].next = entry.next;
        self.entries[entry.next as usize].previous = entry.previous;
        self.total_weight -= entry.weight;
        self.total_sum -= entry.weighted_target;
        let is_lower = f64::from(u8::from(position < self.cursor));
        self.lower_weight -= is_lower * entry.weight;
        self.lower_sum -= is_lower * entry.weighted_target;
        if position == self.cursor {
            self.cursor = entry.next as usize;
        }
        self.seek_median();
    }

    #[inline(always)]
    fn compute_cost(&self) -> f64 {
        let weight_difference = 2.0 * self.lower_weight - self.total_weight;
        // Truncated to an integer, so that costs sum exactly and equal splits tie.
        let median_term = (self.values[self.cursor] * weight_difference) as i64 as f64;
        self.total_sum - 2.0 * self.lower_sum + median_term
    }

    /// Returns `median * total_weight`, which the scorer divides by the weight as it does a sum.
    fn compute_weighted_median(&self) -> f64 {
        let entry = self.entries[self.cursor];
        let is_exactly_half = 2.0 * (self.lower_weight + entry.weight) == self.total_weight;
        let get_next = || self.values[entry.next as usize];
        interpolate_median(self.values[self.cursor], is_exactly_half, get_next) * self.total_weight
    }
}

/// The absolute error of both children after each step of a scan. Index 0 of each pair is the
/// growing child, and index 1 the shrinking one.
#[derive(Debug, Default)]
pub struct MedianCosts {
    /// Whether `outputs` describes the current node.
    is_sorted: bool,
    outputs: Vec<SortedOutput>,
    sample_order: Vec<u32>,
    entries: Vec<ListEntry>,
    /// The negated cost of each child. The parent's cost is added to the growing child's.
    cost_reductions: [Vec<f64>; 2],
    weighted_medians: [Vec<f64>; 2],
}

impl MedianCosts {
    /// Must be called for each node, before [`Self::compute_costs`].
    pub fn start_node(&mut self) {
        self.is_sorted = false;
    }

    fn sort_outputs(&mut self, node: &NodeTargets) -> Result<()> {
        let Components::Outputs {
            weighted_targets, ..
        } = node.components
        else {
            return Ok(());
        };
        let sample_count = node.sample_count;
        self.outputs
            .resize_with(node.output_count, SortedOutput::default);
        for (output, sorted) in self.outputs.iter_mut().enumerate() {
            let targets: &[f64] = bytemuck::cast_slice(&node.targets[output * node.stride..]);
            let order = memory::get_scratch(&mut self.sample_order, sample_count)?;
            for (sample, item) in (0..).zip(&mut *order) {
                *item = sample;
            }
            order.sort_unstable_by(|&a, &b| {
                targets[a as usize]
                    .total_cmp(&targets[b as usize])
                    .then(a.cmp(&b))
            });
            let positions = memory::get_scratch(&mut sorted.positions, sample_count)?;
            let values = memory::get_scratch(&mut sorted.values, sample_count + 2)?;
            sorted.entries.clear();
            memory::reserve(&mut sorted.entries, sample_count + 2)?;
            sorted.entries.push(ListEntry {
                next: 1,
                ..ListEntry::default()
            });
            for (position, &sample) in (1..).zip(&*order) {
                let weight = node.weights[sample as usize];
                let weighted_target = weighted_targets[output * node.stride + sample as usize];
                sorted.entries.push(ListEntry {
                    previous: position - 1,
                    next: position + 1,
                    weight,
                    weighted_target,
                });
                positions[sample as usize] = position;
                values[position as usize] = weighted_target / weight;
            }
            sorted.entries.push(ListEntry {
                previous: sample_count as u32,
                ..ListEntry::default()
            });
        }
        self.is_sorted = true;
        Ok(())
    }

    /// Computes both children after each step. `samples` has all the node's samples in scan order.
    pub fn compute_costs(
        &mut self,
        node: &NodeTargets,
        samples: &[u32],
        needs_medians: bool,
    ) -> Result<()> {
        if !self.is_sorted {
            self.sort_outputs(node)?;
        }
        let sample_count = node.sample_count;
        let children = self
            .cost_reductions
            .iter_mut()
            .zip(&mut self.weighted_medians);
        for ((reductions, medians), is_growing) in children.zip([true, false]) {
            let reductions = memory::get_scratch(reductions, sample_count)?;
            let medians = memory::get_scratch(medians, sample_count)?;
            reductions.fill(0.0);
            for (sorted, &total_sum) in self.outputs.iter().zip(node.totals) {
                self.entries.clear();
                memory::extend(&mut self.entries, &sorted.entries)?;
                let mut list = MedianList {
                    entries: &mut self.entries,
                    values: &sorted.values,
                    cursor: 1,
                    total_weight: node.total_weight,
                    total_sum,
                    lower_weight: 0.0,
                    lower_sum: 0.0,
                };
                list.seek_median();
                let baseline = if is_growing { list.compute_cost() } else { 0.0 };
                for removed_count in 1..sample_count {
                    let (removed_step, step) = match is_growing {
                        true => (
                            sample_count - removed_count,
                            sample_count - removed_count - 1,
                        ),
                        false => (removed_count - 1, removed_count - 1),
                    };
                    list.remove_entry(sorted.positions[samples[removed_step] as usize] as usize);
                    reductions[step] += baseline - list.compute_cost();
                    if needs_medians {
                        medians[step] = list.compute_weighted_median();
                    }
                }
            }
        }
        Ok(())
    }

    /// Copies the results of `count` steps, starting at step `start`.
    pub fn copy_steps<const N: usize>(
        &self,
        start: usize,
        count: usize,
        cost_reductions: &mut [[f64; N]; 2],
        weighted_medians: &mut [[f64; N]; 2],
    ) {
        for child in 0..2 {
            cost_reductions[child][..count]
                .copy_from_slice(&self.cost_reductions[child][start..start + count]);
            weighted_medians[child][..count]
                .copy_from_slice(&self.weighted_medians[child][start..start + count]);
        }
    }
}
