//! The CPU cores and the memory that are available to this process.

#[cfg(feature = "train")]
mod available_memory;
mod cores;

#[cfg(feature = "train")]
pub use available_memory::get_available_memory;
pub use cores::get_core_count;
