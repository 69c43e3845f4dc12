//! A sparse table in compressed-column form, with each column sorted by value, so that no node
//! sorts a column or visits its zeros.

use std::ops::Range;

use crate::data::SparseRows;
use crate::threads::JobContext;
use crate::train::kernel::convert_counts_to_offsets;
use crate::{Result, memory};

#[derive(Debug)]
pub struct SparseColumns {
    /// The offset of each column in `rows` and `values`, then their length.
    pub(super) offsets: Vec<usize>,
    /// The nonzero entries of each column, by ascending value with NaN last.
    pub(super) rows: Vec<u32>,
    pub(super) values: Vec<f64>,
    pub(super) mean_column_len: usize,
}

/// Calls `visit(row, column - columns.start, value)` for each nonzero entry in `columns`.
#[inline(always)]
fn visit_nonzero_entries(
    table: &SparseRows,
    columns: Range<usize>,
    mut visit: impl FnMut(usize, usize, f64),
) {
    for row in 0..table.row_count() {
        table.for_each_stored_in_columns(row, &columns, |column, value| {
            if value != 0.0 {
                visit(row, column - columns.start, value);
            }
        });
    }
}

/// Replaces any NaN by a positive one, which `total_cmp` sorts last.
#[inline(always)]
pub fn canonicalize_nan(value: f64) -> f64 {
    if value.is_nan() {
        f64::NAN.abs()
    } else {
        value
    }
}

/// Sorts `(value, row)` entries. The values must have passed through [`canonicalize_nan`].
pub fn sort_entries<Row: Ord>(entries: &mut [(f64, Row)]) {
    entries.sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
}

impl SparseColumns {
    /// Transposes `table`. Each thread scans all rows for its own range of columns, and writes
    /// directly to the result.
    pub fn new(table: &SparseRows, job: &JobContext) -> Result<Self> {
        let offsets = compute_column_offsets(table, job)?;
        let entry_count = offsets[table.column_count()];
        let (mut rows, mut values) = (
            memory::allocate_zeroed(entry_count)?,
            memory::allocate_zeroed(entry_count)?,
        );
        let (mut remaining_rows, mut remaining_values) = (&mut rows[..], &mut values[..]);
        let find_first_column = |task: usize| {
            offsets.partition_point(|&offset| offset < entry_count * task / job.thread_count())
        };
        let tasks = (0..job.thread_count()).map(|task| {
            let columns = find_first_column(task)..find_first_column(task + 1);
            let prefix = ..offsets[columns.end] - offsets[columns.start];
            let entries = remaining_rows
                .split_off_mut(prefix)
                .zip(remaining_values.split_off_mut(prefix));
            (columns, entries.unwrap_or_default())
        });
        let create_state = || Ok(());
        job.for_each(tasks, create_state, |(), (columns, (rows, values))| {
            let starts = offsets[columns.clone()].iter();
            let mut ends = memory::collect(starts.map(|start| start - offsets[columns.start]))?;
            visit_nonzero_entries(table, columns, |row, column, value| {
                (rows[ends[column]], values[ends[column]]) = (row as u32, canonicalize_nan(value));
                ends[column] += 1;
            });
            sort_columns(&ends, rows, values, job)
        })?;
        Ok(Self {
            offsets,
            rows,
            values,
            mean_column_len: entry_count / table.column_count(),
        })
    }
}

fn compute_column_offsets(table: &SparseRows, job: &JobContext) -> Result<Vec<usize>> {
    let mut offsets = memory::allocate_zeroed::<usize>(table.column_count() + 1)?;
    let task_columns = table.column_count().div_ceil(job.thread_count());
    let tasks = offsets[..table.column_count()]
        .chunks_mut(task_columns)
        .enumerate();
    let create_state = || Ok(());
    job.for_each(tasks, create_state, |(), (task, counts)| {
        let columns = task * task_columns..task * task_columns + counts.len();
        visit_nonzero_entries(table, columns, |_, column, _| counts[column] += 1);
        Ok(())
    })?;
    convert_counts_to_offsets(&mut offsets);
    Ok(offsets)
}

/// Sorts the entries of each column by value. `ends` has the end offset of each column.
fn sort_columns(
    ends: &[usize],
    rows: &mut [u32],
    values: &mut [f64],
    job: &JobContext,
) -> Result<()> {
    let (mut entries, mut start) = (Vec::new(), 0);
    for &end in ends {
        job.check_interrupt()?;
        let range = std::mem::replace(&mut start, end)..end;
        entries.clear();
        memory::reserve(&mut entries, range.len())?;
        entries.extend(range.clone().map(|index| (values[index], rows[index])));
        sort_entries(&mut entries);
        for (index, &entry) in range.zip(&entries) {
            (values[index], rows[index]) = entry;
        }
    }
    Ok(())
}
