//! Runs a function on each block of a table's rows, in parallel.

use std::ops::Range;

use crate::data::{Features, Table};
use crate::error::ensure;
use crate::model::Model;
use crate::threads::JobContext;
use crate::traverse::BatchTraverser;
use crate::{Result, Runner};

/// The number of traversal steps that justifies one more thread.
const STEPS_PER_THREAD: usize = 20_000;
/// The maximum number of traversal steps in a *short* job, which runs without a progress callback.
/// It is low because processing the leaves may take much longer than finding them.
const MAX_SHORT_JOB_STEPS: usize = 150_000;
/// The same limit for a job whose time is mostly traversal.
const MAX_SHORT_TRAVERSAL_STEPS: usize = 4_000_000;

/// The input rows and output width of [`Model::fill_blocks`].
pub(crate) struct BlockJob<'a> {
    table: &'a Table<'a>,
    rows: Range<usize>,
    width: usize,
    max_short_job_steps: usize,
}

impl<'a> BlockJob<'a> {
    /// Creates a job on all rows of `table`, with `width` output items per row.
    pub fn new(table: &'a Table<'a>, width: usize) -> Self {
        Self {
            table,
            rows: 0..table.row_count(),
            width,
            max_short_job_steps: MAX_SHORT_JOB_STEPS,
        }
    }

    /// Restricts the job to `rows` of the table.
    #[cfg(feature = "train")]
    pub fn with_rows(self, rows: Range<usize>) -> Self {
        Self { rows, ..self }
    }

    /// Declares that processing the leaves costs little compared with the traversal.
    pub(super) fn with_cheap_processing(self) -> Self {
        Self {
            max_short_job_steps: MAX_SHORT_TRAVERSAL_STEPS,
            ..self
        }
    }
}

impl Model {
    /// Calls `fill_block` for each block of rows, with a traverser that has loaded the block and
    /// with the block's slice of `out`.
    pub(crate) fn fill_blocks<T: Send>(
        &self,
        block_job: BlockJob,
        out: &mut [T],
        runner: &Runner,
        fill_block: impl Fn(&mut BatchTraverser, &mut [T]) -> Result<()> + Sync,
    ) -> Result<()> {
        let BlockJob {
            table,
            rows,
            width,
            max_short_job_steps,
        } = block_job;
        let features = Features::new(table, self.schema())?;
        let (row_count, len) = (rows.len(), out.len());
        ensure!(
            rows.end <= table.row_count(),
            Parameter,
            "rows {rows:?} are out of range for a table of {} rows",
            table.row_count()
        );
        ensure!(
            width > 0 && row_count.checked_mul(width) == Some(len),
            Parameter,
            "`out` has length {len}; expected row_count x width = {row_count} x {width}"
        );
        let mut fill_all_blocks = |job: &JobContext| {
            let block_size = BatchTraverser::choose_block_size(self, features, job);
            let blocks = out.chunks_mut(block_size * width).enumerate();
            let create_traverser = || BatchTraverser::new(self, features, block_size, job);
            job.for_each(blocks, create_traverser, |traverser, (block_index, out)| {
                let first_row = rows.start + block_index * block_size;
                let block_row_count = out.len() / width;
                traverser.load_rows(first_row..first_row + block_row_count)?;
                fill_block(traverser, out)?;
                job.add_progress(block_row_count);
                job.check_interrupt()
            })
        };
        let values_per_row = table.column_count() + self.task().width();
        let steps_per_row =
            self.trees().len() * self.trees()[0].mean_depth.max(4) + values_per_row / 4;
        let step_count = row_count.saturating_mul(steps_per_row);
        if row_count == 1 || step_count <= max_short_job_steps {
            let thread_count = row_count.min(step_count / STEPS_PER_THREAD);
            return runner.run_short_job(thread_count, fill_all_blocks);
        }
        runner.run(&mut fill_all_blocks)
    }
}
