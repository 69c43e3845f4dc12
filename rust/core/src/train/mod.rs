//! Training. One grower serves every kind of forest.
//!
//! # Glossary
//!
//! | Term | Meaning |
//! |---|---|
//! | row, column | An index into the dataset's table |
//! | bag | The rows drawn for one tree, with their weights ([`crate::sampling`]) |
//! | sample | One distinct row of a bag; as a number, its index within a node |
//! | level | One value of a categorical column; a *category order* is a tree's order of the levels |
//! | rank | A value's index among the distinct values of its column |
//! | key | An integer that orders a node's samples as their values in one column do |
//! | threshold | The largest value that goes left; during a search, the largest such key |
//! | candidate | A column, a threshold and a direction for missing values |
//! | component | What a criterion keeps one sum for: a class present in the node, or an output |
//! | statistics | A child's component sums, weight and, if needed, sample count |
//! | score | Orders the candidates of one node; higher is better |
//! | gain | A split's decrease in weight times impurity, comparable between nodes |
//! | lane | One element of a SIMD vector |
//!
//! # Modules
//!
//! Each imports only from those above it.
//!
//! | Module | Contents |
//! |---|---|
//! | `params`, `tuning`, `plan` | Parameters, tuning constants, and their validated form |
//! | `kernel` | SIMD vectors, sorting, keys, partitions and gathers |
//! | `samples` | A tree's rows, weights and targets |
//! | `features` | Ranked, column-major and sparse columns; category orders |
//! | `criterion` | A node's labels, scores and bounds |
//! | `leaf` | What a leaf stores |
//! | `split` | Drawing columns, and the search methods |
//! | `grow` | The loop over a tree's nodes |
//! | `forest` | Each tree's pipeline, from bag to pruning, and the [`Trainer`] |

mod criterion;
mod features;
mod forest;
mod grow;
mod kernel;
mod leaf;
mod params;
mod plan;
mod samples;
mod split;
mod tuning;

pub use forest::{Trainer, compute_pruning_path, fit};
pub use params::{Amount, Params, Splitter, Unsupervised};
pub use plan::{Plan, RowCounts};
