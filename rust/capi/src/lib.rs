//! The C interface: load a model, inspect its schema, and predict.
//!
//! All functions have the same *pointer contract*, which the header states at its top: each pointer
//! is null or valid for the length passed with it, each string is NUL-terminated, and each model
//! has been loaded and not yet freed.

mod model;
mod pointers;
mod predict;
mod schema;
mod status;
mod uncertainty;
