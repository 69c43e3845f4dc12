//! Progress polling for a job that runs on the caller's thread because no other thread can start.
//!
//! No thread is then free to call the progress callback, so the job's interrupt checks call it. The
//! callback is not `Sync`, so it is stored in a thread-local variable and not in the job's context.

use std::cell::Cell;
use std::time::{Duration, Instant};

use scoped_tls_hkt::scoped_thread_local;

/// The interval between two calls of a progress callback.
pub const PROGRESS_INTERVAL: Duration = Duration::from_millis(50);

scoped_thread_local!(static POLL: for<'a> &'a (dyn Fn() + 'a));

/// Runs `body`, during which [`poll_progress`] calls `report_progress` on this thread.
pub fn run_with_polling<T>(report_progress: impl Fn(), body: impl FnOnce() -> T) -> T {
    let last_report = Cell::new(Instant::now());
    let poll = || {
        if last_report.get().elapsed() >= PROGRESS_INTERVAL {
            report_progress();
            last_report.set(Instant::now());
        }
    };
    POLL.set(&poll, body)
}

/// Reports progress if [`PROGRESS_INTERVAL`] has elapsed since the last report.
pub fn poll_progress() {
    if POLL.is_set() {
        POLL.with(|poll| poll());
    }
}
