#![doc = include_str!("../README.md")]
#![warn(missing_docs)]
#![deny(unsafe_code)]

pub mod data;
mod error;
#[cfg(feature = "train")]
mod fit;
mod format;
pub mod inspect;
pub mod limits;
#[doc(hidden)]
pub mod memory;
#[cfg(feature = "train")]
pub mod metrics;
pub mod model;
#[cfg(feature = "train")]
#[doc(hidden)]
pub mod oob;
mod predict;
#[cfg(feature = "train")]
pub mod proximity;
mod resources;
#[doc(hidden)]
pub mod rng;
pub mod sampling;
#[doc(hidden)]
pub mod simd;
pub mod threads;
#[cfg(feature = "train")]
pub mod train;
mod traverse;
#[cfg(feature = "train")]
#[doc(hidden)]
pub mod tuning;
#[cfg(feature = "train")]
mod uncertainty;

pub use data::{Schema, Table, Value};
pub use error::{Error, FileError, Result};
#[doc(hidden)]
pub use format::AtomicFile;
pub use model::Model;
pub use threads::Runner;
#[cfg(feature = "train")]
pub use train::Params;
