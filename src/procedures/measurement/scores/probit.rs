//! The probit likelihood of ordinal responses, given the means of their latent responses.

use std::f64::consts::TAU;

use nalgebra::{DMatrix, DVector};

use crate::numeric::bivariate_normal::lanes::{density, mills_ratio};

/// An infinite bound is replaced by one at this distance from the other bound, beyond which the probability is zero.
const INFINITE_BOUND_DISTANCE: f64 = 40.0;
/// Expectation propagation has converged when a sweep changes no mean by more than this.
const MEAN_TOLERANCE: f64 = 1e-9;
const MAX_SWEEPS: usize = 100;
/// The minimum ratio of a truncated variance to the untruncated one. Rounding could make it zero far in a tail.
const MIN_VARIANCE_RATIO: f64 = 1e-9;

/// The log probability of a category, with its first and negated second derivative in the latent response's mean.
pub(super) struct ResponseLikelihood {
    pub log_probability: f64,
    pub slope: f64,
    pub curvature: f64,
}

/// For a standard normal response between `lower` and `upper`, of which one may be infinite.
pub(super) fn compute_likelihood(lower: f64, upper: f64) -> ResponseLikelihood {
    if lower + upper > 0.0 {
        let mirrored = compute_likelihood(-upper, -lower);
        return ResponseLikelihood { slope: -mirrored.slope, ..mirrored };
    }
    let lower = lower.max(-upper.abs() - INFINITE_BOUND_DISTANCE);
    let density_ratio = (0.5 * (upper - lower) * (upper + lower)).exp();
    let near_tail = mills_ratio(upper.abs());
    let far_tail = density_ratio * mills_ratio(-lower);
    // Within one tail, the density at `upper` is factored out, since it can underflow.
    let (log_scale, probability, scaled_upper_density) = if upper < 0.0 {
        (-0.5 * (upper * upper + TAU.ln()), near_tail - far_tail, 1.0)
    } else {
        (0.0, 1.0 - density(upper) * (near_tail + far_tail), density(upper))
    };
    let slope = (density_ratio - 1.0) * scaled_upper_density / probability;
    let curvature =
        (slope * slope + (upper - lower * density_ratio) * scaled_upper_density / probability).clamp(0.0, 1.0);
    ResponseLikelihood { log_probability: log_scale + probability.ln(), slope, curvature }
}

/// The multivariate counterpart of [`ResponseLikelihood`].
pub(super) struct JointLikelihood {
    pub log_probability: f64,
    pub slopes: DVector<f64>,
    pub curvature: DMatrix<f64>,
}

/// For standard normal responses with these `correlations`, each between its `bounds`.
///
/// The integral has no closed form. Expectation propagation (Cunningham, Hennig and Lacoste-Julien, 2011) replaces each
/// pair of bounds by a normal factor exp(νx − τx²/2), and updates each factor in turn to match the mean and variance of
/// the truncated response.
pub(super) fn compute_joint_likelihood(correlations: DMatrix<f64>, bounds: &[(f64, f64)]) -> JointLikelihood {
    let zeros = || DVector::<f64>::zeros(bounds.len());
    let mut tau = zeros();
    let mut nu = zeros();
    let mut means = zeros();
    let mut column = zeros();
    let mut log_scales = zeros();
    let mut covariance = correlations;
    let mut log_determinant_ratio = 0.0;
    for _ in 0..MAX_SWEEPS {
        let mut max_change = 0.0_f64;
        for (i, &(lower, upper)) in bounds.iter().enumerate() {
            // The cavity distribution: the response's marginal without this item's factor.
            let precision = covariance[(i, i)].recip() - tau[i];
            let mean = (means[i] / covariance[(i, i)] - nu[i]) / precision;
            let standard_deviation = precision.sqrt().recip();
            let likelihood =
                compute_likelihood((lower - mean) / standard_deviation, (upper - mean) / standard_deviation);
            let variance_ratio = (1.0 - likelihood.curvature).max(MIN_VARIANCE_RATIO);
            let new_mean = mean + standard_deviation * likelihood.slope;
            let new_precision = precision / variance_ratio;

            let change = new_precision - precision - tau[i];
            tau[i] = new_precision - precision;
            nu[i] = new_mean * new_precision - mean * precision;
            log_scales[i] = likelihood.log_probability
                + 0.5 * (mean * mean * precision - new_mean * new_mean * new_precision - variance_ratio.ln());
            column.copy_from(&covariance.column(i));
            let determinant_ratio = 1.0 + change * column[i];
            covariance.ger(-change / determinant_ratio, &column, &column, 1.0);
            log_determinant_ratio -= determinant_ratio.ln();
            max_change = max_change.max((new_mean - means[i]).abs());
            means.gemv(1.0, &covariance, &nu, 0.0);
        }
        if max_change < MEAN_TOLERANCE {
            break;
        }
    }
    let explained = covariance.map_with_location(|i, j, value| tau[i] * value * tau[j]);
    JointLikelihood {
        log_probability: log_scales.sum() + 0.5 * (log_determinant_ratio + nu.dot(&means)),
        slopes: &nu - tau.component_mul(&means),
        curvature: DMatrix::from_diagonal(&tau) - explained,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Three responses with correlations of ½ are all positive with probability ¼ (Sheppard's formula).
    #[test]
    fn joint_likelihood_matches_orthant_probability_and_its_slope() {
        let correlations = DMatrix::from_fn(3, 3, |i, j| if i == j { 1.0 } else { 0.5 });
        let evaluate_at = |mean: f64| compute_joint_likelihood(correlations.clone(), &[(-mean, f64::INFINITY); 3]);
        assert!((evaluate_at(0.0).log_probability.exp() - 0.25).abs() < 1e-3);
        assert!(
            ((evaluate_at(1e-3).log_probability - evaluate_at(-1e-3).log_probability) / 2e-3
                - evaluate_at(0.0).slopes.sum())
            .abs()
                < 1e-5
        );
    }

    #[test]
    fn matches_r_in_the_far_tail() {
        // pnorm(-40, log.p = TRUE), and dnorm over pnorm there.
        let actual = compute_likelihood(40.0, f64::INFINITY);
        assert!((actual.log_probability + 804.608442013754).abs() < 1e-9);
        assert!((actual.slope - 40.0249688472).abs() < 1e-8);
    }

    #[test]
    fn derivatives_match_differences() {
        for (lower, upper) in [(-0.3, 0.9), (f64::NEG_INFINITY, 1.0), (2.0, 2.5), (-20.1, -20.0), (-31.0, -30.0)] {
            let [before, at, after] = [-1e-3, 0.0, 1e-3].map(|mean| compute_likelihood(lower - mean, upper - mean));
            assert!(((after.log_probability - before.log_probability) / 2e-3 - at.slope).abs() < 1e-5);
            assert!(((before.slope - after.slope) / 2e-3 - at.curvature).abs() < 1e-4);
        }
    }
}
