//! Designs whose results must equal those of a simpler analysis.

use esem::comparison::DifferenceTest;
use esem::model::{Equal, Parameterization};
use esem::sample::Missing;
use esem::{Analysis, Data, Fit, Method};
use rand::SeedableRng;
use rand::rngs::ChaCha8Rng;
use rand::seq::SliceRandom;

use super::{CFA, add_column, add_weights, load_survey};
use crate::support::{check_cases, create_analysis};

/// The data and the estimator of each route through the design covariance.
const ROUTES: [(&str, Method); 4] = [
    ("survey", Method::Mlr),
    ("survey", Method::Mlm),
    ("survey_missing", Method::Mlr),
    ("survey_ordinal", Method::Wlsmv),
];

fn create_route_analysis(syntax: &str, method: Method) -> Analysis {
    let analysis = create_analysis(syntax).method(method).means();
    match method {
        Method::Wlsmv => analysis.all_ordered().parameterization(Parameterization::Theta).missing(Missing::Pairwise),
        _ => analysis,
    }
}

#[track_caller]
fn assert_close(actual: f64, expected: f64) {
    assert!((actual - expected).abs() <= 2e-4 * expected.abs() + 1e-6, "{actual} against {expected}");
}

/// Compares the first group's free estimates and, given their `error_ratio`, their standard errors.
#[track_caller]
fn assert_same_estimates(actual: &Fit, expected: &Fit, error_ratio: Option<f64>) {
    for expected in expected.groups()[0].parameters().iter().filter(|row| row.free) {
        let actual = actual.groups()[0].parameters().iter().find(|row| row.term == expected.term).unwrap();
        assert!((actual.estimate.value - expected.estimate.value).abs() < 1e-4, "{actual:?} against {expected:?}");
        if let Some(ratio) = error_ratio {
            assert_close(actual.estimate.standard_error.unwrap(), ratio * expected.estimate.standard_error.unwrap());
        }
    }
}

/// Returns tr(UΓ) and, for a test that matches the variance, tr((UΓ)²).
fn compute_traces(fit: &Fit) -> (f64, Option<f64>) {
    let test = fit.statistics().unwrap().test;
    let scaling = test.scaling.unwrap();
    let df = test.df as f64;
    (scaling.factor * (df - scaling.shift.unwrap_or(0.0)), scaling.shift.map(|_| scaling.factor.powi(2) * df))
}

#[test]
fn equal_weights_reproduce_the_unweighted_fit() {
    check_cases(ROUTES, |(file, method)| {
        let data = add_weights(&load_survey(file), |_| 1e300);
        let expected = create_route_analysis(CFA, method).fit(&data).unwrap();
        let actual = create_route_analysis(CFA, method).weights("w").fit(&data).unwrap();
        assert_same_estimates(&actual, &expected, Some(1.0));
        assert_close(compute_traces(&actual).0, compute_traces(&expected).0);
        assert_close(actual.sampling_design().unwrap().effective_size, actual.n() as f64);
    });
}

#[test]
fn clusters_of_one_row_add_only_the_finite_sample_factor() {
    check_cases(ROUTES, |(file, method)| {
        let data = add_column(&load_survey(file), "id", |row| row);
        let expected = create_route_analysis(CFA, method).fit(&data).unwrap();
        let actual = create_route_analysis(CFA, method).cluster("id").fit(&data).unwrap();
        let n = actual.n() as f64;
        assert_same_estimates(&actual, &expected, Some((n / (n - 1.0)).sqrt()));
        assert_close(compute_traces(&actual).0, compute_traces(&expected).0 * n / (n - 1.0));
    });
}

#[test]
fn integer_weights_give_the_estimates_of_repeated_rows() {
    // Saturated models have estimates that do not depend on the weight matrix.
    let ordinal = create_analysis("y1 + y2 + y3 ~ y8; y1 ~~ y2 + y3; y2 ~~ y3").ordered(["y1", "y2"]);
    let incomplete = create_analysis("f =~ y1 + y2 + y3 + y4; f ~ y8");
    check_cases([("survey_ordinal", ordinal), ("survey_missing", incomplete)], |(file, analysis)| {
        let data = add_weights(&load_survey(file), |row| (row % 3) as f64);
        let rows: Vec<usize> = (0..data.rows().unwrap()).flat_map(|row| vec![row; row % 3]).collect();
        let expected = analysis.fit(&data.select_rows(&rows).unwrap()).unwrap();
        let actual = analysis.weights("w").fit(&data).unwrap();
        assert_same_estimates(&actual, &expected, None);
        let [actual_mean, expected_mean] =
            [&actual, &expected].map(|fit| fit.statistics().unwrap().log_likelihood.unwrap_or(0.0) / fit.n() as f64);
        assert_close(actual_mean, expected_mean);
    });
}

