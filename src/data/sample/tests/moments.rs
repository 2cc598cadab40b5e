//! The moments of complete, incomplete and summarised data.

use approx::assert_relative_eq;
use nalgebra::DMatrix;

use crate::data::sample::testing::{
    create_requirements, create_sample_from_rows, create_table, draw_one_factor_rows, split_names, to_ratings,
};
use crate::data::sample::{Sample, SampleRequirements, select_samples};
use crate::data::{Data, Summary};
use crate::estimator::{Estimator, MaximumLikelihood};
use crate::moments::{Family, Moments};
use crate::numeric::linalg::tests::{assert_close, create_positive_definite_matrix};

#[test]
fn covariances_are_invariant_to_large_means() {
    for missing in [0.0, 0.1] {
        // Multiples of 1/64, so that adding the mean rounds nothing.
        let rows = draw_one_factor_rows(1_000, 4, missing, 1).map(|value| (value * 64.0).round() / 64.0);
        let expected = create_sample_from_rows(&rows);
        let actual = create_sample_from_rows(&rows.add_scalar(1e12));
        assert_close(&actual.moments().covariance, &expected.moments().covariance, 1e-9);
    }
}

#[test]
fn a_monotone_pattern_has_andersons_closed_form() {
    let rows = draw_one_factor_rows(200, 2, 0.0, 2);
    let observed_rows: Vec<usize> = (0..200).filter(|&i| rows[(i, 0)] > 0.5).collect();
    let sample = create_sample_from_rows(
        &rows.map_with_location(|i, j, v| if j == 0 || observed_rows.contains(&i) { v } else { f64::NAN }),
    );

    let both = rows.select_rows(&observed_rows);
    let x = both.column(0);
    let y = both.column(1);
    let slope = x.add_scalar(-x.mean()).dot(&y) / observed_rows.len() as f64 / x.variance();
    let mean = rows.column(0).mean();
    let variance = rows.column(0).variance();
    let outcome = y.variance() + slope * slope * (variance - x.variance());
    let expected = DMatrix::from_row_slice(2, 2, &[variance, slope * variance, slope * variance, outcome]);
    assert_close(&sample.moments().covariance, &expected, 1e-9);
    assert_relative_eq!(sample.moments().means[1], y.mean() + slope * (mean - x.mean()), epsilon = 1e-9);
}

fn assert_stationary(sample: &Sample) {
    let mut ml = MaximumLikelihood::new();
    let mut gradient = Moments::zeros(sample.layout());
    ml.bind(sample).unwrap();
    assert!(ml.evaluate(sample, sample.moments(), Some(&mut gradient)).unwrap().abs() < 1e-10);
    assert!(gradient.covariance.amax().max(gradient.means.amax()) < 1e-8);
}

#[test]
fn em_reaches_a_stationary_point() {
    for (seed, (n, p, missing)) in
        [(2_000, 8, 0.6), (400, 12, 0.3), (500, 70, 0.02), (60, 3, 0.2)].into_iter().enumerate()
    {
        assert_stationary(&create_sample_from_rows(&draw_one_factor_rows(n, p, missing, seed as u64)));
    }
}

#[test]
fn unobserved_pairs_get_no_partial_correlation() {
    // Four forms, each with two neighbouring pairs of items, so that no closed form exists.
    let is_observed = |i: usize, j: usize| (j / 2 + 4 - i % 4) % 4 < 2;
    let sample = create_sample_from_rows(
        &draw_one_factor_rows(800, 8, 0.0, 3).map_with_location(|i, j, v| if is_observed(i, j) { v } else { f64::NAN }),
    );
    assert_stationary(&sample);
    let precision = sample.moments().covariance.clone().try_inverse().unwrap();
    assert_eq!(sample.layout().unobserved_pairs().len(), 8);
    assert!(sample.layout().unobserved_pairs().iter().all(|&pair| precision[pair].abs() < 1e-9));

    let coverage = sample.coverage().unwrap();
    assert_eq!((coverage.patterns, coverage.complete_rows, coverage.lowest), (4, 0, 0.0));
    assert_eq!(coverage.lowest_pair, ["y1", "y5"]);
}

