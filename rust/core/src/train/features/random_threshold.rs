//! Random thresholds, as in extremely randomized trees (Geurts, Ernst and Wehenkel, 2006).
//!
//! ```text
//! u = uniform in [0, 1), a function of only the node's seed and the column
//! threshold = min * (1 - u) + max * u, for the column's min and max in the node
//! ```

use crate::rng::derive_seed;
use crate::train::kernel::vector::*;

/// Streams 0 to 2 of a node's seed belong to the node and its children.
const FIRST_COLUMN_STREAM: u64 = 3;

#[derive(Clone, Copy, Debug)]
pub struct RandomThreshold {
    pub value: f64,
    /// The direction of missing values, or `None` if the node has none.
    pub missing_left: Option<bool>,
}

impl RandomThreshold {
    /// Returns 0 if `value` goes left, and 1 if it goes right.
    #[inline(always)]
    pub fn compute_key(&self, value: f64) -> i32 {
        i32::from((value > self.value) | (value.is_nan() & (self.missing_left == Some(false))))
    }
}

/// The thresholds of up to eight columns, one per lane. Each bit mask has one bit per lane.
#[derive(Clone, Copy, Debug, Default)]
pub struct RandomThresholds {
    values: [f64; LANES],
    splittable_bits: u8,
    has_missing_bits: u8,
    missing_left_bits: u8,
}

impl RandomThresholds {
    /// Draws thresholds for `columns`, whose values in the node are in `min..=max`. Drawing a
    /// column again with the same `seed` gives the same threshold, in any lane.
    #[inline(always)]
    pub fn from_seed<S: Simd>(
        seed: u64,
        columns: &[usize],
        [min, max]: [f64x8<S>; 2],
        has_missing_bits: u8,
    ) -> Self {
        let simd = min.token();
        let mut random_bits = u64x8::splat(simd, 0);
        for (lane, &column) in columns.iter().enumerate() {
            let column_bits =
                u64x8::splat(simd, derive_seed(seed, column as u64 + FIRST_COLUMN_STREAM));
            random_bits = mask_first_lanes(simd, lane).select(random_bits, column_bits);
        }
        let fraction = ((random_bits >> 12) | 1f64.to_bits()).bitcast::<f64x8<S>>() - 1.0;
        let exact = min * (splat_f64(simd, 1.0) - fraction) + max * fraction;
        // An `f32` threshold is smaller to store, so truncate if that moves it by at most 1/1024 of
        // the range.
        let truncated: f64x8<S> = (exact.bitcast::<u64x8<S>>() & (u64::MAX << 29)).bitcast();
        let tolerance = max * (1.0 / 1024.0) - min * (1.0 / 1024.0);
        let is_close = (truncated - exact).abs().simd_le(tolerance);
        let threshold = is_close.select(truncated, exact);
        let threshold = (threshold.simd_gt(min) & threshold.simd_lt(max)).select(threshold, min);
        // With one distinct value, the only split is present against missing: threshold infinity.
        let varies = min.simd_lt(max);
        let to_bits = inlined!(|mask: mask64x8<S>| mask.to_bitmask() as u8);
        Self {
            values: varies
                .select(threshold, splat_f64(simd, f64::INFINITY))
                .to_array(),
            splittable_bits: to_bits(varies) | (to_bits(min.simd_eq(max)) & has_missing_bits),
            has_missing_bits,
            missing_left_bits: to_bits((random_bits & 1).simd_eq(1) & varies),
        }
    }

    #[inline(always)]
    pub fn is_splittable(&self, lane: usize) -> bool {
        self.splittable_bits >> lane & 1 == 1
    }

    #[inline(always)]
    pub fn get_threshold(&self, lane: usize) -> RandomThreshold {
        let has_missing = self.has_missing_bits >> lane & 1 == 1;
        RandomThreshold {
            value: self.values[lane],
            missing_left: has_missing.then_some(self.missing_left_bits >> lane & 1 == 1),
        }
    }

    /// Returns a mask of the `values` that go left under the threshold in `lane`.
    #[inline(always)]
    pub fn mask_left_values<S: Simd>(&self, lane: usize, values: f64x8<S>) -> mask64x8<S> {
        let is_below = values.simd_le(self.values[lane]);
        if self.has_missing_bits & self.missing_left_bits == 0 {
            return is_below;
        }
        let missing_left = mask64x8::splat(values.token(), self.missing_left_bits >> lane & 1 == 1);
        is_below | (values.is_nan() & missing_left)
    }
}
