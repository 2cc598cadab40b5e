//! Ordinal moments and their Γ, against lavaan and closed forms.

use std::f64::consts::{PI, TAU};

use approx::{assert_abs_diff_eq, assert_relative_eq};
use nalgebra::{DMatrix, DVector};
use rand::RngExt;
use rand_distr::StandardNormal;

use super::likelihood::MAX_LATENT_CORRELATION;
use super::*;
use crate::base::rng::create_rng;
use crate::numeric::distribution::normal_pdf;

const MISSING: f64 = f64::NAN;

/// Rows, and the number of thresholds of each column that is not a covariate.
struct Example {
    rows: DMatrix<f64>,
    threshold_counts: Vec<usize>,
}

impl Example {
    fn new(counts: &[usize], columns: &[&[f64]]) -> Self {
        Self {
            rows: DMatrix::from_vec(columns[0].len(), columns.len(), columns.concat()),
            threshold_counts: counts.to_vec(),
        }
    }

    /// From a file whose categories start at 1, with its columns in the given order.
    fn read(text: &str, order: [usize; 8], counts: &[usize]) -> Self {
        let cells: Vec<f64> = text.lines().skip(1).flat_map(|line| line.split(',')).flat_map(str::parse).collect();
        let first = |j: usize| f64::from(counts.get(j).is_some_and(|&count| count > 0));
        let rows = DMatrix::from_fn(cells.len() / 8, 8, |i, j| cells[8 * i + order[j]] - first(j));
        Self { rows, threshold_counts: counts.to_vec() }
    }

    fn mixed() -> Self {
        Self::read(
            include_str!("../../../../tests/data/mixed.csv"),
            [0, 1, 2, 3, 4, 5, 6, 7],
            &[1, 2, 3, 0, 0, 2, 1, 0],
        )
    }

    fn with_covariates() -> Self {
        Self::read(include_str!("../../../../tests/data/mixed.csv"), [0, 1, 2, 4, 5, 6, 3, 7], &[1, 2, 3, 0, 2, 1])
    }

    /// Three of its 2 × 2 tables have an empty cell.
    fn sparse() -> Self {
        Self::read(
            include_str!("../../../../tests/data/sparse.csv"),
            [0, 1, 2, 3, 4, 5, 6, 7],
            &[1, 1, 3, 3, 1, 1, 3, 2],
        )
    }

    fn from_table<const WIDTH: usize>(counts: &[[usize; WIDTH]]) -> Self {
        let cells = counts.as_flattened().iter().enumerate().flat_map(|(cell, &count)| vec![cell; count]);
        let (first, second): (Vec<_>, Vec<_>) =
            cells.map(|cell| ((cell / WIDTH) as f64, (cell % WIDTH) as f64)).unzip();
        Self::new(&[counts.len() - 1, WIDTH - 1], &[&first, &second])
    }

    fn with_missing_values(mut self) -> Self {
        for j in 0..self.threshold_counts.len() {
            for i in (j + 1..self.rows.nrows()).step_by(j + 5) {
                self.rows[(i, j)] = MISSING;
            }
        }
        self
    }

    fn layout(&self) -> Layout {
        let names = |range: Range<usize>| range.map(|j| format!("v{j}")).collect::<Vec<_>>();
        let variables = self.threshold_counts.len();
        let layout = Layout::new(names(0..variables)).with_thresholds(self.threshold_counts.clone());
        layout.with_conditioning(names(variables..self.rows.ncols()))
    }

    fn try_estimate(&self) -> Result<OrdinalMoments, OrdinalFailure> {
        OrdinalMoments::estimate(&self.layout(), &self.rows, &[])
    }

    fn estimate(&self) -> OrdinalMoments {
        self.try_estimate().unwrap()
    }

    fn unwrap_failure(&self) -> OrdinalFailure {
        self.try_estimate().unwrap_err()
    }

    /// The flat moments and Γ, which is summed over blocks of rows and must agree with the stored diagonal.
    fn compute_moments_and_gamma(&self) -> (Vec<f64>, DMatrix<f64>) {
        let layout = self.layout();
        let estimate = self.estimate();
        let n = self.rows.nrows();
        let mut flat = vec![0.0; layout.moment_count()];
        layout.flatten(estimate.moments(), &mut flat);
        let blocks = (0..n).step_by(67).map(|start| estimate.compute_influence(&self.rows, start..n.min(start + 67)));
        let gamma = blocks.map(|block| block.tr_mul(&block)).sum::<DMatrix<f64>>() / n as f64;
        assert_relative_eq!(gamma.diagonal().as_slice(), &estimate.moment_variances()[..], max_relative = 1e-10);
        (flat, gamma)
    }
}

