//! Tests of factor extraction against dense formulas, closed-form solutions and R's `factanal`.

use super::*;
use crate::numeric::linalg::tests::{
    assert_close, create_positive_definite_matrix, create_random_matrix, run_at_every_simd_width,
};
use approx::assert_abs_diff_eq;
use nalgebra::DVector;

fn log_determinant(matrix: &DMatrix<f64>) -> f64 {
    matrix.clone().cholesky().unwrap().ln_determinant()
}

fn compute_implied_covariance(loadings: &DMatrix<f64>, residuals: &DVector<f64>) -> DMatrix<f64> {
    loadings * loadings.transpose() + DMatrix::from_diagonal(residuals)
}

/// F and its derivative in Σ, by the textbook formulas.
fn evaluate_dense(sample: &DMatrix<f64>, sigma: &DMatrix<f64>) -> (f64, DMatrix<f64>) {
    let inverse = sigma.clone().cholesky().unwrap().inverse();
    let value = log_determinant(sigma) + inverse.dot(sample) - log_determinant(sample) - sample.nrows() as f64;
    (value, &inverse - &inverse * sample * &inverse)
}

fn create_extraction(sample: &DMatrix<f64>, factors: usize) -> FactorExtraction {
    let mut extraction = FactorExtraction::new(sample.nrows(), factors);
    extraction.bind(
        sample,
        log_determinant(sample),
        sample.clone().cholesky().unwrap().inverse().diagonal().as_slice(),
    );
    extraction
}

/// F, Λ and ψ of a run that must converge.
fn fit_factors(sample: &DMatrix<f64>, factors: usize, start: usize) -> (f64, DMatrix<f64>, DVector<f64>) {
    let items = sample.nrows();
    let mut extraction = create_extraction(sample, factors);
    let outcome = extraction.minimise(start, 1, 1e-14).unwrap();
    assert!(outcome.converged, "{items} items, {factors} factors: {outcome:?}");
    let loadings = DMatrix::from_fn(items, factors, |i, j| extraction.loading(i, j));
    (outcome.value, loadings, DVector::from_fn(items, |i, _| extraction.residual_variance(i)))
}

/// A population of equally correlated factors, each with the same `loadings` on a separate set of items.
fn create_cluster_population(factors: usize, loadings: &[f64], correlation: f64) -> DMatrix<f64> {
    let size = loadings.len();
    DMatrix::from_fn(factors * size, factors * size, |i, j| {
        let factor_correlation = if i / size == j / size { 1.0 } else { correlation };
        if i == j { 1.0 } else { loadings[i % size] * loadings[j % size] * factor_correlation }
    })
}

fn draw_sample_covariance(population: &DMatrix<f64>, case_count: usize, seed: u64) -> DMatrix<f64> {
    let scores =
        population.clone().cholesky().unwrap().l() * create_random_matrix(population.nrows(), case_count, seed);
    &scores * scores.transpose() * (3.0 / case_count as f64)
}

#[test]
fn factor_discrepancy_matches_dense_formula_in_any_units() {
    for (items, factors) in [(1, 1), (4, 0), (5, 1), (8, 2), (15, 3), (33, 8), (41, 11)] {
        for (first_residual, max_exponent) in [(0.5, 0.0), (0.5, 6.0), (1e-7, 0.0), (0.0, 40.0), (-1e-4, 1.0)] {
            let sample = create_positive_definite_matrix(items, 1);
            let loadings = create_random_matrix(items, factors, 2);
            let mut residuals = create_random_matrix(items, 1, 3).column(0).add_scalar(1.2);
            residuals[0] = if factors == 0 { 0.5 } else { first_residual };
            let (value, derivative) = evaluate_dense(&sample, &compute_implied_covariance(&loadings, &residuals));

            let units = DMatrix::from_diagonal(
                &create_random_matrix(items, 1, 4).column(0).map(|power| 10f64.powf(max_exponent * power)),
            );
            let scaled = &units * &sample * &units;
            let squares = &units * &units;
            run_at_every_simd_width(|| {
                let mut loading_gradient = loadings.clone();
                let mut residual_gradient = residuals.clone();
                let actual = FactorDiscrepancy::new(items, factors).evaluate(
                    &scaled,
                    log_determinant(&scaled),
                    &(&units * &loadings),
                    (&squares * &residuals).as_slice(),
                    &mut loading_gradient,
                    residual_gradient.as_mut_slice(),
                );
                assert_abs_diff_eq!(actual.unwrap(), value, epsilon = 1e-10 * (1.0 + value));
                assert_close(&(&units * loading_gradient), &(&derivative * &loadings * 2.0), 1e-9);
                assert!(
                    (&squares * residual_gradient - derivative.diagonal()).norm() < 1e-9 * (1.0 + derivative.norm())
                );
            });
        }
    }
}

