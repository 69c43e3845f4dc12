//! The entry point of the split search.

use super::column::ColumnBuffers;
use super::keyed::KeyedSearch;
use super::presorted::PresortedSearch;
use super::random::RandomSearch;
use super::request::{BestSplit, SplitRequest};
use crate::Result;
use crate::train::criterion::Scorer;
use crate::train::features::{FeatureSource, TreeFeatures};
use crate::train::kernel::vector::*;

/// One thread's buffers for finding splits.
#[derive(Debug, Default)]
pub struct SplitFinder {
    buffers: ColumnBuffers,
    keyed: KeyedSearch,
    presorted: PresortedSearch,
    random: RandomSearch,
}

impl SplitFinder {
    /// Must be called before the first node of each tree or subtree.
    pub fn start_tree(&mut self, features: &TreeFeatures) -> Result<()> {
        self.buffers
            .sampler
            .start_tree(features.columns, features.table_column_count())
    }

    /// Returns the best allowed split of the node's drawn columns, if there is one.
    ///
    /// Without a `scorer`, returns the lowest threshold of the first column that is not constant.
    /// That is optimal for a node of two samples, whose splits all have the same gain.
    #[inline(always)]
    pub fn find_split<S: Simd>(
        &mut self,
        simd: S,
        request: &SplitRequest,
        scorer: Option<&Scorer>,
    ) -> Result<Option<BestSplit<'_>>> {
        let (buffers, sample_count) = (&mut self.buffers, request.sample_count());
        buffers.sampler.start_node(request.inherited.constant_count);
        if let Some(scorer) = scorer.filter(|_| sample_count > 2) {
            let mut range = request.inherited.presorted_range;
            if range.is_none()
                && (LANES..=request.context.max_presorted_samples).contains(&sample_count)
            {
                range = Some(self.presorted.build_index(simd, request, buffers)?);
            }
            if let Some(range) = range {
                return self
                    .presorted
                    .find_split(simd, request, scorer, range, buffers);
            }
        }
        buffers.start_loading(&request.node)?;
        match request.node.tree.source {
            FeatureSource::Values(_) => self.random.find_split(simd, request, scorer, buffers),
            FeatureSource::Ranks(_) | FeatureSource::Sparse(_) => {
                self.keyed.find_split(simd, request, scorer, buffers)
            }
        }
    }
}
