//! An indexed list of the classes of a target, or of the levels of a column.

use std::fmt;
use std::hash::BuildHasher;
use std::sync::{Arc, OnceLock};

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use hashbrown::hash_table::Entry;

use super::key::{FoldedText, Key};
use super::parse::parse_number;
use super::{Label, Value};
use crate::{Error, Result, limits, memory};

/// A callback that a long operation calls periodically. The operation returns its first error.
pub type InterruptCheck<'a> = &'a dyn Fn() -> Result<()>;

/// The number of values that are processed between two calls of an [`InterruptCheck`].
pub(super) const CHECK_INTERVAL: usize = 1 << 16;

/// Distinct labels in a fixed order. Trees refer to a class or level by its index in this list.
/// Clones share their storage.
#[derive(Clone, Default)]
pub struct Labels(Arc<IndexedLabels>);

#[derive(Default)]
struct IndexedLabels {
    values: Vec<Label>,
    hasher: RandomState,
    /// Indices into `values`, hashed with [`hash_key`].
    index: HashTable<u32>,
    /// Built lazily, on the first lookup of a string that has no exact match.
    folded_index: OnceLock<HashTable<FoldedEntry>>,
    text_count: usize,
    has_numeric_text: bool,
    has_dropped_numbers: bool,
}

/// The first label with a given [`FoldedText`], and whether it is the only one.
struct FoldedEntry {
    index: u32,
    is_unique: bool,
}

/// Intervals of equal value have the same hash, regardless of the format of their bounds.
fn hash_key(hasher: &RandomState, key: Key) -> u64 {
    match key.parse_interval() {
        Some(interval) => hasher.hash_one(interval),
        None => hasher.hash_one(key),
    }
}

/// Reserves capacity for `additional` more entries, or returns [`Error::OutOfMemory`].
pub(super) fn reserve_entries<T>(
    table: &mut HashTable<T>,
    additional: usize,
    hash_entry: impl Fn(&T) -> u64,
) -> Result<()> {
    let bytes = (table.len() + additional).saturating_mul(2 * size_of::<T>());
    (table.try_reserve(additional, hash_entry)).map_err(|_| Error::OutOfMemory { bytes })
}

impl Labels {
    /// Creates a list of `values`, in their order.
    ///
    /// # Panics
    /// If [`Labels::try_new`] returns an error.
    pub fn new(values: Vec<Label>) -> Self {
        Self::try_new(values).expect("failed to allocate the hash index of the labels")
    }

    /// Like [`Labels::new`], but returns an error if the hash index cannot be allocated.
    pub fn try_new(values: Vec<Label>) -> Result<Self> {
        Self::build_index(values, &|| Ok(()))
    }

    /// Like [`Labels::try_new`], but `check_interrupt` can cancel it.
    pub(super) fn build_index(values: Vec<Label>, check_interrupt: InterruptCheck) -> Result<Self> {
        limits::check_count("labels", values.len(), u32::MAX as usize)?;
        let (hasher, mut index) = (RandomState::default(), HashTable::new());
        let get_key = |&index: &u32| Key::from_label(&values[index as usize]);
        let hash_entry = |index: &u32| hash_key(&hasher, get_key(index));
        reserve_entries(&mut index, values.len(), hash_entry)?;
        for new in 0..values.len() as u32 {
            if (new as usize).is_multiple_of(CHECK_INTERVAL) {
                check_interrupt()?;
            }
            let is_duplicate = |old: &u32| get_key(old) == get_key(&new);
            index
                .entry(hash_entry(&new), is_duplicate, hash_entry)
                .or_insert(new);
        }
        let iter_texts = || values.iter().filter_map(Label::as_text);
        Ok(Self(Arc::new(IndexedLabels {
            text_count: iter_texts().count(),
            has_numeric_text: iter_texts().any(|text| parse_number(text).is_some()),
            has_dropped_numbers: false,
            folded_index: OnceLock::new(),
            values,
            hasher,
            index,
        })))
    }

    /// Creates the integer labels `0..count`.
    pub fn from_count(count: usize) -> Self {
        Self::new((0..count as i128).map(Label::Integer).collect())
    }

    /// Creates an empty list for which [`Labels::has_dropped_numbers`] is true.
    #[doc(hidden)]
    pub fn new_dropped_numbers() -> Self {
        Self(Arc::new(IndexedLabels {
            has_dropped_numbers: true,
            ..IndexedLabels::default()
        }))
    }