#[test]
fn row_order_does_not_matter() {
    let data = load_survey("survey");
    let mut rows: Vec<usize> = (0..data.rows().unwrap()).collect();
    rows.shuffle(&mut ChaCha8Rng::seed_from_u64(1));
    let analysis = create_analysis(CFA).weights("weight").cluster("psu").strata("stratum");
    let expected = analysis.fit(&data).unwrap();
    let actual = analysis.fit(&data.select_rows(&rows).unwrap()).unwrap();
    assert_same_estimates(&actual, &expected, Some(1.0));
    assert_close(actual.exact_fit().unwrap().pvalue.ln(), expected.exact_fit().unwrap().pvalue.ln());
}

#[test]
fn identical_imputed_tables_keep_the_design() {
    let data = load_survey("survey");
    let row_count = data.rows().unwrap();
    let tables = add_weights(&duplicate_rows(&data), |row| (1 + row / row_count) as f64);
    let analysis = create_analysis(CFA).weights("weight").cluster("psu");
    let expected = analysis.fit(&data).unwrap();
    let actual = analysis.imputation("w").fit(&tables).unwrap();
    assert_eq!(actual.sampling_design(), expected.sampling_design());
    assert_same_estimates(&actual, &expected, Some(1.0));
    assert_close(actual.statistics().unwrap().test.chi_square(), expected.statistics().unwrap().test.chi_square());
    assert_close(actual.assess().unwrap().misfit.unwrap().size, expected.assess().unwrap().misfit.unwrap().size);
}

#[test]
fn auxiliary_variable_of_complete_data_keeps_the_design() {
    let data = load_survey("survey");
    let analysis = create_analysis(CFA).weights("weight").cluster("school");
    let expected = analysis.fit(&data).unwrap();
    let actual = analysis.auxiliary(["age"]).fit(&data).unwrap();
    assert_eq!(actual.sampling_design(), expected.sampling_design());
    assert_same_estimates(&actual, &expected, Some(1.0));
}

/// Returns the rows of `data` twice, with a column `copy` that tells the copies apart.
fn duplicate_rows(data: &Data) -> Data {
    let row_count = data.rows().unwrap();
    let rows: Vec<usize> = (0..2 * row_count).map(|row| row % row_count).collect();
    add_column(&data.select_rows(&rows).unwrap(), "copy", |row| row / row_count)
}

/// A second group that copies the first, in the same clusters, adds no information. Every covariance between groups
/// is needed for the results to show that.
#[test]
fn copied_group_adds_no_information() {
    use Equal::*;
    let classes =
        [Loadings, Intercepts, Thresholds, Residuals, ResidualCovariances, FactorVariances, FactorCovariances, Means];
    check_cases(ROUTES, |(file, method)| {
        let data = load_survey(file);
        let copies = duplicate_rows(&data);
        let fit_both = |syntax: &str| {
            let analysis = create_route_analysis(syntax, method).weights("weight").cluster("school").strata("stratum");
            let single = analysis.fit(&data).unwrap();
            (analysis.group("copy").equal(classes).fit(&copies).unwrap(), single)
        };
        let (actual, expected) = fit_both(CFA);
        assert_same_estimates(&actual, &expected, Some(1.0));
        assert_close(compute_traces(&actual).0, 2.0 * compute_traces(&expected).0);
        assert_close(compute_traces(&actual).1.unwrap_or(0.0), 4.0 * compute_traces(&expected).1.unwrap_or(0.0));
        let get_corrected_mean = |fit: &Fit| {
            let test = fit.statistics().unwrap().test;
            test.corrected.map_or(0.0, |corrected| corrected.factor * test.df as f64)
        };
        assert_close(get_corrected_mean(&actual), 2.0 * get_corrected_mean(&expected));

        let [actual_srmr, expected_srmr] =
            [&actual, &expected].map(|fit| fit.analyse_residuals().unwrap().unbiased_srmr);
        assert_close(actual_srmr.value, expected_srmr.value);
        assert_close(actual_srmr.standard_error.unwrap(), expected_srmr.standard_error.unwrap());

        let get_index = |fit: &Fit| {
            let indices = fit.modification_indices().unwrap();
            indices.iter().find(|index| index.term.to_string() == "f1 =~ y5").unwrap().mi
        };
        assert_close(get_index(&actual), get_index(&expected));

        let (actual_wider, expected_wider) = fit_both(&format!("{CFA}; f1 =~ y5; y1 ~~ y2"));
        let actual_test = DifferenceTest::new(&actual, &actual_wider).unwrap();
        assert_close(actual_test.chisq, DifferenceTest::new(&expected, &expected_wider).unwrap().chisq);
    });
}
