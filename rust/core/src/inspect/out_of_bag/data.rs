//! The input of the out-of-bag tools.

use super::pass::OobPass;
use crate::Result;
use crate::data::{Dataset, Features};
use crate::model::Model;
use crate::oob::OobMask;
use crate::threads::JobContext;

/// The dataset that a forest was trained on. The scoring weights may differ from the training
/// weights, which can include class weights.
#[derive(Clone, Copy, Debug)]
pub struct OobData<'a> {
    training_data: Dataset<'a>,
    /// The same rows with the scoring weights.
    #[doc(hidden)]
    pub scoring_data: Dataset<'a>,
}

impl<'a> OobData<'a> {
    /// Uses the weights of `data` both to regenerate the bags and for scoring.
    pub fn new(data: &Dataset<'a>) -> Self {
        Self {
            training_data: *data,
            scoring_data: *data,
        }
    }

    /// Replaces the scoring weights. `None` weights all rows equally.
    pub fn with_scoring_weights(self, weights: Option<&'a [f64]>) -> Result<Self> {
        let data = self.training_data;
        let mut scoring_data = Dataset::new(data.features(), data.targets())?;
        if let Some(groups) = data.groups() {
            scoring_data = scoring_data.with_groups(groups)?;
        }
        if let Some(weights) = weights {
            scoring_data = scoring_data.with_weights(weights)?;
        }
        Ok(Self {
            scoring_data,
            ..self
        })
    }

    /// Regenerates the bags of `model` and calls `run`. Fails unless `model` was trained on this
    /// dataset.
    pub(crate) fn run_pass<T>(
        &self,
        model: &Model,
        job: &JobContext,
        run: impl FnOnce(OobPass) -> Result<T>,
    ) -> Result<T> {
        run(OobPass {
            model,
            features: Features::new(self.training_data.features().table(), model.schema())?,
            mask: &OobMask::new(model, &self.training_data, job)?,
        })
    }
}
