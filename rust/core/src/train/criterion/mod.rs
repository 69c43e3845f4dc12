//! Split criteria: a node's targets in fixed point, and scores and their bounds.
//!
//! `Criterion::properties` is the table of what distinguishes the criteria.

mod bound;
mod candidate;
mod gain;
mod median;
mod node_targets;
mod quantize;
mod relabel;
mod score;

pub use bound::{BinEdges, SignedBins, compute_gain_bound};
pub use candidate::{BestCandidates, Candidate, CandidateGroup, CandidateVector};
pub use gain::GainScale;
pub use median::{MedianCosts, interpolate_median};
pub use node_targets::{Components, NodeTargets};
pub use quantize::TargetQuantizer;
pub use relabel::Relabeler;
pub use score::{ChildSums, Scorer, SplitConstraints, SplitSums};
