//! Gauss-Legendre quadrature on the unit interval.

use std::f64::consts::PI;

use crate::{Result, memory};

/// The initial estimate of a root has about two correct digits, and each Newton step doubles them.
const NEWTON_STEPS: usize = 5;

/// The (point, weight) pairs that integrate the Shapley polynomial of any path that splits on at
/// most `column_count` distinct columns.
///
/// `column_count / 2` points are exact. Above 96 columns fewer points suffice: the polynomial is an
/// average of leaf values, so its Bernstein coefficients are bounded, and the error of `n` points
/// decreases as `exp(-2 n² / column_count)`. That is `exp(-48)` here, far below rounding error.
pub fn compute_quadrature_rule(column_count: usize) -> Result<Vec<(f64, f64)>> {
    let point_count = column_count
        .div_ceil(2)
        .min(column_count.saturating_mul(24).isqrt() + 1);
    memory::collect((0..point_count).map(|index| {
        let mut root = libm::cos(PI * (index as f64 + 0.75) / (point_count as f64 + 0.5));
        for _ in 0..NEWTON_STEPS {
            let (value, derivative) = evaluate_legendre(point_count, root);
            root -= value / derivative;
        }
        let (_, derivative) = evaluate_legendre(point_count, root);
        let weight = 1.0 / ((1.0 - root) * (1.0 + root) * derivative * derivative);
        ((1.0 - root) / 2.0, weight)
    }))
}

/// The value and the derivative at `x` of the Legendre polynomial of `degree`.
fn evaluate_legendre(degree: usize, x: f64) -> (f64, f64) {
    let (mut previous, mut value) = (0.0, 1.0);
    for order in (1..=degree).map(|order| order as f64) {
        let next = ((2.0 * order - 1.0) * x * value - (order - 1.0) * previous) / order;
        (previous, value) = (value, next);
    }
    let derivative = degree as f64 * (previous - x * value) / ((1.0 - x) * (1.0 + x));
    (value, derivative)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rule_integrates_bernstein_basis_polynomials() {
        for column_count in [1, 2, 3, 10, 21, 96, 97, 150, 1000] {
            let rule = compute_quadrature_rule(column_count).unwrap();
            let degree = column_count as i32 - 1;
            let mut binomial = 1.0;
            for power in 0..=degree {
                let evaluate_term = |&(t, weight): &(f64, f64)| {
                    weight * binomial * t.powi(power) * (1.0 - t).powi(degree - power)
                };
                let integral: f64 = rule.iter().map(evaluate_term).sum();
                let error = (integral * column_count as f64 - 1.0).abs();
                assert!(
                    error < 1e-11,
                    "relative error {error} for column_count={column_count}, power={power}"
                );
                binomial *= f64::from(degree - power) / f64::from(power + 1);
            }
        }
    }
}
