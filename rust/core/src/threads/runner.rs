//! The execution settings of a job.

#[cfg(feature = "threads")]
use super::pool;
use super::{JobContext, ProgressCallback};
use crate::Result;
use crate::resources::get_core_count;
use crate::simd::SimdLevel;

/// A larger thread count is clamped to this value.
const MAX_THREADS: usize = 1024;

/// The number of threads that a job uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ThreadCount {
    /// A fixed number of threads.
    Fixed(usize),
    /// One thread for each core that is available to the process when the job starts.
    PerCore {
        /// The number of cores to leave idle.
        idle_cores: usize,
        /// An upper bound on the thread count.
        max_threads: usize,
    },
}

impl ThreadCount {
    /// Returns the number of threads, at least 1. [`ThreadCount::PerCore`] makes system calls.
    pub fn resolve(self) -> usize {
        match self {
            Self::Fixed(count) => count,
            Self::PerCore {
                idle_cores,
                max_threads,
            } => get_core_count().saturating_sub(idle_cores).min(max_threads),
        }
        .clamp(1, MAX_THREADS)
    }
}

/// The thread count and progress callback of a job. Neither affects the job's result.
#[derive(Clone, Copy)]
#[cfg_attr(not(feature = "threads"), expect(dead_code))]
pub struct Runner<'a> {
    thread_count: ThreadCount,
    progress_callback: Option<&'a ProgressCallback<'a>>,
    simd_level: SimdLevel,
    /// The callback receives `progress_offset + progress_scale * completed_units`.
    progress_offset: u64,
    progress_scale: u64,
}

impl Default for Runner<'_> {
    /// Uses every available core.
    fn default() -> Self {
        Self::new(0)
    }
}

impl<'a> Runner<'a> {
    /// Uses `thread_count` threads, or every available core if `thread_count` is 0.
    pub fn new(thread_count: usize) -> Self {
        Self::with_thread_count(match thread_count {
            0 => ThreadCount::PerCore {
                idle_cores: 0,
                max_threads: MAX_THREADS,
            },
            _ => ThreadCount::Fixed(thread_count),
        })
    }

    /// Uses `thread_count` threads, or only the caller's thread if the system cannot start them.
    pub fn with_thread_count(thread_count: ThreadCount) -> Self {
        Self {
            thread_count,
            progress_callback: None,
            simd_level: SimdLevel::get_default(),
            progress_offset: 0,
            progress_scale: 1,
        }
    }

    /// Reports progress to `callback`, which can cancel the job.
    pub fn with_progress_callback(self, callback: &'a ProgressCallback<'a>) -> Self {
        Self {
            progress_callback: Some(callback),
            ..self
        }
    }

    /// Uses `simd_level` instead of [`SimdLevel::get_default`].
    #[doc(hidden)]
    pub fn with_simd_level(self, simd_level: SimdLevel) -> Self {
        Self { simd_level, ..self }
    }

    /// Adds `completed_units` to the reported progress, for one job in a sequence of jobs.
    #[doc(hidden)]
    pub fn with_progress_offset(self, completed_units: usize) -> Self {
        Self {
            progress_offset: completed_units as u64,
            progress_scale: 1,
            ..self
        }
    }

    /// Always reports `completed_units`, for a job that is part of one work unit of a larger job.
    #[doc(hidden)]
    pub fn with_fixed_progress(self, completed_units: usize) -> Self {
        Self {
            progress_offset: completed_units as u64,
            progress_scale: 0,
            ..self
        }
    }

    /// Runs `body` on the thread pool, while the caller's thread calls the progress callback.
    #[doc(hidden)]
    pub fn run<T: Send>(&self, body: impl FnOnce(&JobContext) -> Result<T> + Send) -> Result<T> {
        #[cfg(feature = "threads")]
        if let thread_count = self.thread_count.resolve()
            && (thread_count > 1 || self.progress_callback.is_some())
        {
            let job = JobContext::new(thread_count, self.simd_level);
            let callback = self.progress_callback.map(|callback| {
                move |units| callback(self.progress_offset + self.progress_scale * units)
            });
            let callback = callback
                .as_ref()
                .map(|callback| callback as &ProgressCallback);
            return pool::run_job(job, callback, body);
        }
        self.run_on_current_thread(body)
    }

    /// Runs a job of at most a few milliseconds on the caller's thread, without progress reports.
    /// Pool threads that wake before a loop ends share it, up to `max_threads` threads in total.
    #[cfg_attr(not(feature = "threads"), expect(unused_variables))]
    pub(crate) fn run_short_job<T>(
        &self,
        max_threads: usize,
        body: impl FnOnce(&JobContext) -> Result<T>,
    ) -> Result<T> {
        #[cfg(feature = "threads")]
        if max_threads > 1
            && let pool_size @ 2.. = self.thread_count.resolve()
        {
            let job = JobContext::new(pool_size.min(max_threads), self.simd_level);
            return pool::run_short_job(pool_size, job, body);
        }
        self.run_on_current_thread(body)
    }

    /// Runs `body` on the caller's thread only, for a job that is shorter than a thread's wake-up.
    pub(crate) fn run_on_current_thread<T>(
        &self,
        body: impl FnOnce(&JobContext) -> Result<T>,
    ) -> Result<T> {
        body(&JobContext::new(1, self.simd_level))
    }
}
