//! The integer codes of node types, level orders and criteria.

use crate::Result;
use crate::format::errors::make_invalid_code_error;
use crate::model::Criterion;

pub const SPLIT_MISSING_RIGHT: u64 = 0;
pub const SPLIT_MISSING_LEFT: u64 = 1;
pub const LEAF: u64 = 2;
/// A pure leaf of class `c` has the code `FIRST_PURE_LEAF + c`.
pub const FIRST_PURE_LEAF: u64 = 3;

pub const RANDOM_ORDER: u64 = 0;
pub const EXPLICIT_ORDER: u64 = 1;
pub const IDENTITY_ORDER: u64 = 2;
/// A remapped order with a new level map. The code of the wrapped order follows.
pub const NEW_MAP: u64 = 3;
/// A remapped order with the column's previous level map. The code of the wrapped order follows.
pub const PREVIOUS_MAP: u64 = 4;

pub fn encode_criterion(criterion: Criterion) -> u64 {
    match criterion {
        Criterion::Gini => 0,
        Criterion::Entropy => 1,
        Criterion::SquaredError => 2,
        Criterion::AbsoluteError => 3,
        Criterion::Poisson => 4,
    }
}

pub fn decode_criterion(code: u64) -> Result<Criterion> {
    Ok(match code {
        0 => Criterion::Gini,
        1 => Criterion::Entropy,
        2 => Criterion::SquaredError,
        3 => Criterion::AbsoluteError,
        4 => Criterion::Poisson,
        _ => return Err(make_invalid_code_error("criterion", code)),
    })
}
