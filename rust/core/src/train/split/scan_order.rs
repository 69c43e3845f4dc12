//! The order in which a scan moves samples from one child to the other.

use crate::train::kernel::vector::PADDING;
use crate::train::kernel::{unpack_key, unpack_payload};
use crate::{Result, memory};

/// The threshold of a step after which no split is possible.
pub const NO_THRESHOLD: i32 = -1;

/// A sequence of steps, each of which moves one sample.
#[derive(Debug, Default)]
pub struct ScanOrder {
    /// Each step's sample, as an index into the node's samples.
    pub samples: Vec<u32>,
    /// The threshold that separates the samples moved so far from the rest, or [`NO_THRESHOLD`].
    pub thresholds: Vec<i32>,
    pub step_count: usize,
}

impl ScanOrder {
    /// Removes all steps, and allocates for `capacity` steps.
    #[inline(always)]
    pub fn reset_steps(&mut self, capacity: usize) -> Result<()> {
        self.step_count = 0;
        memory::get_scratch(&mut self.samples, capacity + PADDING)?;
        memory::get_scratch(&mut self.thresholds, capacity + PADDING).map(drop)
    }

    #[inline(always)]
    pub fn push_step(&mut self, sample: u32, threshold: i32) {
        (
            self.samples[self.step_count],
            self.thresholds[self.step_count],
        ) = (sample, threshold);
        self.step_count += 1;
    }

    /// Appends the samples of the `(key, sample)` `pairs`, with no threshold after any.
    #[inline(always)]
    pub fn push_without_thresholds(&mut self, pairs: &[u64]) {
        for &pair in pairs {
            self.push_step(unpack_payload(pair), NO_THRESHOLD);
        }
    }

    /// Appends ascending `(key, sample)` `pairs`, with a threshold after the last one of each key.
    #[inline(always)]
    pub fn push_ascending_pairs(&mut self, pairs: &[u64]) {
        let Some(&last) = pairs.last() else { return };
        let steps = self.samples[self.step_count..]
            .iter_mut()
            .zip(&mut self.thresholds[self.step_count..]);
        for ((sample, threshold), (&pair, &next)) in steps.zip(pairs.iter().zip(&pairs[1..])) {
            *sample = unpack_payload(pair);
            *threshold = if unpack_key(pair) == unpack_key(next) {
                NO_THRESHOLD
            } else {
                unpack_key(pair) as i32
            };
        }
        self.step_count += pairs.len() - 1;
        self.push_step(unpack_payload(last), unpack_key(last) as i32);
    }
}
