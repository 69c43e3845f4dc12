//! SIMD operations shared by the trainer's kernels.
//!
//! Each has a fixed lane count and order of operations, so its result is the same at every SIMD
//! level. A function is compiled with the level's instructions only if it is inlined into
//! [`kernel!`] or `dispatch!`, so every function on such a path is `#[inline(always)]`.

pub use fearless_simd::prelude::*;
pub use fearless_simd::{
    f32x8, f64x2, f64x8, i32x8, i32x16, i64x8, mask32x8, mask32x16, mask64x8, u32x8, u64x8,
};

/// The number of lanes in a vector of sums.
pub const LANES: usize = 8;

/// The number of items after a buffer's last one, so that its last vector can be loaded in full.
pub const PADDING: usize = 16;

/// Adding this to `x`, where `|x| < 2^51`, leaves `round(x)` in the low bits of the mantissa.
pub const ROUNDING_BIAS: f64 = (3u64 << 51) as f64;

/// Compiles `$body` as a separate function with the instructions of `$simd`, and calls it.
macro_rules! kernel {
    ($simd:expr, $body:expr) => {
        $simd.vectorize(
            #[inline(always)]
            || $body,
        )
    };
}

/// Marks a closure `#[inline(always)]`, which stable Rust allows only in argument position.
macro_rules! inlined {
    ($closure:expr) => {
        std::convert::identity(
            #[inline(always)]
            $closure,
        )
    };
}
pub(in crate::train) use {inlined, kernel};

#[inline(always)]
pub fn splat_f64<S: Simd>(simd: S, value: f64) -> f64x8<S> {
    f64x8::splat(simd, value)
}

#[inline(always)]
pub fn load_f64<S: Simd>(simd: S, values: &[f64], offset: usize) -> f64x8<S> {
    f64x8::from_slice(simd, &values[offset..offset + LANES])
}

#[inline(always)]
pub fn store_f64<S: Simd>(vector: f64x8<S>, values: &mut [f64], offset: usize) {
    vector.store_slice(&mut values[offset..offset + LANES]);
}

#[inline(always)]
pub fn load_i32<S: Simd>(simd: S, values: &[i32], offset: usize) -> i32x8<S> {
    i32x8::from_slice(simd, &values[offset..offset + LANES])
}

/// Returns `[0, 1, ..., 7]`.
#[inline(always)]
pub fn get_lane_indices<S: Simd>(simd: S) -> i32x8<S> {
    i32x8::load_array(simd, [0, 1, 2, 3, 4, 5, 6, 7])
}

/// Returns `[start + 1, start + 2, ..., start + 8]`.
#[inline(always)]
pub fn get_counts_after<S: Simd>(simd: S, start: f64) -> f64x8<S> {
    f64x8::load_array(simd, [1., 2., 3., 4., 5., 6., 7., 8.]) + start
}

/// Returns a mask that is true in the first `count` lanes.
#[inline(always)]
pub fn mask_first_lanes<S: Simd>(simd: S, count: usize) -> mask64x8<S> {
    let lanes = i64x8::load_array(simd, [0, 1, 2, 3, 4, 5, 6, 7]);
    lanes.simd_lt(count as i64)
}

/// Converts a mask of 32-bit lanes to one of 64-bit lanes.
#[inline(always)]
pub fn widen_mask<S: Simd>(simd: S, mask: mask32x8<S>) -> mask64x8<S> {
    let (low, high) = mask.widen();
    simd.combine_mask64x4(low, high)
}

/// Converts a mask of 64-bit lanes to one of 32-bit lanes.
#[inline(always)]
pub fn narrow_mask<S: Simd>(simd: S, mask: mask64x8<S>) -> mask32x8<S> {
    let (low, high) = simd.split_mask64x8(mask);
    low.narrow(high)
}

/// Returns the inclusive prefix sums of the lanes.
#[inline(always)]
pub fn compute_prefix_sums<S: Simd>(mut sums: f64x8<S>) -> f64x8<S> {
    let zero = splat_f64(sums.token(), 0.0);
    sums += zero.slide::<7>(sums);
    sums += zero.slide::<6>(sums);
    sums + zero.slide::<4>(sums)
}