#[cfg(feature = "csv")]
#[test]
fn coverage_matches_lavaan() {
    let data = Data::from_path("tests/data/hs_missing.csv").unwrap();
    let coverage = select_samples(&data, &create_requirements(&split_names("x1 x2 x4 x7"))).unwrap().samples[0]
        .coverage()
        .unwrap();
    assert_eq!((coverage.patterns, coverage.complete_rows), (8, 176));
    assert_relative_eq!(coverage.lowest, 0.678, epsilon = 5e-4);
}

#[test]
fn summaries_are_reordered_and_rescaled() {
    let covariance = create_positive_definite_matrix(3, 1);
    let summary = Summary::new(["a", "b", "c"], covariance.clone(), 50).unwrap();
    let variables = split_names("a b c");
    let covariates = split_names("a");
    let expected = covariance.select_rows(&[1, 2, 0]).select_columns(&[1, 2, 0]);
    for (family, factor) in [(Family::Likelihood, 49.0 / 50.0), (Family::LeastSquares, 1.0)] {
        let request = SampleRequirements { covariates: &covariates, family, ..create_requirements(&variables) };
        let sample = select_samples(&summary.clone().into(), &request).unwrap().samples.remove(0);
        assert_eq!((sample.layout().variables(), sample.layout().fixed_covariates()), (&split_names("b c a")[..], 1));
        assert_close(&sample.moments().covariance, &(&expected * factor), 1e-14);
    }

    let with_means = summary.clone().with_means([1.0, 2.0, 3.0]).unwrap();
    for (second, means) in [(summary, false), (with_means.clone(), true)] {
        let data = Data::from_summaries([("one", with_means.clone()), ("two", second)]).unwrap();
        let samples = select_samples(&data, &create_requirements(&variables)).unwrap().samples;
        assert!(samples.iter().all(|sample| sample.layout().has_means() == means));
        assert_eq!(samples[1].label(), Some("two"));
    }
}

#[test]
fn replaced_moments_are_factored_again_and_have_no_rows() {
    let mut sample = create_sample_from_rows(&draw_one_factor_rows(50, 5, 0.1, 1));
    let covariance = create_positive_definite_matrix(5, 2);
    sample.replace_moments(|moments| moments.covariance.copy_from(&covariance)).unwrap();
    assert!(sample.rows().is_none());
    assert!(sample.is_complete());
    assert!(sample.moment_variances().is_err());
    assert_relative_eq!(sample.log_determinant().unwrap(), covariance.determinant().ln(), epsilon = 1e-12);
    let diagonal = covariance.try_inverse().unwrap().diagonal();
    assert_relative_eq!(sample.precision_diagonal().unwrap(), diagonal.as_slice(), max_relative = 1e-12);
    assert!(sample.replace_moments(|moments| moments.covariance.fill(f64::NAN)).is_err());
}

#[test]
fn with_rows_matches_selection_from_a_table() {
    let [first, second] =
        [1, 2].map(|seed| to_ratings(&draw_one_factor_rows(300, 4, 0.0, seed)).map(|value| 10.0 * value - 25.0));
    for ordered in [vec![], split_names("y1 y3")] {
        let variables = split_names("y1 y2 y3 y4");
        let request =
            SampleRequirements { ordered: &ordered, family: Family::LeastSquares, ..create_requirements(&variables) };
        let [template, expected] =
            [&first, &second].map(|rows| select_samples(&create_table(rows), &request).unwrap().samples.remove(0));
        let actual = template.with_rows(second.clone()).unwrap();
        assert_eq!(
            (actual.layout(), actual.moments(), actual.rows()),
            (expected.layout(), expected.moments(), Some(&second))
        );
        assert_eq!(actual.categories(2), if ordered.is_empty() { &[][..] } else { &[-15.0, -5.0, 5.0, 15.0, 25.0] });
        let diagonal = actual.moment_covariance().unwrap().diagonal();
        assert_relative_eq!(actual.moment_variances().unwrap(), diagonal.as_slice(), max_relative = 1e-10);
        assert!(template.with_rows(DMatrix::zeros(0, 4)).is_err());
        assert!(template.with_rows(DMatrix::zeros(9, 3)).is_err());
    }
}
