//! The unbiased SRMR and the standard errors of residuals.

use approx::assert_relative_eq;
use esem::model::Equal;
use esem::simulation::{Missingness, Population};
use esem::{Analysis, Fit, Method, Spec};

use crate::support::{HS_CFA, check_cases, create_analysis, load_data};

/// `expected` is lavaan's residual of `pair`, its standard error, the unbiased SRMR and its standard error.
fn assert_matches_lavaan(fit: &Fit, pair: [&str; 2], expected: [f64; 4], tolerance: f64) {
    let residuals = fit.analyse_residuals().unwrap();
    let residual = residuals.groups[0].get(pair[0], pair[1]).unwrap();
    let index = residuals.unbiased_srmr;
    let actual = [residual.value, residual.standard_error.unwrap(), index.value, index.standard_error.unwrap()];
    assert_relative_eq!(actual[..], expected[..], max_relative = tolerance);
}

#[test]
fn continuous_residuals_match_lavaan() {
    let with_covariates = format!("{HS_CFA}\nvisual + textual + speed ~ ageyr + sex");
    let cases = [
        (HS_CFA, Method::Ml, [0.148811458, 0.0364959151, 0.0580031888, 0.00962198181]),
        (HS_CFA, Method::Mlr, [0.148811458, 0.0369304141, 0.0577146948, 0.00927165984]),
        (&with_covariates, Method::Ml, [0.165470959, 0.0389486382, 0.0528236345, 0.00809214972]),
        (&with_covariates, Method::Mlm, [0.165470959, 0.0391976775, 0.0525130816, 0.00783472064]),
    ];
    check_cases(cases, |(syntax, method, expected)| {
        let fit = create_analysis(syntax).method(method).fit(&load_data("hs.csv")).unwrap();
        assert_matches_lavaan(&fit, ["x1", "x9"], expected, 1e-5);
    });
}

#[test]
fn residuals_of_groups_match_lavaan() {
    let scalar =
        create_analysis(HS_CFA).method(Method::Mlm).group("school").equal([Equal::Loadings, Equal::Intercepts]);
    let residuals = scalar.fit(&load_data("hs.csv")).unwrap().analyse_residuals().unwrap();
    let residual = residuals.groups[1].get("x9", "x1").unwrap();
    assert_relative_eq!(residual.value, 0.205168466, max_relative = 1e-4);
    assert_relative_eq!(residual.standard_error.unwrap(), 0.0555579617, max_relative = 1e-4);
}

#[test]
fn ordinal_residuals_match_lavaan() {
    let syntax = "f1 =~ y1 + y2 + y3 + y4; f2 =~ y5 + y6 + y7 + y8; f3 =~ y9 + y10 + y11 + y12";
    let fit = create_analysis(syntax).all_ordered().fit(&load_data("skewed_ordinal.csv")).unwrap();
    assert_matches_lavaan(&fit, ["y1", "y9"], [-0.0225251352, 0.0434099389, 0.0245787392, 0.00880668442], 1e-3);
    assert_eq!(fit.analyse_residuals().unwrap().groups[0].get("y1", "y1").unwrap().standard_error, None);
}

/// 48 items have 1,176 moments, so the covariance matrix of the residuals is not formed.
#[test]
fn large_model_residuals_match_lavaan() {
    let name_items = |first: usize| (first..first + 24).map(|index| format!("y{index}"));
    let spec = Spec::new().factor("f", name_items(1)).factor("g", name_items(25));
    let cases = [
        (Method::Mlr, [0.23311813, 0.0699449134, 0.105322408, 0.0123939832]),
        (Method::Ml, [0.23311813, 0.0762180577, 0.105367164, 0.0107193409]),
    ];
    check_cases(cases, |(method, expected)| {
        let fit = Analysis::new(spec.clone()).method(method).fit(&load_data("f6i10_n100.csv")).unwrap();
        assert_matches_lavaan(&fit, ["y1", "y2"], expected, 5e-3);
    });
}

#[test]
fn saturated_model_has_zero_index_without_standard_error() {
    let residuals =
        create_analysis("visual =~ x1 + x2 + x3").fit(&load_data("hs.csv")).unwrap().analyse_residuals().unwrap();
    assert_eq!(residuals.unbiased_srmr.value, 0.0);
    assert_eq!(residuals.unbiased_srmr.interval(), None);
    assert_eq!(residuals.groups[0].standard_errors.values.amax(), 0.0);
}

/// The model omits one cross-loading of the population. A third of the values of six items are missing at random.
#[test]
fn fiml_index_is_unbiased_and_its_interval_covers() {
    const REPLICATIONS: u64 = 100;
    let population_syntax =
        "f =~ 0.7*x1 + 0.7*x2 + 0.7*x3 + 0.7*x4 + 0.4*x5; g =~ 0.6*x5 + 0.7*x6 + 0.7*x7 + 0.7*x8; f ~~ 0.3*g";
    let missingness = Missingness::at_random(["x2", "x3", "x4", "x5", "x6", "x7"], 0.33, "x1");
    let population =
        Population::from_spec(&population_syntax.parse().unwrap()).unwrap().with_missing(missingness).unwrap();
    let model = create_analysis("f =~ x1 + x2 + x3 + x4; g =~ x5 + x6 + x7 + x8").method(Method::Mlr);
    let fit_sample = |n, seed| model.fit(&population.draw(n, seed).unwrap()).unwrap();

    // The uncorrected SRMR of a sample of 200,000 rows.
    let expected = 0.0655;
    let mut mean = 0.0;
    let mut coverage = 0.0;
    for seed in 1..=REPLICATIONS {
        let index = fit_sample(400, seed).estimate_unbiased_srmr().unwrap();
        let is_covered = index.interval().is_some_and(|(lower, upper)| (lower..=upper).contains(&expected));
        mean += index.value / REPLICATIONS as f64;
        coverage += f64::from(is_covered) / REPLICATIONS as f64;
    }
    assert_relative_eq!(mean, expected, max_relative = 0.06);
    assert!((0.8..=0.98).contains(&coverage), "coverage of the 90% interval: {coverage}");
}
