//! Selects and caches the representation of the table that a forest's trees read.

use std::sync::OnceLock;

use super::column_major::ColumnMajorValues;
use super::rank_matrix::RankMatrix;
use super::sparse_columns::SparseColumns;
use crate::data::{Features, SparseRows};
use crate::threads::JobContext;
use crate::train::params::Splitter;
use crate::train::plan::Plan;
use crate::train::tuning::TuningConstants;
use crate::{Error, Result};

/// If the table has at least this many rows per draw of a bag, each tree reads or ranks only its
/// bag.
const SMALL_BAG_RATIO: usize = 64;
/// Up to this bag size, random thresholds read the table in place: a copy would cost more.
const MAX_IN_PLACE_BAG_SIZE: usize = 1024;

/// The representation that a tree reads its columns from.
#[derive(Clone, Copy, Debug)]
pub enum FeatureSource<'a> {
    /// Ranks, for the best thresholds of a dense or nearly dense table.
    Ranks(&'a RankMatrix),
    /// Values, for random thresholds of a dense table: a copy, or with `None` the table itself.
    Values(Option<&'a ColumnMajorValues>),
    /// Nonzero entries, for any splitter.
    Sparse(&'a SparseColumns),
}

/// The representations of one table that have been computed so far.
#[derive(Debug)]
pub struct FeatureCache<'a> {
    features: Features<'a>,
    ranks: OnceLock<RankMatrix>,
    values: OnceLock<ColumnMajorValues>,
    sparse: OnceLock<SparseColumns>,
}

/// `OnceLock::get_or_try_init`, which is unstable, except that racing threads each run
/// `initialize`.
pub fn get_or_try_init<T>(
    lock: &OnceLock<T>,
    initialize: impl FnOnce() -> Result<T>,
) -> Result<&T> {
    match lock.get() {
        Some(value) => Ok(value),
        None => initialize().map(|value| lock.get_or_init(|| value)),
    }
}

/// Whether a sparse table should be ranked with its zeros, as one-hot columns beside numeric ones
/// usually should. That is twice as fast at a density of 1/33, but takes up to 4 bytes per value.
fn is_dense_enough(table: &SparseRows, tuning: &TuningConstants) -> bool {
    const MAX_SMALL_TABLE_VALUES: usize = 1 << 26;
    let value_count = table.row_count().saturating_mul(table.column_count());
    let max_sparsity = match value_count <= MAX_SMALL_TABLE_VALUES {
        true => tuning.max_ranked_sparsity,
        false => tuning.max_ranked_sparsity_if_large,
    };
    value_count / max_sparsity <= table.count_stored()
}

impl<'a> FeatureCache<'a> {
    pub fn new(features: Features<'a>) -> Self {
        Self {
            features,
            ranks: OnceLock::new(),
            values: OnceLock::new(),
            sparse: OnceLock::new(),
        }
    }

    /// Returns the source that all trees share, or `None` if each tree must rank its own bag. The
    /// selection changes no split. The table must not contain infinity.
    pub fn prepare_source(
        &self,
        plan: &Plan,
        job: &JobContext,
    ) -> Result<Option<FeatureSource<'_>>> {
        let features = self.features;
        let (row_count, bag_size) = (
            features.row_count(),
            plan.get_bag_size(features.row_count()),
        );
        let is_small_bag = bag_size <= row_count / SMALL_BAG_RATIO;
        if let Some(table) = features.as_sparse()
            && (plan.splitter != Splitter::Best
                || is_small_bag
                || !is_dense_enough(table, &plan.tuning))
        {
            let columns = get_or_try_init(&self.sparse, || SparseColumns::new(table, job))?;
            return Ok(Some(FeatureSource::Sparse(columns)));
        }
        let is_random = plan.splitter == Splitter::Random;
        let uncached_source = is_random.then_some(FeatureSource::Values(None));
        if is_small_bag || (is_random && bag_size <= MAX_IN_PLACE_BAG_SIZE && bag_size < row_count)
        {
            return Ok(uncached_source);
        }
        let source = if is_random {
            let values = get_or_try_init(&self.values, || ColumnMajorValues::new(features, job));
            values.map(|values| FeatureSource::Values(Some(values)))
        } else {
            get_or_try_init(&self.ranks, || RankMatrix::new(features, None, job))
                .map(FeatureSource::Ranks)
        };
        match source {
            // A bag may fit in memory although the table does not.
            Err(Error::OutOfMemory { .. }) if bag_size < row_count || is_random => {
                Ok(uncached_source)
            }
            source => source.map(Some),
        }
    }
}