#[test]
fn factor_discrepancy_is_none_for_invalid_residual_variances() {
    let sample = DMatrix::identity(3, 3);
    let loadings = DMatrix::from_element(3, 1, 0.5);
    for residuals in [[-0.3, 0.5, 0.5], [1e-4, 1e-4, 0.5], [f64::NAN, 0.5, 0.5], [f64::INFINITY, 0.5, 0.5]] {
        assert_eq!(
            FactorDiscrepancy::new(3, 1).evaluate(
                &sample,
                0.0,
                &loadings,
                &residuals,
                &mut loadings.clone(),
                &mut [0.0; 3]
            ),
            None
        );
    }
}

#[test]
fn ability_data_solutions_match_factanal() {
    // The covariances of Smith and Stanley (1983).
    let covariances = [
        [24.641, 5.991, 33.52, 6.023, 20.755, 29.701],
        [5.991, 6.7, 18.137, 1.782, 4.936, 7.204],
        [33.52, 18.137, 149.831, 19.424, 31.43, 50.753],
        [6.023, 1.782, 19.424, 12.711, 4.757, 9.075],
        [20.755, 4.936, 31.43, 4.757, 52.604, 66.762],
        [29.701, 7.204, 50.753, 9.075, 66.762, 135.292],
    ];
    let sample = DMatrix::from_row_slice(6, 6, covariances.as_flattened());
    for (factors, minimum, uniquenesses) in [
        (1, 0.6993450354, [0.534599, 0.852579, 0.748186, 0.910128, 0.231716, 0.279741]),
        (2, 0.0571602168, [0.455224, 0.589332, 0.218180, 0.769421, 0.052452, 0.333588]),
    ] {
        let (value, _, residuals) = fit_factors(&sample, factors, 0);
        assert_abs_diff_eq!(value, minimum, epsilon = 1e-9);
        assert_abs_diff_eq!(residuals.component_div(&sample.diagonal()).as_slice(), &uniquenesses[..], epsilon = 1e-5);
    }
}

#[test]
fn three_items_have_spearmans_solution_or_end_exactly_on_the_bound() {
    let triad = |r12: f64, r13, r23| DMatrix::from_row_slice(3, 3, &[1.0, r12, r13, r12, 1.0, r23, r13, r23, 1.0]);
    let (value, _, residuals) = fit_factors(&triad(0.5, 0.4, 0.3), 1, 0);
    assert_abs_diff_eq!(value, 0.0, epsilon = 1e-12);
    assert_abs_diff_eq!(
        residuals.as_slice(),
        &[1.0 - 0.2 / 0.3, 1.0 - 0.15 / 0.4, 1.0 - 0.12 / 0.5][..],
        epsilon = 1e-6
    );

    // The factor is then the first item, and F is that of the other two items' partial correlation.
    let (value, _, residuals) = fit_factors(&triad(0.8, 0.6, 0.3), 1, 0);
    assert_eq!(residuals[0], 0.0);
    assert_abs_diff_eq!(value, -(1.0 - (0.18_f64 / 0.48).powi(2)).ln(), epsilon = 1e-12);
}

#[test]
fn populations_with_repeated_eigenvalues_are_reproduced() {
    let varied: Vec<f64> = (0..20).map(|i| 0.4 + 0.02 * f64::from(i)).collect();
    for (factors, loadings) in [
        (3, &[0.7; 3][..]),
        (6, &[0.7; 10]),
        (3, &varied[..]),
        (6, &varied[..10]),
        (12, &varied[..4]),
        (15, &varied[..]),
        (4, &[0.9999; 5]),
    ] {
        for correlation in [0.0, 0.3, 0.8] {
            let population = create_cluster_population(factors, loadings, correlation);
            for surplus in [0, 1] {
                let (value, loadings, residuals) = fit_factors(&population, factors + surplus, 0);
                assert!(value < 1e-8, "{factors} + {surplus} factors correlated {correlation}: F = {value}");
                assert_close(&compute_implied_covariance(&loadings, &residuals), &population, 1e-5);
            }
        }
    }
}

