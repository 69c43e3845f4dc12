//! A parallel pass over the training table, in which each tree sees only its out-of-bag rows.

use std::ops::Range;

use crate::data::Features;
use crate::inspect::reduce::{MIN_TASK_COUNT, fold_in_order};
use crate::model::Model;
use crate::oob::OobMask;
use crate::threads::JobContext;
use crate::traverse::{BatchTraverser, ReachedLeaves};
use crate::{Error, Result};

/// A model with its training features and its out-of-bag mask.
#[derive(Clone, Copy)]
pub(crate) struct OobPass<'a> {
    pub model: &'a Model,
    pub features: Features<'a>,
    pub mask: &'a OobMask,
}

impl OobPass<'_> {
    /// Loads each block of rows into a traverser and calls `process_block`, in parallel. Passes the
    /// results to `fold` in row order. The blocks do not depend on the thread count.
    pub fn fold_blocks<T: Send>(
        self,
        job: &JobContext,
        process_block: impl Fn(&mut BatchTraverser) -> Result<T> + Sync,
        fold: impl FnMut(T) -> Result<()> + Send,
    ) -> Result<()> {
        let row_count = self.features.row_count();
        let block_size =
            BatchTraverser::choose_block_size(self.model, self.features, &job.to_sequential())
                .min(row_count.div_ceil(MIN_TASK_COUNT).max(128));
        let create_traverser = || BatchTraverser::new(self.model, self.features, block_size, job);
        let run_task = |traverser: &mut BatchTraverser, block: usize| {
            traverser.load_rows(block * block_size..row_count.min((block + 1) * block_size))?;
            process_block(traverser)
        };
        let block_count = row_count.div_ceil(block_size);
        fold_in_order(job, block_count, create_traverser, run_task, fold)
    }

    /// Traverses every tree with those of the loaded rows that are out of bag for it.
    pub fn traverse_forest(
        self,
        traverser: &mut BatchTraverser,
        visit: impl FnMut(&ReachedLeaves),
    ) {
        self.traverse_trees(traverser, 0..self.model.trees().len(), visit);
    }

    /// [`OobPass::traverse_forest`] for a range of tree indices.
    pub fn traverse_trees(
        self,
        traverser: &mut BatchTraverser,
        trees: Range<usize>,
        visit: impl FnMut(&ReachedLeaves),
    ) {
        let rows = traverser.rows();
        let select_rows =
            |tree, selected: &mut _| self.mask.collect_rows(tree, rows.clone(), selected);
        traverser.traverse_selected(trees, select_rows, visit);
    }
}

pub fn build_no_oob_rows_error(row_count: usize) -> Error {
    let message = format!("no row is out of bag for any tree (n_samples={row_count})");
    Error::Data(message)
}
