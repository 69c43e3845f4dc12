//! Keys: the integer form in which traversal compares values with thresholds.
//!
//! A value's *key* is the smallest `f32` at or above it, encoded as an `i32` with the same
//! ordering. Rounding up makes the comparison with an `f32` threshold exact for `f64` values too.

/// The key of a missing value. Adding one wraps it below every other key, so a node routes missing
/// values left without a branch, by adding one to both sides of its comparison.
pub const MISSING_KEY: i32 = i32::MAX;

/// The sentinel key that leaves read, stored after a row's last column. It exceeds every leaf
/// handle, so a step from a leaf moves right by zero nodes and extra steps have no effect.
pub const LEAF_KEY: i32 = i32::MAX - 1;

/// Returns the key of `value`, which must not be NaN.
#[inline(always)]
pub fn to_key(value: f64) -> i32 {
    let nearest = value as f32;
    f32_to_key(nearest).wrapping_add(i32::from(f64::from(nearest) < value))
}

/// [`to_key`] for an `f32`, which needs no rounding.
#[inline(always)]
pub fn f32_to_key(value: f32) -> i32 {
    let bits = value.to_bits() as i32;
    if bits < 0 {
        i32::MIN.wrapping_sub(bits)
    } else {
        bits
    }
}

/// Returns the key of `value`, or [`MISSING_KEY`] if it is NaN.
#[inline(always)]
pub fn to_key_or_missing(value: f64) -> i32 {
    if value.is_nan() {
        MISSING_KEY
    } else {
        to_key(value)
    }
}

/// Returns the `f32` value that `key` encodes.
#[inline]
pub fn key_to_value(key: i32) -> f64 {
    let bits = if key < 0 {
        i32::MIN.wrapping_sub(key)
    } else {
        key
    };
    f32::from_bits(bits as u32).into()
}

/// Returns the midpoint threshold `t`, with `low <= t < high`. It is rounded up to an `f32`, which
/// is cheaper to store, if that moves it by at most `(high - low) / 64`.
#[cfg(any(test, feature = "train"))]
#[inline]
pub fn compute_threshold(low: f64, high: f64) -> f64 {
    let midpoint = low.midpoint(high);
    if midpoint >= high {
        return low + 0.0;
    }
    let rounded = key_to_value(to_key(midpoint));
    let is_close = rounded - midpoint <= high / 64.0 - low / 64.0;
    if is_close && rounded < high {
        rounded
    } else {
        midpoint
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn generate_finite_value() -> impl Strategy<Value = f64> {
        use proptest::num::f64::{NEGATIVE, NORMAL, POSITIVE, SUBNORMAL, ZERO};
        prop_oneof![POSITIVE | NEGATIVE | NORMAL | SUBNORMAL | ZERO, -4.0..4.0]
    }

    proptest! {
        #[test]
        fn key_encodes_smallest_f32_at_or_above_value(value in generate_finite_value()) {
            prop_assert!(key_to_value(to_key(value)) >= value);
            prop_assert!(key_to_value(to_key(value) - 1) < value);
        }

        #[test]
        fn threshold_separates_adjacent_values(
            low in generate_finite_value(),
            other in generate_finite_value(),
        ) {
            for high in [low.next_up(), low.next_up().next_up(), other] {
                if low < high && high.is_finite() {
                    let threshold = compute_threshold(low, high);
                    prop_assert!(low <= threshold && threshold < high);
                }
            }
        }
    }
}
