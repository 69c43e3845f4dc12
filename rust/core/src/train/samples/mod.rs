//! A tree's samples: their rows, weights and targets, stored so that each node's are contiguous.

mod buffer;
mod node;
mod partition;
mod targets;

pub use buffer::{SampleBuffer, SampleOrder};
pub use node::{NodeSamples, RowMap, SampleRange};
pub use targets::TreeTargets;
