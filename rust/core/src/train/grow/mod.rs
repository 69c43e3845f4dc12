//! Grows one tree from its root's samples.

mod context;
mod grower;
mod open_node;
mod queue;
mod tree;

pub use context::TreeContext;
pub use grower::TreeGrower;
