//! Input tables, their schemas, and training targets.
//!
//! A [`Table`] borrows the caller's memory in any layout. A [`Schema`] gives each column a
//! [`Kind`], which *encodes* a value as the `f64` that trees compare. [`Features`] reads a table
//! through a schema, and a [`Dataset`] adds targets, weights and groups.

mod category;
mod column;
mod dataset;
mod encoder;
mod features;
mod fingerprint;
mod identifiers;
mod infer;
mod key;
mod kind;
mod label;
mod labels;
mod numeric_slice;
mod parse;
mod schema;
mod sparse;
#[cfg(feature = "train")]
mod subset;
mod table;
mod time;
mod value;

pub use column::Column;
pub use dataset::{Dataset, Targets};
pub use features::Features;
pub use kind::Kind;
pub use label::Label;
#[doc(hidden)]
pub use labels::InterruptCheck;
pub use labels::Labels;
pub use numeric_slice::{ByteBool, NumericSlice};
pub use schema::Schema;
pub use sparse::{Indices, SparseRows};
pub use table::Table;
pub use time::{Clock, TimeUnit};
pub use value::Value;
