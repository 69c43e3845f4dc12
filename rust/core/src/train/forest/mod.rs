//! Grows the trees of a forest in parallel, each from its bag to its final form.

mod pipeline;
mod prune;
#[cfg(test)]
mod tests;
mod trainer;
mod unseen_levels;
mod workspace;

pub use prune::compute_pruning_path;
pub use trainer::{Trainer, fit};
