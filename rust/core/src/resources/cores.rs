//! The number of CPU cores that are available to this process.

/// Returns the number of cores that the calling thread's affinity mask and cgroup quota allow.
pub fn get_core_count() -> usize {
    use std::cell::Cell;

    thread_local! {
        /// Reading the quota opens several files, so the count is cached per (process id, mask
        /// size).
        static CACHE: Cell<Option<((u32, usize), usize)>> = const { Cell::new(None) };
    }
    let key = (std::process::id(), count_affinity_cores());
    if let Some((_, core_count)) = CACHE.get().filter(|(cached_key, _)| *cached_key == key) {
        return core_count;
    }
    let core_count = std::thread::available_parallelism().map_or(1, usize::from);
    CACHE.set(Some((key, core_count)));
    core_count
}

/// Counts the cores in the calling thread's affinity mask. Returns 0 if it cannot be read.
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
fn count_affinity_cores() -> usize {
    // SAFETY: `cpu_set_t` is an array of integers, and the size passed is that of `mask`.
    unsafe {
        let mut mask = std::mem::zeroed::<libc::cpu_set_t>();
        libc::sched_getaffinity(0, size_of_val(&mask), &raw mut mask);
        libc::CPU_COUNT(&mask) as usize
    }
}

/// `available_parallelism` depends on the affinity mask only on Linux.
#[cfg(not(target_os = "linux"))]
fn count_affinity_cores() -> usize {
    0
}
