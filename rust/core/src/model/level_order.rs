//! A tree's ordering of the levels of a categorical column.

use std::sync::Arc;

use super::keys::MISSING_KEY;
use crate::error::ensure;
use crate::rng::derive_seed;
use crate::{Result, limits, memory};

/// Maps each level to a position. A split on a categorical column compares the position with its
/// threshold, as it would a number.
#[derive(Clone, Debug, PartialEq)]
pub enum LevelOrder {
    /// Positions are hashes of this seed and the level index, and need no storage.
    Random(u64),
    /// The position of each level.
    Explicit(Box<[u32]>),
    /// A level's position is its index.
    Identity,
    /// The tree was trained on different levels than its model now has.
    Remapped(Box<RemappedOrder>),
}

/// A [`LevelOrder`] over the levels that a tree was trained on, with the map to those levels.
#[derive(Clone, Debug, PartialEq)]
pub struct RemappedOrder {
    /// Shared by the trees that were trained on the same levels.
    pub(crate) map: Arc<LevelMap>,
    /// Never [`LevelOrder::Remapped`] itself.
    pub(crate) order: LevelOrder,
}

/// Maps the level indices of a model to those that a tree was trained on.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct LevelMap {
    indices: Vec<u32>,
    original_count: usize,
}

impl LevelMap {
    /// Each of `indices` must be below `original_count`, or be [`LevelOrder::UNKNOWN`].
    pub fn new(indices: Vec<u32>, original_count: usize) -> Result<Self> {
        limits::check_count("levels", original_count, limits::MAX_LEVELS)?;
        for &index in &indices {
            ensure!(
                index == LevelOrder::UNKNOWN || (index as usize) < original_count,
                Model,
                "a level map's index {index} is out of range for {original_count} levels"
            );
        }
        Ok(Self {
            indices,
            original_count,
        })
    }

    pub fn indices(&self) -> &[u32] {
        &self.indices
    }

    pub fn original_count(&self) -> usize {
        self.original_count
    }
}

impl RemappedOrder {
    fn compute_position(&self, level: u32) -> u32 {
        match self.map.indices[level as usize] {
            LevelOrder::UNKNOWN => LevelOrder::UNKNOWN,
            original_level => self.order.get_position(original_level),
        }
    }
}

impl LevelOrder {
    /// The exclusive upper bound on positions, which makes them exact in an `f32`.
    pub const POSITION_LIMIT: u32 = 1 << 24;
    /// The position of a level that the tree treats as a missing value.
    pub const UNKNOWN: u32 = u32::MAX;

    pub(crate) fn new_remapped(map: Arc<LevelMap>, order: Self) -> Self {
        Self::Remapped(Box::new(RemappedOrder { map, order }))
    }

    /// Returns the position of the level with index `level`. Only a remapped order can return
    /// [`LevelOrder::UNKNOWN`].
    #[inline(always)]
    pub fn get_position(&self, level: u32) -> u32 {
        match self {
            Self::Random(seed) => (derive_seed(*seed, level.into()) >> 40) as u32,
            Self::Explicit(positions) => positions[level as usize],
            Self::Identity => level,
            Self::Remapped(remapped) => remapped.compute_position(level),
        }
    }

    /// Returns the position of `value`, a level index from [`Features`](crate::data::Features).
    /// The result is NaN if `value` is NaN or its level is unknown to the tree.
    #[inline(always)]
    pub fn encode_value(&self, value: f64) -> f64 {
        if value.is_nan() {
            return value;
        }
        match self.get_position(value as u32) {
            Self::UNKNOWN => f64::NAN,
            position => position.into(),
        }
    }

    /// Returns the key of the position of `level`.
    #[inline(always)]
    pub(crate) fn compute_key(&self, level: u32) -> i32 {
        match self.get_position(level) {
            Self::UNKNOWN => MISSING_KEY,
            position => (position as f32).to_bits() as i32,
        }
    }

    /// Returns the level map, if the order is remapped.
    pub(crate) fn get_map(&self) -> Option<&Arc<LevelMap>> {
        match self {
            Self::Remapped(remapped) => Some(&remapped.map),
            _ => None,
        }
    }

    /// Whether the order has a valid position for each of `level_count` levels.
    pub(super) fn is_valid_for(&self, level_count: usize) -> bool {
        match self {
            Self::Random(_) | Self::Identity => true,
            Self::Explicit(positions) => {
                positions.len() == level_count
                    && positions
                        .iter()
                        .all(|&position| position < Self::POSITION_LIMIT)
            }
            Self::Remapped(remapped) => {
                remapped.map.indices.len() == level_count
                    && remapped.order.is_valid_for(remapped.map.original_count)
            }
        }
    }

    /// Clones the order, or returns an error if allocation fails.
    pub(super) fn try_clone(&self) -> Result<Self> {
        Ok(match self {
            Self::Explicit(positions) => Self::Explicit(memory::copy_slice(positions)?.into()),
            Self::Remapped(remapped) => {
                Self::new_remapped(remapped.map.clone(), remapped.order.try_clone()?)
            }
            Self::Random(_) | Self::Identity => self.clone(),
        })
    }

    /// Returns the number of heap bytes that the order owns, excluding its shared map.
    pub(super) fn compute_heap_size(&self) -> usize {
        match self {
            Self::Random(_) | Self::Identity => 0,
            Self::Explicit(positions) => size_of_val(&positions[..]),
            Self::Remapped(remapped) => {
                size_of::<RemappedOrder>() + remapped.order.compute_heap_size()
            }
        }
    }
}

/// Converts a categorical column's `value` to its level index, or to `level_count` if it is NaN.
#[inline(always)]
pub(crate) fn to_level_index(value: f64, level_count: usize) -> usize {
    // Adding 2^52 moves the integer into the low bits, which is much faster than a saturating cast.
    const TWO_TO_52: f64 = (1u64 << 52) as f64;
    let missing_index = f64::from(level_count as u32);
    let index = if value < missing_index {
        value
    } else {
        missing_index
    };
    (index + TWO_TO_52).to_bits() as u32 as usize
}