#[test]
fn uncorrelated_items_fit_any_number_of_factors() {
    for (items, factors) in [(1, 1), (2, 1), (6, 0), (6, 3), (20, 2)] {
        assert_abs_diff_eq!(fit_factors(&DMatrix::identity(items, items), factors, 0).0, 0.0, epsilon = 1e-10);
    }
    assert_eq!(create_extraction(&DMatrix::identity(2, 2), 3).minimise(0, 1, 1e-10), Err(Infeasible));
}

#[test]
fn samples_end_at_a_stationary_point_of_the_dense_formula() {
    let mut active_bound_count = 0;
    for seed in 0..30 {
        // Ten factors leave 15 items no degrees of freedom.
        let sample = draw_sample_covariance(&create_cluster_population(3, &[0.7; 5], 0.5), 100, seed);
        let factors = 1 + seed as usize % 10;
        run_at_every_simd_width(|| {
            let (value, loadings, residuals) = fit_factors(&sample, factors, seed as usize / 10);
            let (expected, derivative) = evaluate_dense(&sample, &compute_implied_covariance(&loadings, &residuals));
            assert_abs_diff_eq!(value, expected, epsilon = 1e-10);
            assert!((&derivative * loadings).amax() < 1e-5);
            for (&residual, &slope) in residuals.iter().zip(&derivative.diagonal()) {
                assert!(slope > -1e-5, "seed {seed}: slope {slope}");
                assert!(residual >= 0.0, "seed {seed}: residual variance {residual}");
                assert!(residual == 0.0 || slope < 1e-5, "seed {seed}: slope {slope} at residual variance {residual}");
                active_bound_count += usize::from(residual == 0.0);
            }
        });
    }
    assert!(active_bound_count > 20);
}

#[test]
fn nearly_equal_items_do_not_stop_convergence() {
    for seed in 0..20 {
        let mut mixing = DMatrix::identity(12, 12);
        mixing[(1, 0)] = 1.0;
        mixing[(1, 1)] = 1e-4;
        let sample = &mixing
            * draw_sample_covariance(&create_cluster_population(3, &[0.7; 4], 0.3), 200, seed)
            * mixing.transpose();
        let outcome = create_extraction(&sample, 3).minimise(0, 1, 1e-10).unwrap();
        assert!(outcome.converged, "seed {seed}: {outcome:?}");
        assert!(outcome.evaluations < 500, "seed {seed}: {outcome:?}");
    }
}

#[test]
fn units_change_only_the_units_of_the_solution() {
    let sample = draw_sample_covariance(&create_cluster_population(3, &[0.7; 4], 0.3), 300, 1);
    let units = DMatrix::from_diagonal(&DVector::from_fn(12, |i, _| (-10.0_f64).powi(i as i32 - 6)));
    let unscaled = fit_factors(&sample, 3, 0);
    let scaled = fit_factors(&(&units * &sample * &units), 3, 0);
    assert_abs_diff_eq!(unscaled.0, scaled.0, epsilon = 1e-11);
    for i in 0..12 {
        assert_abs_diff_eq!(unscaled.2[i], scaled.2[i] / units[(i, i)].powi(2), epsilon = 1e-6);
    }
}

#[test]
fn a_run_does_not_depend_on_earlier_runs() {
    let sample = draw_sample_covariance(&create_cluster_population(3, &[0.7; 5], 0.8), 60, 1);
    let mut fresh = create_extraction(&sample, 6);
    let mut reused = create_extraction(&sample, 6);
    let precisions = sample.clone().cholesky().unwrap().inverse().diagonal();
    reused.minimise(3, 1, 1e-10).unwrap();
    reused.bind(&sample.map(|_| f64::NAN), 0.0, precisions.as_slice());
    assert_eq!(reused.minimise(0, 1, 1e-10), Err(Infeasible));
    reused.bind(&sample, log_determinant(&sample), precisions.as_slice());
    assert_eq!(reused.minimise(1, 1, 1e-10), fresh.minimise(1, 1, 1e-10));
}
