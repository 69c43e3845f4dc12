//! The assignment of a node's samples to its children.

use super::keys::MISSING_KEY;
use super::vector::*;

/// A node's keys with a threshold: a sample goes left if `key + wrap <= max_left_key`, wrapping.
#[derive(Clone, Copy)]
pub struct Partition<'a> {
    /// One key per sample, followed by [`PADDING`].
    pub keys: &'a [i32],
    pub left_count: usize,
    /// 1 if missing values go left, which wraps [`MISSING_KEY`] to `i32::MIN`; otherwise 0.
    wrap: i32,
    max_left_key: i32,
}

/// The samples whose keys are nearest to a threshold.
#[derive(Clone, Copy)]
pub struct AdjacentSamples {
    pub below: usize,
    /// `None` if only samples with missing values go right.
    pub above: Option<usize>,
}

impl<'a> Partition<'a> {
    /// Applies `threshold` to the first `sample_count` of `keys`, in one pass.
    ///
    /// ```text
    /// left_count = count of samples that go left
    /// below = argmax of key where key <= threshold
    /// above = argmin of key where threshold < key < MISSING_KEY
    /// ```
    #[inline(always)]
    pub fn from_threshold<S: Simd>(
        simd: S,
        keys: &'a [i32],
        sample_count: usize,
        threshold: i32,
        missing_left: bool,
    ) -> (Self, AdjacentSamples) {
        let (wrap, none) = (i32::from(missing_left), i32x16::splat(simd, -1));
        // Each is `[keys, samples]`, with the nearest key so far in each lane.
        let (mut below, mut above) = ([none; 2], [i32x16::splat(simd, MISSING_KEY), none]);
        let mut samples = get_lane_indices(simd).combine(get_lane_indices(simd) + 8);
        let mut left_count = 0;
        for offset in (0..sample_count).step_by(16) {
            let keys = i32x16::from_slice(simd, &keys[offset..offset + 16]);
            let is_valid = samples.simd_lt(sample_count as i32);
            let goes_left = is_valid & (keys + wrap).simd_le(threshold + wrap);
            left_count += goes_left.to_bitmask().count_ones() as usize;
            let is_below = keys.simd_le(threshold);
            let is_nearer = is_valid & is_below & keys.simd_gt(below[0]);
            update_lanes(is_nearer, [keys, samples], &mut below);
            let is_nearer = is_valid & !is_below & keys.simd_lt(above[0]);
            update_lanes(is_nearer, [keys, samples], &mut above);
            samples += 16;
        }
        let find_sample = inlined!(|[keys, samples]: [i32x16<S>; 2], key: i32| {
            keys.simd_eq(key).select(samples, none).reduce_max()
        });
        let adjacent = AdjacentSamples {
            below: find_sample(below, below[0].reduce_max()) as usize,
            above: usize::try_from(find_sample(above, above[0].reduce_min())).ok(),
        };
        let partition = Self {
            keys,
            left_count,
            wrap,
            max_left_key: threshold + wrap,
        };
        (partition, adjacent)
    }

    /// Wraps `keys` that are 0 for the left child and 1 for the right.
    #[inline(always)]
    pub fn from_binary_keys(keys: &'a [i32], left_count: usize) -> Self {
        Self {
            keys,
            left_count,
            wrap: 0,
            max_left_key: 0,
        }
    }

    #[inline(always)]
    pub fn is_left(&self, key: i32) -> bool {
        key.wrapping_add(self.wrap) <= self.max_left_key
    }

    /// Applies [`Self::is_left`] to each lane.
    #[inline(always)]
    pub fn mask_left_lanes<S: Simd>(&self, keys: i32x8<S>) -> mask32x8<S> {
        (keys + self.wrap).simd_le(self.max_left_key)
    }
}

/// Copies the lanes of `source` that `mask` selects to `destination`.
#[inline(always)]
fn update_lanes<S: Simd>(
    mask: mask32x16<S>,
    source: [i32x16<S>; 2],
    destination: &mut [i32x16<S>; 2],
) {
    *destination = [
        mask.select(source[0], destination[0]),
        mask.select(source[1], destination[1]),
    ];
}
