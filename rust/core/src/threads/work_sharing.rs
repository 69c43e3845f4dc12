//! Shares a short loop with pool threads that may be parked.
//!
//! Waking a thread can take longer than the loop, so the caller starts immediately and waits only
//! for the threads that have already started. A rayon scope would wait for every spawned task.

#![allow(unsafe_code)]

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Arc, Mutex, RwLock};

use rayon::ThreadPool;

type Worker<'a> = &'a (dyn Fn() + Sync);

struct SharedTask {
    /// Read-locked while a helper runs it, and set to `None` before the borrow ends.
    worker: RwLock<Option<Worker<'static>>>,
    /// The payload of the first panic in a helper.
    panic: Mutex<Option<Box<dyn Any + Send>>>,
}

impl SharedTask {
    fn run_unless_revoked(&self) {
        if let Ok(guard) = self.worker.try_read()
            && let Some(worker) = *guard
            && let Err(panic) = catch_unwind(AssertUnwindSafe(worker))
            && let Ok(mut first_panic) = self.panic.lock()
        {
            first_panic.get_or_insert(panic);
        }
    }
}

/// Waits for the running helpers and revokes the worker when dropped, also during unwinding.
struct RevokeGuard(Arc<SharedTask>);

impl Drop for RevokeGuard {
    fn drop(&mut self) {
        // Spin, because the helpers are on their last item and blocking would take as long.
        loop {
            match self.0.worker.try_write() {
                Ok(mut worker) => break *worker = None,
                Err(_) => std::thread::yield_now(),
            }
        }
    }
}

/// Runs `worker` on this thread, and on up to `helper_count` threads of `pool`.
pub fn run_with_helpers(pool: &ThreadPool, helper_count: usize, worker: Worker) {
    // SAFETY: helpers use the reference only under the read lock, and `guard` removes it under the
    // write lock before this function returns or unwinds.
    let static_worker = unsafe { std::mem::transmute::<Worker, Worker<'static>>(worker) };
    let task = Arc::new(SharedTask {
        worker: RwLock::new(Some(static_worker)),
        panic: Mutex::default(),
    });
    let guard = RevokeGuard(task.clone());
    for _ in 0..helper_count {
        let task = task.clone();
        pool.spawn(move || task.run_unless_revoked());
    }
    worker();
    drop(guard);
    if let Some(panic) = task.panic.lock().ok().and_then(|mut panic| panic.take()) {
        resume_unwind(panic);
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;
    use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

    use super::*;

    fn build_pool() -> ThreadPool {
        rayon::ThreadPoolBuilder::new()
            .num_threads(1)
            .build()
            .unwrap()
    }

    #[test]
    fn late_helper_is_not_awaited_and_skips_the_worker() {
        let (pool, call_count) = (build_pool(), AtomicUsize::new(0));
        let (sender, receiver) = std::sync::mpsc::channel();
        pool.spawn(move || receiver.recv().unwrap());
        run_with_helpers(&pool, 1, &|| _ = call_count.fetch_add(1, SeqCst));
        sender.send(()).unwrap();
        pool.install(|| assert_eq!(call_count.load(SeqCst), 1));
    }

    #[test]
    fn started_helper_is_awaited_and_its_panic_propagates() {
        let (pool, barrier) = (build_pool(), Barrier::new(2));
        let worker = || {
            barrier.wait();
            if rayon::current_thread_index().is_some() {
                std::thread::sleep(std::time::Duration::from_millis(20));
                panic!("intentional panic in the helper thread");
            }
        };
        assert!(catch_unwind(AssertUnwindSafe(|| run_with_helpers(&pool, 1, &worker))).is_err());
    }
}
