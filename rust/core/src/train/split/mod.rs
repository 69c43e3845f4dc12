//! Finds the best split of a node.
//!
//! [`SplitFinder`] runs one of three searches:
//!
//! | Search | Used for |
//! |---|---|
//! | [`presorted`] | regression subtrees that draw many of their columns |
//! | [`random`] | random thresholds in a dense table |
//! | [`keyed`] | everything else; it selects a [`method`] for each column |
//!
//! | Method | Used for |
//! |---|---|
//! | [`single_threshold`] | columns with one threshold |
//! | [`all_pairs`] | small nodes, and columns with few distinct values |
//! | [`histogram`] | large nodes |
//! | [`sorted`] | the bins that a histogram cannot exclude, and all other cases |
//!
//! All are exact and use the same scorer, so the selection affects only speed.

mod all_pairs;
mod association;
mod bins;
mod column;
mod column_sampler;
mod finder;
mod histogram;
mod keyed;
mod masked_sum;
mod method;
mod presorted;
mod presorted_index;
mod random;
mod request;
mod scan;
mod scan_order;
mod single_threshold;
mod sorted;

pub use finder::SplitFinder;
pub use presorted::compute_max_presorted_samples;
pub use request::{InheritedState, SearchContext, SplitCondition, SplitRequest, Threshold};