#[inline(always)]
pub fn broadcast_last_lane<S: Simd>(values: f64x8<S>) -> f64x8<S> {
    splat_f64(values.token(), values[LANES - 1])
}

/// Sums the lanes, in the same order at every SIMD level.
#[inline(always)]
pub fn sum_lanes<S: Simd>(values: f64x8<S>) -> f64 {
    let (low, high) = values.split();
    let (low, high) = (low + high).split();
    let pair = low + high;
    pair[0] + pair[1]
}

/// Sums the first `count` items of the vectors that `load_vector(offset)` returns.
#[inline(always)]
pub fn sum_vectors<S: Simd>(
    simd: S,
    count: usize,
    mut load_vector: impl FnMut(usize) -> f64x8<S>,
) -> f64 {
    let zero = splat_f64(simd, 0.0);
    let mut sums = zero;
    for offset in (0..count).step_by(LANES) {
        sums += mask_first_lanes(simd, count - offset).select(load_vector(offset), zero);
    }
    sum_lanes(sums)
}

/// Sums the first `count` items of `values`, which must be padded.
#[inline(always)]
pub fn sum_slice<S: Simd>(simd: S, values: &[f64], count: usize) -> f64 {
    sum_vectors(
        simd,
        count,
        inlined!(|offset| load_f64(simd, values, offset)),
    )
}

/// Rounds each lane, whose magnitude must be less than 2^51, to the nearest integer.
#[inline(always)]
pub fn round_lanes<S: Simd>(values: f64x8<S>) -> f64x8<S> {
    (values + ROUNDING_BIAS) - ROUNDING_BIAS
}

/// Returns the natural logarithm of each lane, which must be at least 1.
///
/// ```text
/// x = 2^e * m, where 1/sqrt(2) <= m < sqrt(2);  r = (m - 1) / (m + 1)
/// ln x = e ln 2 + 2 atanh r = e ln 2 + 2 (r + r^3 / 3 + ... + r^19 / 19)
/// ```
#[inline(always)]
pub fn compute_ln<S: Simd>(values: f64x8<S>) -> f64x8<S> {
    const TWO_TO_52: f64 = (1u64 << 52) as f64;
    let bits: u64x8<S> = values.bitcast();
    let exponent = (bits - std::f64::consts::FRAC_1_SQRT_2.to_bits()) >> 52;
    let mantissa: f64x8<S> = (bits - (exponent << 52)).bitcast();
    let exponent = (exponent | TWO_TO_52.to_bits()).bitcast::<f64x8<S>>() - TWO_TO_52;
    let ratio = (mantissa - 1.0) / (mantissa + 1.0);
    let square = ratio * ratio;
    let mut series = splat_f64(values.token(), 2.0 / 19.0);
    for denominator in [17.0, 15.0, 13.0, 11.0, 9.0, 7.0, 5.0, 3.0, 1.0] {
        series = series * square + 2.0 / denominator;
    }
    exponent * std::f64::consts::LN_2 + ratio * series
}

/// Returns the power of two `s` with `0.5 <= value * s < 1`, for a positive `value < 2^1022`.
/// For zero or a subnormal `value`, returns 2^1022.
#[inline(always)]
pub fn compute_normalizing_scale(value: f64) -> f64 {
    let exponent = value.to_bits() >> 52;
    f64::from_bits((2045 - exponent.min(2044)) << 52)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::simd::{SimdLevel, dispatch};

    proptest! {
        #[test]
        fn compute_ln_matches_libm_at_every_simd_level(exponent in 0.0..53.0) {
            let value = libm::exp2(exponent).round();
            for level in SimdLevel::list_available() {
                let actual = dispatch!(level, simd => compute_ln(splat_f64(simd, value))[3]);
                prop_assert!((actual - libm::log(value)).abs() <= 1e-15 * actual);
            }
        }
    }
}