#[test]
fn matches_lavaan() {
    let reference: serde_json::Value =
        serde_json::from_str(include_str!("../../../../tests/data/ordinal_moments.json")).unwrap();
    for (name, example) in [
        ("mixed", Example::mixed()),
        ("mixed, pairwise", Example::mixed().with_missing_values()),
        ("sparse", Example::sparse()),
        ("covariates", Example::with_covariates()),
        ("covariates, pairwise", Example::with_covariates().with_missing_values()),
    ] {
        let expected = |part: &str| serde_json::from_value::<Vec<f64>>(reference[name][part].clone()).unwrap();
        let (moments, gamma) = example.compute_moments_and_gamma();
        let product = &gamma * DVector::from_fn(moments.len(), |i, _| (i as f64 + 1.0).cos());
        assert_abs_diff_eq!(moments[..], expected("moments")[..], epsilon = 1e-6);
        assert_relative_eq!(gamma.diagonal().as_slice(), &expected("variances")[..], max_relative = 1e-6);
        assert_abs_diff_eq!(product.as_slice(), &expected("product")[..], epsilon = 2e-6);
        assert!(example.estimate().extreme_pairs().is_empty(), "{name}");
    }
}

#[test]
fn uncached_influences_are_recomputed() {
    let example = Example::with_covariates().with_missing_values();
    let influence = |cache_capacity| {
        let estimate =
            OrdinalMoments::estimate_with_cache_capacity(&example.layout(), &example.rows, &[], cache_capacity)
                .unwrap();
        estimate.compute_influence(&example.rows, 100..300)
    };
    for cache_capacity in [0, 4 * example.rows.nrows()] {
        assert_abs_diff_eq!(influence(cache_capacity).as_slice(), influence(usize::MAX).as_slice(), epsilon = 1e-10);
    }
}

#[test]
fn median_splits_have_a_closed_form() {
    for (agree, disagree) in [(30, 20), (25, 25), (5, 45), (490, 10)] {
        let (moments, gamma) = Example::from_table(&[[agree, disagree], [disagree, agree]]).compute_moments_and_gamma();
        let proportion = agree as f64 / (agree + disagree) as f64;
        assert_abs_diff_eq!(moments[..], [0.0, 0.0, -(PI * proportion).cos()][..], epsilon = 1e-9);
        assert_relative_eq!(gamma[(0, 0)], TAU / 4.0, max_relative = 1e-12);
        let variance = (PI * (PI * proportion).sin()).powi(2) * proportion * (1.0 - proportion);
        assert_relative_eq!(gamma[(2, 2)], variance, max_relative = 1e-7);
    }
}

#[test]
fn a_threshold_has_the_variance_of_a_quantile() {
    let (moments, gamma) = Example::from_table(&[[3, 7], [40, 30], [15, 5]]).compute_moments_and_gamma();
    for (index, proportion) in [(0, 0.1), (1, 0.8), (2, 0.58)] {
        let variance = proportion * (1.0 - proportion) / normal_pdf(moments[index]).powi(2);
        assert_relative_eq!(gamma[(index, index)], variance, max_relative = 1e-9);
    }
}

#[test]
fn an_empty_cell_counts_as_half_a_case() {
    let correlation = |table: [[usize; 2]; 2]| Example::from_table(&table).estimate().moments().covariance[(1, 0)];
    assert_abs_diff_eq!(correlation([[20, 0], [9, 11]]), correlation([[39, 1], [19, 21]]), epsilon = 1e-9);
    assert_abs_diff_eq!(correlation([[20, 5], [9, 0]]), correlation([[41, 9], [17, 1]]), epsilon = 1e-9);
}

#[test]
fn one_outlying_response_keeps_a_correlation_below_the_limit() {
    // The maximum by R's `optimize`, with each cell's probability from `integrate`.
    let estimate = Example::from_table(&[[25, 0], [67, 1], [112, 0], [30, 46], [0, 19]]).estimate();
    assert_abs_diff_eq!(estimate.moments().covariance[(1, 0)], 0.9302909, epsilon = 1e-6);
}

