//! Gathers by row index, with one bounds check per column instead of one per value.
//!
//! Row indices carry an upper bound. A gather compares it with the length of the column, then
//! reads without checks. These are the trainer's only unchecked reads.

#![allow(unsafe_code)]

use std::ops::Deref;

use super::vector::{LANES, inlined};

/// The number of bytes that [`RowVectors::gather_words`] reads for each row.
pub const WORD_BYTES: usize = size_of::<i32>();

/// Row indices that are all less than `bound`.
#[derive(Clone, Copy)]
pub struct RowIndices<'a> {
    indices: &'a [u32],
    bound: usize,
}

impl Deref for RowIndices<'_> {
    type Target = [u32];

    #[inline(always)]
    fn deref(&self) -> &[u32] {
        self.indices
    }
}

impl<'a> RowIndices<'a> {
    /// # Safety
    /// Every item of `indices` must be less than `bound`.
    #[inline(always)]
    pub unsafe fn new(indices: &'a [u32], bound: usize) -> Self {
        Self { indices, bound }
    }

    /// Returns the last vector of the first `count` indices, padded with the first index.
    #[inline(always)]
    pub fn copy_last_vector(self, count: usize) -> LastRowVector {
        let start = (count - 1) / LANES * LANES;
        let rows = &self.indices[start..start + LANES];
        let padding = self.indices[0];
        let mut indices = [0; LANES];
        for (lane, (index, &row)) in indices.iter_mut().zip(rows).enumerate() {
            *index = if start + lane < count { row } else { padding };
        }
        let bound = self.bound;
        LastRowVector { indices, bound }
    }

    /// Returns the first `count` indices as vectors. `last` is their [`Self::copy_last_vector`].
    #[inline(always)]
    pub fn as_vectors(self, count: usize, last: &'a LastRowVector) -> RowVectors<'a> {
        RowVectors {
            leading: self.indices[..(count - 1) / LANES * LANES].as_chunks().0,
            last: &last.indices,
            bound: self.bound.max(last.bound),
        }
    }
}

/// The padded last vector of a node's row indices, which are all less than `bound`.
#[derive(Debug)]
pub struct LastRowVector {
    indices: [u32; LANES],
    bound: usize,
}

impl Default for LastRowVector {
    fn default() -> Self {
        Self {
            indices: [0; LANES],
            bound: 1,
        }
    }
}

/// A node's row indices in vectors of [`LANES`]. All are less than `bound`, which is positive.
#[derive(Clone, Copy)]
pub struct RowVectors<'a> {
    leading: &'a [[u32; LANES]],
    last: &'a [u32; LANES],
    bound: usize,
}

impl RowVectors<'_> {
    /// Calls `visit` with `column[row]` for each vector of rows, and that vector's part of `out`.
    ///
    /// # Panics
    /// If `column` is shorter than the bound of the row indices.
    #[inline(always)]
    pub fn gather_values<T: Copy, U>(
        self,
        column: &[T],
        out: &mut [U],
        visit: impl FnMut([T; LANES], &mut [U; LANES]),
    ) {
        assert!(self.bound <= column.len());
        // SAFETY: `row < self.bound <= column.len()`.
        let read_value = inlined!(|row: u32| unsafe { *column.get_unchecked(row as usize) });
        self.visit_vectors(read_value, out, visit);
    }

    /// Like [`Self::gather_values`], for the little-endian `i32` at `bytes[row * stride..]`.
    ///
    /// # Panics
    /// If `bytes` is too short for a word at the highest row index that the bound allows.
    #[inline(always)]
    pub fn gather_words<U>(
        self,
        bytes: &[u8],
        stride: usize,
        out: &mut [U],
        visit: impl FnMut([i32; LANES], &mut [U; LANES]),
    ) {
        let max_offset = (self.bound - 1).saturating_mul(stride);
        assert!(max_offset.saturating_add(WORD_BYTES) <= bytes.len());
        let read_word = inlined!(|row: u32| {
            let offset = row as usize * stride;
            // SAFETY: `row < self.bound`, so `offset + WORD_BYTES <= bytes.len()`, as asserted.
            i32::from_le(unsafe { bytes.as_ptr().add(offset).cast::<i32>().read_unaligned() })
        });
        self.visit_vectors(read_word, out, visit);
    }

    /// Calls `read_row` only with indices of `self`, which the gathers' safety relies on.
    #[inline(always)]
    fn visit_vectors<T, U>(
        self,
        read_row: impl Fn(u32) -> T,
        out: &mut [U],
        mut visit: impl FnMut([T; LANES], &mut [U; LANES]),
    ) {
        // Unrolled, because `array::map` is not always inlined.
        let read_vector = inlined!(|rows: &[u32; LANES]| [
            read_row(rows[0]),
            read_row(rows[1]),
            read_row(rows[2]),
            read_row(rows[3]),
            read_row(rows[4]),
            read_row(rows[5]),
            read_row(rows[6]),
            read_row(rows[7]),
        ]);
        let (leading, last) = out.as_chunks_mut().0.split_at_mut(self.leading.len());
        for (rows, out) in self.leading.iter().zip(leading) {
            visit(read_vector(rows), out);
        }
        visit(read_vector(self.last), &mut last[0]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Calls `test` with the row vectors of `[3, 0, 9]`.
    fn with_row_vectors(test: impl FnOnce(RowVectors)) {
        // SAFETY: every index is less than 10.
        let rows = unsafe { RowIndices::new(&[3, 0, 9, 1, 1, 1, 1, 1], 10) };
        test(rows.as_vectors(3, &rows.copy_last_vector(3)));
    }

    #[test]
    fn gather_values_pads_with_the_first_row() {
        let mut actual = [0; LANES];
        with_row_vectors(|rows| {
            rows.gather_values(b"abcdefghij", &mut actual, |values, out| *out = values)
        });
        assert_eq!(&actual, b"dajddddd");
    }

    #[test]
    #[should_panic(expected = "column.len()")]
    fn gather_values_panics_on_a_short_column() {
        with_row_vectors(|rows| rows.gather_values(&[0; 9], &mut [0; LANES], |_, _| {}));
    }

    #[test]
    #[should_panic(expected = "bytes.len()")]
    fn gather_words_panics_if_the_last_word_is_incomplete() {
        with_row_vectors(|rows| rows.gather_words(&[0; 21], 2, &mut [0; LANES], |_, _| {}));
    }
}
