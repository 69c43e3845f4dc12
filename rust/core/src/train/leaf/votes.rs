//! Leaves for hard voting.

use crate::data::Labels;

/// The relative rounding error by which sums of equal total weight may differ.
const TIE_TOLERANCE: f64 = 1e-11;

/// Replaces each output's class probabilities by one vote, divided equally among the classes that
/// tie for the maximum. `classes` has each output's labels.
pub fn convert_to_votes(classes: &[Labels], mut probabilities: &mut [f64]) {
    for labels in classes {
        let output;
        (output, probabilities) = probabilities.split_at_mut(labels.len());
        let min_tied = output.iter().copied().fold(0.0, f64::max) * (1.0 - TIE_TOLERANCE);
        let tied_count = output.iter().filter(|&&value| value >= min_tied).count();
        for value in output {
            *value = f64::from(*value >= min_tied) / tied_count as f64;
        }
    }
}