    /// Whether the list is empty because all its labels were dropped, and those were numbers. An
    /// exporter needs this to declare the type of a column.
    #[doc(hidden)]
    pub fn has_dropped_numbers(&self) -> bool {
        self.0.has_dropped_numbers
    }

    /// The labels, in order.
    pub fn values(&self) -> &[Label] {
        &self.0.values
    }

    /// Returns the index of the label that equals `value`. Numbers of any type compare by value,
    /// and so do the bounds of an interval such as `(0, 18]`.
    pub fn find_index(&self, value: &Value) -> Option<usize> {
        let key = Key::from_value(value)?;
        let hash = hash_key(&self.0.hasher, key);
        let get_key = |&index: &u32| Key::from_label(&self.values()[index as usize]);
        let exact = self.0.index.find(hash, |index| get_key(index) == key);
        let index = exact.or_else(|| {
            let interval = key.parse_interval()?;
            let is_equal =
                |index: &u32| get_key(index).parse_interval().as_ref() == Some(&interval);
            self.0.index.find(hash, is_equal)
        });
        index.map(|&index| index as usize)
    }

    /// Returns the index of the only label that equals `text`, ignoring case and outer whitespace.
    pub(super) fn find_folded_index(&self, text: &str) -> Result<Option<usize>> {
        if !self.has_text() {
            return Ok(None);
        }
        // The index is built outside the `OnceLock`, whose lock a forked process could inherit.
        let folded_index = match self.0.folded_index.get() {
            Some(index) => index,
            None => {
                let index = self.build_folded_index()?;
                self.0.folded_index.get_or_init(|| index)
            }
        };
        let text = FoldedText(text);
        let is_equal = |entry: &FoldedEntry| self.get_folded_text(entry.index) == text;
        let entry = folded_index.find(self.0.hasher.hash_one(text), is_equal);
        Ok(entry.and_then(|entry| entry.is_unique.then_some(entry.index as usize)))
    }

    fn get_folded_text(&self, index: u32) -> FoldedText<'_> {
        FoldedText(self.values()[index as usize].as_text().unwrap_or_default())
    }

    fn build_folded_index(&self) -> Result<HashTable<FoldedEntry>> {
        let hash_entry =
            |entry: &FoldedEntry| self.0.hasher.hash_one(self.get_folded_text(entry.index));
        let mut table = HashTable::new();
        reserve_entries(&mut table, self.0.text_count, hash_entry)?;
        for (index, label) in (0..).zip(self.values()) {
            let Some(text) = label.as_text() else {
                continue;
            };
            let is_unique = true;
            let new = FoldedEntry { index, is_unique };
            let is_equal = |old: &FoldedEntry| self.get_folded_text(old.index) == FoldedText(text);
            match table.entry(hash_entry(&new), is_equal, hash_entry) {
                Entry::Occupied(old) => old.into_mut().is_unique = false,
                Entry::Vacant(slot) => drop(slot.insert(new)),
            }
        }
        Ok(table)
    }

    /// Returns the labels whose index satisfies `is_kept`, in order.
    pub(crate) fn filter_by_index(&self, is_kept: impl Fn(usize) -> bool) -> Result<Self> {
        let mut kept = Vec::new();
        for index in (0..self.len()).filter(|&index| is_kept(index)) {
            memory::push(&mut kept, self.values()[index].try_clone()?)?;
        }
        if kept.is_empty() && self.has_numbers() && !self.has_text() {
            return Ok(Self::new_dropped_numbers());
        }
        Self::try_new(kept)
    }

    pub(super) fn has_numbers(&self) -> bool {
        self.0.text_count < self.len()
    }

    pub(super) fn has_text(&self) -> bool {
        self.0.text_count > 0
    }

    /// Returns whether any label is a string that parses as a number.
    pub(super) fn has_numeric_text(&self) -> bool {
        self.0.has_numeric_text
    }

    /// The number of labels.
    pub fn len(&self) -> usize {
        self.values().len()
    }

    /// Returns whether there are no labels.
    pub fn is_empty(&self) -> bool {
        self.values().is_empty()
    }
}

impl PartialEq for Labels {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || self.values() == other.values()
    }
}

impl fmt::Debug for Labels {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.values().fmt(formatter)
    }
}
