//! Walker's alias method: a weighted draw in constant time.
//!
//! ```text
//! slot = uniform(0..unit_count)
//! unit = if uniform(0..2^32) < threshold[slot] { slot } else { alias[slot] }
//! ```

use std::hint::select_unpredictable;

use crate::rng::Rng;
use crate::{Result, memory};

/// One equally probable slot per unit, which it shares with at most one alias unit.
#[derive(Debug)]
pub struct AliasTable {
    /// The threshold and the alias of each slot.
    slots: Vec<(u32, u32)>,
}

impl AliasTable {
    /// `weights` must be non-negative and not all zero.
    pub fn new(weights: &[f64]) -> Result<Self> {
        let (count, sum) = (weights.len(), weights.iter().sum::<f64>());
        let mut scaled = memory::collect(weights.iter().map(|weight| weight / sum * count as f64))?;
        let argmax = (0..count).fold(0, |best, unit| {
            if scaled[unit] > scaled[best] {
                unit
            } else {
                best
            }
        });
        // A slot that rounding leaves unassigned selects its own unit, unless that has zero weight.
        let create_slot = |unit: usize| (0, if scaled[unit] > 0.0 { unit } else { argmax } as u32);
        let mut slots = memory::collect((0..count).map(create_slot))?;
        let (mut underfull, mut overfull) =
            (memory::with_capacity(count)?, memory::with_capacity(count)?);
        for (unit, &weight) in scaled.iter().enumerate() {
            if weight < 1.0 {
                &mut underfull
            } else {
                &mut overfull
            }
            .push(unit as u32);
        }
        while let (Some(unit), Some(&alias)) = (underfull.pop(), overfull.last()) {
            let fraction = scaled[unit as usize];
            slots[unit as usize] = ((fraction * (1u64 << 32) as f64) as u32, alias);
            scaled[alias as usize] -= 1.0 - fraction;
            if scaled[alias as usize] < 1.0 {
                underfull.extend(overfull.pop());
            }
        }
        Ok(Self { slots })
    }

    #[inline]
    pub fn draw_unit(&self, rng: &mut Rng) -> usize {
        let slot = rng.next_below(self.slots.len());
        let (threshold, alias) = self.slots[slot];
        select_unpredictable((rng.next_u64() as u32) < threshold, slot, alias as usize)
    }
}
