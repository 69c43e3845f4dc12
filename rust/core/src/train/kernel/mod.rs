//! Building blocks of the inner loops: SIMD vectors, sorting, keys, partitions and gathers.

mod gather;
mod keys;
mod partition;
mod sort;
pub mod vector;

pub use gather::{LastRowVector, RowIndices, RowVectors, WORD_BYTES};
pub use keys::{KeyRange, MISSING_KEY, sort_samples_by_key};
pub use partition::Partition;
pub use sort::{PairSorter, convert_counts_to_offsets, pack_pair, unpack_key, unpack_payload};
