//! The encoding of a group of trees, as one array per field.
//!
//! Nodes are in preorder, without child offsets. [`TreeBuilder`](crate::model::TreeBuilder)
//! computes those, so no file can encode a cycle.

mod codes;
mod decode;
mod encode;
mod interner;

pub use decode::decode_trees;
pub use encode::encode_trees;
