//! Partial dependence (Friedman, 2001) and individual conditional expectation curves (Goldstein et
//! al., 2015).

mod curves;
mod grid;
mod traverser;

pub use grid::Grid;