#[test]
fn perfect_tables_end_at_the_limit_with_a_usable_variance() {
    for (example, sign) in [
        (Example::from_table(&[[30, 0], [0, 20]]), 1.0),
        (Example::from_table(&[[0, 0, 10], [0, 25, 0], [15, 0, 0]]), -1.0),
        (Example::from_table(&[[40, 30, 0], [0, 10, 20]]), 1.0),
        (Example::from_table(&[[0, 0, 2], [300, 300, 600]]), -1.0),
        (Example::new(&[1, 0], &[&[0.0, 0.0, 0.0, 1.0, 1.0, 1.0], &[-1.2, -1.4, -0.1, 0.1, 1.4, 1.2]]), 1.0),
    ] {
        let estimate = example.estimate();
        let covariance = &estimate.moments().covariance;
        assert_relative_eq!(
            covariance[(1, 0)] / covariance[(1, 1)].sqrt(),
            sign * MAX_LATENT_CORRELATION,
            max_relative = 1e-12
        );
        assert_eq!(estimate.extreme_pairs(), [(1, 0)]);
        for variance in example.compute_moments_and_gamma().1.diagonal().iter() {
            assert!((1e-4..2.0 * example.rows.nrows() as f64).contains(variance), "{variance}");
        }
    }
}

#[test]
fn continuous_items_may_correlate_beyond_the_latent_limit() {
    let x = [-3.0, -1.0, 0.0, 1.0, 3.0];
    let y = [-3.0, -1.01, 0.02, 0.99, 3.0];
    let estimate = Example::new(&[0, 0, 1], &[&x, &y, &[0.0, 1.0, 0.0, 1.0, 0.0]]).estimate();
    assert_relative_eq!(estimate.moments().covariance[(1, 0)], 4.0, max_relative = 1e-12);
    assert!(estimate.extreme_pairs().is_empty());
}

#[test]
fn unobserved_pair_has_no_correlation_or_influence() {
    for mut example in [Example::mixed(), Example::with_covariates()] {
        example.rows.view_mut((0, 0), (250, 1)).fill(MISSING);
        example.rows.view_mut((250, 2), (250, 2)).fill(MISSING);
        let (moments, gamma) = example.compute_moments_and_gamma();
        for (index, moment) in example.layout().moments().enumerate() {
            let unobserved = matches!(moment, Moment::Covariance(2 | 3, 0));
            assert_eq!((moments[index] == 0.0, gamma[(index, index)] == 0.0), (unobserved, unobserved), "{moment:?}");
        }
    }
}

#[test]
fn moments_and_gamma_are_equivariant_to_units() {
    let mut example = Example::with_covariates().with_missing_values();
    let (moments, gamma) = example.compute_moments_and_gamma();
    let units = [1.0, 1.0, 1.0, 1e-12, 1.0, 1.0, 1e15, -1e-9];
    for (mut column, unit) in example.rows.column_iter_mut().zip(units) {
        column *= unit;
    }
    let (rescaled, rescaled_gamma) = example.compute_moments_and_gamma();
    let unit = |moment| match moment {
        Moment::Mean(i) => units[i],
        Moment::Threshold { .. } => 1.0,
        Moment::Slope { variable, covariate } => units[variable] / units[6 + covariate],
        Moment::Covariance(i, j) => units[i] * units[j],
    };
    let units: Vec<f64> = example.layout().moments().map(unit).collect();
    for (i, unit) in units.iter().enumerate() {
        assert_abs_diff_eq!(rescaled[i] / unit, moments[i], epsilon = 1e-10);
        for (j, other) in units.iter().enumerate() {
            assert_abs_diff_eq!(rescaled_gamma[(i, j)] / (unit * other), gamma[(i, j)], epsilon = 1e-9);
        }
    }
}

#[test]
fn slopes_and_correlations_are_invariant_to_origins() {
    let mut example = Example::with_covariates();
    let before = example.estimate();
    for j in [3, 6] {
        example.rows.column_mut(j).add_scalar_mut(1e7);
    }
    let after = example.estimate();
    assert_abs_diff_eq!(after.moments().slopes.as_slice(), before.moments().slopes.as_slice(), epsilon = 1e-8);
    assert_abs_diff_eq!(after.moments().covariance.as_slice(), before.moments().covariance.as_slice(), epsilon = 1e-8);
}

