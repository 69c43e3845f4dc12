//! The context of a running job: parallel loops, a progress counter and a cancellation flag.

use std::ops::ControlFlow;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU8, AtomicU64, Ordering::Relaxed};

use crate::simd::SimdLevel;
use crate::{Error, Result, memory};

/// Receives the number of completed work units: trees in a fit, rows in a prediction.
///
/// It is called on the caller's thread, about every 50 ms and once at the end of a long job.
/// [`ControlFlow::Break`] cancels the job with [`Error::Interrupted`].
pub type ProgressCallback<'a> = dyn Fn(u64) -> ControlFlow<()> + 'a;

// The values of `JobContext::state`.
const RUNNING: u8 = 0;
const CANCELLED: u8 = 1;
/// Running on the caller's thread, where interrupt checks also call the progress callback.
#[cfg(feature = "threads")]
const POLLING: u8 = 2;

/// The context of a job started by [`Runner::run`](crate::Runner::run).
#[derive(Debug)]
pub struct JobContext {
    thread_count: usize,
    simd_level: SimdLevel,
    completed_units: AtomicU64,
    state: AtomicU8,
    /// The pool that shares the loops of a job that runs on the caller's thread.
    #[cfg(feature = "threads")]
    pub(super) helper_pool: Option<std::sync::Arc<rayon::ThreadPool>>,
}

impl JobContext {
    pub(super) fn new(thread_count: usize, simd_level: SimdLevel) -> Self {
        Self {
            thread_count,
            simd_level,
            completed_units: AtomicU64::new(0),
            state: AtomicU8::new(RUNNING),
            #[cfg(feature = "threads")]
            helper_pool: None,
        }
    }

    /// Returns a single-threaded context, for nested work within one item of a parallel loop.
    pub fn to_sequential(&self) -> Self {
        Self::new(1, self.simd_level)
    }

    /// The number of threads that parallel loops use.
    pub fn thread_count(&self) -> usize {
        self.thread_count
    }

    /// The instruction set that kernels use.
    pub fn simd_level(&self) -> SimdLevel {
        self.simd_level
    }

    /// Returns [`Error::Interrupted`] if the job was cancelled. Parallel loops call this between
    /// items, and a long-running item must call it itself.
    #[inline]
    pub fn check_interrupt(&self) -> Result<()> {
        match self.state.load(Relaxed) {
            RUNNING => Ok(()),
            _ => self.check_interrupt_slow_path(),
        }
    }

    #[cold]
    fn check_interrupt_slow_path(&self) -> Result<()> {
        #[cfg(feature = "threads")]
        if self.state.load(Relaxed) == POLLING {
            super::polling::poll_progress();
        }
        self.fail_if_cancelled()
    }

    pub(super) fn fail_if_cancelled(&self) -> Result<()> {
        match self.state.load(Relaxed) {
            CANCELLED => Err(Error::Interrupted),
            _ => Ok(()),
        }
    }

    #[cfg(feature = "threads")]
    pub(super) fn enable_polling(&mut self) {
        (self.thread_count, self.state) = (1, AtomicU8::new(POLLING));
    }

    /// Calls `callback` with the completed units, and cancels the job if it returns `Break`.
    #[cfg(feature = "threads")]
    pub(super) fn report_progress(&self, callback: Option<&ProgressCallback>) {
        if self.fail_if_cancelled().is_ok()
            && callback
                .is_some_and(|callback| callback(self.completed_units.load(Relaxed)).is_break())
        {
            self.state.store(CANCELLED, Relaxed);
        }
    }

    /// Adds `unit_count` to the number of completed work units.
    pub fn add_progress(&self, unit_count: usize) {
        self.completed_units.fetch_add(unit_count as u64, Relaxed);
    }

    /// Calls `process_item` on every item in parallel. Each thread has one `State` for its buffers,
    /// made by `create_state`. If several items fail, returns the error with the lowest item index.
    pub fn for_each<Item, State>(
        &self,
        items: impl ExactSizeIterator<Item = Item> + Send,
        create_state: impl Fn() -> Result<State> + Sync,
        process_item: impl Fn(&mut State, Item) -> Result<()> + Sync,
    ) -> Result<()> {
        let worker_count = self.thread_count.min(items.len());
        let queue = Mutex::new((items.enumerate(), None::<(usize, Error)>));
        let lock_queue = || queue.lock().unwrap_or_else(|poison| poison.into_inner());
        let take_item = || match &mut *lock_queue() {
            (items, None) => items.next(),
            _ => None,
        };
        let worker = || {
            let mut state = None;
            while let Some((index, item)) = take_item() {
                let result = self.check_interrupt().and_then(|()| match &mut state {
                    Some(state) => process_item(state, item),
                    None => process_item(state.insert(create_state()?), item),
                });
                if let Err(error) = result {
                    let failure = &mut lock_queue().1;
                    if failure
                        .as_ref()
                        .is_none_or(|(failed_index, _)| index < *failed_index)
                    {
                        *failure = Some((index, error));
                    }
                }
            }
        };
        self.run_workers(worker_count, &worker);
        let failure = lock_queue().1.take();
        failure.map_or(Ok(()), |(_, error)| Err(error))
    }

    /// Returns `map_index(state, index)` for each index in `0..count`, in order. The calls run in
    /// parallel, as in [`JobContext::for_each`].
    pub fn map_with<State, T: Send>(
        &self,
        count: usize,
        create_state: impl Fn() -> Result<State> + Sync,
        map_index: impl Fn(&mut State, usize) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let mut slots = memory::collect((0..count).map(|_| None))?;
        self.for_each(
            slots.iter_mut().enumerate(),
            create_state,
            |state, (index, slot)| {
                *slot = Some(map_index(state, index)?);
                Ok(())
            },
        )?;
        let mut results = memory::with_capacity(count)?;
        results.extend(slots.into_iter().flatten());
        Ok(results)
    }

    /// Like [`JobContext::map_with`], without per-thread state.
    pub fn map<T: Send>(
        &self,
        count: usize,
        map_index: impl Fn(usize) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        self.map_with(count, || Ok(()), |(), index| map_index(index))
    }

    /// Runs `worker` on this thread and on up to `worker_count - 1` other threads.
    #[cfg_attr(not(feature = "threads"), expect(unused_variables))]
    fn run_workers(&self, worker_count: usize, worker: &(dyn Fn() + Sync)) {
        #[cfg(feature = "threads")]
        if worker_count > 1 {
            return match &self.helper_pool {
                Some(pool) => super::work_sharing::run_with_helpers(pool, worker_count - 1, worker),
                None => rayon::in_place_scope(|scope| {
                    (1..worker_count).for_each(|_| scope.spawn(|_| worker()));
                    worker();
                }),
            };
        }
        worker();
    }
}
