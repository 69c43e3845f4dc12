//! Reads full columns of a table of any layout, in parallel blocks of columns.

use std::ops::Range;

use crate::data::Features;
use crate::threads::JobContext;
use crate::{Result, memory};

/// The maximum number of columns of a row-major table to read together; they share cache lines.
const MAX_BLOCK_COLUMNS: usize = 16;
/// The maximum number of values that a thread buffers, unless one column has more.
const MAX_BLOCK_VALUES: usize = 1 << 22;
/// The number of rows read from one column before the next, while their cache lines are resident.
const TILE_ROWS: usize = 256;

/// Returns `transform(state, column, values, out)` for every column. `values` are the column's
/// values in `rows`, or in all rows; `out` is divided equally among the columns; `state` is per
/// thread.
pub fn map_columns<T: Send, State: Default, Output: Send + Default>(
    features: Features,
    rows: Option<&[u32]>,
    out: &mut [T],
    job: &JobContext,
    transform: impl Fn(&mut State, usize, &[f64], &mut [T]) -> Result<Output> + Sync,
) -> Result<Vec<Output>> {
    let row_count = rows.map_or(features.row_count(), <[u32]>::len);
    let column_count = features.column_count();
    let mut block_width = if features.is_row_major() || features.as_sparse().is_some() {
        (MAX_BLOCK_VALUES / row_count).clamp(1, MAX_BLOCK_COLUMNS)
    } else {
        1
    };
    block_width = block_width.min(column_count.div_ceil(job.thread_count()));
    let mut results = memory::collect((0..column_count).map(|_| Output::default()))?;
    let out_stride = out.len() / column_count;
    let blocks = out
        .chunks_mut(block_width * out_stride)
        .zip(results.chunks_mut(block_width))
        .enumerate();
    let create_state = || {
        Ok((
            State::default(),
            memory::allocate_matrix(block_width, row_count)?,
        ))
    };
    job.for_each(
        blocks,
        create_state,
        |(state, values), (block, (out, results))| {
            let columns = block * block_width..block * block_width + results.len();
            read_block(features, rows, columns.clone(), values);
            let slices = values.chunks(row_count).zip(out.chunks_mut(out_stride));
            for ((column, (values, out)), result) in columns.zip(slices).zip(results) {
                job.check_interrupt()?;
                *result = transform(state, column, values, out)?;
            }
            Ok(())
        },
    )?;
    Ok(results)
}

/// Writes the values of `columns` in `rows`, or in all rows, to `values` in column-major order.
fn read_block(features: Features, rows: Option<&[u32]>, columns: Range<usize>, values: &mut [f64]) {
    let row_count = rows.map_or(features.row_count(), <[u32]>::len);
    if let (Some(table), None) = (features.as_sparse(), rows) {
        values.fill(0.0);
        for row in 0..row_count {
            table.for_each_stored_in_columns(row, &columns, |column, value| {
                values[(column - columns.start) * row_count + row] = value
            });
        }
        return;
    }
    for start in (0..row_count).step_by(TILE_ROWS) {
        let tile = start..row_count.min(start + TILE_ROWS);
        for (column, values) in columns.clone().zip(values.chunks_mut(row_count)) {
            let values = &mut values[tile.clone()];
            match rows {
                Some(rows) => features.gather_column(column, &rows[tile.clone()], values),
                None => features.read_column(column, tile.clone(), values),
            }
        }
    }
}
