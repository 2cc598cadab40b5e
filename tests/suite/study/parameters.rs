//! Bias and coverage of the parameter estimates in a study.

use approx::assert_abs_diff_eq;
use esem::study::{Accuracy, Rate, Results};

use super::{assert_rate, run_design};
use crate::support::check_cases;

const PARAMETER_OUTCOMES: &str = "outcomes = { parameters = true }\n";

fn get_generating_accuracy(results: &Results, model: usize, name: &str, standardised: bool) -> Option<Accuracy> {
    let cell = results.cells().nth(model).unwrap();
    if standardised { cell.standardised_parameter(name) } else { cell.parameter(name) }.unwrap().generating
}

/// Asserts that in every cell the intervals cover the pseudo-true values at 95%, and that the bias is small.
#[track_caller]
fn assert_recovered(results: &Results) {
    for cell in results.cells() {
        assert_eq!(cell.converged, results.design_summary().replications, "{:?}", cell.first_failure);
        assert_eq!(cell.misfit.unwrap().discrepancy, 0.0);
        let estimated = || cell.parameters.iter().filter(|parameter| parameter.significant.of > 0);
        let coverage = estimated().map(|parameter| parameter.limit.unwrap().coverage).sum::<Rate>().value().unwrap();
        assert_abs_diff_eq!(coverage, 0.95, epsilon = 0.02);
        for parameter in estimated() {
            assert!(parameter.limit.unwrap().bias.abs() < 0.5 * parameter.standard_deviation.unwrap(), "{parameter:?}");
        }
    }
}

#[test]
fn rotated_loadings_are_aligned_for_any_factor_order_and_signs() {
    // The first item belongs to the second factor, and the first factor's loadings sum to zero.
    let results = run_design(&format!(
        "{PARAMETER_OUTCOMES}n = 1000\nreplications = 150\nmodel = [{{ factors = 2, rotation = 'quartimin' }}]
        [population]\nfactor_covariance = [[1, 0.4], [0.4, 1]]
        loadings = [[0, 0.8], [0.7, 0], [0, 0.6], [-0.7, 0], [0, 0.7], [0.6, 0], [-0.6, 0], [0, 0.5]]"
    ));
    assert_recovered(&results);
    let cell = results.cells().next().unwrap();
    for parameter in &cell.parameters {
        // Quartimin finds a perfect simple structure exactly.
        assert_abs_diff_eq!(parameter.generating.unwrap().value, parameter.limit.unwrap().value, epsilon = 1e-5);
    }
    let correlation = get_generating_accuracy(&results, 0, "f1 ~~ f2", true).unwrap();
    assert_abs_diff_eq!(correlation.value.abs(), 0.4, epsilon = 1e-12);
    assert_rate(correlation.coverage, 0.95, 0.95);
}

#[test]
fn each_sample_is_compared_with_its_generating_minor_loadings() {
    let results = run_design(&format!(
        "{PARAMETER_OUTCOMES}n = 20000\nreplications = 100\nmodel = [{{ factors = 2 }}]
        population = {{ factors = 2, items_per_factor = 5, minor_sd = 0.05, minor_limit = 0.1 }}"
    ));
    assert_recovered(&results);
    let minor = results.cells().next().unwrap().standardised_parameter("f2 =~ x1").unwrap().clone();
    assert!(minor.generating.unwrap().rmse < 0.8 * minor.standard_deviation.unwrap());
}

#[test]
fn unstandardised_estimates_have_generating_values_only_on_same_scale() {
    let results = run_design(&format!(
        "{PARAMETER_OUTCOMES}n = 800\nreplications = 200
        population.syntax = 'f =~ 0.8*x1 + 0.4*x2 + 0.6*x3; y ~ 0.5*f'
        [[model]]\nsyntax = 'g =~ x1 + x2 + x3; y ~ g'\nstd_lv = [false, true]"
    ));
    assert_recovered(&results);
    let marker = results.cells().next().unwrap().parameter("g =~ x2").unwrap().clone();
    assert_eq!(marker.generating, None);
    assert_abs_diff_eq!(marker.limit.unwrap().value, 0.5, epsilon = 1e-6);
    check_cases([(0, true), (1, true), (1, false)], |(model, standardised)| {
        assert_abs_diff_eq!(
            get_generating_accuracy(&results, model, "g =~ x2", standardised).unwrap().value,
            0.4,
            epsilon = 1e-12
        );
        assert_rate(get_generating_accuracy(&results, model, "y ~ g", standardised).unwrap().coverage, 0.95, 0.95);
    });
}

