//! Imputed samples, against the population that the rows come from and against closed forms.

use approx::{assert_abs_diff_eq, assert_relative_eq};
use nalgebra::DMatrix;

use crate::analysis::Analysis;
use crate::base::error::{Error, SampleError};
use crate::base::rng::create_rng;
use crate::data::sample::testing::{create_requirements, create_table, draw_one_factor_rows, split_names, to_ratings};
use crate::data::sample::{Missing, Sample, SampleRequirements, select_samples};
use crate::model::spec::Spec;
use crate::numeric::distribution::{normal_pdf, normal_quantile};

/// The latent correlation of every pair of `one_factor`.
const CORRELATION: f64 = 0.49;

fn create_sample(rows: &DMatrix<f64>, ordered: &str, covariates: &str, missing: Option<Missing>) -> Sample {
    let data = create_table(rows);
    let request = SampleRequirements {
        ordered: &split_names(ordered),
        covariates: &split_names(covariates),
        missing,
        ..create_requirements(data.names())
    };
    select_samples(&data, &request).unwrap().samples.remove(0)
}

/// Deletes two thirds of the values in columns 1 to `last_column` of the rows whose first value exceeds `limit`.
fn delete_at_random(rows: &DMatrix<f64>, limit: f64, last_column: usize) -> DMatrix<f64> {
    rows.map_with_location(|row, j, value| {
        let is_deleted = (1..=last_column).contains(&j) && rows[(row, 0)] > limit && (row + j / 2) % 3 > 0;
        if is_deleted { f64::NAN } else { value }
    })
}

fn flatten_moments(sample: &Sample) -> Vec<f64> {
    sample.layout().moments().map(|moment| sample.moments()[moment]).collect()
}

#[test]
fn default_recovers_the_population_where_pairwise_deletion_is_biased() {
    let rows = delete_at_random(&to_ratings(&draw_one_factor_rows(3000, 4, 0.0, 1)), 3.0, 3);
    let imputed = create_sample(&rows, "y1 y2 y3 y4", "", None);
    let pairwise = create_sample(&rows, "y1 y2 y3 y4", "", Some(Missing::Pairwise));
    // The thresholds of `ratings` are symmetric about zero.
    assert_abs_diff_eq!(imputed.moments().thresholds.rows(4, 12).mean(), 0.0, epsilon = 0.05);
    assert!(pairwise.moments().thresholds.rows(4, 12).mean() > 0.1);
    assert_abs_diff_eq!((imputed.moments().covariance.sum() - 4.0) / 12.0, CORRELATION, epsilon = 0.03);
    let gamma = imputed.moment_covariance().unwrap();
    assert_relative_eq!(gamma.diagonal().as_slice(), imputed.moment_variances().unwrap(), max_relative = 1e-10);
    assert!(gamma.symmetric_eigenvalues().min() > 0.0);
}

#[test]
fn mixed_items_with_a_covariate_match_the_complete_data() {
    let mut complete = draw_one_factor_rows(1500, 5, 0.0, 2);
    let ordinal = to_ratings(&complete.columns(2, 2).into_owned());
    complete.columns_mut(2, 2).copy_from(&ordinal);
    complete.column_mut(1).apply(|value| *value = 50.0 + 10.0 * *value);
    let expected = create_sample(&complete, "y3 y4", "y5", None);
    let actual = create_sample(&delete_at_random(&complete, 0.3, 3), "y3 y4", "y5", None);
    // The two estimates differ by an error whose variance is the difference of theirs (Hausman, 1978).
    let variances = actual.moment_variances().unwrap().iter().zip(expected.moment_variances().unwrap());
    let differences = flatten_moments(&actual).into_iter().zip(flatten_moments(&expected)).map(|(a, b)| a - b);
    for (difference, (imputed, complete)) in differences.zip(variances) {
        assert!(difference.abs() <= 4.0 * ((imputed - complete).abs() / 1500.0).sqrt() + 1e-8, "{difference}");
    }
}

