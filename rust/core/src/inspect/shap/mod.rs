//! Exact Shapley values of single predictions (path-dependent TreeSHAP; Lundberg et al., 2020).
//!
//! When only some columns are known, a tree follows the row at splits on those columns, and
//! averages both children by training weight at the other splits. For one leaf and column `j`, let
//! `o` be 1 if the row satisfies all of the path's conditions on `j` and 0 otherwise, and `z` the
//! fraction of the training weight that satisfies them. If each column is known with probability
//! `t`, the leaf is reached with probability `∏ q`, where `q = z + (o - z) t`. By Owen (1972), the
//! leaf's contribution to the Shapley value of `j` is
//!
//! ```text
//! leaf value * ∫₀¹ (o - z) / q * ∏ q dt
//! ```
//!
//! The integrand is a polynomial, so Gauss-Legendre quadrature with a few points is exact. Every
//! factor of the product is in (0, 1], which keeps the result accurate for deep trees.

mod forest;
mod kernel;
mod prepared_tree;
mod quadrature;
#[cfg(all(test, feature = "train"))]
mod tests;

pub use forest::ShapValues;
