//! Binomial variates, in O(log log trials) expected time.

use std::f64::consts::TAU;

use crate::rng::Rng;

/// Up to this expected number of successes or failures, they are generated one at a time.
const MAX_ENUMERATED_MEAN: f64 = 12.0;

/// Draws the number of successes in `trials` trials. `trials` is an integer of at most 2^53.
///
/// A trial succeeds if its uniform variate is below `probability`. The variate of a given rank has
/// a beta distribution, and decides all trials on one side of it; the others are a smaller instance
/// of the problem. Using the rank nearest the mean reduces the mean to about its square root.
pub fn draw_binomial(mut trials: f64, mut probability: f64, rng: &mut Rng) -> f64 {
    let mut successes = 0.0;
    while trials * probability.min(1.0 - probability) > MAX_ENUMERATED_MEAN {
        let rank = (trials * probability).floor();
        let lower_part = draw_gamma(rank, rng);
        let variate = lower_part / (lower_part + draw_gamma(trials - rank + 1.0, rng));
        if variate < probability {
            successes += rank;
            trials -= rank;
            probability = (probability - variate) / (1.0 - variate);
        } else {
            trials = rank - 1.0;
            probability /= variate;
        }
    }
    match probability <= 0.5 {
        true => successes + count_rare_events(trials, probability, rng),
        false => successes + (trials - count_rare_events(trials, 1.0 - probability, rng)),
    }
}

/// Draws a binomial variate from the geometric intervals between successes.
fn count_rare_events(trials: f64, probability: f64, rng: &mut Rng) -> f64 {
    if probability <= 0.0 {
        return 0.0;
    }
    let log_failure = libm::log1p(-probability);
    let (mut events, mut remaining_trials) = (0.0, trials);
    loop {
        remaining_trials -= (draw_log_uniform(rng) / log_failure).floor() + 1.0;
        if remaining_trials < 0.0 {
            return events;
        }
        events += 1.0;
    }
}

/// Draws a gamma variate of `shape >= 1` and unit scale (Marsaglia and Tsang, 2000).
fn draw_gamma(shape: f64, rng: &mut Rng) -> f64 {
    let scale = shape - 1.0 / 3.0;
    loop {
        let normal = (-2.0 * draw_log_uniform(rng)).sqrt() * libm::cos(TAU * rng.next_f64());
        let root = 1.0 + normal / (9.0 * scale).sqrt();
        let cube = root * root * root;
        let log_acceptance = normal * normal / 2.0 + scale * (1.0 - cube + libm::log(cube));
        if cube > 0.0 && draw_log_uniform(rng) < log_acceptance {
            return scale * cube;
        }
    }
}

/// Draws the logarithm of a uniform variate in `(0, 1]`.
pub fn draw_log_uniform(rng: &mut Rng) -> f64 {
    libm::log1p(-rng.next_f64())
}
