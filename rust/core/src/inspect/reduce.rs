//! Parallel reductions whose results do not depend on the thread count.

#[cfg(feature = "train")]
use std::{collections::BTreeMap, sync::Mutex};

#[cfg(feature = "train")]
use crate::{Result, threads::JobContext};

/// A small table is still divided into this many tasks, so that it can use several threads.
#[cfg(feature = "train")]
pub const MIN_TASK_COUNT: usize = 16;

/// Calls `run_task` for `0..task_count` in parallel, and passes the results to `fold` in index
/// order. Each thread has its own state from `create_state`.
#[cfg(feature = "train")]
pub fn fold_in_order<State, T: Send>(
    job: &JobContext,
    task_count: usize,
    create_state: impl Fn() -> Result<State> + Sync,
    run_task: impl Fn(&mut State, usize) -> Result<T> + Sync,
    fold: impl FnMut(T) -> Result<()> + Send,
) -> Result<()> {
    let queue = Mutex::new((0, BTreeMap::new(), fold));
    job.for_each(0..task_count, create_state, |state, index| {
        let result = run_task(state, index)?;
        // An interrupted traversal returns early with an incomplete result.
        job.check_interrupt()?;
        let (next_index, pending, fold) =
            &mut *queue.lock().unwrap_or_else(|poison| poison.into_inner());
        pending.insert(index, result);
        while let Some(result) = pending.remove(next_index) {
            fold(result)?;
            *next_index += 1;
        }
        Ok(())
    })
}

/// Computes `totals[i] += values[i]` for every index `i`.
#[inline(always)]
pub fn add_elementwise(totals: &mut [f64], values: &[f64]) {
    for (total, value) in totals.iter_mut().zip(values) {
        *total += value;
    }
}