#[test]
fn a_continuous_item_with_two_values_gets_the_variance_of_a_proportion() {
    let mut example = Example::from_table(&[[30, 10], [20, 40]]);
    example.threshold_counts[0] = 0;
    let (moments, gamma) = example.compute_moments_and_gamma();
    assert_relative_eq!(moments[0], 0.6, max_relative = 1e-12);
    assert_relative_eq!(gamma[(0, 0)], 0.6 * 0.4, max_relative = 1e-12);
}

#[test]
fn failures_identify_the_variable() {
    use OrdinalFailure::*;
    let valid: &[f64] = &[0.0, 1.0, 0.0, 1.0, 1.0, 0.0, 0.0, 1.0];
    let covariate: &[f64] = &[1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0];
    let replace_last = |value: f64| [&valid[..7], &[value]].concat();
    let fail_with_item =
        |count, values: &[f64]| Example::new(&[1, count], &[valid, values, covariate]).unwrap_failure();
    for value in [2.0, -1.0, 0.5, f64::INFINITY] {
        assert_eq!(fail_with_item(1, &replace_last(value)), OutOfRange { variable: 1 });
    }
    assert_eq!(fail_with_item(0, &replace_last(1e300)), OutOfRange { variable: 1 });
    assert_eq!(fail_with_item(0, &replace_last(f64::INFINITY)), OutOfRange { variable: 1 });
    assert_eq!(fail_with_item(3, &replace_last(3.0)), EmptyCategory { variable: 1, category: 2 });
    for values in [&[0.1; 8], &[MISSING; 8], covariate] {
        assert_eq!(fail_with_item(0, values), NoVariance { variable: 1 });
    }
    assert_eq!(fail_with_item(1, &[0.0, 0.0, 0.0, 1.0, 1.0, 1.0, 1.0, 1.0]), Separation { variable: 1, covariate: 0 });

    let fail_with_covariate = |values: &[f64]| Example::new(&[1], &[valid, covariate, values]).unwrap_failure();
    assert_eq!(fail_with_covariate(&replace_last(MISSING)), IncompleteCovariate { covariate: 1 });
    assert_eq!(fail_with_covariate(&[0.1; 8]), CollinearCovariate { variable: 0, covariate: 1 });
    assert_eq!(fail_with_covariate(covariate), CollinearCovariate { variable: 0, covariate: 1 });
    // Everyone in a small group gives the same response.
    assert_eq!(
        fail_with_covariate(&[0.0, 1.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0]),
        Separation { variable: 0, covariate: 1 }
    );
    assert_eq!(Example::new(&[1], &[&[]]).unwrap_failure(), EmptyCategory { variable: 0, category: 0 });
}

#[test]
fn small_and_nearly_perfect_samples_give_finite_results() {
    let mut success_count = 0;
    for replication in 0..400 {
        let mut rng = create_rng(1, b"ordinals", 0, replication);
        let n = rng.random_range(4..80);
        let covariates = rng.random_range(0..2);
        let noise = 10f64.powf(rng.random_range(-4.0..0.5));
        let counts = vec![1, 1, 2, 4, 0, 0];
        let mut rows = DMatrix::from_fn(n, 6 + covariates, |_, _| rng.sample(StandardNormal));
        for i in 0..n {
            let factor: f64 = rng.sample(StandardNormal);
            for (j, &count) in counts.iter().enumerate() {
                let careless = if rng.random_bool(0.02) { -5.0 } else { 1.0 };
                let latent: f64 = (careless * factor + noise * rows[(i, j)]) * if j % 2 == 0 { 1.0 } else { -1.0 };
                let value = if count == 0 { latent } else { (1.5 * latent + 1.0).round().clamp(0.0, count as f64) };
                rows[(i, j)] = if rng.random_bool(0.15) { MISSING } else { value };
            }
        }
        let example = Example { rows, threshold_counts: counts };
        let Ok(estimate) = example.try_estimate() else {
            assert!(!matches!(example.unwrap_failure(), OrdinalFailure::OutOfRange { .. }), "{replication}");
            continue;
        };
        success_count += 1;
        let (moments, gamma) = example.compute_moments_and_gamma();
        assert!(moments.iter().chain(&gamma).all(|value| value.is_finite()), "{replication}");
        assert!(estimate.moments().covariance.view((0, 0), (4, 4)).amax() <= 1.0, "{replication}");
    }
    assert!(success_count > 250, "{success_count}");
}
