//! Infers the levels of a categorical column.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use super::key::Key;
use super::labels::{CHECK_INTERVAL, InterruptCheck, reserve_entries};
use super::{Clock, Column, Kind, Labels, Value};
use crate::error::ensure;
use crate::{Result, limits, memory};

impl Kind {
    /// Creates a categorical kind whose levels are the distinct `values`. They are sorted by value
    /// or, if `ordered`, by their first occurrence.
    pub fn new_category(values: &[Value], ordered: bool) -> Result<Self> {
        Self::infer_category(values, ordered, &|| Ok(()))
    }

    /// Like [`Kind::new_category`], but `check_interrupt` can cancel it.
    #[doc(hidden)]
    pub fn infer_category(
        values: &[Value],
        ordered: bool,
        check_interrupt: InterruptCheck,
    ) -> Result<Self> {
        let get_key = |index: usize| Key::from_value(&values[index]);
        build_category(values.len(), get_key, ordered, check_interrupt)
    }
}

impl Column<'_> {
    /// Like [`Kind::new_category`] for the column's values, in O(level count) memory.
    #[doc(hidden)]
    pub fn infer_category(
        &self,
        clock: Option<Clock>,
        check_interrupt: InterruptCheck,
    ) -> Result<Kind> {
        let get_key = |row| Key::from_number(&self.get_value(row, clock));
        build_category(self.row_count(), get_key, false, check_interrupt)
    }
}

fn build_category<'a>(
    value_count: usize,
    get_key: impl Fn(usize) -> Option<Key<'a>>,
    ordered: bool,
    check_interrupt: InterruptCheck,
) -> Result<Kind> {
    let first_indices = find_first_occurrences(value_count, &get_key, check_interrupt)?;
    let mut keys = memory::with_capacity(first_indices.len())?;
    keys.extend((first_indices.into_iter()).filter_map(|index| get_key(index as usize)));
    let is_infinite = |key: &Key| matches!(key, Key::Float(value) if value.is_infinite());
    ensure!(
        !keys.iter().any(is_infinite),
        Data,
        "infinity cannot be a level. Use NaN for a missing value."
    );
    if !ordered {
        sort_keys(&mut keys, check_interrupt)?;
    }
    let mut labels = memory::with_capacity(keys.len())?;
    for chunk in keys.chunks(CHECK_INTERVAL) {
        check_interrupt()?;
        for key in chunk {
            labels.push(key.to_label()?);
        }
    }
    let levels = Labels::build_index(labels, check_interrupt)?;
    Ok(Kind::Category { levels, ordered })
}

/// Returns the index of the first occurrence of each distinct key, in ascending order. Fails as
/// soon as the number of distinct keys exceeds [`limits::MAX_LEVELS`].
fn find_first_occurrences<'a>(
    value_count: usize,
    get_key: impl Fn(usize) -> Option<Key<'a>>,
    check_interrupt: InterruptCheck,
) -> Result<Vec<u32>> {
    limits::check_count("rows", value_count, limits::MAX_ROWS)?;
    // An entry is a key's 32-bit hash and first index, so that growing the table reads no key.
    let hash_entry = |&(hash, _): &(u32, u32)| u64::from(hash) << 32 | u64::from(hash);
    let (hasher, mut seen) = (RandomState::default(), HashTable::new());
    let mut first_indices = Vec::new();
    for index in 0..value_count {
        if index % CHECK_INTERVAL == 0 {
            check_interrupt()?;
        }
        let Some(key) = get_key(index) else { continue };
        let new = (hasher.hash_one(key) as u32, index as u32);
        let is_equal = |old: &(u32, u32)| old.0 == new.0 && get_key(old.1 as usize) == Some(key);
        if seen.find(hash_entry(&new), is_equal).is_none() {
            limits::check_count("levels", seen.len() + 1, limits::MAX_LEVELS)?;
            reserve_entries(&mut seen, 1, hash_entry)?;
            seen.insert_unique(hash_entry(&new), new, hash_entry);
            memory::push(&mut first_indices, new.1)?;
        }
    }
    Ok(first_indices)
}

/// Sorts by recursive partitioning at the median, and calls `check_interrupt` before each
/// partition.
fn sort_keys(keys: &mut [Key], check_interrupt: InterruptCheck) -> Result<()> {
    check_interrupt()?;
    if keys.len() <= CHECK_INTERVAL || keys.is_sorted() {
        keys.sort_unstable();
        return Ok(());
    }
    let (lower, _, upper) = keys.select_nth_unstable(keys.len() / 2);
    sort_keys(lower, check_interrupt)?;
    sort_keys(upper, check_interrupt)
}
