//! Runs core functions on `n_jobs` threads, with signal checks and progress reports.

use std::cell::Cell;
use std::ops::ControlFlow;
use std::panic::{AssertUnwindSafe, catch_unwind};

use bosky::data::InterruptCheck;
use bosky::threads::ThreadCount;
use bosky::{Error, Runner};
use pyo3::exceptions::{PyRuntimeError, PyValueError};
use pyo3::prelude::*;

use crate::errors::OrRaise;

/// Returns the thread count for `n_jobs`. As in joblib, -1 means all cores and -2 all but one.
/// `None` means all cores, capped by `OMP_NUM_THREADS`, which joblib sets to avoid
/// oversubscription.
#[pyfunction]
pub fn resolve_thread_count(n_jobs: Option<isize>) -> PyResult<usize> {
    Ok(parse_n_jobs(n_jobs)?.resolve())
}

fn parse_n_jobs(n_jobs: Option<isize>) -> PyResult<ThreadCount> {
    let (idle_cores, max_threads) = match n_jobs {
        None => (0, read_openmp_limit().unwrap_or(usize::MAX)),
        Some(0) => {
            let message = "n_jobs == 0 has no meaning; use None for every core";
            return Err(PyValueError::new_err(message));
        }
        Some(count @ 1..) => return Ok(ThreadCount::Fixed(count.unsigned_abs())),
        Some(negative) => (negative.unsigned_abs() - 1, usize::MAX),
    };
    Ok(ThreadCount::PerCore {
        idle_cores,
        max_threads,
    })
}

fn read_openmp_limit() -> Option<usize> {
    // The variable can list a thread count for each nesting level.
    let counts = std::env::var("OMP_NUM_THREADS").ok()?;
    let outermost = counts.split(',').next()?.trim().parse().ok()?;
    (outermost > 0).then_some(outermost)
}

/// Runs `body` with the GIL released. This thread periodically checks for signals and calls
/// `progress(completed_units)`. An exception from either cancels the job and is exception.
pub fn run_job<T: Send>(
    py: Python<'_>,
    n_jobs: Option<isize>,
    progress: Option<&Bound<'_, PyAny>>,
    body: impl FnOnce(&Runner) -> bosky::Result<T> + Send,
) -> PyResult<T> {
    let thread_count = parse_n_jobs(n_jobs)?;
    let progress = progress.map(Bound::as_unbound);
    py.detach(|| {
        let exception = Cell::new(None);
        let report_progress = |completed_units: u64| {
            // `try_attach` fails during interpreter shutdown, which also cancels the job.
            let result = Python::try_attach(|py| {
                py.check_signals()?;
                progress.map_or(Ok(()), |progress| {
                    progress.call1(py, (completed_units,)).map(drop)
                })
            });
            if let Some(Ok(())) = result {
                return ControlFlow::Continue(());
            }
            exception.set(result.and_then(Result::err));
            ControlFlow::Break(())
        };
        let runner =
            Runner::with_thread_count(thread_count).with_progress_callback(&report_progress);
        match (
            catch_unwind(AssertUnwindSafe(|| body(&runner))),
            exception.take(),
        ) {
            (_, Some(exception)) => Err(exception),
            (Ok(result), None) => result.or_raise(),
            (Err(panic), None) => {
                let message = panic.downcast_ref::<String>().map(String::as_str);
                let message = message.or(panic.downcast_ref::<&str>().copied());
                Err(PyRuntimeError::new_err(format!(
                    "internal error in bosky (panic): {}",
                    message.unwrap_or("no message")
                )))
            }
        }
    })
}

/// Runs `body` with the GIL held, and passes it a signal check. If a signal handler raises an
/// exception, that exception is raised.
pub fn run_with_signal_checks<T>(
    py: Python<'_>,
    body: impl FnOnce(InterruptCheck) -> bosky::Result<T>,
) -> PyResult<T> {
    let exception = Cell::new(None);
    let result = body(&|| {
        py.check_signals().map_err(|error| {
            exception.set(Some(error));
            Error::Interrupted
        })
    });
    exception.take().map_or_else(|| result.or_raise(), Err)
}