#[test]
fn variance_of_an_unpredictable_threshold_is_that_of_its_observed_rows() {
    // Independent binary items, of which all but the first lack a third of their values.
    let rows = DMatrix::from_columns(
        &[1, 2, 3, 4, 5].map(|seed| draw_one_factor_rows(900, 1, 0.0, seed).column(0).into_owned()),
    );
    let rows = rows
        .map_with_location(|row, j, value| if j > 0 && row % 3 == j % 3 { f64::NAN } else { f64::from(value > 0.0) });
    let sample = create_sample(&rows, "y1 y2 y3 y4 y5", "", None);
    let expected = 1.5 * 0.25 / normal_pdf(normal_quantile(0.5)).powi(2);
    let actual = sample.moment_variances().unwrap()[1..5].iter().sum::<f64>() / 4.0;
    assert_relative_eq!(actual, expected, max_relative = 0.1);
}

#[test]
fn result_depends_on_the_seed_but_not_on_the_order_of_rows_or_items() {
    let rows = to_ratings(&draw_one_factor_rows(120, 4, 0.15, 3));
    let fit = |syntax: &str, rows: &DMatrix<f64>, seed| {
        let fit =
            Analysis::new(Spec::parse(syntax).unwrap()).all_ordered().seed(seed).fit(&create_table(rows)).unwrap();
        assert!(fit.command_line().unwrap().contains("--missing impute"));
        fit.statistics().unwrap().test.scaled().unwrap()
    };
    let expected = fit("f =~ y1 + y2 + y3 + y4", &rows, 1);
    let reversed = rows.select_rows(&(0..120).rev().collect::<Vec<_>>());
    assert_relative_eq!(fit("f =~ y3 + y1 + y4 + y2", &reversed, 1), expected, max_relative = 1e-5);
    assert!((fit("f =~ y1 + y2 + y3 + y4", &rows, 2) - expected).abs() > 1e-5);
}

#[test]
fn default_is_pairwise_up_to_a_fifth_of_the_root_of_the_row_count() {
    for (missing_count, expected) in [(0, false), (4, false), (5, true)] {
        let mut rows = to_ratings(&draw_one_factor_rows(410, 3, 0.0, 4));
        rows.view_mut((0, 1), (missing_count, 1)).fill(f64::NAN);
        assert_eq!(create_sample(&rows, "y1 y2 y3", "", None).is_imputed(), expected);
    }
}

#[test]
fn fewer_rows_than_items_with_sparse_categories_give_finite_moments() {
    let rows = draw_one_factor_rows(14, 16, 0.15, 5).map(|value| (2.0 * value).round());
    let items: Vec<String> = (1..=16).map(|j| format!("y{j}")).collect();
    let sample = create_sample(&rows, &items.join(" "), "", Some(Missing::Impute));
    assert!(sample.moments().covariance.iter().all(|value| value.abs() <= 1.0));
    assert!(sample.moment_covariance().unwrap().iter().all(|value| value.is_finite()));
}

#[test]
fn replications_vary_about_the_complete_data_by_the_between_variance() {
    let complete = to_ratings(&draw_one_factor_rows(300, 3, 0.0, 6));
    let observed = create_sample(&delete_at_random(&complete, 3.0, 2), "y1 y2 y3", "", None);
    let baseline = create_sample(&complete, "y1 y2 y3", "", None);
    let mut rng = create_rng(1, b"testdata", 1, 0);
    let mut replicate = || observed.with_complete_rows(complete.clone(), &mut rng).unwrap();
    let last = baseline.layout().moment_count() - 1;
    let between = replicate().moment_variances().unwrap()[last] - baseline.moment_variances().unwrap()[last];
    let squares = (0..400).map(|_| (flatten_moments(&replicate())[last] - flatten_moments(&baseline)[last]).powi(2));
    assert_relative_eq!(300.0 * squares.sum::<f64>() / 400.0, between, max_relative = 0.2);
    assert!(observed.with_complete_rows(observed.rows().unwrap().clone(), &mut rng).is_err());
}

#[test]
fn imputation_of_continuous_items_alone_is_rejected() {
    let data = create_table(&draw_one_factor_rows(50, 3, 0.1, 7));
    let error = select_samples(
        &data,
        &SampleRequirements { missing: Some(Missing::Impute), ..create_requirements(data.names()) },
    )
    .unwrap_err();
    std::assert_matches!(error, Error::Sample(SampleError::ImputationNeedsOrdinal));
}
