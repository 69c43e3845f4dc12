//! Storage for per-leaf statistics.

use crate::{Result, memory};

/// Non-negative numbers, stored in the narrowest type that represents all of them exactly. Most
/// leaves of a fully grown tree have a small row count, an integer weight and zero impurity.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum CompactVec {
    Zeros,
    U8(Vec<u8>),
    U16(Vec<u16>),
    F64(Vec<f64>),
}

impl CompactVec {
    /// `values` must not be negative.
    pub fn new(values: impl ExactSizeIterator<Item = f64> + Clone) -> Result<Self> {
        let to_u16_or_max = |value: f64| {
            let truncated = value as u16;
            if f64::from(truncated) == value {
                u32::from(truncated)
            } else {
                u32::MAX
            }
        };
        Ok(match values.clone().map(to_u16_or_max).max().unwrap_or(0) {
            0 => Self::Zeros,
            1..=0xFF => Self::U8(memory::collect(values.map(|value| value as u8))?),
            0x100..=0xFFFF => Self::U16(memory::collect(values.map(|value| value as u16))?),
            _ => Self::F64(memory::collect(values)?),
        })
    }

    #[inline]
    pub fn get(&self, index: usize) -> f64 {
        match self {
            Self::Zeros => 0.0,
            Self::U8(values) => values[index].into(),
            Self::U16(values) => values[index].into(),
            Self::F64(values) => values[index],
        }
    }

    pub fn compute_heap_size(&self) -> usize {
        match self {
            Self::Zeros => 0,
            Self::U8(values) => size_of_val(&values[..]),
            Self::U16(values) => size_of_val(&values[..]),
            Self::F64(values) => size_of_val(&values[..]),
        }
    }
}
