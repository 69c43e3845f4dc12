//! Detects identifier-like columns, such as names or email addresses.
//!
//! A level that occurs once in such a column is representative of unseen levels, which prediction
//! treats as missing. Training treats it as missing too, so that a tree cannot memorize the row and
//! the model does not store the identifier.

use super::{Features, Schema};
use crate::{Result, memory};

/// A column is id-like if at least this many of its levels, and over half of them, occur once.
const MIN_SINGLETON_COUNT: usize = 20;
/// The number of rows that are read at a time.
const CHUNK_ROWS: usize = 512;

fn is_id_like(singleton_count: usize, level_count: usize) -> bool {
    singleton_count >= MIN_SINGLETON_COUNT && 2 * singleton_count > level_count
}

impl Features<'_> {
    /// Returns the schema without the levels that occur once in an unordered, identifier-like
    /// column. Rows of zero weight are ignored, and an unordered level that occurs only in such
    /// rows is dropped.
    ///
    /// Integer `weights` count as repeated rows only in a table of one column, which is then the key
    /// of a table of counts. Beside other columns, a level per row is an identifier whatever its
    /// weight, as in survey data.
    pub fn drop_identifiers(&self, weights: Option<&[f64]>) -> Result<Schema> {
        let weights = weights.filter(|weights| weights.len() == self.row_count());
        let are_counts = self.column_count() == 1
            && weights.is_some_and(|weights| weights.iter().all(|weight| weight.fract() == 0.0));
        let has_zero_weights = weights.is_some_and(|weights| weights.contains(&0.0));
        let get_row_multiplicity = |row: usize| match weights {
            Some(weights) if are_counts || weights[row] == 0.0 => weights[row] as u8,
            _ => 1,
        };
        let mut schema = self.schema().clone();
        for (column, level_count) in self.schema().iter_unordered_columns() {
            if level_count < MIN_SINGLETON_COUNT && !has_zero_weights {
                continue;
            }
            let counts = self.count_levels(column, level_count, get_row_multiplicity)?;
            let count_equal = |expected| counts.iter().filter(|&&count| count == expected).count();
            let is_id_like = is_id_like(count_equal(1), level_count - count_equal(0));
            let min_count = if is_id_like {
                2
            } else {
                u8::from(has_zero_weights)
            };
            if let Some(levels) = self.schema().get_kind(column).levels()
                && counts.iter().any(|&count| count < min_count)
            {
                let levels = levels.filter_by_index(|level| counts[level] >= min_count)?;
                schema = schema.with_levels(column, levels)?;
            }
        }
        Ok(schema)
    }

    /// Counts the occurrences of each level, saturating at 2. Stops once all counts are saturated.
    fn count_levels(
        &self,
        column: usize,
        level_count: usize,
        get_row_multiplicity: impl Fn(usize) -> u8,
    ) -> Result<Vec<u8>> {
        let mut counts = memory::allocate_zeroed::<u8>(level_count)?;
        let (mut repeated_count, mut levels) = (0, [0.0; CHUNK_ROWS]);
        for start in (0..self.row_count()).step_by(CHUNK_ROWS) {
            if repeated_count == level_count {
                break;
            }
            let rows = start..self.row_count().min(start + CHUNK_ROWS);
            self.read_column(column, rows.clone(), &mut levels);
            for (row, level) in rows.zip(levels).filter(|(_, level)| level.is_finite()) {
                let count = &mut counts[level as usize];
                if *count < 2 {
                    *count = count.saturating_add(get_row_multiplicity(row)).min(2);
                    repeated_count += usize::from(*count == 2);
                }
            }
        }
        Ok(counts)
    }
}
