//! The model file format, which docs/file-format.md specifies.
//!
//! A file written by any release must load in every later one. Codes and layouts are therefore
//! frozen: a change adds a format version, and the reader keeps supporting the earlier ones.

mod array;
mod atomic_file;
mod container;
mod description;
mod dictionary;
mod errors;
mod model_file;
pub(crate) mod sections;
#[cfg(test)]
mod tests;
mod trees;
mod wire;

pub use atomic_file::AtomicFile;
