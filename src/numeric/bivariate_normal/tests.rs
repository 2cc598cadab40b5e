//! Tests of the bivariate normal distribution against high-precision quadrature and closed forms.

use approx::{assert_abs_diff_eq, assert_relative_eq};
use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};

use super::lanes::compute_interval_probability;
use super::*;

fn create_batch(h: f64, k: f64) -> PointBatch<2> {
    let mut points = PointBatch::with_capacity(1);
    points.push([h, k]);
    points
}

fn compute_excess(h: f64, k: f64, rho: f64) -> [f64; 3] {
    BivariateNormal::new(rho).compute_excess(&create_batch(h, k)).get(0)
}

fn generate_points() -> impl Iterator<Item = (f64, f64, f64)> {
    let mut rng = ChaCha8Rng::seed_from_u64(1);
    (0..1000).map(move |index| {
        let h: f64 = rng.random_range(-4.0..4.0);
        let rho: f64 = rng.random_range(-1.525..1.525f64).sin();
        // Half lie near the ridge of the density, where the integral is hardest.
        let k = if index % 2 == 0 { rng.random_range(-4.0..4.0) } else { h * rho + rng.random_range(-0.5..0.5) };
        (h, k, rho)
    })
}

#[test]
fn distribution_function_matches_thirty_digit_quadrature() {
    // From mpmath, as the integral of φ(x) Φ((k − ρx)/√(1 − ρ²)) up to h.
    for (h, k, rho, expected) in [
        (0.5, -1.2, 0.1, 0.08619334938781169),
        (-1.5, -1.5, 0.299, 0.011300383523470008),
        (2.0, 1.0, -0.5, 0.818741473886378),
        (-0.3, 0.8, 0.749, 0.3746448091452976),
        (1.1, 1.3, 0.924, 0.8497266636878661),
        (1.1, -1.0, -0.925, 0.04816766941197153),
        (-2.5, -2.4, 0.97, 0.005123650520843192),
        (0.4, 0.45, 0.999, 0.6543423661018165),
        (3.0, -2.9, -0.999, 0.0005169274694626363),
        (-4.0, 3.0, 0.95, 3.1671241833119924e-05),
    ] {
        assert_abs_diff_eq!(cdf(h) * cdf(k) + compute_excess(h, k, rho)[0], expected, epsilon = 1e-15);
    }
}

#[test]
fn excess_at_the_origin_matches_sheppards_formula() {
    for rho in (-999..=999).map(|step| f64::from(step) / 1000.0) {
        assert_abs_diff_eq!(compute_excess(0.0, 0.0, rho)[0], rho.asin() / TAU, epsilon = 1e-15);
    }
}

#[test]
fn excess_matches_composite_quadrature_of_placketts_integral() {
    const PANELS: usize = 40;
    for (h, k, rho) in generate_points() {
        let width = rho.asin() / PANELS as f64;
        let integrand = |angle: f64| (-0.5 * (((h - k * angle.sin()) / angle.cos()).powi(2) + k * k)).exp();
        let panel = |start: usize| -> f64 {
            get_gauss_legendre_rule(1.0)
                .iter()
                .map(|(abscissa, weight)| weight * integrand((start as f64 + abscissa) * width))
                .sum()
        };
        let expected = (0..PANELS).map(panel).sum::<f64>() * width / TAU;
        assert_abs_diff_eq!(compute_excess(h, k, rho)[0], expected, epsilon = 1e-15);
    }
}

#[test]
fn derivatives_match_finite_differences() {
    const STEP: f64 = 1e-7;
    let assert_derivative = |analytic: f64, evaluate: &dyn Fn(f64) -> f64| {
        assert_relative_eq!(
            analytic,
            (evaluate(STEP) - evaluate(-STEP)) / (2.0 * STEP),
            epsilon = 1e-7,
            max_relative = 1e-5
        );
    };
    for (h, k, rho) in generate_points() {
        let [_, first, second] = compute_excess(h, k, rho);
        let [by_h, by_k] = BivariateNormal::new(rho).compute_excess_gradient(&create_batch(h, k)).get(0);
        assert_derivative(first, &|step| compute_excess(h, k, rho + step)[0]);
        assert_derivative(second, &|step| compute_excess(h, k, rho + step)[1]);
        assert_derivative(by_h, &|step| compute_excess(h + step, k, rho)[0]);
        assert_derivative(by_k, &|step| compute_excess(h, k + step, rho)[0]);
    }
}

#[test]
fn excess_is_zero_far_from_the_origin() {
    for rho in [-0.999, -0.5, 0.0, 0.93] {
        for (h, k) in [(50.0, -50.0), (1e6, 1e6), (-1e20, 0.3)] {
            assert_eq!(compute_excess(h, k, rho), [0.0; 3]);
        }
    }
}

#[test]
fn exponential_matches_the_standard_library() {
    for x in (-7000..7000).map(|step| f64::from(step) * 0.0999) {
        assert_relative_eq!(exp(x), x.exp(), epsilon = 0.0, max_relative = 1e-15);
    }
    assert_eq!(exp(f64::NEG_INFINITY), 0.0);
}

#[test]
fn intervals_keep_their_relative_accuracy_in_the_tails() {
    // From mpmath.
    for (lower, upper, expected) in [
        (-0.5, 1.5, [0.624655260005155, -0.563615404057262, 0.2073425198802022]),
        (1.0, 2.0, [0.13590512198327784, -1.7804385956028657, 0.3972695489713129]),
        (-9.0, -8.0, [6.21983198586583e-16, -0.0016527413594175921, 8.122841734339215]),
        (40.0, 41.0, [0.0, -40.02496884720726, 1.0313462302074796e-16]),
    ] {
        assert_relative_eq!(
            compute_interval_probability(lower, upper)[..],
            expected[..],
            epsilon = 0.0,
            max_relative = 1e-13
        );
    }
}
