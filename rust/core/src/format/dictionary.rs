//! Dictionary encoding for sequences with many repeated records, such as splits and leaves.

use std::cmp::Reverse;

use foldhash::HashMap;

use super::errors::make_damaged_error;
use crate::{Error, Result, limits, memory};

/// Collects a sequence of records of `N` fields.
#[derive(Default)]
pub struct Dictionary<const N: usize> {
    /// The `(id, occurrence count)` of each distinct record. Ids are in order of first occurrence.
    records: HashMap<[u64; N], (usize, usize)>,
    sequence: Vec<u64>,
}

impl<const N: usize> Dictionary<N> {
    #[inline]
    pub fn push(&mut self, record: [u64; N]) -> Result<()> {
        let count = self.records.len();
        self.records
            .try_reserve(1)
            .map_err(|_| Error::OutOfMemory {
                bytes: 2 * count * size_of::<([u64; N], (usize, usize))>(),
            })?;
        let (id, occurrences) = self.records.entry(record).or_insert((count, 0));
        *occurrences += 1;
        memory::push(&mut self.sequence, *id as u64)
    }

    /// Returns each field of the distinct records, delta-encoded, and the sequence as indices into
    /// those records.
    ///
    /// Frequent records come first, which makes the indices small. Records of similar frequency are
    /// sorted, which makes the deltas small.
    pub fn into_arrays(mut self) -> Result<([Vec<u64>; N], Vec<u64>)> {
        limits::check_count("values in a tree", self.records.len(), u32::MAX as usize)?;
        let ranked = (self.records.into_iter())
            .map(|(record, (id, occurrences))| (Reverse(occurrences.ilog2() / 2), record, id));
        let mut entries = memory::collect(ranked)?;
        entries.sort_unstable();

        let mut indices = memory::allocate_zeroed(entries.len())?;
        let mut fields = [const { Vec::new() }; N];
        let mut previous = [0; N];
        for (index, &(_, record, id)) in entries.iter().enumerate() {
            indices[id] = index as u64;
            for field in 0..N {
                let delta = record[field].wrapping_sub(previous[field]);
                memory::push(&mut fields[field], delta)?;
            }
            previous = record;
        }
        for id in &mut self.sequence {
            *id = indices[*id as usize];
        }
        Ok((fields, self.sequence))
    }
}

/// Decodes the distinct records from the `fields` that [`Dictionary::into_arrays`] returned.
pub fn decode_records<const N: usize>(fields: [Vec<u64>; N]) -> Result<Vec<[u64; N]>> {
    let count = fields[0].len();
    if let Some(field) = fields.iter().find(|field| field.len() != count) {
        return Err(make_damaged_error(format!(
            "a dictionary field has length {}; expected {count}",
            field.len()
        )));
    }
    let mut record = [0u64; N];
    memory::collect((0..count).map(|index| {
        record = std::array::from_fn(|field| record[field].wrapping_add(fields[field][index]));
        record
    }))
}
