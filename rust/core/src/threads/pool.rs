//! Fork-safe thread pools.
//!
//! Rayon's global pool would deadlock in a forked child process, which does not inherit its
//! threads. Each pool here records its process id, so that a child creates a new one.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};

use rayon::{ThreadPool, ThreadPoolBuilder};

use super::polling::{PROGRESS_INTERVAL, run_with_polling};
use super::{JobContext, ProgressCallback};
use crate::{Error, Result, memory};

/// The address space for one thread's stack and thread-local storage.
const THREAD_BYTES: usize = 3 << 20;
/// The address space that glibc maps for a malloc arena. Without an arena, each allocation in a
/// thread takes a full page.
const MALLOC_ARENA_BYTES: usize = 128 << 20;

struct Pool {
    process_id: u32,
    threads: Arc<ThreadPool>,
}

impl Drop for Pool {
    fn drop(&mut self) {
        // Leak a pool that was inherited through a fork. Shutting it down could wait for a lock
        // that one of the parent's threads held.
        if self.process_id != std::process::id() {
            std::mem::forget(Arc::clone(&self.threads));
        }
    }
}

thread_local! {
    /// Each calling thread caches its own pool. The cache therefore needs no lock that a fork could
    /// copy while held, and one caller's short prediction never queues behind another's long fit.
    static CACHED_POOL: Cell<Option<Pool>> = const { Cell::new(None) };
}

/// Takes the cached pool or builds one. Returns `None` if the system cannot start the threads, or
/// if a memory limit leaves too little address space for them.
fn take_pool(thread_count: usize) -> Option<Pool> {
    let process_id = std::process::id();
    let is_reusable = |pool: &Pool| {
        pool.process_id == process_id && pool.threads.current_num_threads() == thread_count
    };
    // The cache is empty while its pool is in use, so a job started by a callback gets a new pool.
    if let Some(pool) = CACHED_POOL.take().filter(is_reusable) {
        return Some(pool);
    }
    // glibc aborts the process if it can allocate a thread's stack but not its thread-local
    // storage.
    let required_bytes =
        (thread_count.saturating_mul(THREAD_BYTES)).saturating_add(MALLOC_ARENA_BYTES);
    drop(std::hint::black_box(
        memory::with_capacity::<u8>(required_bytes).ok()?,
    ));
    let threads = ThreadPoolBuilder::new()
        .num_threads(thread_count)
        .thread_name(|index| format!("bosky-{index}"))
        .build()
        .ok()?;
    Some(Pool {
        process_id,
        threads: Arc::new(threads),
    })
}

/// Runs `body` on the caller's thread, and shares its loops with a pool of `pool_size` threads.
pub fn run_short_job<T>(
    pool_size: usize,
    mut job: JobContext,
    body: impl FnOnce(&JobContext) -> Result<T>,
) -> Result<T> {
    let Some(pool) = take_pool(pool_size) else {
        return body(&job.to_sequential());
    };
    job.helper_pool = Some(Arc::clone(&pool.threads));
    let result = body(&job);
    CACHED_POOL.set(Some(pool));
    result
}

/// Runs `body` on a pool while the caller's thread calls `callback`.
pub fn run_job<T: Send>(
    job: JobContext,
    callback: Option<&ProgressCallback>,
    body: impl FnOnce(&JobContext) -> Result<T> + Send,
) -> Result<T> {
    let Some(pool) = take_pool(job.thread_count()) else {
        return run_without_pool(job, callback, body);
    };
    let job = &job;
    let (sender, receiver) = mpsc::sync_channel(1);
    let result = pool.threads.in_place_scope(|scope| {
        scope.spawn(move |_| drop(sender.send(body(job))));
        loop {
            match receiver.recv_timeout(PROGRESS_INTERVAL) {
                Ok(result) => return result,
                Err(RecvTimeoutError::Timeout) => job.report_progress(callback),
                // `body` panicked, and the scope propagates the panic.
                Err(RecvTimeoutError::Disconnected) => return Err(Error::Interrupted),
            }
        }
    });
    CACHED_POOL.set(Some(pool));
    job.report_progress(callback);
    job.check_interrupt().and(result)
}

fn run_without_pool<T>(
    mut job: JobContext,
    callback: Option<&ProgressCallback>,
    body: impl FnOnce(&JobContext) -> Result<T>,
) -> Result<T> {
    job.enable_polling();
    let result = run_with_polling(|| job.report_progress(callback), || body(&job));
    job.report_progress(callback);
    job.fail_if_cancelled().and(result)
}
