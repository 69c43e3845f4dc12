//! Converts values to keys, and detects missing and infinite values in the same pass.

use crate::model::{MISSING_KEY, f32_to_key, to_key_or_missing};

/// A floating-point type whose values are converted to keys without an intermediate copy.
pub trait Float: Copy + Into<f64> {
    fn to_key(self) -> i32;
}

impl Float for f64 {
    #[inline(always)]
    fn to_key(self) -> i32 {
        to_key_or_missing(self)
    }
}

impl Float for f32 {
    #[inline(always)]
    fn to_key(self) -> i32 {
        if self.is_nan() {
            MISSING_KEY
        } else {
            f32_to_key(self)
        }
    }
}

#[inline(always)]
fn is_infinite(value: impl Float) -> i32 {
    i32::from(value.into().abs() == f64::INFINITY)
}

/// Converts values to keys, and records whether any was missing or infinite. The flags are integers
/// because the compiler vectorizes those better than booleans.
#[derive(Clone, Copy, Default)]
pub struct KeyConverter {
    missing_flag: i32,
    infinite_flag: i32,
}

impl KeyConverter {
    pub fn has_missing(self) -> bool {
        self.missing_flag != 0
    }

    pub fn has_infinite(self) -> bool {
        self.infinite_flag != 0
    }

    #[inline(always)]
    pub fn convert_value(&mut self, value: impl Float) -> i32 {
        self.missing_flag |= i32::from(value.into().is_nan());
        self.infinite_flag |= is_infinite(value);
        value.to_key()
    }

    /// Converts all `values`, or only those at `indices`. All are checked for infinity.
    #[inline(always)]
    pub fn convert_slice<T: Float>(
        &mut self,
        values: &[T],
        keys: &mut [i32],
        indices: Option<&[usize]>,
    ) {
        // A local copy keeps the flags in registers.
        let mut converter = *self;
        if let Some(indices) = indices {
            converter.infinite_flag |= values
                .iter()
                .fold(0, |flag, &value| flag | is_infinite(value));
            (indices.iter())
                .for_each(|&index| keys[index] = converter.convert_value(values[index]));
        } else {
            (keys.iter_mut().zip(values))
                .for_each(|(key, &value)| *key = converter.convert_value(value));
        }
        *self = converter;
    }
}