#[test]
fn omitted_cross_loadings_inflate_the_factor_correlation() {
    let results = run_design(&format!(
        "{PARAMETER_OUTCOMES}n = 2000\nreplications = 60\nmodel = [{{ simple_structure = true }}]
        population = {{ factors = 2, items_per_factor = 4, correlation = 0.3, cross_size = 0.3, cross_share = 0.5 }}"
    ));
    let correlation = results.cells().next().unwrap().standardised_parameter("f1 ~~ f2").unwrap().clone();
    let generating = correlation.generating.unwrap();
    let limit = correlation.limit.unwrap();
    assert_eq!(generating.value, 0.3);
    assert!(generating.bias > 0.2);
    assert_eq!(generating.coverage.count, 0);
    assert_abs_diff_eq!(limit.bias, 0.0, epsilon = 0.01);
}

#[test]
fn ordinal_thresholds_and_loadings_are_recovered() {
    let results = run_design(&format!(
        "{PARAMETER_OUTCOMES}n = 1000\nreplications = 100
        population = {{ factors = 1, items_per_factor = 5, thresholds = [-0.5, 1] }}
        model = [{{ simple_structure = true, ordered = 'all', std_lv = true, parameterization = ['delta', 'theta'] }}]"
    ));
    assert_recovered(&results);
    assert_eq!(get_generating_accuracy(&results, 0, "x1 | t2", false).unwrap().value, 1.0);
    assert_eq!(get_generating_accuracy(&results, 1, "x1 | t2", false), None);
    let theta = results.cells().nth(1).unwrap().parameter("f1 =~ x1").unwrap().limit.unwrap();
    assert_abs_diff_eq!(theta.value, 0.7 / 0.51_f64.sqrt(), epsilon = 1e-5);
    assert_abs_diff_eq!(get_generating_accuracy(&results, 1, "f1 =~ x1", true).unwrap().bias, 0.0, epsilon = 0.01);
}

#[test]
fn factor_means_are_recovered_in_unequal_groups() {
    let results = run_design(&format!(
        "{PARAMETER_OUTCOMES}n = 600\nreplications = 150
        population = {{ syntax = 'f =~ 0.8*x1 + 0.7*x2 + 0.6*x3 + 0.5*x4; f ~ c(0, 0.5)*1', relative_sizes = [1, 0.5] }}
        model = [{{ factors = 1, equal = ['loadings', 'intercepts'] }}]"
    ));
    assert_recovered(&results);
    let mean = results.cells().next().unwrap().parameter("f1 ~ 1").unwrap().clone();
    assert_eq!((mean.parameter.group, mean.generating.unwrap().value), (Some(1), 0.5));
}

#[test]
fn fiml_is_unbiased_and_listwise_deletion_is_not() {
    let results = run_design(&format!(
        "{PARAMETER_OUTCOMES}n = 1000\nreplications = 60
        population = {{ factors = 1, items_per_factor = 4, missing_rate = 0.25, missing_mechanism = 'mar' }}
        model = [{{ simple_structure = true, means = true, missing = ['fiml', 'listwise'] }}]"
    ));
    let bias = |model| get_generating_accuracy(&results, model, "x2 ~ 1", false).unwrap().bias;
    assert!(bias(0).abs() < 0.02, "{} {}", bias(0), bias(1));
    assert!(bias(1) < -0.1, "{} {}", bias(0), bias(1));
}

/// Any two of three interchangeable factors can share one fitted factor, so the population has three equal minima.
#[test]
fn population_with_tied_minima_has_no_pseudo_true_values() {
    let has_pseudo_true_value = |fitted: usize| {
        let results = run_design(&format!(
            "{PARAMETER_OUTCOMES}n = 300\nreplications = 3\nmodel = [{{ factors = {fitted} }}]
            population = {{ factors = 3, items_per_factor = 3, correlation = 0.3 }}"
        ));
        results.cells().next().unwrap().parameter("x1 ~~ x1").unwrap().limit.is_some()
    };
    assert_eq!([2, 3].map(has_pseudo_true_value), [false, true]);
}
