//! Row sampling: the rows of each tree, and their weights.
//!
//! Bags are not stored, but regenerated from seeds. The sampling algorithms are therefore part of
//! the file format, and a changed algorithm needs a new [`Weighting`] variant. In each of them, a
//! row's expected weight in a tree is proportional to its sample weight times its class weight.
//!
//! | Term | Meaning |
//! |---|---|
//! | bag | The sample of rows that one tree is trained on |
//! | unit | The item that one draw selects: a row, a group, or a partition of a table |
//! | counts | Sample weights that are all integers. A row of weight `k` is `k` copies of the row |
//! | multiplier | The weight in a tree of one draw of a unit |
//! | withholding | Excluding a unit from some bags, so that it has an out-of-bag estimate |

mod alias;
mod bag;
mod binomial;
mod class_weight;
mod groups;
mod population;
mod row_sampler;
mod strategy;
mod units;
mod version1;
mod with_replacement;
mod without_replacement;

pub use class_weight::ClassWeight;
pub use row_sampler::Weighting;
pub use strategy::Sampling;
#[doc(hidden)]
pub use {
    bag::Bag,
    class_weight::{ClassFactors, ClassIndices},
    population::Population,
    row_sampler::{RowInputs, RowSampler, create_bag_rng},
    units::{UnitSampler, Units},
};
