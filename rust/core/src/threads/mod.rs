//! Parallel execution, with progress reporting and cancellation.

mod context;
#[cfg(feature = "threads")]
mod polling;
#[cfg(feature = "threads")]
mod pool;
mod runner;
#[cfg(feature = "threads")]
mod work_sharing;

#[doc(hidden)]
pub use context::JobContext;
pub use context::ProgressCallback;
pub use runner::{Runner, ThreadCount};
