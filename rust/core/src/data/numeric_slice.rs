//! A borrowed slice of any numeric type.

use crate::Result;
use crate::error::ensure;

/// An element type of a [`NumericSlice`].
pub(super) trait Element: Copy {
    fn to_f64(self) -> f64;
    /// Returns the exact value for an integer type, and `None` for a floating-point type.
    fn to_integer(self) -> Option<i128>;
}

/// A boolean as numpy stores it: any nonzero byte is true. Only 0 and 1 are valid in a `bool`.
#[derive(Clone, Copy, Debug)]
#[repr(transparent)]
pub struct ByteBool(pub u8);

impl Element for ByteBool {
    #[inline(always)]
    fn to_f64(self) -> f64 {
        u8::from(self.0 != 0).into()
    }
    #[inline(always)]
    fn to_integer(self) -> Option<i128> {
        Some((self.0 != 0).into())
    }
}

impl<'a> From<&'a [ByteBool]> for NumericSlice<'a> {
    fn from(values: &'a [ByteBool]) -> Self {
        Self::Bool(values)
    }
}

macro_rules! define_numeric_slice {
    ($($variant:ident $type:ty, $is_integer:literal;)+) => {
        /// A borrowed slice of any numeric type.
        #[derive(Clone, Copy, Debug)]
        pub enum NumericSlice<'a> {
            $(#[doc = concat!("`", stringify!($type), "` values.")] $variant(&'a [$type]),)+
            /// Booleans, which are read as 0 and 1.
            Bool(&'a [ByteBool]),
        }
        $(
            impl<'a> From<&'a [$type]> for NumericSlice<'a> {
                fn from(values: &'a [$type]) -> Self {
                    Self::$variant(values)
                }
            }
            impl<'a> From<&'a Vec<$type>> for NumericSlice<'a> {
                fn from(values: &'a Vec<$type>) -> Self {
                    Self::$variant(values)
                }
            }
            impl Element for $type {
                #[inline(always)]
                fn to_f64(self) -> f64 {
                    self as f64
                }
                #[inline(always)]
                fn to_integer(self) -> Option<i128> {
                    $is_integer.then_some(self as i128)
                }
            }
        )+
    };
}
define_numeric_slice! {
    F32 f32, false; F64 f64, false;
    I8 i8, true; I16 i16, true; I32 i32, true; I64 i64, true;
    U8 u8, true; U16 u16, true; U32 u32, true; U64 u64, true;
}

/// Evaluates `$body` with `$slice` bound to the typed slice inside a [`NumericSlice`].
macro_rules! with_slice {
    ($values:expr, $slice:ident => $body:expr) => {
        with_slice!($values, $slice => $body; F32 F64 I8 I16 I32 I64 U8 U16 U32 U64 Bool)
    };
    ($values:expr, $slice:ident => $body:expr; $($variant:ident)+) => {
        match $values {
            $($crate::data::NumericSlice::$variant($slice) => $body,)+
        }
    };
}
pub(super) use with_slice;

impl NumericSlice<'_> {
    pub(super) fn len(self) -> usize {
        with_slice!(self, values => values.len())
    }

    /// Checks that a strided view is in bounds. It starts at `offset`, and `axes` has the
    /// (length, stride) of each axis.
    pub(super) fn check_bounds(self, offset: usize, axes: &[(usize, isize)]) -> Result<()> {
        let (mut min_index, mut max_index) = (offset as i128, offset as i128);
        for &(len, stride) in axes {
            if len == 0 {
                return Ok(());
            }
            let extent = (len as i128 - 1) * stride as i128;
            (min_index, max_index) = (min_index + extent.min(0), max_index + extent.max(0));
        }
        let len = self.len();
        ensure!(
            min_index >= 0 && max_index < len as i128,
            Data,
            "the shape and strides address indices {min_index} to {max_index}, but values has \
             length {len}"
        );
        Ok(())
    }
}
